"""Whether a unit is like those that a model learned from, in its features and its place.

A unit is unlike them when it lies farther from its nearest training unit than held-out units did
(the dissimilarity index of Meyer and Pebesma). Held-out scores say nothing of such a unit.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FARTHEST_KM = 150
_KM_PER_DEGREE = 111.2
_MOST_ROWS = 600
_BATCH = 4096


class Domain(NamedTuple):
    """A sample of the training units, standardised, and how far from them is too far."""

    centre: NDArray
    spread: NDArray
    rows: NDArray
    limit: float
    places: NDArray
    """Longitudes and latitudes, rounded to half a degree, so that a shared model places no farm."""

    @classmethod
    def of(cls, features: pd.DataFrame, places: NDArray, folds: NDArray) -> Self:
        centre, spread = features.mean().to_numpy(), features.std().to_numpy()
        spread = np.where(spread > 1e-9, spread, np.inf)
        sample = np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS]
        rows = np.nan_to_num((features.to_numpy()[sample] - centre) / spread).astype(np.float32)
        apart = np.where(folds[sample, None] == folds[sample], np.inf, _distances(rows, rows))
        nearest = apart.min(axis=1)
        limit = np.inf
        if np.isfinite(nearest).all():
            low, high, top = np.quantile(nearest, [0.25, 0.75, 0.99])
            limit = max(high + 1.5 * (high - low), top)
        placed = places[np.isfinite(places).all(axis=1)]
        return cls(centre, spread, rows, float(limit), np.unique(np.round(placed * 2) / 2, axis=0))

    def unlike(self, features: pd.DataFrame, places: NDArray) -> NDArray[np.bool_]:
        rows = np.nan_to_num((features.to_numpy() - self.centre) / self.spread)
        unlike = np.zeros(len(rows), bool)
        for start in range(0, len(rows), _BATCH):
            batch = slice(start, start + _BATCH)
            strange = _distances(rows[batch], self.rows).min(axis=1) > self.limit + 1e-3
            unlike[batch] = strange | self._far(places[batch])
        return unlike

    def _far(self, places: NDArray) -> NDArray[np.bool_]:
        if not len(self.places):
            return np.zeros(len(places), bool)
        east, north = np.moveaxis(places[:, None] - self.places, -1, 0)
        degrees = np.hypot(east * np.cos(np.radians(places[:, 1:])), north)
        return degrees.min(axis=1) * _KM_PER_DEGREE > FARTHEST_KM


def _distances(one: NDArray, other: NDArray) -> NDArray:
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    return np.sqrt(np.maximum(squares, 0))
