"""Weather from a service, kept in the store so that each day of each cell is asked for once."""

import datetime as dt
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core import http
from yieldcast.core.errors import HostDownError, InputError, ServiceError
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.settings.weather import WeatherSettings
from yieldcast.core.store import Store
from yieldcast.core.workers import each, running_on
from yieldcast.weather.frost import Frost
from yieldcast.weather.nasa_power import NasaPower
from yieldcast.weather.open_meteo import OpenMeteo
from yieldcast.weather.provider import Provider
from yieldcast.weather.quantities import Position, blank, day_number, iso, year_parts

_PROVIDERS: dict[str, type[Provider]] = {
    "open-meteo": OpenMeteo,
    "nasa-power": NasaPower,
    "frost": Frost,
}
_NEVER = -(10**6)
_BRIDGED_DAYS = 14
"""Missing days this close together are cheaper to ask for as one span."""
_FAILURES_IN_A_ROW = 3
_TOO_MANY_REQUESTS = 429


class Span(NamedTuple):
    cell: Position
    first: int
    last: int


def today() -> int:
    return day_number(dt.datetime.now(dt.UTC).date())


class ServiceWeather:
    """A cell is the centre of a square of the service's grid; no field's own position is sent."""

    def __init__(self, settings: WeatherSettings, store: Store) -> None:
        provider = _PROVIDERS[settings.source](settings.address)
        self.name, self.credit = provider.name, provider.credit
        self._provider, self._shelf = provider, store.kept(f"weather/{fold(provider.name)}")
        self._steps = [max(step, settings.cell_degrees or 0) for step in provider.cell_degrees]
        self._years: dict[str, dict[str, NDArray]] = {}

    def cell(self, position: Position | None) -> Position | None:
        if position is None:
            return None
        (lon, lat), (across, up) = position, self._steps
        centre = round(lon / across) * across, round(lat / up) * up
        return round((centre[0] + 180) % 360 - 180, 4), round(centre[1], 4)

    def between(self, cell: Position, first: int, last: int) -> NDArray[np.float64]:
        return np.concatenate([blank(0, -1), *self._stored("values", Span(cell, first, last))])

    def fetch(self, spans: Iterable[tuple[Position | None, int, int]]) -> None:
        if self._provider.terms:
            notify(self.name, self._provider.terms)
        # Today is not over, and a service refuses days outside its record.
        earliest, latest = day_number(self._provider.first_day), today() - 1
        wanted: defaultdict[Position, list[Span]] = defaultdict(list)
        for cell, first, last in spans:
            if cell is None:
                notify(self.name, "records with no position get no weather. Give lon and lat.")
            elif max(first, earliest) <= min(last, latest):
                wanted[cell].append(Span(cell, max(first, earliest), min(last, latest)))
        due = [span for cell in wanted for span in self._due(wanted[cell])]
        # If the service's quota runs out, the season being forecast should be there.
        due.sort(key=lambda span: (-span.last, span.cell))
        if due and (cause := self._download(due)):
            self._report(cause, due, wanted)

    def _due(self, spans: list[Span]) -> Iterator[Span]:
        """One cell's days that are missing or provisional, and were not yet asked for today."""
        due = []
        for span in spans:
            days = np.arange(span.first, span.last + 1)
            asked = np.concatenate(self._stored("asked", span))
            empty = np.isnan(self.between(*span)).all(axis=1)
            unsettled = empty | (asked < days + self._provider.provisional_days)
            due.append(days[unsettled & (asked < today())])
        days = np.unique(np.concatenate(due))
        for run in np.split(days, np.flatnonzero(np.diff(days) > _BRIDGED_DAYS) + 1):
            if len(run):
                yield Span(spans[0].cell, int(run[0]), int(run[-1]))

    def _download(self, due: list[Span]) -> str | None:
        """Ask for `due`, removing each span that arrives. Returns why any did not."""
        if lack := self._provider.lacks:
            if not self._shelf.names():
                raise InputError(f"For weather from {self.name}, {lack}.")
            return lack
        with http.Client() as client:
            while True:
                count, failure = len(due), self._round(client, due)
                limited = getattr(failure, "status", None) == _TOO_MANY_REQUESTS
                if not limited or len(due) == count or isinstance(failure, HostDownError):
                    return self._explain(failure) if failure else None
                time.sleep(http.PATIENCE.longest_wait)  # Until the quota for a minute is renewed.

    def _explain(self, failure: ServiceError) -> str:
        refused = getattr(failure, "status", None) in self._provider.key_refusals
        hint = f"; check {self._provider.key_variable}" if refused and self._provider.key else ""
        return f"{failure}{hint}"

    def _round(self, client: http.Client, due: list[Span]) -> ServiceError | None:
        """Go through `due` once, or until the service has failed several times in a row."""
        failures: list[ServiceError] = []
        in_a_row = 0

        def ask(span: Span) -> tuple[Span, NDArray | None]:
            nonlocal in_a_row
            if in_a_row >= _FAILURES_IN_A_ROW:
                return span, None
            try:
                values = self._provider.ask(client, *span)
            except ServiceError as error:
                failures.append(error)
                in_a_row += 1
                return span, None
            in_a_row = 0
            return span, values

        # A quota is per machine, and a key should stay on it, so no cluster is given this work.
        threads, left = self._provider.connections, []
        with ThreadPoolExecutor(threads) as pool, running_on(pool, threads):
            for span, values in each(ask, due, "Fetching weather"):
                if values is None:
                    left.append(span)
                else:
                    self._keep(span, values)
        self._shelf.save()
        due[:] = left
        return failures[-1] if failures else None

    def _keep(self, span: Span, values: NDArray[np.float64]) -> None:
        for key, rows, share in _places(span):
            year = self._year(key)
            np.copyto(year["values"][rows], values[share], where=~np.isnan(values[share]))
            year["asked"][rows] = today()
            self._shelf.put(key, year)

    def _report(self, cause: str, left: list[Span], wanted: dict[Position, list[Span]]) -> None:
        cells = {span.cell for span in left}
        newest = min(max(map(self._newest_day, wanted[cell])) for cell in cells)
        if newest == _NEVER:
            age = "No weather is stored for " + ("it" if len(cells) == 1 else "some or all of them")
        else:
            age = f"Their stored weather ends on {iso(newest)}, {today() - newest} days ago"
        notify(
            self.name,
            f"{len(cells)} of {len(wanted)} weather cells could not be brought up to date "
            f"({cause}). {age}. The next run asks for the rest.",
        )

    def _newest_day(self, span: Span) -> int:
        known = np.flatnonzero(~np.isnan(self.between(*span)).all(axis=1))
        return span.first + int(known[-1]) if len(known) else _NEVER

    def _stored(self, what: str, span: Span) -> list[NDArray]:
        return [self._year(key)[what][rows] for key, rows, _ in _places(span)]

    def _year(self, key: str) -> dict[str, NDArray]:
        """A cell's year: each day's values, and the day on which they were last asked for."""
        if key not in self._years:
            unasked: dict[str, NDArray] = {
                "values": blank(1, 366),
                "asked": np.full(366, _NEVER, np.int32),
            }
            self._years[key] = self._shelf.get(key) or unasked
        return self._years[key]


def _places(span: Span) -> Iterator[tuple[str, slice, slice]]:
    """For each year that `span` touches: its key, its rows in the span, and the span's in it."""
    lon, lat = span.cell
    for year, first, last in year_parts(span.first, span.last):
        new_year = day_number(f"{year}-01-01")
        rows = slice(first - new_year, last - new_year + 1)
        yield f"{lon:.4f}/{lat:.4f}/{year}", rows, slice(first - span.first, last - span.first + 1)
