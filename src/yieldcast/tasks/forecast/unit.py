"""The thing that has one yield: a field's crop, part of one, or a farm's crop, in one season."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.flags import Flag
from yieldcast.core.seasons import Window
from yieldcast.harvest.harvest import Harvest


@dataclass(frozen=True, eq=False)
class Unit:
    farm: str
    field: str
    """Empty for a farm's total."""
    region: str
    season: int
    crop: str | None
    window: Window
    area_ha: float
    position: tuple[float, float] | None
    ground: tuple[tuple[Field, float], ...] = ()
    """The boundaries that it stands on, each with its weight; none for a bare record."""
    observed: float = math.nan
    known_on: dt.date | None = None
    harvest: Harvest | None = None
    """The field's log. With UNLOGGED_PART among the flags, this unit is what the log missed."""
    flags: tuple[str, ...] = ()
    chance: float = 1.0
    """The probability that this is the field's crop."""

    @classmethod
    def on(cls, where: FieldSeason, *flags: str, **facts: Any) -> Self:
        """The whole of a field."""
        field = where.field
        return cls(
            field.farm,
            field.name,
            field.region,
            where.season,
            where.crop,
            where.window,
            facts.pop("area_ha", field.area_ha),
            field.position,
            ((field, 1.0),),
            flags=(*field.flags, *flags),
            **facts,
        )

    @property
    def crop_name(self) -> str:
        """The crop under one name, however it was spelled."""
        return crop_named(self.crop).name

    @property
    def key(self) -> tuple[str, str, int, str]:
        return self.farm, self.field, self.season, self.crop_name

    @property
    def boundary(self) -> Field | None:
        """The one field that this unit is, or is part of."""
        return self.ground[0][0] if self.field and self.ground else None

    def pixels_of(self, field: Field) -> NDArray[np.bool_]:
        if self.harvest is None:
            return field.inside
        unlogged = self.harvest.load_unlogged()
        return unlogged if Flag.UNLOGGED_PART in self.flags else field.inside & ~unlogged


def commonest_window(units: Sequence[Unit]) -> Window:
    """The season by which horizons are told as dates. A tie goes to the latest."""
    counts = Counter(unit.window for unit in units)
    return max(counts, key=lambda window: (counts[window], window.end))


def unit_table(units: Sequence[Unit]) -> pd.DataFrame:
    """As `Examples.units` wants it."""
    rows = [
        (*unit.key, unit.observed, unit.area_ha, unit.boundary and unit.boundary.expected_yield)
        + (unit.position or (None, None))
        for unit in units
    ]
    kinds = {"farm": "str", "field": "str", "season": int, "crop": "str"}
    numbers = dict.fromkeys(["observed", "area_ha", "expected", "lon", "lat"], float)
    return pd.DataFrame(rows, columns=[*kinds, *numbers]).astype(kinds | numbers)


def naming_table(units: Sequence[Unit]) -> pd.DataFrame:
    """What outputs say of each unit. `crop` is as the user spelled it, and `name` is its own."""
    rows = [
        (u.farm, u.field, u.region, u.crop or "", u.crop_name, u.season, u.area_ha) for u in units
    ]
    kinds = dict.fromkeys(["farm", "field", "region", "crop", "name"], "str")
    kinds |= {"season": "int64", "area_ha": "float64"}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
