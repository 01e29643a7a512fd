"""The earlier dates to look back at, and what is kept of each to show how a forecast has moved."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import pandas as pd

from yieldcast.core.digest import digest
from yieldcast.core.flags import Flag
from yieldcast.features.canopy import STEPS
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.views.panels.totals import crop_totals

_YIELDS = {"yield_t_ha": "middle", "low_t_ha": "low", "high_t_ha": "high"}
_TONNES = {"total_t": "middle", "low_t": "low", "high_t": "high"}
_MOST_DAYS = 6
_LEAST_GAP = dt.timedelta(days=5)


def earlier_days(forecast: Forecast) -> list[dt.date]:
    """The latest first. They are the calendar's own steps, whose models are trained already."""
    window = forecast.main_window
    cannot_move = len(forecast.model.rungs) == 1 and not forecast.map_names
    if window is None or forecast.details.empty or cannot_move:
        return []
    days = (window.day_at(step) for step in reversed(STEPS))
    return [day for day in days if window.start < day <= forecast.as_of - _LEAST_GAP][:_MOST_DAYS]


def unit_id(unit: Unit) -> str:
    """A field-season's address, which is the same on every date whatever the field is called."""
    is_guess = Flag.CLASSIFIED_CROP in unit.flags  # The likeliest crop may change with the date.
    return digest(unit.key[:3] if is_guess else unit.key)[:12]


def moment(forecast: Forecast) -> dict[str, Any]:
    """As plain data, for `Moment.of`."""
    fields = forecast.fields[list(_YIELDS)].rename(columns=_YIELDS)
    fields["id"] = [unit_id(forecast.units[row]) for row in fields.index]
    totals = pd.concat([crop_totals(forecast).assign(farm=None), forecast.farms.astype(object)])
    totals = totals[["farm", "season", "crop", *_TONNES]].rename(columns=_TONNES)
    return {
        "day": forecast.as_of,
        "fields": fields.to_dict("list"),
        "totals": totals.to_dict("list"),
    }


@dataclass(frozen=True)
class Moment:
    """Both tables have a `day`, and a `middle` figure between its `low` and `high`."""

    day: dt.date
    fields: pd.DataFrame
    """t/ha, by `id`."""
    totals: pd.DataFrame
    """Tonnes, by `farm, season, crop`. Those of all farms together have no farm."""

    @classmethod
    def of(cls, day: str, fields: dict[str, list], totals: dict[str, list]) -> "Moment":
        date, numbers = dt.date.fromisoformat(day), dict.fromkeys(_YIELDS.values(), float)
        tables = (pd.DataFrame(t).astype(numbers).assign(day=date) for t in (fields, totals))
        return cls(date, *tables)

    def tonnes(self, farm: str | None, season: int) -> pd.DataFrame:
        farms = self.totals["farm"]
        own = farms.isna() if farm is None else farms == farm
        return self.totals[own & (self.totals["season"] == season)]
