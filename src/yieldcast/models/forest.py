"""The decision tree and the random forest: grown by scikit-learn, and kept as plain arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from yieldcast.core.workers import CORES
from yieldcast.models import tree_walks
from yieldcast.models.learner import Features, Learner, Settings, float_matrix
from yieldcast.models.sampling import sampling_note
from yieldcast.models.staging import by_stages
from yieldcast.models.trees import Trees


class _TreesLearner(Learner):
    threads: int | None = None

    def importances(self) -> NDArray[np.float64]:
        """Each feature's share of the training error that the splits removed."""
        trees, splits = self.trees_, np.flatnonzero(self.trees_.left >= 0)
        gains = sum(
            trees.cover[child] * (trees.value[child] - trees.value[splits]) ** 2
            for child in (trees.left[splits], trees.right[splits])
        )
        totals = np.bincount(trees.feature[splits], gains, len(self.columns_))
        return totals / (totals.sum() or 1)

    def _predict(self, X: NDArray) -> NDArray:
        return tree_walks.predict(self.trees_, X, self.threads)

    def _contributions(self, X: NDArray) -> NDArray:
        return tree_walks.shap_values(self.trees_, X, self.threads)

    def _state(self) -> dict[str, Any]:
        return self.trees_._asdict()

    def _restore(self, state: dict[str, Any]) -> None:
        self.trees_: Trees = Trees(**state).check(len(self.columns_))


@dataclass(eq=False, repr=False)
class TreeLearner(_TreesLearner):
    """One regression tree, with scikit-learn's settings."""

    seed: int = 0
    max_depth: int | None = 8
    min_samples_leaf: int = 5

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        tree = DecisionTreeRegressor(
            max_depth=self.max_depth, min_samples_leaf=self.min_samples_leaf, random_state=self.seed
        )
        self.trees_ = Trees.from_sklearn([tree.fit(_writable(X), y, weights)])


@dataclass(eq=False, repr=False)
class ForestLearner(_TreesLearner):
    """A random forest, with scikit-learn's settings.

    With `bootstrap`, each tree draws at most `rows_per_tree` rows, so the time to fit stops
    growing with the table while the forest as a whole still sees most of it.
    """

    seed: int = 0
    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 3
    max_features: float | str = "sqrt"
    bootstrap: bool = True
    rows_per_tree: int | None = 3000
    threads: int | None = None

    def sweep(
        self, candidates: Sequence[Settings], X: Features, y: NDArray, test: Features
    ) -> Iterator[NDArray]:
        """A smaller forest is the first trees of a larger one with the same seed."""
        train, held = float_matrix(X), float_matrix(test)

        def stages(settings: Settings, counts: list[int]) -> Iterator[NDArray]:
            trees = replace(self, **settings, n_estimators=counts[-1])._grown(train, y, None)
            for count in counts:
                yield tree_walks.predict(Trees.from_sklearn(trees[:count]), held, self.threads)

        return by_stages(candidates, self.n_estimators, stages)

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        self.trees_ = Trees.from_sklearn(self._grown(X, y, weights if np.ptp(weights) else None))
        if drawn := self._drawn(len(X)):
            self.note_ = sampling_note("Each tree of the random forest", drawn, len(X))

    def _grown(self, X: NDArray, y: NDArray, weights: NDArray | None) -> list[Any]:
        forest = RandomForestRegressor(
            self.n_estimators,
            max_depth=self.max_depth,
            min_samples_split=self.min_samples_split,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            bootstrap=self.bootstrap,
            max_samples=self._drawn(len(X)),
            random_state=self.seed,
            n_jobs=self.threads or CORES,
        )
        return forest.fit(_writable(X), y, weights).estimators_

    def _drawn(self, rows: int) -> int | None:
        """How many rows each tree draws, if fewer than there are."""
        limited = self.bootstrap and self.rows_per_tree is not None and rows > self.rows_per_tree
        return self.rows_per_tree if limited else None


def _writable(X: NDArray) -> NDArray:
    """scikit-learn's search for gaps fails on the read-only view that pandas gives."""
    return np.require(X, requirements="W")
