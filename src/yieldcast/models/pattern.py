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
        # A field's errors go together, so four times the pixels count as only twice as many.
        weights = np.bincount(pixels.unit)[pixels.unit] ** -0.5
        weights /= weights.mean() * _PIXELS_PER_PATCH
        return cls(learner.fit(_table(pixels, known), target, weights, pixels.unit))

    def predict(self, pixels: Pixels, known: NDArray[np.bool_] | None) -> NDArray:
        return pixels.centred(self.learner.predict(self._as_trained(pixels, known)))

    def explain(self, pixels: Pixels) -> pd.DataFrame:
        """SHAP values that add up to `predict`."""
        shares = self.learner.contributions(self._as_trained(pixels, None)).drop(columns=BASE)
        return shares - shares.groupby(pixels.unit).transform("mean")

    def between_fields(self, departures: pd.DataFrame) -> NDArray:
        """What a field's departures would do to its yield, were it a patch in a usual field."""
        return self.learner.predict(self._as_patches(departures))

    def explain_between_fields(self, departures: pd.DataFrame) -> pd.DataFrame:
        """SHAP values that add up to `between_fields`, under the names of `departures`."""
        shares = self.learner.contributions(self._as_patches(departures))
        names = [_plain(name) if _plain(name) in departures else BASE for name in shares]
        return shares.T.groupby(names).sum().T

    def _as_patches(self, departures: pd.DataFrame) -> pd.DataFrame:
        columns = self.learner.columns_
        table = departures.reindex(columns=[_plain(name) for name in columns]).to_numpy()
        return pd.DataFrame(np.nan_to_num(table), departures.index, columns)

    def _as_trained(self, pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
        """A layer that this project lacks is flat."""
        return _table(pixels, known).reindex(columns=self.learner.columns_, fill_value=0)


def _plain(name: str) -> str:
    """Over a whole field, a signal smoothed is the signal."""
    return name.replace("~@", "@")


def _table(pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
    table = np.column_stack([pixels.features.to_numpy(np.float32), pixels.history(known)])
    return pd.DataFrame(table, columns=[*pixels.features.columns.tolist(), "history"], copy=False)
