"""The season calendar. A season is named by the year in which it ends, its harvest year.

A *horizon* is a point of the season, in days before its usual end. It comes from the calendar
alone, never from a field's true harvest date, which nobody knows in May.
"""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field

from yieldcast.core.crops import crop_named, known_crop

_HARVEST_DAYS_BEFORE_END = 30
_LONGEST_SEASON = dt.timedelta(days=400)


@dataclass(frozen=True)
class Window:
    """The days of one crop's season, both ends included."""

    start: dt.date
    end: dt.date

    def horizon_on(self, day: dt.date) -> int:
        return max((self.end - day).days, 0)

    def day_at(self, horizon: int) -> dt.date:
        return self.end - dt.timedelta(days=horizon)

    def until(self, day: dt.date) -> "Window":
        return Window(self.start, min(self.end, day))


@dataclass(frozen=True)
class Calendar:
    """Each crop's season, with the project's own `(start, end)`, as "MM-DD", where it has one."""

    overrides: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def window(
        self, crop: str | None, season: int, lat: float, sown: dt.date | None = None
    ) -> Window:
        first, last = self._days(crop, lat)
        start, end = _on(season - (first > last), first), _on(season, last)
        # A boundary for all seasons may carry the sowing date of just one of them.
        if sown is None or not dt.timedelta(0) <= end - sown <= _LONGEST_SEASON:
            return Window(start, end)
        # A crop sown far out of its usual time, such as a second crop, also ripens out of it.
        shortest = min(end - start, dt.timedelta(days=120))
        return Window(sown, max(end, sown + shortest))

    def season_harvested(self, crop: str | None, day: dt.date, lat: float) -> int:
        """The season whose usual harvest is nearest to `day`, even across New Year."""
        if not known_crop(crop or "") and crop_named(crop) not in map(crop_named, self.overrides):
            return day.year

        def distance(season: int) -> int:
            usual = self.window(crop, season, lat).day_at(_HARVEST_DAYS_BEFORE_END)
            return abs((usual - day).days)

        return min(day.year, day.year - 1, day.year + 1, key=distance)

    def season_begun(self, crop: str | None, day: dt.date, lat: float) -> int:
        """The latest season that has begun by `day`."""
        seasons = (day.year + 1, day.year, day.year - 1)
        return next(s for s in seasons if self.window(crop, s, lat).start <= day)

    def _days(self, crop: str | None, lat: float) -> tuple[str, str]:
        known = crop_named(crop)
        for name, days in self.overrides.items():
            if crop_named(name) == known:
                return days
        first, last = (known.north if lat >= 0 else known.south).split()
        return first, last


def _on(year: int, month_day: str) -> dt.date:
    return dt.date.fromisoformat(f"{year:04d}-{month_day}")
