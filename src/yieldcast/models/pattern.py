"""The pattern model: how a pixel departs from its field's mean, in shares of the crop's mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.examples import Pixels
from yieldcast.models.learner import BASE, Learner

_PIXELS_PER_PATCH = 10
"""Neighbouring pixels are near copies: about this many count as one observation."""


@dataclass(eq=False)
class PatternModel:
    learner: Learner

    @classmethod
    def fit(cls, pixels: Pixels, scale: NDArray, known: NDArray, learner: Learner) -> Self:
        """`scale` and `known` are by unit."""
        target = pixels.centred(pixels.observed) / scale[pixels.unit]
        weights = np.full(len(target), 1 / _PIXELS_PER_PATCH)
        return cls(learner.fit(_table(pixels, known), target, weights, pixels.unit))

    def predict(self, pixels: Pixels, known: NDArray[np.bool_]) -> NDArray:
        return pixels.centred(self.learner.predict(self._as_trained(pixels, known)))

    def explain(self, pixels: Pixels) -> pd.DataFrame:
        """SHAP values that add up to `predict`."""
        shares = self.learner.contributions(self._as_trained(pixels, None)).drop(columns=BASE)
        return shares - shares.groupby(pixels.unit).transform("mean")

    def _as_trained(self, pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
        """A layer that this project lacks is flat."""
        return _table(pixels, known).reindex(columns=self.learner.columns_, fill_value=0)


def _table(pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
    return pixels.features.assign(history=pixels.history(known))
