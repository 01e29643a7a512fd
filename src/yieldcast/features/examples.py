"""What a forecaster learns from or predicts, whether it came from a project or a table.

Yield is modelled in two parts. The *level* is a unit's mean, where a unit is a field-season, a
farm's crop in a season, or a table's row. The *pattern* is how its pixels depart from that mean.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Pixels:
    """Some units' pixels, or a sample of them."""

    unit: NDArray[np.intp]
    """The row in `Examples.units` that each belongs to."""
    features: pd.DataFrame
    """Departures from the unit's own mean, unless `raw`."""
    observed: NDArray[np.float32]
    at_edge: NDArray[np.bool_]
    past: NDArray[np.float32]
    """Pixels by earlier seasons: the same ground's yield over its field's mean, less one."""
    past_unit: NDArray[np.int32]
    """The unit that each of `past` came from, so that a held-out one can be hidden; else -1."""
    raw: bool = False
    """A table's columns stay as they are, so that trees can learn where a response bends."""

    def of(self, units: NDArray[np.bool_]) -> "Pixels":
        """Those that belong to the marked units."""
        rows = np.flatnonzero(units[self.unit])
        return Pixels(
            self.unit[rows],
            pd.DataFrame(self.features.to_numpy()[rows], columns=self.features.columns, copy=False),
            self.observed[rows],
            self.at_edge[rows],
            self.past[rows],
            self.past_unit[rows],
            self.raw,
        )

    def history(self, known: NDArray[np.bool_] | None = None) -> NDArray[np.float32]:
        """The ground's usual departure in the `known` units, shrunk as if by one flat season."""
        usable = (self.past_unit >= 0) & (True if known is None else known[self.past_unit])
        return (np.where(usable, self.past, 0).sum(1) / (usable.sum(1) + 1)).astype(np.float32)

    def centred(self, values: NDArray) -> NDArray:
        """`values` less their unit's mean."""
        counts = np.maximum(np.bincount(self.unit), 1)
        return values - (np.bincount(self.unit, values) / counts)[self.unit]


@dataclass(frozen=True, eq=False)
class Examples:
    """Units with their features at one horizon. Those with an observed yield teach."""

    units: pd.DataFrame
    """`farm, field, season, crop, observed`; and `area_ha, expected, lon, lat`, or NaN."""
    features: pd.DataFrame
    earlier: scipy.sparse.csr_array
    """Units by units: the share of a row's ground that a column's earlier season covers."""
    pixels: Pixels | None = None

    @property
    def observed(self) -> NDArray[np.float64]:
        return self.units["observed"].to_numpy(float)

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.isfinite(self.observed)
