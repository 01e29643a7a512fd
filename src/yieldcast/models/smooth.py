"""Learners that need scaled features and no gaps: SVR, nearest neighbours and the perceptron.

Each is fitted by scikit-learn and kept as plain arrays, so a saved one outlives its release.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from yieldcast.models.learner import Learner
from yieldcast.models.sampled_shap import reference_rows, sampled_shap
from yieldcast.models.sampling import sample_rows, sampling_note

_FARTHEST_Z = 8.0
_CHUNK_ROWS = 2048


class _ScaledLearner(Learner):
    """Samples the rows, z-scores features and target, and takes a gap for the feature's mean.

    With the target scaled, a setting means the same in t/ha and in kg/ha.
    """

    seed: int
    most_rows: int | None
    _TITLE: ClassVar[str]

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        rows, kept = sample_rows(weights, self.most_rows, self.seed)
        if len(rows) < np.count_nonzero(weights):
            self.note_ = sampling_note(self._TITLE, len(rows), len(X))
        table, y = pd.DataFrame(X[rows], dtype=float), y[rows]
        centre, spread = table.mean().fillna(0).to_numpy(), table.std(ddof=0).to_numpy()
        self.arrays_: dict[str, Any] = {
            "centre": centre,
            # A feature that never varied has taught nothing, so no new value of it may count.
            "spread": np.where(spread > 1e-7 * np.abs(centre), spread, np.inf),
            "level": float(np.average(y, weights=kept)),
            "scale": float(y.std()),
        }
        Z, target = self._scaled(X[rows]), (y - self.arrays_["level"]) / (y.std() or 1)
        self.arrays_ |= {"references": reference_rows(Z, y), **self._learn(Z, target, kept)}

    def _scaled(self, X: NDArray) -> NDArray[np.float64]:
        Z = (X - self.arrays_["centre"]) / self.arrays_["spread"]
        return np.nan_to_num(Z).clip(-_FARTHEST_Z, _FARTHEST_Z)

    def _from_scaled(self, Z: NDArray) -> NDArray:
        chunks = (Z[start : start + _CHUNK_ROWS] for start in range(0, len(Z), _CHUNK_ROWS))
        answers = np.concatenate([self._answer(chunk) for chunk in chunks])
        return self.arrays_["level"] + self.arrays_["scale"] * answers

    def _predict(self, X: NDArray) -> NDArray:
        return self._from_scaled(self._scaled(X))

    def _contributions(self, X: NDArray) -> NDArray:
        references = self.arrays_["references"]
        return sampled_shap(self._from_scaled, self._scaled(X), references, self.seed)

    def _state(self) -> dict[str, Any]:
        return self.arrays_

    def _restore(self, state: dict[str, Any]) -> None:
        self.arrays_ = state

    @abstractmethod
    def _learn(self, Z: NDArray, target: NDArray, weights: NDArray) -> dict[str, Any]:
        """The arrays that `_answer` needs."""

    @abstractmethod
    def _answer(self, Z: NDArray) -> NDArray: ...


@dataclass(eq=False, repr=False)
class SvrLearner(_ScaledLearner):
    """Support vector regression with a radial kernel. `gamma` is per feature."""

    seed: int = 0
    C: float = 1.0
    epsilon: float = 0.2
    gamma: float = 1.0
    most_rows: int | None = 3000
    _TITLE = "The support vector regression"

    def _learn(self, Z: NDArray, target: NDArray, weights: NDArray) -> dict[str, Any]:
        fitted = SVR(C=self.C, epsilon=self.epsilon, gamma=self.gamma / Z.shape[1])
        fitted.fit(Z, target, weights)
        return {
            "vectors": fitted.support_vectors_,
            "duals": fitted.dual_coef_[0],
            "intercept": float(fitted.intercept_[0]),
        }

    def _answer(self, Z: NDArray) -> NDArray:
        vectors, intercept = self.arrays_["vectors"], self.arrays_["intercept"]
        if not len(vectors):
            return np.full(len(Z), intercept)
        return rbf_kernel(Z, vectors, self.gamma / Z.shape[1]) @ self.arrays_["duals"] + intercept


@dataclass(eq=False, repr=False)
class NeighboursLearner(_ScaledLearner):
    """The mean of the k nearest rows, weighted alike ("uniform") or by inverse "distance"."""

    seed: int = 0
    n_neighbors: int = 15
    weights: str = "uniform"
    most_rows: int | None = 5000
    _TITLE = "The k-nearest neighbours"

    def _learn(self, Z: NDArray, target: NDArray, weights: NDArray) -> dict[str, Any]:
        return {"rows": Z, "target": target, "weights": weights}

    def _answer(self, Z: NDArray) -> NDArray:
        rows = self.arrays_["rows"]
        search = NearestNeighbors(n_neighbors=min(self.n_neighbors, len(rows)), algorithm="brute")
        distances, nearest = search.fit(rows).kneighbors(Z)
        weights = self.arrays_["weights"][nearest]
        if self.weights == "distance":
            weights = weights / np.maximum(distances, 1e-6)
        return np.average(self.arrays_["target"][nearest], axis=1, weights=weights)


@dataclass(eq=False, repr=False)
class PerceptronLearner(_ScaledLearner):
    """A multi-layer perceptron of rectified units, trained by Adam for about `steps` batches."""

    seed: int = 0
    hidden_layer_sizes: tuple[int, ...] = (64, 32)
    alpha: float = 1.0
    learning_rate: float = 0.005
    steps: int = 600
    most_rows: int | None = 40_000
    _TITLE = "The multi-layer perceptron"
    _BATCH_ROWS, _MOST_EPOCHS = 256, 150

    def _learn(self, Z: NDArray, target: NDArray, weights: NDArray) -> dict[str, Any]:
        batches = math.ceil(len(Z) / self._BATCH_ROWS)
        network = MLPRegressor(
            hidden_layer_sizes=tuple(self.hidden_layer_sizes),
            alpha=self.alpha,
            learning_rate_init=self.learning_rate,
            batch_size=math.ceil(len(Z) / batches),
            random_state=np.random.RandomState(self.seed),
        )
        # One pass over the rows repeated: a call for each epoch would check them each time.
        epochs = min(math.ceil(self.steps / batches), self._MOST_EPOCHS)
        rows = (part.astype(np.float32).repeat(epochs, axis=0) for part in (Z, target, weights))
        network.partial_fit(*rows)
        return {"slopes": network.coefs_, "offsets": network.intercepts_}

    def _answer(self, Z: NDArray) -> NDArray:
        *hidden, last = zip(self.arrays_["slopes"], self.arrays_["offsets"], strict=True)
        for slopes, offsets in hidden:
            Z = np.maximum(Z @ slopes + offsets, 0)
        return (Z @ last[0] + last[1]).ravel()
