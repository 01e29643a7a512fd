"""What has a measured yield, and so teaches: combine logs, field records and farm totals."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from yieldcast.core.crops import crop_named
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.flags import Flag
from yieldcast.core.journal import notify
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.weighing import same_crop
from yieldcast.tasks.forecast.ground import boundaries_of, with_drawn_farms, with_farm_ground
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs

_NAMED = 5
_USUAL_HARVEST = 120, -45
"""In days before the season's end."""
_UNLOGGED_SHARE = 0.25
"""Less than this is headland, ditch and loose drawing, not a part that awaits a forecast."""


def logged_units(harvest: Harvest) -> Iterator[Unit]:
    """What a finished log measured; then, if much of the field lies beyond it, the rest."""
    area = harvest.of.field.area_ha
    rest = area * harvest.unlogged_share if harvest.unlogged_share >= _UNLOGGED_SHARE else 0
    yield Unit.on(
        harvest.of,
        area_ha=area - rest,
        observed=harvest.mean_t_ha,
        known_on=harvest.known_on,
        harvest=harvest,
    )
    if rest:
        yield Unit.on(harvest.of, Flag.UNLOGGED_PART, area_ha=rest, harvest=harvest)


def named_units(inputs: Inputs) -> list[Unit]:
    """Whatever a log or record names, each once. Those with no `known_on` await a forecast."""
    records, on_field = recorded_units(inputs), defaultdict(list)
    for record in records:
        if record.boundary:
            on_field[record.farm, record.field, record.season].append(record)
    units, spoken_for = [], set()
    for harvest in inputs.harvests:
        own = [r for r in on_field[harvest.of.key[:3]] if same_crop(r.crop, harvest.of.crop)]
        spoken_for |= set(own)
        units += _with_log(harvest, next((record for record in own if record.known_on), None))
    _check_calendar(inputs.harvests)
    return [*units, *(record for record in records if record not in spoken_for)]


def _with_log(harvest: Harvest, weighed: Unit | None) -> list[Unit]:
    """A whole log is already scaled to its weighing. Of a partial one, only the pattern counts."""
    if harvest.being_cut:
        return [Unit.on(harvest.of, Flag.BEING_CUT)]
    units = list(logged_units(harvest))
    if weighed is None or len(units) == 1:
        return units
    facts = {"observed": weighed.observed, "known_on": weighed.known_on, "area_ha": weighed.area_ha}
    return [Unit.on(harvest.of, harvest=harvest, **facts)]


def _check_calendar(harvests: list[Harvest]) -> None:
    earliest, latest = _USUAL_HARVEST
    for harvest in harvests:
        if not earliest >= (harvest.of.window.end - harvest.known_on).days >= latest:
            notify(
                harvest.of.crop or "Fields with no crop",
                f"it is harvested far from its usual season's end, {harvest.of.window.end:%d %B}. "
                "Name the crop, or give its season under [calendar].",
            )


def recorded_units(inputs: Inputs) -> list[Unit]:
    """A unit for each record. One with no yield is listed to be forecast."""
    records = _with_declarations(with_drawn_farms(inputs.records, inputs.fields), inputs)
    records = records[records["set_aside"] == ""]
    pairs = zip(records.itertuples(), boundaries_of(records, inputs), strict=True)
    units = with_farm_ground([_unit(record, field, inputs) for record, field in pairs], inputs)
    aside: dict[str, list[str]] = defaultdict(list)
    weighed = [_weighed(*pair, aside) for pair in zip(units, records["production_t"], strict=True)]
    for why, names in aside.items():
        notify(
            "Records",
            f"{len(names):,} cannot be used, as {why}; such as {'; '.join(names[:_NAMED])}.",
        )
    return [unit for unit in weighed if unit]


def _with_declarations(records: pd.DataFrame, inputs: Inputs) -> pd.DataFrame:
    """Declared areas give farm totals their area, and list the seasons still to be delivered."""
    totals = records[records["field"] == ""]
    if totals.empty or inputs.project.crops is None:
        return records

    def keyed(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(name=[crop_named(crop).name for crop in rows["crop"]])

    key, totals = ["farm", "season", "name"], keyed(totals)
    declared = keyed(with_drawn_farms(inputs.declarations.assign(field=""), inputs.fields))
    declared = declared[declared["name"].isin(totals["name"])]
    declared = declared.groupby(key).agg(crop=("crop", "first"), area_ha=("area_ha", "sum"))
    last_delivered = totals["season"][totals["known_on"].notna()].max()
    joined = totals.set_index(key).combine_first(declared.replace({"area_ha": {0: math.nan}}))
    joined = joined.reset_index()
    joined = joined[joined["set_aside"].notna() | (joined["season"] > last_delivered)]
    joined = joined.fillna(dict.fromkeys(["field", "region", "set_aside"], ""))
    places = ["lon", "lat"]
    joined[places] = joined[places].fillna(joined.groupby("farm")[places].transform("last"))
    return pd.concat([records[records["field"] != ""], joined[records.columns]])


def _unit(record: Any, field: Field | None, inputs: Inputs) -> Unit:
    measured = not (math.isnan(record.yield_t_ha) and math.isnan(record.production_t))
    facts = {
        "observed": record.yield_t_ha,
        "known_on": record.known_on.date() if measured else None,
    }
    if field:
        crop = (field.crop if same_crop(record.crop, field.crop) else None) or record.crop or None
        window = inputs.calendar.window(crop, record.season, field.position[1], field.sown)
        area = field.area_ha if math.isnan(record.area_ha) else record.area_ha
        return Unit.on(FieldSeason(field, record.season, crop, window), area_ha=area, **facts)
    if record.field and inputs.fields:
        notify(record.field, "this record matches no one boundary, so it has no imagery.")
    position = None if math.isnan(record.lon + record.lat) else (record.lon, record.lat)
    lat = position[1] if position else inputs.lat or 0
    window = inputs.calendar.window(record.crop, record.season, lat)
    names = record.farm, record.field, record.region, record.season, record.crop or None
    return Unit(*names, window, record.area_ha, position, **facts)


def _weighed(unit: Unit, production_t: float, aside: dict[str, list[str]]) -> Unit | None:
    """With the yield worked out from tonnes, where the record gave no area of its own."""
    if unit.known_on is None or not math.isnan(unit.observed):
        return unit
    if not unit.area_ha > 0:
        why = "they give tonnes and no area is known"
    elif production_t / unit.area_ha > (crop_named(unit.crop).highest_t_ha or math.inf):
        why = "their tonnes over their area are more than the crop can give"
    else:
        return dataclasses.replace(unit, observed=production_t / unit.area_ha)
    aside[why].append(f"{unit.field or unit.farm}, {unit.crop or ''} {unit.season}")
    return None
