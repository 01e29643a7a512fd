"""Tying records to boundaries: a field's to its own, and a farm's total to that farm's fields."""

import dataclasses
import math
from collections import defaultdict
from typing import Any

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.harvest.weighing import same_crop, same_farm
from yieldcast.tasks.forecast.cropping import crop_chances
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs


def with_drawn_farms(records: pd.DataFrame, fields: list[Field]) -> pd.DataFrame:
    """With farms named as the boundaries name them, so that no tonne is counted under two."""
    drawn, named = {field.farm for field in fields}, set(records["farm"])
    if len(drawn) == 1 and len(named) == 1 and "" in drawn | named:
        return records.assign(farm=next(iter(drawn)))
    totals = set(records["farm"][records["field"] == ""])
    if drawn and totals and (drawn == {""}) != (totals == {""}):
        raise InputError(
            "The records hold farm totals, but only they or only the boundaries name the farms. "
            "Give both a `farm` column."
        )
    spelling = {fold(farm): farm for farm in drawn}
    theirs = {farm: farm if farm in drawn else spelling.get(fold(farm), farm) for farm in named}
    return records.assign(farm=records["farm"].map(theirs))


def boundaries_of(records: pd.DataFrame, inputs: Inputs) -> list[Field | None]:
    """Each record's boundary, matched as loosely as a weighing is matched to its log."""
    by_name: dict[tuple[int, str], list[Field]] = defaultdict(list)
    for season in records["season"].unique():
        for field in inputs.fields_in(season):
            by_name[season, fold(field.name)].append(field)
    return [
        _only_fit(record, by_name[record.season, fold(record.field)]) if record.field else None
        for record in records.itertuples()
    ]


def _only_fit(record: Any, namesakes: list[Field]) -> Field | None:
    fields = [field for field in namesakes if same_farm(record.farm, field.farm)]
    fields = [field for field in fields if field.name == record.field] or fields
    fields = [field for field in fields if same_crop(record.crop, field.crop)] or fields
    if len(fields) > 1:
        notify(record.field, "several boundaries fit this record. Give it its farm and crop.")
    return fields[0] if len(fields) == 1 else None


def with_farm_ground(units: list[Unit], inputs: Inputs) -> list[Unit]:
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
        return sum(p for crop, p in chances.items() if same_crop(crop, total.crop))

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
