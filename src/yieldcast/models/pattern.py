"""The pattern model: how a pixel departs from its field's mean, in shares of the crop's mean."""

from collections.abc import Iterator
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
    raw: bool
    """Whether it learned from a table's own values, between fields as well as within them."""

    @classmethod
    def fit(
        cls, pixels: Pixels, usual: NDArray, scale: NDArray, known: NDArray, learner: Learner
    ) -> Self:
        """`usual`, `scale` and `known` are by unit."""
        observed = pixels.observed
        target = observed - usual[pixels.unit] if pixels.raw else pixels.centred(observed)
        # A field's errors go together, so four times the pixels count as only twice as many.
        weights = np.bincount(pixels.unit)[pixels.unit] ** -0.5
        weights /= weights.mean() * _PIXELS_PER_PATCH
        return cls(
            learner.fit(_table(pixels, known), target / scale[pixels.unit], weights, pixels.unit),
            pixels.raw,
        )

    def predict(self, pixels: Pixels, known: NDArray[np.bool_] | None) -> NDArray:
        return pixels.centred(self.learner.predict(self._as_trained(pixels, known)))

    def explain(self, pixels: Pixels) -> pd.DataFrame:
        """SHAP values that add up to `predict`."""
        shares = self.learner.contributions(self._as_trained(pixels, None)).drop(columns=BASE)
        return shares - shares.groupby(pixels.unit).transform("mean")

    def between_fields(self, departures: pd.DataFrame, typical: NDArray) -> NDArray:
        """What a field's departures from the `typical` would do, as a patch in such a field."""
        field, usual = self._as_patches(departures, typical)
        return self.learner.predict(field) - self.learner.predict(usual)

    def explain_between_fields(self, departures: pd.DataFrame, typical: NDArray) -> pd.DataFrame:
        """SHAP values that add up to `between_fields`, under the names of `departures`."""
        field, usual = self._as_patches(departures, typical)
        shares = self.learner.contributions(field)
        shares[BASE] -= self.learner.predict(usual)
        names = [_plain(name) if _plain(name) in departures else BASE for name in shares]
        return shares.T.groupby(names).sum().T

    def _as_patches(self, departures: pd.DataFrame, typical: NDArray) -> Iterator[pd.DataFrame]:
        columns = self.learner.columns_
        places = departures.columns.get_indexer([_plain(name) for name in columns])
        usual = typical if self.raw else np.zeros_like(typical)
        for values in (usual + np.nan_to_num(departures.to_numpy()), usual):
            padded = np.column_stack([values, np.zeros(len(values), np.float32)])
            yield pd.DataFrame(padded[:, places], departures.index, columns, copy=False)

    def _as_trained(self, pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
        """A layer that this project lacks is flat."""
        return _table(pixels, known).reindex(columns=self.learner.columns_, fill_value=0)


def _plain(name: str) -> str:
    """Over a whole field, a signal smoothed is the signal."""
    return name.replace("~@", "@")


def _table(pixels: Pixels, known: NDArray[np.bool_] | None) -> pd.DataFrame:
    table = np.column_stack([pixels.features.to_numpy(np.float32), pixels.history(known)])
    return pd.DataFrame(table, columns=[*pixels.features.columns.tolist(), "history"], copy=False)
