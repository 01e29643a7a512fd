"""One field's map: its forecast spread over its pixels, each with an interval."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.grid import Grid
from yieldcast.skill.intervals import Allowance, normal_reach
from yieldcast.tasks.forecast.outlook import Outlook

_RELATIVE = {
    **dict.fromkeys(["yield_t_ha", "scale"], 1.0),
    **dict.fromkeys(["below", "above"], 0.0),
    **dict.fromkeys(["sd_inner_pixel", "sd_edge_pixel"], Allowance.FINER_SCALE.value),
}


class FieldMap(NamedTuple):
    """Layers on the field's grid, NaN outside it."""

    grid: Grid
    bands: dict[str, NDArray[np.float32]]
    """`yield`, `low` and `high`."""
    relative: bool
    """True where nothing gives the yield a scale: then the field's mean is 1, not t/ha."""
    driver: NDArray[np.int8]
    """The place in `features.topics.TOPICS` of what moves each pixel most, or -1."""

    @property
    def unit(self) -> str:
        return "share of the field's mean" if self.relative else "t/ha"


def field_map(grid: Grid, seen: Outlook, facts: Mapping[str, float], interval: float) -> FieldMap:
    """`facts` is the field's row of `Forecast.details`."""
    relative = bool(np.isnan(facts["yield_t_ha"]))
    facts = _RELATIVE if relative else facts
    values = np.maximum(facts["yield_t_ha"] + facts["scale"] * seen.departures, 0)
    values *= facts["yield_t_ha"] / max(values.mean(), 1e-9)  # Clipping must not add tonnes.
    own_sd = np.where(seen.at_edge, facts["sd_edge_pixel"], facts["sd_inner_pixel"])
    below, above = np.hypot([[facts["below"]], [facts["above"]]], normal_reach(interval) * own_sd)
    bands = {"yield": values, "low": np.maximum(values - below, 0), "high": values + above}
    painted = {
        name: grid.paint(seen.cells, band.astype(np.float32), np.nan)
        for name, band in bands.items()
    }
    return FieldMap(grid, painted, relative, grid.paint(seen.cells, seen.driver, -1))
