"""A project as the tables that the experiments work on."""

import datetime as dt
from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from yieldcast.core.crops import crop_named
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.features.patches import FIRST_WEEK, LAST_WEEK
from yieldcast.models.crop_evidence import UNKNOWN
from yieldcast.tasks.crops.classify import Course
from yieldcast.tasks.crops.lessons import Lessons, crop_settings, gather_lessons
from yieldcast.tasks.forecast.roster import measured_units
from yieldcast.tasks.forecast.unit import Unit, unit_table
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.farm_scale.lab import Skipped

SEASON_DAYS = 214
_WEEKS_SHORT = 4
"""A season whose imagery stops this much sooner than another's is still running."""


class District:
    """In its tables, `fields` holds a row's boundaries, and `spring` the start of its week 10."""

    def __init__(self, inputs: Inputs, crop: str | None) -> None:
        self.inputs, self._crop = inputs, crop

    @cached_property
    def harvests(self) -> pd.DataFrame:
        """Measured yields: `farm, field, season, crop, observed, area_ha, lon, lat`."""
        units = self._measured
        if not units:
            of_crop = f" of {self._crop}" if self._crop else ""
            raise Skipped(f"there are no measured yields{of_crop}")
        return unit_table(units).assign(
            spring=[self.spring(unit.season) for unit in units],
            fields=[self._ground(unit) for unit in units],
        )

    @cached_property
    def weeks(self) -> range:
        """The weeks that the imagery covers."""
        return range(FIRST_WEEK, max(self._last_weeks.values()) + 1)

    def pictured(self, units: pd.DataFrame) -> pd.DataFrame:
        """The rows that have boundaries, and a whole season of imagery."""
        last = self.weeks[-1] - _WEEKS_SHORT
        seasons = [season for season, week in self._last_weeks.items() if week >= last]
        has_images = units["season"].isin(seasons) & (units["fields"].map(len) > 0)
        return units[has_images].reset_index(drop=True)

    def require_pixels(self) -> None:
        field, season = self.inputs.fields[0], next(iter(self._last_weeks))
        assert self.inputs.imagery
        if not self.inputs.imagery.stack(field, self._window(season)).open().per_pixel:
            raise Skipped("it needs images, and the imagery is a table of field means")

    @cached_property
    def lessons(self) -> Lessons:
        if self.inputs.imagery is None or not self.inputs.fields:
            raise Skipped("it needs boundaries and imagery")
        lessons = gather_lessons(self.inputs)
        if lessons is None or len(lessons.crops) < 2 or not lessons.stated.teaches.any():
            raise Skipped("it needs labels or declarations of at least two crops")
        return lessons

    @cached_property
    def crops(self) -> pd.DataFrame:
        """Fields of known crop: `farm, field, season, crop, area_ha, inferred, lesson`.

        A field with no label has the crop that its imagery and its farm's declaration give
        together. `lesson` is its row of `lessons`.
        """
        lessons = self.lessons
        labels, seasons = lessons.stated.labels.copy(), lessons.units["season"].to_numpy()
        inferred = (labels == UNKNOWN) & (lessons.stated.bags != UNKNOWN)
        if not lessons.evidence(crop_settings(self.inputs).learn_from).teaches.any():
            inferred[:] = False
        for season in np.unique(seasons[inferred]):
            rows = np.flatnonzero(seasons == season)
            course = Course(self.inputs, lessons, season)
            seen = course.probabilities(lessons.take(rows), matched=False)
            labels[rows] = lessons.stated.take(rows).posterior(np.log(seen + 1e-12)).argmax(axis=1)
        table = lessons.units[["farm", "field", "season"]].assign(
            crop=np.array(lessons.crops)[labels],
            area_ha=lessons.stated.areas,
            inferred=inferred,
            lesson=np.arange(len(labels)),
            fields=[(field,) for field in lessons.fields],
            spring=[self.spring(season) for season in seasons],
        )
        return table[inferred | (lessons.stated.labels != UNKNOWN)].reset_index(drop=True)

    @property
    def caveat(self) -> list[str]:
        """A paragraph for any experiment that takes inferred crops for true ones."""
        share = self.crops["inferred"].mean()
        text = (
            f"{share:.0%} of the fields have no label. Their crops are model-labelled, from the "
            "whole season's imagery and their farm's declaration, and stand in for the truth here."
        )
        return [text] if share else []

    def spring(self, season: int) -> dt.date:
        """1 March; south of the equator, as long before the end of the main crop's season."""
        lat = self.inputs.lat or self.inputs.records["lat"].mean()
        if not lat < 0:
            return dt.date(season, 3, 1)
        return self.inputs.calendar.window(self._main_crop, season, lat).day_at(SEASON_DAYS - 1)

    @cached_property
    def _main_crop(self) -> str | None:
        inputs = self.inputs
        named = [*inputs.records["crop"], *inputs.declarations["crop"]]
        named += [field.crop for field in inputs.fields] + [h.of.crop for h in inputs.harvests]
        return next((crop for crop, _ in Counter(named).most_common() if crop), None)

    @cached_property
    def _measured(self) -> list[Unit]:
        harvest = self.inputs.project.harvest
        units = measured_units(self.inputs).teachers if harvest.records or harvest.monitors else []
        return [u for u in units if not self._crop or u.crop_name == crop_named(self._crop).name]

    def _ground(self, unit: Unit) -> tuple[Field, ...]:
        """A farm total stands on the fields of its crop, where they are known."""
        grown = None if unit.field else self._grown.get((unit.farm, unit.season, unit.crop_name))
        return grown or tuple(field for field, _ in unit.ground)

    @cached_property
    def _grown(self) -> dict[tuple[str, int, str], tuple[Field, ...]]:
        try:
            plots = by_farm_and_crop(self.crops)
        except Skipped:
            return {}
        return {(p.farm, p.season, crop_named(p.crop).name): p.fields for p in plots.itertuples()}

    def _window(self, season: int) -> Window:
        start = self.spring(season)
        return Window(start, start + dt.timedelta(weeks=LAST_WEEK - FIRST_WEEK + 1, days=-1))

    @cached_property
    def _last_weeks(self) -> dict[int, int]:
        """For each season that has imagery, the week of its last scene."""
        archive, found = self.inputs.imagery, {}
        if archive is None or not self.inputs.fields:
            raise Skipped("it needs boundaries and imagery")
        seasons = {unit.season for unit in self._measured}
        with suppress(Skipped):
            seasons |= set(self.lessons.units["season"])
        for season in sorted(seasons):
            window, fields = self._window(season), self.inputs.fields_in(season)
            archive.fetch([(field, window) for field in fields])
            if days := [day for field in fields for day in archive.days(field, window)]:
                found[season] = FIRST_WEEK + (max(days) - window.start).days // 7
        if not found:
            raise Skipped("no season with known yields or crops has imagery")
        return found


def by_farm_and_crop(fields: pd.DataFrame) -> pd.DataFrame:
    """From a row a field, a row for each farm, season and crop, with its fields and their area."""
    plots = fields.groupby(["farm", "season", "crop"], as_index=False)
    table = plots.agg(area_ha=("area_ha", "sum"), spring=("spring", "first"))
    members = [tuple(field for (field,) in plot["fields"]) for _, plot in plots]
    return table.assign(field="", fields=pd.Series(members, dtype=object))
