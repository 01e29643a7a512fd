"""The networks that see patches, as learners on tables.

A table's column PATCH holds each row's number among the learner's `patches`. Columns named
NAME@WEEK are weekly weather, in order of week within each name, and the rest are static.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

from yieldcast.features.patches import Patches
from yieldcast.models.crop_discriminant import inverse_temperature
from yieldcast.models.learner import Learner
from yieldcast.models.networks import shapes, training
from yieldcast.models.networks.dense import absolute_error
from yieldcast.models.networks.scaling import Scaler, centre_and_spread
from yieldcast.models.networks.streaming import Stream
from yieldcast.models.networks.training import Checkpoint, Schedule
from yieldcast.models.sampled_shap import sampled_shap

PATCH = "patch"
IMAGES = Schedule(batch=16)


class HybridLearner(Learner):
    """Convolutions on each week's image, joined with weather and static features in a GRU."""

    losses_: pd.DataFrame
    checkpoint: Checkpoint | None = None
    """Set it before `fit` to make the training resumable."""

    def __init__(self, patches: Patches, seed: int = 0, schedule: Schedule = IMAGES) -> None:
        self.patches, self.seed, self.schedule = patches, seed, schedule

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        self._scalers = [Scaler.of(part) for part in self._weather_and_static(X)]
        self._centre, self._spread = centre_and_spread(y)
        self._reference = X[[np.argsort(y)[len(y) // 2]]]
        targets = ((y - self._centre) / (self._spread or 1), weights / weights.mean())
        stream = self._stream(X, *(values.astype(np.float32) for values in targets))
        split, self._network = training.inner_split(groups, self.seed), self._build()
        schedule = replace(self.schedule, seed=self.seed)
        self.losses_ = training.train(
            self._network, stream, absolute_error, split, schedule, self.checkpoint
        )

    def _predict(self, X: NDArray) -> NDArray:
        rows = np.arange(len(X))
        scaled = training.outputs(self._network, self._stream(X), rows, self.schedule.batch)
        return self._centre + self._spread * scaled

    def _contributions(self, X: NDArray) -> NDArray:
        """Against the training row of median yield. The PATCH column stands for all the imagery."""
        return sampled_shap(self._predict, X, self._reference)

    def _state(self) -> dict[str, Any]:
        return {
            "scalers": self._scalers,
            "target": [self._centre, self._spread],
            "reference": self._reference,
            "weights": training.weights_of(self._network),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._scalers = [Scaler(*scaler) for scaler in state["scalers"]]
        (self._centre, self._spread), self._reference = state["target"], state["reference"]
        self._network = self._build()
        training.load_weights(self._network, state["weights"])

    def _weather_and_static(self, X: NDArray) -> tuple[NDArray, NDArray]:
        weekly = np.array(["@" in name for name in self.columns_])
        weeks = len(self.patches.cut.weeks)
        weather = X[:, weekly].reshape(len(X), weekly.sum() // weeks, weeks).transpose(0, 2, 1)
        return weather, X[:, ~weekly & (np.array(self.columns_) != PATCH)]

    def _stream(self, X: NDArray, *targets: NDArray) -> Stream:
        parts = zip(self._scalers, self._weather_and_static(X), strict=True)
        numbers = X[:, self.columns_.index(PATCH)].round().astype(np.intp)
        return Stream(self.patches, numbers, tuple(scale(part) for scale, part in parts), targets)

    def _build(self) -> nn.Module:
        cut, widths = self.patches.cut, (scaler.width for scaler in self._scalers)
        with training.seeded(self.seed):
            return shapes.Hybrid(len(cut.signals), cut.pixels, *widths)


class CropNetwork(ClassifierMixin, BaseEstimator):
    """The farm crop network on patches of whole farms, and the field crop network on others.

    It keeps the learners' contract, with `predict_proba` in place of contributions. Its
    probabilities are calibrated on the groups that it stopped on.
    """

    losses_: pd.DataFrame
    checkpoint: Checkpoint | None = None

    def __init__(self, patches: Patches, seed: int = 0, schedule: Schedule = IMAGES) -> None:
        self.patches, self.seed, self.schedule = patches, seed, schedule

    def fit(self, X: pd.DataFrame, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        groups = np.arange(len(X)) if groups is None else np.asarray(groups)
        split, self._network = training.inner_split(groups, self.seed), self._build()
        stream = Stream(self.patches, X[PATCH].to_numpy(), targets=(labels.astype(np.int64),))
        schedule = replace(self.schedule, seed=self.seed)
        self.losses_ = training.train(
            self._network, stream, nn.functional.cross_entropy, split, schedule, self.checkpoint
        )
        truth = np.eye(len(self.classes_))[labels[split.test]]
        self._heat = inverse_temperature(self._scores(X.iloc[split.test]), np.zeros(1), truth)
        return self

    def predict_proba(self, X: pd.DataFrame) -> NDArray[np.float64]:
        """Rows by `classes_`."""
        return softmax(self._heat * self._scores(X), axis=1)

    def predict(self, X: pd.DataFrame) -> NDArray:
        return self.classes_[self._scores(X).argmax(axis=1)]

    def state(self) -> dict[str, Any]:
        weights = training.weights_of(self._network)
        return {"classes": self.classes_.tolist(), "heat": self._heat, "weights": weights}

    def restore(self, state: dict[str, Any]) -> Self:
        self.classes_, self._heat = np.array(state["classes"]), state["heat"]
        self._network = self._build()
        training.load_weights(self._network, state["weights"])
        return self

    def _scores(self, X: pd.DataFrame) -> NDArray:
        stream = Stream(self.patches, X[PATCH].to_numpy())
        return training.outputs(self._network, stream, np.arange(len(X)), self.schedule.batch)

    def _build(self) -> nn.Module:
        cut = self.patches.cut
        shape = shapes.farm_crop if cut.whole else shapes.field_crop
        with training.seeded(self.seed):
            return shape(len(cut.signals), cut.pixels, len(self.classes_))
