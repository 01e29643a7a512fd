"""Choosing settings by cross-validation: every candidate in full, or by successive halving."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from yieldcast.core.errors import InputError
from yieldcast.core.workers import CORES, each
from yieldcast.models.learner import Features, Settings, as_table
from yieldcast.models.staging import TREES, families, sweep
from yieldcast.skill.metrics import mse
from yieldcast.skill.splits import Split, fold_numbers, splits

Grid = Mapping[str, Sequence[Any]]

_TASKS_A_THREAD = 6
"""Enough to keep every thread busy to the end, and few enough that rows are seldom binned."""
_FEWEST_ROWS = 50


@dataclass(eq=False, repr=False)
class GridSearch(RegressorMixin, BaseEstimator):
    """Finds the settings in `grid` with the least mean squared error, as a mean over folds.

    `estimator` is any scikit-learn regressor. Ours share work among the candidates: a `Recipe`
    fits its steps once a fold, XGBoost bins once, and one fit scores every number of trees.
    `sample` limits a large grid to that many random points, each with all its numbers of trees.

    After `fit` there are `best_params_`, `results_` (a row for each candidate in each round) and,
    unless `refit` is off, `best_estimator_`, which `predict` uses.
    """

    estimator: Any
    grid: Grid
    folds: int = 5
    sample: int | None = None
    seed: int = 0
    refit: bool = True
    threads: int | None = None

    def fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Folds are shuffled rows or, given `groups`, whole groups."""
        table, target = as_table(X), np.asarray(y, float)
        together = np.arange(len(table)) if groups is None else groups
        folds = list(splits(fold_numbers(together, self.folds, self.seed)))
        if len(folds) < 2:
            raise InputError("A search needs at least two folds, and so two rows or groups.")
        self.results_ = self._search(self._candidates(), table, target, folds)
        finalists = self.results_[self.results_["round"] == self.results_["round"].max()]
        self.best_params_ = finalists.loc[finalists["mse"].idxmin(), "settings"]
        if self.refit:
            self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_).fit(X, y)
        return self

    def predict(self, X: Features) -> NDArray:
        return self.best_estimator_.predict(X)

    def _candidates(self) -> list[Settings]:
        counts = {name: values for name, values in self.grid.items() if name.endswith(TREES)}
        others = {name: values for name, values in self.grid.items() if name not in counts}
        if self.sample is None or self.sample >= len(ParameterGrid(others)):
            return list(ParameterGrid(dict(self.grid)))
        points = ParameterSampler(others, self.sample, random_state=self.seed)
        return [point | count for point in points for count in ParameterGrid(counts)]

    def _search(
        self, candidates: list[Settings], X: pd.DataFrame, y: NDArray, folds: list[Split]
    ) -> pd.DataFrame:
        return self._scored(candidates, X, y, folds).assign(round=1)

    def _scored(
        self, candidates: list[Settings], X: pd.DataFrame, y: NDArray, folds: list[Split]
    ) -> pd.DataFrame:
        threads, related = self.threads or CORES, families(candidates)
        count = math.ceil(_TASKS_A_THREAD * threads / len(folds)) if threads > 1 else 1
        shares = [np.concatenate(related[i::count]) for i in range(min(count, len(related)))]
        # Grids tend to end with their costliest settings, which had better not be left till last.
        cells = [(share, fold) for share in reversed(shares) for fold in range(len(folds))]
        tasks = [([candidates[place] for place in share], folds[fold]) for share, fold in cells]
        work = partial(_errors, on_one_thread(self.estimator), X, y)
        errors = np.empty((len(candidates), len(folds)))
        for cell, found in zip(cells, each(work, tasks, "Tuning", threads), strict=True):
            errors[cell] = found
        return pd.DataFrame(
            {
                "settings": candidates,
                "rows": round(np.mean([len(fold.train) for fold in folds])),
                "mse": errors.mean(axis=1),
                "mse_sd": errors.std(axis=1),
            }
        )


@dataclass(eq=False, repr=False)
class HalvingSearch(GridSearch):
    """Successive halving: each round keeps one in `factor`, and gives it `factor` times the rows.

    The last round learns from all of a fold's training rows, and every round is scored on all its
    test rows. Candidates that differ only in their number of trees go on or drop out together.
    """

    folds: int = 3
    factor: int = 3

    def _search(
        self, candidates: list[Settings], X: pd.DataFrame, y: NDArray, folds: list[Split]
    ) -> pd.DataFrame:
        if self.factor < 2:
            raise InputError(f"Halving needs a factor of 2 or more, not {self.factor}.")
        rng = np.random.default_rng(self.seed)
        shuffled = [Split(rng.permutation(train), test) for train, test in folds]
        entrants = [len(families(candidates))]
        while entrants[-1] > self.factor:
            entrants.append(math.ceil(entrants[-1] / self.factor))
        rounds: list[pd.DataFrame] = []
        for number, count in enumerate(entrants, start=1):
            if rounds:
                candidates = _best_families(rounds[-1], count)
            divisor = self.factor ** (len(entrants) - number)
            smaller = [
                Split(np.sort(train[: max(len(train) // divisor, _FEWEST_ROWS)]), test)
                for train, test in shuffled
            ]
            rounds.append(self._scored(candidates, X, y, smaller).assign(round=number))
        return pd.concat(rounds, ignore_index=True)


def on_one_thread(estimator: Any) -> Any:
    """A copy that starts no threads, for work that is already spread over the cores."""
    names = (name for name in estimator.get_params() if name.endswith(("threads", "n_jobs")))
    return clone(estimator).set_params(**dict.fromkeys(names, 1))


def _errors(
    estimator: Any, X: pd.DataFrame, y: NDArray, task: tuple[list[Settings], Split]
) -> list[float]:
    candidates, (train, test) = task
    predictions = sweep(estimator, candidates, X.iloc[train], y[train], X.iloc[test])
    return [mse(y[test], predicted) for predicted in predictions]


def _best_families(results: pd.DataFrame, count: int) -> list[Settings]:
    candidates, errors = list(results["settings"]), results["mse"].to_numpy()
    best = sorted(families(candidates), key=lambda family: errors[family].min())[:count]
    return [candidates[place] for family in best for place in family]
