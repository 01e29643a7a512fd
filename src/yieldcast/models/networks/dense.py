"""The dense network, as a learner like any other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from yieldcast.models.learner import Learner
from yieldcast.models.networks import training
from yieldcast.models.networks.scaling import Scaler, centre_and_spread
from yieldcast.models.networks.shapes import Dense
from yieldcast.models.networks.training import Batch, Checkpoint, Schedule
from yieldcast.models.sampled_shap import reference_rows, sampled_shap

_STEPS_AN_EPOCH = 40
_AT_ONCE = 8192


@dataclass(frozen=True)
class Rows:
    """Samples that are rows of arrays in memory."""

    inputs: tuple[NDArray, ...]
    targets: tuple[NDArray, ...] = ()
    streams: bool = False

    def batch(self, rows: NDArray, chance: np.random.Generator | None) -> Batch:
        sides = (self.inputs, self.targets)
        return Batch(*(tuple(torch.from_numpy(array[rows]) for array in side) for side in sides))


def absolute_error(predicted: Tensor, observed: Tensor, weights: Tensor) -> Tensor:
    return ((predicted - observed).abs() * weights).mean()


class DenseLearner(Learner):
    """256, 128 and 64 tanh units with dropout, trained on the mean absolute error."""

    losses_: pd.DataFrame
    checkpoint: Checkpoint | None = None
    """Set it before `fit` to make the training resumable."""

    def __init__(self, seed: int = 0, epochs: int = 150, patience: int = 10) -> None:
        self.seed, self.epochs, self.patience = seed, epochs, patience

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        self._scaler, self._reference = Scaler.of(X), reference_rows(X, y)
        self._centre, self._spread = centre_and_spread(y)
        targets = ((y - self._centre) / (self._spread or 1), weights / weights.mean())
        rows = Rows((self._inputs(X),), tuple(values.astype(np.float32) for values in targets))
        batch = int(np.clip(len(X) // _STEPS_AN_EPOCH, 32, 512))
        schedule = Schedule(self.epochs, self.patience, batch, seed=self.seed)
        split, self._network = training.inner_split(groups, self.seed), self._build()
        self.losses_ = training.train(
            self._network, rows, absolute_error, split, schedule, self.checkpoint
        )

    def _predict(self, X: NDArray) -> NDArray:
        rows = Rows((self._inputs(X),))
        scaled = training.outputs(self._network, rows, np.arange(len(X)), _AT_ONCE)
        return self._centre + self._spread * scaled

    def _contributions(self, X: NDArray) -> NDArray:
        return sampled_shap(self._predict, X, self._reference)

    def _state(self) -> dict[str, Any]:
        return {
            "scaler": list(self._scaler),
            "target": [self._centre, self._spread],
            "reference": self._reference,
            "weights": training.weights_of(self._network),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._scaler, self._reference = Scaler(*state["scaler"]), state["reference"]
        self._centre, self._spread = state["target"]
        self._network = self._build()
        training.load_weights(self._network, state["weights"])

    def _inputs(self, X: NDArray) -> NDArray[np.float32]:
        """A series (NAME@WHEN) weighs as one feature, or 214 days of rain would drown the rest."""
        series = pd.Series([name.rpartition("@")[0] or name for name in self.columns_], dtype="str")
        weights = series.map(series.value_counts()).to_numpy(np.float32) ** -0.5
        return self._scaler(X) * np.concatenate([weights, weights[self._scaler.gappy]])

    def _build(self) -> Dense:
        with training.seeded(self.seed):
            return Dense(self._scaler.width)
