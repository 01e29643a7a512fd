"""The one rule: what has a measured yield teaches the model, and what has none gets a forecast."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.flags import Flag
from yieldcast.core.journal import notify
from yieldcast.core.names import natural
from yieldcast.core.seasons import Window
from yieldcast.tasks.forecast.claims import Claims
from yieldcast.tasks.forecast.cropping import crop_chances
from yieldcast.tasks.forecast.measured import named_units
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs

_FIRST_SENTINEL_2_SEASON = 2015


class Measured(NamedTuple):
    units: list[Unit]
    teachers: list[Unit]
    """The units, less the farm totals whose fields teach on their own."""
    awaited: list[Unit]
    """What the logs and records name but give no yield for."""


def measured_units(inputs: Inputs) -> Measured:
    if inputs.project.imagery and not inputs.project.fields:
        raise InputError(
            f"{inputs.project.file}: [imagery] needs boundaries. Add [fields], or join the bands "
            "to the yields in one table and run that with --target."
        )
    named = named_units(inputs)
    units = _once_each([unit for unit in named if unit.known_on])
    claims = Claims(units)
    teachers = [unit for unit in units if unit.field or not claims.fields_of(unit)]
    return Measured(units, teachers, [unit for unit in named if not unit.known_on])


def targets(inputs: Inputs, measured: Measured) -> list[list[Unit]]:
    """For each forecast, a unit for each crop that it may be; the likeliest first."""
    waiting = _waiting(inputs, measured.units, measured.awaited)
    if not waiting:
        notify("Forecast", "no field-season has begun and lacks a yield: nothing to forecast.")
    return _with_crops(waiting, measured.teachers, inputs)


def _once_each(units: list[Unit]) -> list[Unit]:
    """The first of each field-season and crop, in an order that no file's order affects."""
    first = {unit.key: unit for unit in reversed(units)}
    return [first[key] for key in sorted(first)]


def _waiting(inputs: Inputs, measured: list[Unit], awaited: list[Unit]) -> list[Unit]:
    done = Claims(measured)
    listed = [u for u in awaited if u.harvest or not (u.field and done.on_field(u))]
    listed += [] if inputs.fields else _carried_on(inputs, [*measured, *awaited])
    fields = [unit for unit in listed if unit.field]
    fields += _standing(inputs, [*measured, *fields], [*measured, *listed])
    claims = Claims([*measured, *fields])
    totals = [claims.rest_of(unit) for unit in listed if not (unit.field or done.on_farm(unit))]
    waiting = _once_each([*fields, *filter(None, totals)])
    return sorted(waiting, key=lambda unit: (natural(unit.farm), natural(unit.field)))


def _data_test(inputs: Inputs, named: list[Unit], usual_crop: str | None) -> Callable[[int], bool]:
    """Tells whether anything at all is known of a season."""
    seasons = {unit.season for unit in named}
    seasons |= {field.season for field in inputs.fields if field.season}

    @functools.cache
    def has_data(season: int) -> bool:
        if season in seasons:
            return True
        if inputs.imagery is None:
            return season - 1 in seasons or not seasons
        wanted = [(f, _window(inputs, f, season, usual_crop)) for f in inputs.fields_in(season)]
        inputs.imagery.fetch(wanted)
        return any(inputs.imagery.days(*pair) for pair in wanted)

    return has_data


def _standing(inputs: Inputs, taken: list[Unit], named: list[Unit]) -> Iterator[Unit]:
    """The boundaries' field-seasons that have no yield and no other claim on them.

    A field of unknown crop is in the season that the commonest crop is in.
    """
    crops = Counter(unit.crop for unit in named if unit.crop)
    usual_crop = max(sorted(crops), key=crops.__getitem__, default=None)
    claims, has_data = Claims(taken), _data_test(inputs, named, usual_crop)
    pairs = [(f, f.season or _current(inputs, f, usual_crop, has_data)) for f in inputs.fields]
    begun = [s for field, s in pairs if _window(inputs, field, s, usual_crop).start <= inputs.as_of]
    latest = max(begun, default=0)
    holding = {season: set(inputs.fields_in(season)) for season in {s for _, s in pairs}}
    for field, season in pairs:
        if season > latest:
            notify(
                f"Season {season}", f"it has not begun by {inputs.as_of}, so it has no forecast."
            )
        elif field in holding[season]:
            unit = Unit.on(FieldSeason(field, season, field.crop, inputs.window(field, season)))
            if not claims.on_field(unit) and (season == latest or not claims.on_farm(unit)):
                yield unit


def _window(inputs: Inputs, field: Field, season: int, usual_crop: str | None) -> Window:
    return inputs.calendar.window(field.crop or usual_crop, season, field.position[1], field.sown)


def _current(
    inputs: Inputs, field: Field, usual_crop: str | None, has_data: Callable[[int], bool]
) -> int:
    """The latest season that has begun and has any data; failing that, the latest begun."""
    begun = inputs.calendar.season_begun(field.crop or usual_crop, inputs.as_of, field.position[1])
    return next(filter(has_data, range(begun, _FIRST_SENTINEL_2_SEASON - 1, -1)), begun)


def _carried_on(inputs: Inputs, named: list[Unit]) -> list[Unit]:
    """Farms that a begun season's records lack are taken to grow what they last grew.

    Once the records list most farms, one that is missing has stopped.
    """
    listed = defaultdict(set)
    for unit in named:
        listed[unit.season].add((unit.farm, unit.field))
    carried = []
    for unit in (unit for unit in named if unit.season >= max(listed) - 1):
        lat, season = unit.position[1] if unit.position else 0, unit.season + 1
        now, before = listed.get(season, set()), listed[unit.season]
        begun = inputs.calendar.season_begun(unit.crop, inputs.as_of, lat)
        if begun == season and len(now) < len(before) / 2 and (unit.farm, unit.field) not in now:
            notify(
                f"Season {season}",
                f"where nothing lists its crops, those of {unit.season} stand in.",
            )
            window = inputs.calendar.window(unit.crop, season, lat)
            carried.append(
                dataclasses.replace(
                    unit, season=season, window=window, observed=math.nan, known_on=None
                )
            )
    return carried


def _with_crops(waiting: list[Unit], teachers: list[Unit], inputs: Inputs) -> list[list[Unit]]:
    """A field of unknown crop becomes one unit for each crop that it may be."""
    spellings = {unit.crop_name: unit.crop or "" for unit in teachers}
    counts = Counter(unit.crop_name for unit in teachers)
    usual = {spellings[crop]: count / len(teachers) for crop, count in counts.items()}
    unknown = [(u, u.boundary) for u in waiting if u.boundary and not u.crop and any(usual)]
    chances = crop_chances(inputs, [(field, unit.season) for unit, field in unknown])
    options = {
        unit: _as_each(unit, field, seen or usual, bool(seen), inputs)
        for (unit, field), seen in zip(unknown, chances, strict=True)
    }
    return [[_if_early(o, inputs) for o in options.get(unit, [unit])] for unit in waiting]


def _if_early(unit: Unit, inputs: Inputs) -> Unit:
    if unit.window.start <= inputs.as_of:
        return unit
    return dataclasses.replace(unit, flags=(*unit.flags, Flag.NOT_BEGUN))


def _as_each(
    unit: Unit, field: Field, chances: dict[str, float], classified: bool, inputs: Inputs
) -> list[Unit]:
    flags = (*unit.flags, Flag.CLASSIFIED_CROP if classified else Flag.UNKNOWN_CROP)
    return [
        dataclasses.replace(
            unit,
            crop=crop,
            window=inputs.calendar.window(crop, unit.season, field.position[1], field.sown),
            chance=chance / sum(chances.values()),
            flags=flags,
        )
        for crop, chance in sorted(chances.items(), key=lambda option: -option[1])
    ]
