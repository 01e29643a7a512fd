"""Scaling a map to its field's weighed yield. A monitor gives the pattern, a scale the level."""

from collections import defaultdict

import numpy as np
import pandas as pd

from yieldcast.core.crops import crop_named
from yieldcast.core.fields import FieldSeason
from yieldcast.core.journal import notify
from yieldcast.core.names import fold

_FARTHEST_OUT = 1.6
_MOST_UNLOGGED = 0.3


def is_credible(weighed: float, logged: float) -> bool:
    """Whether calibration can explain the difference. A larger one is a slip in some unit."""
    return logged / _FARTHEST_OUT <= weighed <= logged * _FARTHEST_OUT


def same_crop(one: str | None, other: str | None) -> bool:
    """Whether two spellings may be one crop. Logs rarely tell spring wheat from wheat."""
    names = [crop_named(crop).name.removeprefix("spring ") for crop in (one, other)]
    return not all(names) or names[0] == names[1] or set(names) == {"wheat", "durum"}


def same_farm(one: str, other: str) -> bool:
    return not (one and other) or fold(one) == fold(other)


class Weighings:
    """The usable rows of a table of records that name a field."""

    def __init__(self, records: pd.DataFrame | None) -> None:
        self._rows = defaultdict(list)
        if records is not None:
            usable = records[(records["field"] != "") & (records["set_aside"] == "")]
            for row in usable.dropna(subset=["yield_t_ha", "production_t"], how="all").itertuples():
                self._rows[fold(row.field), row.season].append(row)

    def factor(self, of: FieldSeason, mean_t_ha: float, unlogged_share: float) -> float:
        """What brings a map of that mean to the weighed yield; 1 if there is none to trust."""
        rows = [
            row
            for row in self._rows.get((fold(of.field.name), of.season), [])
            if same_farm(row.farm, of.field.farm) and same_crop(row.crop, of.crop)
        ]
        if not rows:
            return 1.0
        if unlogged_share > _MOST_UNLOGGED:
            notify(of.label, "too little of it is logged to scale the map to its weighed yield.")
            return 1.0
        weighed = _weighed_t_ha(pd.DataFrame(rows), of.field.area_ha)
        if not is_credible(weighed, mean_t_ha):
            notify(
                of.label,
                f"{weighed:.3g} t/ha was weighed and {mean_t_ha:.3g} logged. No monitor is that "
                "far out, so the map is not scaled. Check the units of both.",
            )
            return 1.0
        return weighed / mean_t_ha


def _weighed_t_ha(rows: pd.DataFrame, area_ha: float) -> float:
    stated = rows.dropna(subset="yield_t_ha")
    if stated.empty:
        return float(rows["production_t"].sum() / area_ha)
    return float(np.average(stated["yield_t_ha"], weights=stated["area_ha"].fillna(area_ha)))
