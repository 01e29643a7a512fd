"""What a forecaster learns from or predicts, whether it came from a project or a table.

Yield is modelled in two parts. The *level* is a unit's mean, where a unit is a field-season, a
farm's crop in a season, or a table's row. The *pattern* is how its pixels depart from that mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pixels:
    """Some units' pixels, or a sample of them."""

    unit: NDArray[np.intp]
    """The row in `Examples.units` that each belongs to."""
    names: list[str]
    features: NDArray[np.float32]
    """Departures from the unit's own mean, unless `raw`. The last column is `history`."""
    observed: NDArray[np.float32]
    at_edge: Mask
    past: NDArray[np.float32]
    """Pixels by earlier seasons: the same ground's yield over its field's mean, less one."""
    past_unit: NDArray[np.int32]
    """The unit that each of `past` came from, so that a held-out one can be hidden; else -1."""
    raw: bool = False
    """A table's columns stay as they are, so that trees can learn where a response bends."""

    @property
    def history(self) -> NDArray[np.float32]:
        return self.features[:, -1]

    def of(self, units: Mask, known: Mask) -> "Pixels":
        """Those of the marked `units`, with the history that the `known` units give them."""
        rows = np.flatnonzero(units[self.unit])
        features, past, past_unit = self.features[rows], self.past[rows], self.past_unit[rows]
        features[:, -1] = pixel_history(past, (past_unit >= 0) & known[past_unit])
        return replace(
            self,
            unit=self.unit[rows],
            features=features,
            observed=self.observed[rows],
            at_edge=self.at_edge[rows],
            past=past,
            past_unit=past_unit,
        )

    def centred(self, values: NDArray) -> NDArray:
        """`values`, in one column or several, less their unit's mean."""
        if values.ndim > 1:
            return np.column_stack([self.centred(column) for column in values.T])
        counts = np.maximum(np.bincount(self.unit), 1)
        return values - (np.bincount(self.unit, values) / counts)[self.unit]


def pixel_history(past: NDArray, usable: Mask) -> NDArray[np.float32]:
    """The ground's usual departure in its `usable` seasons, shrunk as if by one flat season."""
    seasons = np.ones(past.shape[1], np.float32)
    return (past * usable) @ seasons / (usable @ seasons + 1)


@dataclass(frozen=True, eq=False)
class Examples:
    """Units with their features at one horizon. Those with an observed yield teach."""

    units: pd.DataFrame
    """`farm, field, season, crop, observed`; and `area_ha, expected, lon, lat`, or NaN."""
    features: pd.DataFrame
    earlier: scipy.sparse.csr_array
    """Units by units: the share of a row's ground that a column's earlier season covers."""
    pixels: Pixels | None = None

    @cached_property
    def facts(self) -> Arrays:
        """`units`, as every fit reads them."""
        return Arrays.of(self.units)

    @cached_property
    def matrix(self) -> NDArray[np.float32]:
        """`features`, likewise."""
        return np.ascontiguousarray(self.features.to_numpy(np.float32))

    @cached_property
    def recent(self) -> scipy.sparse.csr_array:
        """`earlier`, with each link halved for every season further back than the last."""
        links, seasons = self.earlier.tocoo(), self.facts["season"].astype(float)
        shares = links.data * 0.5 ** (seasons[links.row] - seasons[links.col] - 1)
        return scipy.sparse.csr_array((shares, links.coords), links.shape)

    @property
    def known(self) -> Mask:
        return np.isfinite(self.facts["observed"])

    def with_features(self, names: pd.Index) -> "Examples":
        """As a model that learned from `names` must see them. Any that they lack is a gap."""
        return replace(self, features=self.features.reindex(columns=names))
