"""Daily weather from any source, as it was known on one day."""

import datetime as dt
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.journal import notify
from yieldcast.core.seasons import Window
from yieldcast.core.settings.weather import SERVICES, WeatherSettings
from yieldcast.core.store import Store
from yieldcast.weather.quantities import COLUMNS, Position, blank, day_number, iso
from yieldcast.weather.table import TableWeather

_USUAL_LAG_DAYS = 10


class Source(Protocol):
    """Days are numbered from 1970, and a span includes both its ends."""

    name: str

    @property
    def credit(self) -> str | None: ...

    def cell(self, position: Position | None) -> Hashable: ...

    def fetch(self, spans: Iterable[tuple[Any, int, int]]) -> None: ...

    def between(self, cell: Any, first: int, last: int, /) -> NDArray[np.float64]: ...


class WeatherArchive:
    """`fetch` everything that will be wanted, then read it with `daily`."""

    def __init__(self, settings: WeatherSettings, store: Store, as_of: dt.date) -> None:
        self._settings, self._store, self._as_of = settings, store, as_of
        self._cells: dict[Position | None, Hashable] = {}

    @property
    def credit(self) -> str | None:
        """The line that the service's licence asks for wherever results are shown."""
        return self._source.credit

    def cell(self, position: Position | None) -> Hashable:
        """Equal for positions that get the same weather; None for those that get none."""
        if position not in self._cells:
            known = position is not None and abs(position[0]) <= 360 and abs(position[1]) <= 90
            self._cells[position] = self._source.cell(position if known else None)
        return self._cells[position]

    def fetch(self, wanted: Sequence[tuple[Position | None, Window]]) -> None:
        """Bring the store up to date. If the service fails, say so and carry on without it."""
        distinct = dict.fromkeys((self.cell(position), window) for position, window in wanted)
        spans = [(cell, *self._span(window)) for cell, window in distinct]
        self._source.fetch(spans)
        self._report_gaps([span for span in spans if span[0] is not None])

    def daily(self, position: Position | None, window: Window) -> pd.DataFrame:
        """A row for each day of `window` up to the as-of date, NaN where nothing is known.

        The columns are `temp_min_c`, `temp_mean_c`, `temp_max_c`, `rain_mm`, `sunshine_h`,
        `radiation_mj_m2` and `ground_state`.
        """
        cell, (first, last) = self.cell(position), self._span(window)
        values = blank(first, last) if cell is None else self._source.between(cell, first, last)
        days = np.arange(first, last + 1).astype("datetime64[D]").astype("datetime64[s]")
        return pd.DataFrame(values, pd.DatetimeIndex(days, name="day"), COLUMNS, copy=False)

    @cached_property
    def _source(self) -> Source:
        if self._settings.source not in SERVICES:
            return TableWeather(self._settings, self._as_of)
        from yieldcast.weather.service import ServiceWeather  # Loads the HTTP libraries.

        return ServiceWeather(self._settings, self._store)

    def _span(self, window: Window) -> tuple[int, int]:
        return day_number(window.start), day_number(min(window.end, self._as_of))

    def _report_gaps(self, spans: list[tuple[Hashable, int, int]]) -> None:
        """Say where a long stretch has no weather at all, as when a table was not kept up."""
        gaps = set()
        for cell, first, last in spans:
            last = min(last, day_number(dt.date.today()))
            known = np.flatnonzero(~np.isnan(self._source.between(cell, first, last)).all(axis=1))
            edges = np.concatenate([[-1], known, [last - first + 1]]) + first
            long = np.flatnonzero(np.diff(edges) > _USUAL_LAG_DAYS + 1)
            gaps |= {(edges[at + 1] - 1, edges[at] + 1) for at in long}
        if gaps:
            last, first = max(gaps)
            more = f", nor in {len(gaps) - 1} more stretches" if len(gaps) > 1 else ""
            notify(
                self._source.name,
                f"no weather from {iso(first)} to {iso(last)}{more}. Features that need those "
                "days are left blank.",
            )
