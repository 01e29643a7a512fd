"""The pattern model: how a pixel departs from its field's mean, in shares of the crop's mean."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.examples import Mask, Pixels
from yieldcast.models.learner import BASE, Learner

_PIXELS_PER_PATCH = 10
"""Neighbouring pixels are near copies: about this many count as one observation."""


@dataclass(eq=False)
class PatternModel:
    learner: Learner
    raw: bool
    """Whether it learned from a table's own values, between fields as well as within them."""

    @classmethod
    def fit(cls, pixels: Pixels, usual: NDArray, scale: NDArray, learner: Learner) -> Self:
        """`usual` and `scale` are by unit."""
        observed = pixels.observed
        target = observed - usual[pixels.unit] if pixels.raw else pixels.centred(observed)
        # A field's errors go together, so four times the pixels count as only twice as many.
        weights = (np.maximum(np.bincount(pixels.unit), 1) ** -0.5)[pixels.unit]
        weights /= weights.mean() * _PIXELS_PER_PATCH
        target = target / scale[pixels.unit]
        return cls(
            learner.fit(pixels.features, target, weights, pixels.unit, pixels.names), pixels.raw
        )

    def predict(self, pixels: Pixels) -> NDArray:
        return pixels.centred(self.learner.predict(self._as_trained(pixels.features, pixels.names)))

    def contributions(self, pixels: Pixels) -> NDArray:
        """SHAP values by the learner's columns. Once centred, they add up to `predict`."""
        features = self._as_trained(pixels.features, pixels.names)
        return self.learner.contributions(features).to_numpy()[:, :-1]

    def sees(self, departures: NDArray, names: Sequence[str]) -> Mask:
        """Which fields have a value for anything that the pattern was learned from."""
        learned = set(self.learner.columns_)
        return ~np.isnan(departures[:, [name in learned for name in names]]).all(axis=1)

    def between_fields(
        self, departures: NDArray, typical: NDArray, names: Sequence[str]
    ) -> NDArray:
        """What a field's departures from the `typical` would do, as a patch in such a field."""
        field, usual = self._as_patches(departures, typical, names)
        return self.learner.predict(field) - self.learner.predict(usual)

    def explain_between_fields(
        self, departures: NDArray, typical: NDArray, names: Sequence[str]
    ) -> pd.DataFrame:
        """SHAP values that add up to `between_fields`, under `names`."""
        field, usual = self._as_patches(departures, typical, names)
        shares = self.learner.contributions(field)
        shares[BASE] -= self.learner.predict(usual)
        under = [_plain(name) if _plain(name) in names else BASE for name in shares]
        return shares.T.groupby(under).sum().T

    def _as_patches(
        self, departures: NDArray, typical: NDArray, names: Sequence[str]
    ) -> list[NDArray]:
        usual = typical if self.raw else np.zeros_like(typical)
        wanted = [_plain(name) for name in self.learner.columns_]
        field = np.where(np.isnan(departures), usual, usual + departures)
        return [_picked(values, names, wanted) for values in (field, usual)]

    def _as_trained(self, features: NDArray, names: Sequence[str]) -> NDArray:
        learned = self.learner.columns_
        return features if names == learned else _picked(features, names, learned)


@functools.cache
def _plain(name: str) -> str:
    """Over a whole field, a signal smoothed is the signal."""
    return name.replace("~@", "@")


def _picked(values: NDArray, names: Sequence[str], wanted: Sequence[str]) -> NDArray:
    """The `wanted` columns. One that is lacking, such as another project's soil layer, is flat."""
    places = {name: place for place, name in enumerate(names)}
    padded = np.column_stack([values, np.zeros(len(values), np.float32)])
    return padded.take([places.get(name, -1) for name in wanted], axis=1)
