"""Imagery of fields whose crop, and so whose season, is not known."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.features.crop_curves import WEEK_DAYS, PixelSums
from yieldcast.imagery.archive import Archive, Stack
from yieldcast.imagery.series import BANDS
from yieldcast.tasks.inputs import Inputs

_FIRST_SEASON = 2015
"""Sentinel-2's first."""
_BEFORE_FIRST_HARVEST = dt.timedelta(days=210)
_BEFORE_LAST_HARVEST = dt.timedelta(days=300)
_NEARLY_OVER_DAYS = 30

FieldInSeason = tuple[Field, int]


class CropImagery:
    """One window a season for all the `crops` that a field might bear, cut at the as-of date."""

    def __init__(self, inputs: Inputs, archive: Archive, crops: Sequence[str]) -> None:
        self._inputs, self._archive, self._crops = inputs, archive, crops
        self._windows: dict[int, Window] = {}
        self._last_days: dict[int, dt.date | None] = {}
        self._traced: dict[tuple[int, int], dict[tuple[Field, Window], NDArray]] = {}

    def window(self, season: int) -> Window:
        """It leaves out the autumn before, when the last season's crops are still standing."""
        if season not in self._windows:
            calendar, lat = self._inputs.calendar, self._inputs.lat or 0
            windows = [calendar.window(crop, season, lat) for crop in self._crops]
            ends = [window.end for window in windows]
            earliest = min(min(ends) - _BEFORE_FIRST_HARVEST, max(ends) - _BEFORE_LAST_HARVEST)
            start = max(min(window.start for window in windows), earliest)
            self._windows[season] = Window(start, max(ends))
        return self._windows[season]

    def horizon(self, season: int) -> int:
        """How many days of the season lie after the as-of date."""
        return self.window(season).horizon_on(self._inputs.as_of)

    def seen_to(self, season: int) -> int:
        """The horizon that the season's imagery reaches.

        Past seasons that were seen to about their end all count as whole, and share a classifier.
        """
        last_day, horizon = self.last_day(season), self.horizon(season)
        reach = self.window(season).horizon_on(last_day) if last_day else horizon
        return 0 if horizon == 0 and reach <= _NEARLY_OVER_DAYS else reach

    def last_day(self, season: int) -> dt.date | None:
        """That of the season's last scene of any field. Asking fetches the season."""
        if season not in self._last_days:
            window = self.window(season).until(self._inputs.as_of)
            fields = self._inputs.fields_in(season) if window.start <= window.end else []
            self._archive.fetch([(field, window) for field in fields])
            days = (day for field in fields for day in self._archive.days(field, window))
            self._last_days[season] = max(days, default=None)
        return self._last_days[season]

    def latest_season(self) -> int | None:
        """The latest that has any imagery."""
        seasons = range(self._inputs.as_of.year + 1, _FIRST_SEASON - 1, -1)
        return next((season for season in seasons if self.last_day(season)), None)

    def curves(self, wanted: Sequence[FieldInSeason], horizon: int) -> NDArray[np.float32]:
        """Fields by weeks by BANDS, up to `horizon` days before each season's end."""
        usual = self.window(_FIRST_SEASON)
        weeks = max((usual.day_at(horizon) - usual.start).days // WEEK_DAYS, 1)
        spans = [(field, self.window(season)) for field, season in wanted]
        return self.traced(spans, weeks, horizon)

    def traced(
        self, wanted: Sequence[tuple[Field, Window]], weeks: int, horizon: int = 0
    ) -> NDArray[np.float32]:
        """Fields by `weeks` by BANDS. The weeks end `horizon` days before their window does."""
        known = self._traced.setdefault((weeks, horizon), {})
        new = [span for span in dict.fromkeys(wanted) if span not in known]
        for (field, window), sums in zip(new, self._sums(new), strict=True):
            known[field, window] = sums.curves(window.day_at(horizon), weeks)
        return np.array([known[span] for span in wanted], np.float32).reshape(-1, weeks, len(BANDS))

    def _sums(self, spans: Sequence[tuple[Field, Window]]) -> Iterator[PixelSums]:
        archive, shelf = self._archive, self._inputs.store.cache("crop-tallies")

        def job(field: Field, window: Window) -> tuple[Stack, NDArray[np.bool_]]:
            return archive.stack(field, window), field.inside

        archive.fetch(spans)
        keys = [digest(field.ground, archive.key(field, window), window) for field, window in spans]
        jobs = {key: partial(job, *span) for key, span in zip(keys, spans, strict=True)}
        shelf.fill(jobs, _summed, "Tracing crops through the season")
        return (PixelSums(*shelf.get(key)) for key in keys)


def _summed(job: tuple[Stack, NDArray[np.bool_]]) -> PixelSums:
    stack, inside = job
    return PixelSums.of(stack.open(), inside)
