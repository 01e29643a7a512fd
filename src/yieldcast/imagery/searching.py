"""Asking a STAC API for the items in a box and a span of days, page by page."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin

from yieldcast.core.errors import HttpError
from yieldcast.core.http import Client, bare
from yieldcast.core.seasons import Window
from yieldcast.imagery.scene import Bounds, is_address
from yieldcast.imagery.stac import MALFORMED, Item, slim_all

_PAGE_ITEMS = 100
_MOST_PAGES = 200
_UNKNOWN_COLLECTION = (400, 404, 422)


class StacApi(NamedTuple):
    root: str
    collections: Sequence[str]
    guessed: bool
    """The collections are a guess, so the API may lack some of them."""


def search(query: tuple[Bounds, Window], api: StacApi, client: Client) -> list[Item] | str:
    """The items in an area on some days, or why the search failed."""
    bounds, window = query
    days = f"{window.start}T00:00:00Z/{window.end}T23:59:59Z"
    address, mark, options = api.root.partition("?")
    url = f"{address.rstrip('/').removesuffix('/search')}/search{mark}{options}"
    items: list[Item] = []
    refusals = []
    for name in api.collections:
        body = {"collections": [name], "bbox": bounds, "datetime": days, "limit": _PAGE_ITEMS}
        try:
            items += slim_all(_pages(client, url, body), partial(_resolve, url))
        except HttpError as error:
            refusals.append(str(error))
            if not api.guessed or error.status not in _UNKNOWN_COLLECTION:
                return str(error)
    return refusals[0] if len(refusals) == len(api.collections) else items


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
