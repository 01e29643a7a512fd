"""The one rule: what has a measured yield teaches the model, and what has none gets a forecast."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.flags import Flag
from yieldcast.core.journal import notify
from yieldcast.tasks.forecast.cropping import crop_chances
from yieldcast.tasks.forecast.measured import logged_units, recorded_units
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
    logged = [unit for h in inputs.harvests if not h.being_cut for unit in logged_units(h)]
    named = [*logged, *recorded_units(inputs)]
    units = _once_each([unit for unit in named if unit.known_on])
    by_field = {(unit.farm, unit.season, unit.crop_name) for unit in units if unit.field}
    teachers = [u for u in units if u.field or (u.farm, u.season, u.crop_name) not in by_field]
    return Measured(units, teachers, [unit for unit in named if not unit.known_on])


def targets(inputs: Inputs, measured: Measured) -> list[list[Unit]]:
    """For each forecast, a unit for each crop that it may be; the likeliest first."""
    waiting = _waiting(inputs, measured.units, measured.awaited)
    if not waiting:
        notify("Forecast", "every field-season that has begun has a yield: nothing to forecast.")
    return _with_crops(waiting, measured.teachers, inputs)


def _once_each(units: list[Unit]) -> list[Unit]:
    """The first of each field-season and crop, in an order that no file's order affects."""
    first = {unit.key: unit for unit in reversed(units)}
    return [first[key] for key in sorted(first)]


def _waiting(inputs: Inputs, measured: list[Unit], awaited: list[Unit]) -> list[Unit]:
    being_cut = [Unit.on(h.of, Flag.BEING_CUT) for h in inputs.harvests if h.being_cut]
    has_data = _data_test(inputs, [*measured, *being_cut, *awaited])
    done = {unit.key for unit in measured}
    listed = [u for u in (*being_cut, *awaited) if u.harvest or u.key not in done]
    standing = list(_standing(inputs, [*measured, *(u for u in listed if u.field)], has_data))
    on_the_map = {(unit.farm, unit.season) for unit in standing}
    listed = [u for u in listed if u.field or (u.farm, u.season) not in on_the_map]
    carried = [] if inputs.fields or listed else list(_carried_on(inputs, measured))
    return _once_each([*listed, *standing, *carried])


def _data_test(inputs: Inputs, listed: list[Unit]) -> Callable[[int], bool]:
    """Tells whether anything at all is known of a season."""
    seasons = {unit.season for unit in listed}
    seasons |= {field.season for field in inputs.fields if field.season}

    @functools.cache
    def has_data(season: int) -> bool:
        if season in seasons:
            return True
        if inputs.imagery is None:
            return season - 1 in seasons or not seasons
        wanted = [(field, inputs.window(field, season)) for field in inputs.fields_in(season)]
        inputs.imagery.fetch(wanted)
        return any(inputs.imagery.days(*pair) for pair in wanted)

    return has_data


def _standing(inputs: Inputs, taken: list[Unit], has_data: Callable[[int], bool]) -> Iterator[Unit]:
    """The boundaries' field-seasons that have no yield and no other claim on them."""
    claims = _Claims(taken)
    pairs = [(field, field.season or _current(inputs, field, has_data)) for field in inputs.fields]
    begun = [s for field, s in pairs if inputs.window(field, s).start <= inputs.as_of]
    latest = max(begun, default=0)
    holding = {season: set(inputs.fields_in(season)) for season in {s for _, s in pairs}}
    for field, season in pairs:
        window = inputs.window(field, season)
        if season > latest:
            notify(
                f"Season {season}", f"it has not begun by {inputs.as_of}, so it has no forecast."
            )
        elif field in holding[season]:
            early = [Flag.NOT_BEGUN] * (window.start > inputs.as_of)
            unit = Unit.on(FieldSeason(field, season, field.crop, window), *early)
            if not claims.on_field(unit) and (season == latest or not claims.on_farm(unit)):
                yield unit


class _Claims:
    """The field-seasons and farm totals that a log or record already speaks for."""

    def __init__(self, units: list[Unit]) -> None:
        self._keys = {unit.key for unit in units}
        self._any_crop = {key[:3] for key in self._keys}

    def on_field(self, unit: Unit) -> bool:
        # Only a boundary of that very season can list a second crop: others name the usual one.
        listed = unit.crop and unit.boundary and unit.boundary.season
        return unit.key in self._keys if listed else unit.key[:3] in self._any_crop

    def on_farm(self, unit: Unit) -> bool:
        farm = (unit.farm, "", unit.season)
        if not unit.crop:
            return farm in self._any_crop
        return (*farm, unit.crop_name) in self._keys or (*farm, "") in self._keys


def _current(inputs: Inputs, field: Field, has_data: Callable[[int], bool]) -> int:
    """The latest season that has begun and has any data; failing that, the latest begun."""
    begun = inputs.calendar.season_begun(field.crop, inputs.as_of, field.position[1])
    return next(filter(has_data, range(begun, _FIRST_SENTINEL_2_SEASON - 1, -1)), begun)


def _carried_on(inputs: Inputs, measured: list[Unit]) -> Iterator[Unit]:
    """With only past records, each crop is taken to stand again on the area that it last had."""
    last = max((unit.season for unit in measured), default=0)
    for unit in measured:
        lat = unit.position[1] if unit.position else 0
        begun = inputs.calendar.season_begun(unit.crop, inputs.as_of, lat)
        if unit.season == last == begun - 1:
            window = inputs.calendar.window(unit.crop, begun, lat)
            notify(f"Season {last + 1}", f"nothing lists its crops, so those of {last} stand in.")
            yield dataclasses.replace(
                unit, season=begun, window=window, observed=math.nan, known_on=None
            )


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
    return [options.get(unit, [unit]) for unit in waiting]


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
