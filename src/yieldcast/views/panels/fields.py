"""The forecast field by field: the table of them all, and the card of one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from yieldcast.core.flags import Flag, split_flags
from yieldcast.core.names import natural
from yieldcast.tasks.forecast.reasons import Reason
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.views.panels.maps import Picture, forecast_pictures
from yieldcast.views.panels.measures import Measures


@dataclass(frozen=True)
class FieldCard:
    row: Any
    """Its row of the `field_table`."""
    pictures: list[Picture]
    reasons: list[Reason]
    rest_t_ha: float
    """What all the smaller reasons add up to."""


def noun_for(forecast: Forecast) -> str:
    """What pages call a row: a "farm" where only farms' totals are known, or else a "field"."""
    units = (*forecast.units.values(), *forecast.measured)
    return "field" if any(unit.field for unit in units) else "farm"


def shared_flags(cells: pd.Series) -> list[Flag]:
    """The flags that every one of several rows carries, which are said once and not on each."""
    each = [set(split_flags(cell)) for cell in cells.unique()]
    return [flag for flag in Flag if len(cells) > 1 and all(flag in own for own in each)]


def own_flags(cells: pd.Series) -> list[Flag]:
    """The flags that some rows carry, less the shared ones."""
    used = {flag for cell in cells.unique() for flag in split_flags(cell)} - {*shared_flags(cells)}
    return [flag for flag in Flag if flag in used]


def field_table(forecast: Forecast, measures: Measures) -> pd.DataFrame:
    """`Forecast.fields` by farm and name, with what pages show beside it."""
    table = forecast.fields.astype({"field": "str", "farm": "str", "crop": "str", "flags": "str"})
    crops, shared = table["crop"], shared_flags(table["flags"])
    measure = {crop: measures.for_crops(crop) for crop in crops.unique()}
    own = {c: [f for f in split_flags(c) if f not in shared] for c in table["flags"].unique()}
    tested = ~table["flags"].str.contains(Flag.UNVALIDATED)
    usual = forecast.details.reindex(columns=["usual"])["usual"].where(tested)
    table = table.assign(
        name=table["field"].mask(table["field"] == "", table["farm"]).replace("", "Whole farm"),
        is_total=table["field"] == "",
        measure=[measure[crop] for crop in crops],
        shown_yield=table["yield_t_ha"] / [measure[crop].size for crop in crops],
        usual_t_ha=usual,
        against_usual=table["yield_t_ha"] / usual.where(usual > 0) - 1,
        own_flags=[own[cell] for cell in table["flags"]],
        geometry=np.array([_place(forecast.units[row]) for row in table.index], object),
    )
    table["tip"] = [_tip(row) for row in table.itertuples()]
    return table.sort_values(["farm", "field", "season"], key=natural_order)


def harvested_table(forecast: Forecast, measures: Measures) -> pd.DataFrame:
    """What is measured of the season shown. Its rows are negative, unlike any forecast's."""
    season = latest_season(forecast)
    units = [unit for unit in forecast.measured if unit.season == season]
    amounts = [measures.for_crops(unit.crop).amount(unit.observed) for unit in units]
    names = [unit.field or unit.farm for unit in units]
    columns = {
        "unit": units,
        "name": names,
        "amount": amounts,
        "tip": [f"{name}, harvested: {text}" for name, text in zip(names, amounts, strict=True)],
        "geometry": [unit.boundary and unit.boundary.geometry for unit in units],
    }
    return pd.DataFrame(columns, -1 - np.arange(len(units)), dtype=object)


def latest_season(forecast: Forecast) -> int:
    seasons = forecast.fields["season"].tolist() or [unit.season for unit in forecast.measured]
    return int(max(seasons, default=forecast.as_of.year))


def natural_order(cells: pd.Series) -> pd.Series:
    return cells.map(natural, na_action="ignore") if pd.api.types.is_string_dtype(cells) else cells


def field_card(forecast: Forecast, row: Any) -> FieldCard:
    """`row` is one of `field_table(...).itertuples()`."""
    layers, field = forecast.layers(row.Index), forecast.units[row.Index].boundary
    pictures = forecast_pictures(field, layers, row.measure) if layers and field else []
    reasons = forecast.reasons(row.Index)
    rest = row.yield_t_ha - row.usual_t_ha - sum(reason.effect_t_ha for reason in reasons)
    return FieldCard(row, pictures, reasons, rest)


def _place(unit: Unit) -> shapely.Geometry | None:
    if unit.boundary:
        return unit.boundary.geometry
    return shapely.Point(unit.position) if unit.position else None


def _tip(row: Any) -> str:
    amount = row.measure.amount(row.yield_t_ha) if row.yield_t_ha >= 0 else ""
    return ", ".join(filter(None, [row.name, row.crop, amount]))
