"""Searching a STAC API, and keeping its answers for the next run or for when it is down."""

import datetime as dt
import json
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin

from yieldcast.core.digest import digest
from yieldcast.core.errors import HttpError, ServiceError
from yieldcast.core.http import Client, bare
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.shelf import Shelf
from yieldcast.core.workers import each
from yieldcast.imagery.scene import Bounds, Scene, is_address
from yieldcast.imagery.stac import MALFORMED, Item, scenes_of, slim_all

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
_PAGE_ITEMS = 100
_MOST_PAGES = 200
_SEARCHES_AT_ONCE = 8
_UNKNOWN_COLLECTION = (400, 404, 422)


class _Patch(NamedTuple):
    """A cell of the globe in a quarter of a year. Searches are kept by these, so that they serve
    new fields too, and the service never learns a field's exact position."""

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
        self._root = settings.url or root
        self._collections = settings.collections or usual
        self._guessed = name not in PROVIDERS and not settings.collections
        self._prefix = f"{_LAYOUT}/{digest(bare(self._root), self._collections)}"
        self._settings, self._shelf = settings, shelf
        self._last_day = min(as_of, _today())
        self._client = Client()
        self._searched: set[_Patch] = set()
        self._listed: set[tuple[str, str]] = set()
        self._found: list[Scene] = []

    def scenes(self, wanted: Sequence[tuple[Bounds, Window]]) -> list[Scene]:
        """Every scene found so far, which includes those over these areas on these days."""
        patches = {patch for bounds, window in wanted for patch in self._patches(bounds, window)}
        stored = {patch: self._shelf.get(self._key(patch)) for patch in patches - self._searched}
        self._searched |= patches
        fresh = self._search(
            [patch for patch in sorted(stored) if self._is_due(patch, stored[patch])], stored
        )
        items = {}
        for patch, record in stored.items():
            for item in (*(record["items"] if record else ()), *fresh.get(patch, ())):
                items[_item_key(item)] = item
        new = [item for key, item in sorted(items.items()) if key not in self._listed]
        self._listed.update(items)
        self._found += scenes_of(
            new, self._settings, self._collections, self._last_day, bool(self._found)
        )
        return self._found

    def _patches(self, bounds: Bounds, window: Window) -> Iterator[_Patch]:
        west, south, east, north = (math.floor(edge / _CELL_DEGREES) for edge in bounds)
        start = _quarter_start(max(window.start, _FIRST_SCENE))
        # A field on the 180th meridian is found from the cells at its two ends.
        columns = range(west, east + 1) if east - west < 180 / _CELL_DEGREES else (west, east)
        while start <= min(window.end, self._last_day):
            for row in range(south, north + 1):
                yield from (_Patch(column, row, start) for column in columns)
            start = _quarter_start(start + dt.timedelta(days=93))

    def _key(self, patch: _Patch) -> str:
        return f"{self._prefix}/{patch.column}_{patch.row}/{patch.start}"

    def _is_due(self, patch: _Patch, record: dict[str, Any] | None) -> bool:
        if record is None or record["signed"] or record["until"] < patch.end:
            return True
        if min(record["asked"], self._last_day) < patch.end + _SETTLING:
            return True
        return _today() - record["asked"] >= min(record["asked"] - patch.end, _LONGEST_TRUST)

    def _search(self, due: list[_Patch], stored: dict[_Patch, Any]) -> dict[_Patch, list[Item]]:
        work = partial(
            _search_patch,
            client=self._client,
            root=self._root,
            collections=self._collections,
            guessed=self._guessed,
            last_day=self._last_day,
        )
        fresh, faults = {}, {}
        with self._client:
            answers = each(work, due, "Searching for imagery", _SEARCHES_AT_ONCE)
            for patch, answer in zip(due, answers, strict=True):
                if isinstance(answer, str):
                    faults[patch] = answer
                else:
                    fresh[patch] = answer
                    self._keep(patch, answer, stored[patch])
        self._shelf.save()
        if faults:
            self._report(next(iter(faults.values())), {patch: stored[patch] for patch in faults})
        return fresh

    def _keep(self, patch: _Patch, items: list[Item], earlier: dict[str, Any] | None) -> None:
        """Items that the service has withdrawn stay, since their clips may be in the store."""
        unsigned = [_unsigned(item) for item in items]
        merged = {
            _item_key(item): item for item in (*(earlier["items"] if earlier else ()), *unsigned)
        }
        until = min(patch.end, self._last_day)
        record = {
            "until": max(until, earlier["until"]) if earlier else until,
            "asked": _today(),
            "signed": unsigned != items,
            "items": list(merged.values()),
        }
        if record != earlier:
            self._shelf.put(self._key(patch), record)

    def _report(self, fault: str, records: dict[_Patch, Any]) -> None:
        if not self._shelf.names(self._prefix):
            raise ServiceError(
                f"The imagery catalogue could not be searched ({fault}), and the store has no "
                "earlier answer. Check the network and `source` under [imagery], then run again."
            )
        reached = {
            patch: record["until"] if record else patch.start - dt.timedelta(days=1)
            for patch, record in records.items()
        }
        unfinished = (until for patch, until in reached.items() if until < patch.end)
        known_until = min(unfinished, default=self._last_day)
        asked = [record["asked"] for record in records.values() if record]
        age = f", as searched on {min(asked)}" if asked else ""
        message = f"could not be searched ({fault}). This run uses the stored imagery{age}."
        if (behind := (self._last_day - known_until).days) > 0:
            message += f" The last {behind} days, after {known_until}, may lack scenes."
        notify(bare(self._root), message)


def _search_patch(
    patch: _Patch,
    client: Client,
    root: str,
    collections: Sequence[str],
    guessed: bool,
    last_day: dt.date,
) -> list[Item] | str:
    """The patch's items, or why the search failed. A `guessed` collection may be absent."""
    days = f"{patch.start}T00:00:00Z/{min(patch.end, last_day)}T23:59:59Z"
    address, mark, query = root.partition("?")
    url = f"{address.rstrip('/').removesuffix('/search')}/search{mark}{query}"
    items: list[Item] = []
    refusals = []
    for collection in collections:
        body = {
            "collections": [collection],
            "bbox": patch.bounds,
            "datetime": days,
            "limit": _PAGE_ITEMS,
        }
        try:
            items += slim_all(_pages(client, url, body), partial(_resolve, url))
        except HttpError as error:
            refusals.append(str(error))
            if not guessed or error.status not in _UNKNOWN_COLLECTION:
                return str(error)
    return refusals[0] if len(refusals) == len(collections) else items


def _pages(client: Client, url: str, body: dict[str, Any]) -> Iterator[Item]:
    link: dict[str, Any] = {"href": url, "method": "POST", "body": body}
    followed: set[str] = set()
    for _ in range(_MOST_PAGES):
        followed.add(json.dumps(link, sort_keys=True))
        page = _page(client, link)
        yield from page["features"]
        try:
            following = _next_link(page, link)
        except MALFORMED:
            raise HttpError(f"{bare(url)}: its link to the next page is not valid") from None
        if following is None:
            return
        if json.dumps(link := following, sort_keys=True) in followed:
            if not page["features"]:
                return
            break
    raise HttpError(f"{bare(url)}: its pages never end")


def _next_link(page: dict[str, Any], link: dict[str, Any]) -> dict[str, Any] | None:
    """Even an empty page may have one, where a server filters its pages after cutting them."""
    found = next((each for each in page.get("links") or () if each.get("rel") == "next"), None)
    return found and {
        "href": urljoin(link["href"], found["href"]),
        "method": (found.get("method") or "GET").upper(),
        "body": {**(link["body"] if found.get("merge") else {}), **(found.get("body") or {})},
    }


def _page(client: Client, link: dict[str, Any]) -> dict[str, Any]:
    if link["method"] != "POST":
        page = client.get_json(link["href"])
    else:
        try:
            page = client.post_json(link["href"], link["body"])
        except HttpError as error:
            if error.status != 405:  # The standard asks every server for GET, but not for POST.
                raise
            page = client.get_json(link["href"], {k: _listed(v) for k, v in link["body"].items()})
    if not isinstance(page, dict) or not isinstance(page.get("features"), list):
        raise HttpError(f"{bare(link['href'])}: the reply is not a list of STAC items")
    return page


def _listed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _resolve(base: str, href: str) -> str | None:
    """A service may point only at addresses, never at this machine's files."""
    absolute = href if is_address(href) else urljoin(base, href)
    return absolute if is_address(absolute) else None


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
