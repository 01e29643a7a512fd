"""All that is known of a list of units, from which examples are cut at any horizon."""

import dataclasses
import datetime as dt
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.fields import Field
from yieldcast.features.canopy import level_features, level_names
from yieldcast.features.examples import Examples
from yieldcast.tasks.forecast.context import PLACE, Context
from yieldcast.tasks.forecast.lineage import Lineage
from yieldcast.tasks.forecast.sighting import Sighting, SightingJob, pixels_of, sight
from yieldcast.tasks.forecast.unit import Unit, unit_table
from yieldcast.tasks.inputs import Inputs

_FEWEST_PIXELS = 8
_UNITS_FOR_PLACE = 200
"""With fewer, position and size would only tell the model which field it is looking at."""


class Evidence:
    """Units are known by their row. The teachers come first, and only they have a yield."""

    def __init__(
        self,
        inputs: Inputs,
        teachers: Sequence[Unit],
        targets: Sequence[Unit] = (),
        learned: Sequence[str] | None = None,
    ) -> None:
        self.inputs, self.units = inputs, [*teachers, *targets]
        self.teachers = range(len(teachers))
        self.table = unit_table(self.units)
        self.context = Context(inputs, self.units, learned)

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self.units, self.table)

    def fetch(self, rows: Sequence[int]) -> None:
        units = [self.units[row] for row in rows]
        if self.inputs.imagery:
            self.inputs.imagery.fetch([(f, unit.window) for unit in units for f, _ in unit.ground])

    @cached_property
    def first_view(self) -> int:
        """The earliest horizon at which any teacher, once fetched, has a scene."""
        imagery, teachers = self.inputs.imagery, (self.units[row] for row in self.teachers)
        views = (
            unit.window.horizon_on(day)
            for unit in teachers
            for field, _ in unit.ground
            for day in (imagery.days(field, unit.window)[:1] if imagery else ())
        )
        return max(views, default=0)

    def key(self, row: int, field: Field, until: dt.date) -> str:
        """Changes whenever a sighting of the unit's `field`, as far as `until`, would."""
        unit, imagery = self.units[row], self.inputs.imagery
        scenes = imagery and imagery.key(field, unit.window.until(until))
        return digest(self._ground_keys[row], field.ground, unit.window, scenes)

    def sighting_job(self, row: int, field: Field, most_pixels: int | None) -> SightingJob:
        """Of every pixel; or, to learn from, of a sample of those with a yield."""
        unit, imagery = self.units[row], self.inputs.imagery
        region = unit.pixels_of(field)
        yields = np.full(region.size, np.nan, np.float32)
        cells = np.flatnonzero(region)
        if most_pixels is not None:
            yields = unit.harvest.load_map().ravel() if unit.harvest else yields
            cells = _spread(np.flatnonzero(np.isfinite(yields) & region.ravel()), most_pixels)
        return SightingJob(
            field,
            imagery.stack(field, unit.window) if imagery else None,
            region,
            cells,
            yields[cells],
            self.context.soil_maps(field),
            *self.lineage.past(row, field.grid, cells),
        )

    def lesson_key(self, horizon: int) -> str:
        """Changes whenever `lesson` would. It reads no pixels."""
        seen = [
            (self.key(row, field, self._cut(self.units[row], horizon)), weight)
            for row in self.teachers
            for field, weight in self.units[row].ground
        ]
        count = len(self.teachers)
        context = self._context(horizon)[:count]
        return digest(horizon, self.table[:count], context, seen, self._most_pixels)

    def lesson(self, horizon: int) -> Examples:
        """The teachers, each cut at `horizon` of its own season."""
        count, features = len(self.teachers), self._context(horizon)
        cuts = [self._cut(self.units[row], horizon) for row in self.teachers]
        seen = {
            row: (self._sightings[row][0], self.units[row].window, cuts[row])
            for row in self.teachers
            if self.units[row].harvest
        }
        if self.inputs.imagery:
            canopy = [self._canopy(row, horizon, cuts[row]) for row in self.teachers]
            features = pd.concat(
                [pd.DataFrame(canopy, columns=level_names(horizon)), features], axis=1
            )
        return Examples(
            self.table[:count],
            features[:count],
            self.lineage.earlier[:count, :count],
            pixels_of(seen, horizon) if seen else None,
        )

    def _cut(self, unit: Unit, horizon: int) -> dt.date:
        return min(unit.window.day_at(horizon), self.inputs.as_of)

    def _context(self, horizon: int) -> pd.DataFrame:
        features = self.context.features(horizon)
        return features.drop(columns=PLACE) if len(self.teachers) < _UNITS_FOR_PLACE else features

    def _canopy(self, row: int, horizon: int, cut: dt.date) -> NDArray:
        """A farm total's canopy is its fields', weighted by area."""
        unit = self.units[row]
        rows = [level_features(s.profile, unit.window, horizon, cut) for s in self._sightings[row]]
        values = np.reshape(rows, (len(rows), len(level_names(horizon))))
        weights = np.array([weight for _, weight in unit.ground])[:, None] * np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return np.nansum(values * weights, axis=0) / weights.sum(axis=0)

    @cached_property
    def _sightings(self) -> dict[int, list[Sighting]]:
        keys, jobs = {}, {}
        for row in self.teachers:
            unit = self.units[row]
            for field, _ in unit.ground:
                most = self._most_pixels if unit.harvest else 0
                keys[row, field] = key = digest(self.key(row, field, unit.window.end), most)
                jobs[key] = partial(self.sighting_job, row, field, most)
        shelf = self.inputs.store.cache("sightings")
        shelf.fill(jobs, sight, "Measuring past canopies")
        return {
            row: [
                self._placed(row, Sighting.restore(shelf.get(keys[row, field])))
                for field, _ in self.units[row].ground
            ]
            for row in self.teachers
        }

    def _placed(self, row: int, sighting: Sighting) -> Sighting:
        """With `past_unit` as rows here. It is stored as places in the unit's own sources."""
        rows = np.array([*self.lineage.sources(row), -1], np.int32)
        return dataclasses.replace(sighting, past_unit=rows[sighting.past_unit])

    @cached_property
    def _most_pixels(self) -> int:
        """A power of two, so that one more log seldom changes every other log's sample."""
        logs = sum(self.units[row].harvest is not None for row in self.teachers)
        share = self.inputs.project.forecast.training_pixels // max(logs, 1)
        return max(1 << max(share.bit_length() - 1, 0), _FEWEST_PIXELS)

    @cached_property
    def _ground_keys(self) -> list[str]:
        """For each unit: its log, the logs before it, and its soil."""

        def key(row: int, unit: Unit) -> str:
            logs = [self.units[r].harvest for r in (row, *self.lineage.sources(row))]
            soil = [m for field, _ in unit.ground for m in self.context.soil_maps(field).values()]
            return digest([log and log.key for log in logs], unit.flags, *soil)

        return [key(row, unit) for row, unit in enumerate(self.units)]


def _spread(cells: NDArray, most: int) -> NDArray:
    if len(cells) <= most:
        return cells
    return np.sort(np.random.default_rng(0).choice(cells, most, replace=False))
