"""A project's harvests and imagery as samples, cut as each of the two pixel studies asks."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.core.workers import each
from yieldcast.imagery.archive import Stack
from yieldcast.tasks.forecast.measured import named_units
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.samples import (
    DAYS_BEFORE_HARVEST,
    FEWEST_ROWS,
    Moment,
    Samples,
    crop_labels,
    of_crop,
)
from yieldcast.tasks.studies.scenes import (
    ClearScenes,
    Layout,
    as_20_m_pixels,
    as_field,
    as_pixels,
    nearest,
)

EDGE_M = 10
REACH_DAYS = 30
"""A scene farther than this from the day wanted shows another stage of the crop."""
_CHOICE_DAYS, _STAND_IN_DAYS = 20, 10
"""Single-date: how far the scene may be from grain fill, and a field's own from the scene."""
_FEWEST_LOGS = 3
_USUAL_HARVEST, _GRAIN_FILL = 30, 75
"""In days before the end of the crop's season."""
_SCREEN_DAYS = 30
"""Earlier scenes that the screen for cloud compares with."""
_DAY = dt.timedelta(days=1)


class _Plot(NamedTuple):
    """What a worker needs to make one field-season's rows."""

    field: Field
    stack: Stack
    yields: NDArray | float
    """The map, or the one yield of a field that is one row."""
    day: dt.date
    """The day that its scenes are counted from."""


class _Rows(NamedTuple):
    observed: NDArray
    spectra: dict[Any, pd.DataFrame]
    days: dict[Moment, dt.date | None]
    per_pixel: bool


def single_date_samples(inputs: Inputs, crop: str | None, day: dt.date | None) -> Samples:
    """20 m pixels from one scene a season: that of `day`, or else the clearest at grain fill."""
    units, story = _measured(inputs, crop)
    if day:
        units = [unit for unit in units if unit.window.start <= day < _harvest_day(unit)]
    wanted = [day or unit.window.day_at(_GRAIN_FILL) for unit in units]
    reach = _STAND_IN_DAYS if day else _CHOICE_DAYS
    spans = [
        Window(
            at - (reach + _SCREEN_DAYS) * _DAY, min(at + reach * _DAY, _harvest_day(unit) - _DAY)
        )
        for unit, at in zip(units, wanted, strict=True)
    ]
    found = _each_plot(inputs, units, spans, wanted, partial(_candidate_rows, reach=reach))
    scenes = wanted if day else _clearest_days(units, found, wanted)
    found = [_nearest_scene(rows, scene) for rows, scene in zip(found, scenes, strict=True)]
    story.append(
        f"The scene is that of {day}."
        if day
        else "Each season's scene is the one, around the crop's usual grain or pod fill, in which "
        "the most fields are clear."
    )
    story.append(
        f"A field that is not clear on that day takes its nearest clear scene within "
        f"{_STAND_IN_DAYS} days, or is left out."
    )
    return _joined(inputs, units, found, "pixels (20 m)", story)


def multi_date_samples(inputs: Inputs, crop: str | None) -> Samples:
    """10 m pixels, cleaned as published, from the clear scenes nearest each day before harvest."""
    harvest = inputs.project.harvest.model_copy(update={"method": "published"})
    inputs = replace(inputs, project=inputs.project.model_copy(update={"harvest": harvest}))
    units, story = _measured(inputs, crop)
    days = [_harvest_day(unit) for unit in units]
    lead = (max(DAYS_BEFORE_HARVEST) + REACH_DAYS + _SCREEN_DAYS) * _DAY
    spans = [Window(day - lead, day - _DAY) for day in days]
    found = _each_plot(inputs, units, spans, days, _dated_rows)
    if any(unit.harvest for unit in units):
        story += [
            "The combine records were cleaned as published, averaged on Sentinel-2's 10 m grid, "
            f"and cut back {EDGE_M} m from each boundary. The published filter also removes real "
            "poor and rich ground, from the test pixels as well, so these scores are for the "
            "middle of each field's range.",
            _cleaning(units),
        ]
    if undated := sum(day != unit.known_on for unit, day in zip(units, days, strict=True)):
        story.append(f"{undated} yields have no date, so their crop's usual harvest day stands in.")
    story.append(
        f"Each date is the field's nearest clear scene before harvest, within {REACH_DAYS} days; "
        "where there is none, the date is a gap."
    )
    return _joined(inputs, units, found, "pixels (10 m)", story)


def scenes_before_harvest(scenes: ClearScenes, harvest: dt.date) -> dict[Moment, dt.date | None]:
    """The clear day nearest to each of the published days before harvest."""
    before = [day for day in scenes.days if day < harvest]
    return {dbh: nearest(before, harvest - dbh * _DAY, REACH_DAYS) for dbh in DAYS_BEFORE_HARVEST}


def _measured(inputs: Inputs, crop: str | None) -> tuple[list[Unit], list[str | Sheet]]:
    """The logged field-seasons if they are enough to study; otherwise every field's one yield."""
    file = inputs.project.file
    if inputs.imagery is None:
        raise InputError(f"{file} has no [imagery], and this study learns from imagery alone.")
    units = [unit for unit in named_units(inputs) if unit.known_on and unit.boundary]
    units.sort(key=lambda unit: unit.key)
    if not units:
        raise InputError(f"{file}: no field with a boundary has a harvest by {inputs.as_of}.")
    chosen = of_crop(pd.Series([unit.crop or "" for unit in units]), crop, str(file))
    units = [unit for unit, wanted in zip(units, chosen, strict=True) if wanted]
    logged = [unit for unit in units if unit.harvest]
    if len(logged) < _FEWEST_LOGS and len(logged) < len(units):
        return [replace(unit, harvest=None) for unit in units], []
    unlogged = len(units) - len(logged)
    return logged, [f"{unlogged} yields with no combine log are not used."] if unlogged else []


def _clearest_days(
    units: Sequence[Unit], found: Sequence[_Rows], wanted: Sequence[dt.date]
) -> list[dt.date]:
    """For each unit, the day on which most fields of its season and crop are clear."""
    clear: dict[tuple[int, str], Counter[dt.date]] = defaultdict(Counter)
    for unit, rows in zip(units, found, strict=True):
        clear[unit.season, unit.crop_name].update(rows.spectra.keys())

    def clearest(unit: Unit, at: dt.date) -> dt.date:
        fields = clear[unit.season, unit.crop_name]
        return min(fields, key=lambda day: (-fields[day], abs(day - at), day), default=at)

    return list(map(clearest, units, wanted))


def _nearest_scene(rows: _Rows, day: dt.date) -> _Rows:
    own = nearest(rows.spectra, day, _STAND_IN_DAYS)
    return rows._replace(spectra={"": rows.spectra[own]} if own else {}, days={"": own})


def _harvest_day(unit: Unit) -> dt.date:
    """An undated yield becomes known at its season's end, which is well after the harvest."""
    if unit.known_on is None or unit.known_on == unit.window.end:
        return unit.window.day_at(_USUAL_HARVEST)
    return unit.known_on


def _each_plot(
    inputs: Inputs,
    units: Sequence[Unit],
    spans: Sequence[Window],
    days: Sequence[dt.date],
    work: Callable[[_Plot], _Rows],
) -> list[_Rows]:
    archive = inputs.imagery
    assert archive is not None
    wanted = [(unit.ground[0][0], span) for unit, span in zip(units, spans, strict=True)]
    archive.fetch(wanted)
    plots = (
        _Plot(pair[0], archive.stack(*pair), _yields(unit), day)
        for unit, pair, day in zip(units, wanted, days, strict=True)
    )
    return list(each(work, plots, "Sampling fields", total=len(units)))


def _yields(unit: Unit) -> NDArray | float:
    """A log of only part of a weighed field gives the pattern, and the weighing the level."""
    if unit.harvest is None:
        return unit.observed
    return unit.harvest.load_map() + (unit.observed - unit.harvest.mean_t_ha)


def _opened(
    plot: _Plot, pixels: Callable[[Field], Layout]
) -> tuple[ClearScenes, Layout, NDArray, bool]:
    series = plot.stack.open()
    per_pixel = series.per_pixel and isinstance(plot.yields, np.ndarray)
    layout = pixels(plot.field) if per_pixel else as_field(plot.field)
    observed = layout.means(np.broadcast_to(plot.yields, plot.field.grid.shape))
    return ClearScenes(series, plot.field), layout, observed, per_pixel


def _candidate_rows(plot: _Plot, reach: int) -> _Rows:
    scenes, layout, observed, per_pixel = _opened(plot, as_20_m_pixels)
    near = (day for day in scenes.days if abs((day - plot.day).days) <= reach)
    return _Rows(observed, {day: scenes.spectrum(day, layout) for day in near}, {}, per_pixel)


def _dated_rows(plot: _Plot) -> _Rows:
    scenes, layout, observed, per_pixel = _opened(plot, _away_from_edge)
    days = scenes_before_harvest(scenes, plot.day)
    spectra = {dbh: scenes.spectrum(day, layout) for dbh, day in days.items()}
    return _Rows(observed, spectra, days, per_pixel)


def _away_from_edge(field: Field) -> Layout:
    chosen = field.inside.copy()
    chosen[field.inside] = field.edge_m(np.flatnonzero(field.inside)) >= EDGE_M
    return as_pixels(chosen)


def _joined(
    inputs: Inputs,
    units: Sequence[Unit],
    found: Sequence[_Rows],
    pixels: str,
    story: list[str | Sheet],
) -> Samples:
    tables, spectra, listed = [], [], []
    for unit, rows in zip(units, found, strict=True):
        usable = np.isfinite(rows.observed) & any(rows.days.values())
        if usable.any():
            joined = pd.concat(rows.spectra, axis=1)
            usable &= joined.notna().any(axis=1).to_numpy()
            spectra.append(joined[usable])
            tables.append(pd.DataFrame(_names(unit) | {"observed": rows.observed[usable]}))
        days = {f"{at} DBH" if at else "scene": day for at, day in rows.days.items()}
        listed.append(_names(unit) | {"rows": usable.sum(), "harvest": _harvest_day(unit)} | days)
    if (count := sum(map(len, tables))) < FEWEST_ROWS:
        raise InputError(
            f"{inputs.project.file}: {count} rows have both a yield and a clear scene at the right "
            f"time, and a study needs {FEWEST_ROWS}. Check the imagery's dates."
        )
    table, joined = pd.concat(tables, ignore_index=True), pd.concat(spectra, ignore_index=True)
    table = table.assign(crop=crop_labels(table["crop"]))
    story.append(Sheet("scenes", "The fields, and the scenes taken.", pd.DataFrame(listed)))
    noun = pixels if any(rows.per_pixel for rows in found) else "field-seasons"
    by_moment = {moment: joined[moment] for moment in found[0].days}
    return Samples(inputs.project.title, table, by_moment, noun, "t/ha", 1000, story)


def _names(unit: Unit) -> dict[str, Any]:
    return {"farm": unit.farm, "field": unit.field, "season": unit.season, "crop": unit.crop or ""}


def _cleaning(units: Sequence[Unit]) -> Sheet:
    logs = [(unit, unit.harvest) for unit in units if unit.harvest]
    counts = pd.DataFrame([{"kept": log.kept, **log.removed} for _, log in logs]).fillna(0)
    names = pd.DataFrame([_names(unit) for unit, _ in logs])
    totals = counts.sum().astype(int).rename_axis("fate").reset_index(name="records")
    return Sheet(
        "cleaning",
        "The combine records that were kept, and why the others went. The file has each field.",
        names.join(counts.astype(int)),
        totals.assign(**{"per cent": 100 * totals["records"] / totals["records"].sum()}),
    )
