"""Zones with their rates, and the product that they take."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT
from yieldcast.core.journal import Notice, collecting, notify, track
from yieldcast.tasks.zones.drawing import Zone, draw_zones, is_flat
from yieldcast.tasks.zones.options import ZoneOptions
from yieldcast.tasks.zones.rates import RateUnit
from yieldcast.tasks.zones.surfaces import Surface


@dataclass(frozen=True, eq=False)
class Prescription:
    as_of: dt.date
    rates: tuple[float, ...]
    unit: RateUnit | None
    zones: gpd.GeoDataFrame
    """A polygon a row, in longitude and latitude. `class` counts from 1, for the poorest."""
    boundaries: list[tuple[Field, slice]]
    """Each field, with its rows of `zones`."""
    notices: list[Notice]
    simulated: bool = False

    @property
    def classes(self) -> pd.DataFrame:
        """A row for each rate: how many zones have it, their area and their amount of product."""
        by_class = self.zones.groupby("class")
        sums = by_class.agg(zones=("zone", "size"), area_ha=("area_ha", "sum"))
        sums["amount"] = by_class["amount"].sum()
        sums = sums.reindex(pd.RangeIndex(1, len(self.rates) + 1, name="class"), fill_value=0)
        sums.insert(0, "rate", self.rates)
        return sums.reset_index()

    @property
    def total(self) -> float:
        """The amount of product, in `total_unit`."""
        return float(self.zones["amount"].sum())

    @property
    def total_unit(self) -> str:
        return self.unit.amount if self.unit else "rate times hectares"


def prescribe(
    surfaces: Iterable[Surface], options: ZoneOptions, as_of: dt.date, simulated: bool = False
) -> Prescription:
    rows: list[dict[str, Any]] = []
    boundaries = []
    with collecting() as notices:
        for surface in track(surfaces, "Drawing zones"):
            zones = draw_zones(
                surface.field,
                surface.values,
                len(options.rates),
                options.min_area_ha,
                options.breaks,
            )
            _tell_of_unused_rates(surface, zones, options)
            boundaries.append((surface.field, slice(len(rows), len(rows) + len(zones))))
            rows += [_row(surface, n, zone, options) for n, zone in enumerate(zones, start=1)]
    if not rows:
        when = f"in season {options.season}" if options.season else f"as of {as_of}"
        raise InputError(f"No field that was asked for has a boundary to zone {when}.")
    return Prescription(
        as_of, options.rates, options.unit, _table(rows), boundaries, notices, simulated
    )


def _table(rows: list[dict[str, Any]]) -> gpd.GeoDataFrame:
    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
    columns["season"] = pd.array(columns["season"], "Int64")
    shapes = gpd.array.from_shapely(columns.pop("geometry"), LON_LAT)
    return gpd.GeoDataFrame(columns, geometry=shapes)


def _row(surface: Surface, number: int, zone: Zone, options: ZoneOptions) -> dict[str, Any]:
    rate, unit = options.rates[zone.rank], options.unit
    return {
        "field": surface.field.name,
        "farm": surface.field.farm,
        "season": surface.season,
        "crop": surface.crop or "",
        "zone": number,
        "class": zone.rank + 1,
        "rate": rate,
        "unit": unit.name if unit else "",
        "area_ha": zone.area_ha,
        "amount": rate * zone.area_ha / (unit.area_ha if unit else 1),
        "relative": zone.relative,
        "source": surface.source,
        "geometry": zone.shape,
    }


def _tell_of_unused_rates(surface: Surface, zones: list[Zone], options: ZoneOptions) -> None:
    used, label = {zone.rank for zone in zones}, surface.field.label
    unused = [f"{rate:g}" for rank, rate in enumerate(options.rates) if rank not in used]
    if unused and len(used) == 1:
        small = f"no part of {options.min_area_ha:g} ha or more stands out"
        why = "its map shows no pattern" if is_flat(surface.values) else small
        notify(label, f"{why}, so all of it gets the middle rate, {options.rates[min(used)]:g}.")
    elif unused:
        notify(label, f"no zone at the rate {' or '.join(unused)} is large or wide enough to keep.")
