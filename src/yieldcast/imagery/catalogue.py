"""A STAC API as scenes. Its answers are kept, for the next run and for when it is down."""

import datetime as dt
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from yieldcast.core.digest import digest
from yieldcast.core.errors import ServiceError
from yieldcast.core.http import Client, bare
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.shelf import Shelf
from yieldcast.core.workers import each
from yieldcast.imagery.scene import Bounds, Scene
from yieldcast.imagery.searching import StacApi, search
from yieldcast.imagery.stac import Item, scenes_of

_L2A, _COLLECTION_1 = "sentinel-2-l2a", "sentinel-2-c1-l2a"
PROVIDERS = {
    "earth-search": ("https://earth-search.aws.element84.com/v1", [_COLLECTION_1, _L2A]),
    "planetary-computer": ("https://planetarycomputer.microsoft.com/api/stac/v1", [_L2A]),
    "cdse": ("https://stac.dataspace.copernicus.eu/v1", [_L2A]),
}

_LAYOUT = 1
_FIRST_SCENE = dt.date(2015, 6, 23)
_CELL_DEGREES = 0.25
_SETTLING = dt.timedelta(days=14)
"""Nearly all of a pass's scenes reach the catalogue within this time."""
_LONGEST_TRUST = dt.timedelta(days=90)
"""Gaps are filled and old scenes reprocessed for years, so no answer holds for ever."""
_SEARCHES_AT_ONCE = 8


class _Cell(NamedTuple):
    """A square of the globe in a quarter of a year.

    Searches go by these, so that they serve new fields too, and the service never learns a field's
    exact position.
    """

    column: int
    row: int
    start: dt.date

    @property
    def end(self) -> dt.date:
        return _quarter_start(self.start + dt.timedelta(days=93)) - dt.timedelta(days=1)

    @property
    def bounds(self) -> list[float]:
        edges = self.column, self.row, self.column + 1, self.row + 1
        return [edge * _CELL_DEGREES for edge in edges]


class Catalogue:
    def __init__(self, settings: ImagerySettings, shelf: Shelf, as_of: dt.date) -> None:
        known = {address: name for name, (address, _) in PROVIDERS.items()}
        name = known.get(settings.source.rstrip("/"), settings.source)
        root, usual = PROVIDERS.get(name, (name, [_COLLECTION_1, _L2A]))
        guessed = name not in PROVIDERS and not settings.collections
        self._api = StacApi(settings.url or root, settings.collections or usual, guessed)
        self._prefix = f"{_LAYOUT}/{digest(bare(self._api.root), self._api.collections)}"
        self._settings, self._shelf = settings, shelf
        self._last_day = min(as_of, _today())
        self._client = Client()
        self._searched: set[_Cell] = set()
        self._listed: set[tuple[str, str]] = set()
        self._found: list[Scene] = []

    def scenes(self, wanted: Sequence[tuple[Bounds, Window]]) -> list[Scene]:
        """Every scene found so far, which includes those over these areas on these days."""
        cells = {cell for bounds, window in wanted for cell in self._cells(bounds, window)}
        stored = {cell: self._shelf.get(self._key(cell)) for cell in cells - self._searched}
        self._searched |= cells
        fresh = self._search(
            [cell for cell in sorted(stored) if self._is_due(cell, stored[cell])], stored
        )
        items = {}
        for cell, record in stored.items():
            for item in (*(record["items"] if record else ()), *fresh.get(cell, ())):
                items[_item_key(item)] = item
        new = [item for key, item in sorted(items.items()) if key not in self._listed]
        self._listed.update(items)
        self._found += scenes_of(
            new, self._settings, self._api.collections, self._last_day, bool(self._found)
        )
        return self._found

    def _cells(self, bounds: Bounds, window: Window) -> Iterator[_Cell]:
        west, south, east, north = (math.floor(edge / _CELL_DEGREES) for edge in bounds)
        start = _quarter_start(max(window.start, _FIRST_SCENE))
        # A field on the 180th meridian is found from the cells at its two ends.
        columns = range(west, east + 1) if east - west < 180 / _CELL_DEGREES else (west, east)
        while start <= min(window.end, self._last_day):
            for row in range(south, north + 1):
                yield from (_Cell(column, row, start) for column in columns)
            start = _quarter_start(start + dt.timedelta(days=93))

    def _key(self, cell: _Cell) -> str:
        return f"{self._prefix}/{cell.column}_{cell.row}/{cell.start}"

    def _is_due(self, cell: _Cell, record: dict[str, Any] | None) -> bool:
        if record is None or record["signed"] or record["until"] < cell.end:
            return True
        if min(record["asked"], self._last_day) < cell.end + _SETTLING:
            return True
        return _today() - record["asked"] >= min(record["asked"] - cell.end, _LONGEST_TRUST)

    def _search(self, due: list[_Cell], stored: dict[_Cell, Any]) -> dict[_Cell, list[Item]]:
        queries = [
            (cell.bounds, Window(cell.start, cell.end).until(self._last_day)) for cell in due
        ]
        fresh, faults = {}, {}
        with self._client:
            work = partial(search, api=self._api, client=self._client)
            answers = each(work, queries, "Searching for imagery", _SEARCHES_AT_ONCE)
            for cell, answer in zip(due, answers, strict=True):
                if isinstance(answer, str):
                    faults[cell] = answer
                else:
                    fresh[cell] = answer
                    self._keep(cell, answer, stored[cell])
        self._shelf.save()
        if faults:
            self._report(next(iter(faults.values())), {cell: stored[cell] for cell in faults})
        return fresh

    def _keep(self, cell: _Cell, items: list[Item], earlier: dict[str, Any] | None) -> None:
        """Items that the service has withdrawn stay, since their clips may be in the store."""
        unsigned = [_unsigned(item) for item in items]
        merged = {
            _item_key(item): item for item in (*(earlier["items"] if earlier else ()), *unsigned)
        }
        until = min(cell.end, self._last_day)
        record = {
            "until": max(until, earlier["until"]) if earlier else until,
            "asked": _today(),
            "signed": unsigned != items,
            "items": list(merged.values()),
        }
        if record != earlier:
            self._shelf.put(self._key(cell), record)

    def _report(self, fault: str, records: dict[_Cell, Any]) -> None:
        if not self._shelf.names(self._prefix):
            raise ServiceError(
                f"The imagery catalogue could not be searched ({fault}), and the store has no "
                "earlier answer. Check the network and `source` under [imagery], then run again."
            )
        reached = {
            cell: record["until"] if record else cell.start - dt.timedelta(days=1)
            for cell, record in records.items()
        }
        unfinished = (until for cell, until in reached.items() if until < cell.end)
        known_until = min(unfinished, default=self._last_day)
        asked = [record["asked"] for record in records.values() if record]
        age = f", as searched on {min(asked)}" if asked else ""
        message = f"could not be searched ({fault}). This run uses the stored imagery{age}."
        if (behind := (self._last_day - known_until).days) > 0:
            message += f" The last {behind} days, after {known_until}, may lack scenes."
        notify(bare(self._api.root), message)


def _unsigned(item: Item) -> Item:
    assets = item.get("assets", {})
    signed = {
        key: asset for key, asset in assets.items() if re.search(r"\?|//[^/]*@", asset["href"])
    }
    if not signed:
        return item
    cleaned = {key: {**asset, "href": bare(asset["href"])} for key, asset in signed.items()}
    return {**item, "assets": {**assets, **cleaned}}


def _item_key(item: Item) -> tuple[str, str]:
    return str(item.get("collection")), str(item.get("id"))


def _today() -> dt.date:
    return dt.datetime.now(dt.UTC).date()


def _quarter_start(day: dt.date) -> dt.date:
    return dt.date(day.year, day.month - (day.month - 1) % 3, 1)
