"""Whether a unit is like those that a model learned from, in its features and its place.

A unit is unlike them when it lies farther from its nearest training unit than held-out units did
(the dissimilarity index of Meyer and Pebesma). Held-out scores say nothing of such a unit.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays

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

    @classmethod
    def of(cls, features: NDArray, folds: NDArray) -> Self:
        table = pd.DataFrame(features)
        centre, spread = table.mean().to_numpy(), table.std().to_numpy()
        spread = np.where(spread > 1e-9, spread, np.inf)
        sample = np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS]
        rows = np.nan_to_num((features[sample] - centre) / spread).astype(np.float32)
        apart = np.where(folds[sample, None] == folds[sample], np.inf, _distances(rows, rows))
        nearest = apart.min(axis=1)
        limit = np.inf
        if np.isfinite(nearest).all():
            low, high, top = np.quantile(nearest, [0.25, 0.75, 0.99])
            limit = max(high + 1.5 * (high - low), top)
        return cls(centre, spread, rows, float(limit))

    def unlike(self, features: NDArray) -> NDArray[np.bool_]:
        rows = np.nan_to_num((features - self.centre) / self.spread)
        batches = np.array_split(rows, len(rows) // _BATCH + 1)
        nearest = [_distances(batch, self.rows).min(axis=1) for batch in batches]
        return np.concatenate(nearest) > self.limit + 1e-3


def rough_places(units: Arrays) -> NDArray:
    """Each unit's `lon` and `lat` to half a degree, so that a shared model places no farm."""
    return np.round(np.column_stack([units["lon"], units["lat"]]).astype(float) * 2) / 2


def distinct_places(units: Arrays) -> NDArray:
    places = np.unique(rough_places(units) @ [1, 1j])
    return np.column_stack([places.real, places.imag])[np.isfinite(places)]


def far_from(known: NDArray, places: NDArray) -> NDArray[np.bool_]:
    """Which `places` are far from all `known` ones. What has no place is not far."""
    if not len(known):
        return np.zeros(len(places), bool)
    distinct, which = np.unique(places @ [1, 1j], return_inverse=True)
    east, north = distinct.real[:, None] - known[:, 0], distinct.imag[:, None] - known[:, 1]
    degrees = np.hypot(east * np.cos(np.radians(distinct.imag[:, None])), north)
    return (degrees.min(axis=1) * _KM_PER_DEGREE > FARTHEST_KM)[which]


def _distances(one: NDArray, other: NDArray) -> NDArray:
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    return np.sqrt(np.maximum(squares, 0))
