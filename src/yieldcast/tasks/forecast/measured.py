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
from yieldcast.tasks.forecast.cropping import crop_chances
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs

_NAMED = 5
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


def recorded_units(inputs: Inputs) -> list[Unit]:
    """A unit for each record. One with no yield is listed to be forecast."""
    records = _with_declarations(inputs.records, inputs)
    records = records[records["set_aside"] == ""]
    by_name: dict[tuple[int, str], list[Field]] = defaultdict(list)
    for season in records["season"].unique():
        for field in inputs.fields_in(season):
            by_name[season, field.name].append(field)
    units = [
        _unit(record, _boundary(record, by_name[record.season, record.field]), inputs)
        for record in records.itertuples()
    ]
    units = _with_farm_ground(units, inputs)
    aside: dict[str, list[str]] = defaultdict(list)
    weighed = [_weighed(*pair, aside) for pair in zip(units, records["production_t"], strict=True)]
    for why, names in aside.items():
        notify(
            "Records",
            f"{len(names):,} are set aside, as {why}; such as {'; '.join(names[:_NAMED])}.",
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
    declared = keyed(inputs.declarations)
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


def _boundary(record: Any, namesakes: list[Field]) -> Field | None:
    if not record.field:
        return None
    fields = [field for field in namesakes if record.farm in ("", field.farm) or not field.farm]
    if len(fields) > 1 and record.crop:
        fields = [f for f in fields if crop_named(f.crop) == crop_named(record.crop)] or fields
    if len(fields) > 1:
        notify(record.field, "several boundaries fit this record. Give it its farm and crop.")
    return fields[0] if len(fields) == 1 else None


def _unit(record: Any, field: Field | None, inputs: Inputs) -> Unit:
    measured = not (math.isnan(record.yield_t_ha) and math.isnan(record.production_t))
    facts = {
        "observed": record.yield_t_ha,
        "known_on": record.known_on.date() if measured else None,
    }
    if field:
        crop = record.crop or field.crop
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


def _with_farm_ground(units: list[Unit], inputs: Inputs) -> list[Unit]:
    """Stand each farm total on that farm's fields, as far as they are likely to carry its crop."""
    totals = {(unit.farm, unit.season) for unit in units if not unit.field and unit.known_on}
    wanted = [
        (field, season)
        for season in sorted({season for _, season in totals})
        for field in inputs.fields_in(season)
        if (field.farm, season) in totals
    ]
    farms = defaultdict(list)
    for (field, season), chances in zip(wanted, crop_chances(inputs, wanted), strict=True):
        farms[field.farm, season].append((field, chances))
    return [u if u.field else _on_farm(u, farms[u.farm, u.season]) for u in units]


def _on_farm(total: Unit, fields: list[tuple[Field, dict[str, float]]]) -> Unit:
    def share(chances: dict[str, float]) -> float:
        if not (chances and total.crop):
            return 1.0
        return sum(p for crop, p in chances.items() if crop_named(crop).name == total.crop_name)

    ground = tuple((f, f.area_ha * share(chances)) for f, chances in fields if share(chances))
    if not ground:
        return total
    certain = all(field.crop for field, _ in ground)
    drawn_ha = sum(weight for _, weight in ground) if certain else math.nan
    return dataclasses.replace(
        total,
        ground=ground,
        region=total.region or ground[0][0].region,
        position=total.position or ground[0][0].position,
        area_ha=drawn_ha if math.isnan(total.area_ha) else total.area_ha,
    )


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
    aside[why].append(f"{unit.field or unit.farm}, {unit.season}")
    return None
