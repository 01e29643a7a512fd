"""STAC items as scenes, whichever catalogue wrote them."""

import datetime as dt
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import shapely
import shapely.errors
import shapely.geometry

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.journal import notify
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery import naming, reflectance
from yieldcast.imagery.listing import stamp_of
from yieldcast.imagery.scene import Layer, Location, Scene, footprint_of, is_address
from yieldcast.imagery.series import ALL_BANDS, BANDS

Item = dict[str, Any]

_OFFSET_FLAGS = ("earthsearch:boa_offset_applied", "sentinel:boa_offset_applied")
_BASELINES = ("s2:processing_baseline", "processing:version")
_PRODUCT_NAMES = ("s2:product_uri", "sentinel:product_id", "s2:product_type", "product:type")
_POSITION = ("proj:epsg", "proj:code", "proj:transform")
_PROPERTIES = (
    "datetime",
    "start_datetime",
    *_OFFSET_FLAGS,
    *_BASELINES,
    *_PRODUCT_NAMES,
    *_POSITION,
)
_BAND_LISTS = ("eo:bands", "raster:bands", "bands")
_BAND_FACTS = (
    "name",
    "common_name",
    "eo:common_name",
    "scale",
    "offset",
    "raster:scale",
    "raster:offset",
)
_ASSET_FACTS = ("gsd", "raster:scale", "raster:offset", *_POSITION)
_PICTURES = re.compile(r"visual|preview|thumbnail|overview|tci|-jp2$", re.I)
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    shapely.errors.ShapelyError,
)
"""What JSON of an unexpected shape raises."""


def slim(item: Item, resolve: Callable[[str], str | None]) -> Item:
    """The part of an item that we read, a tenth of it, with links made absolute."""
    properties = item.get("properties") or {}
    assets = {}
    for key, asset in (item.get("assets") or {}).items():
        if (
            not _PICTURES.search(key)
            and _layers_in(key, asset)
            and (href := resolve(asset["href"]))
        ):
            lists = {name: asset[name] for name in _BAND_LISTS if name in asset}
            assets[key] = {
                "href": href,
                **_only(asset, _ASSET_FACTS),
                **{name: [_only(b, _BAND_FACTS) for b in bands] for name, bands in lists.items()},
            }
    head = _only(item, ("id", "collection", "geometry", "bbox"))
    return {**head, "properties": _only(properties, _PROPERTIES), "assets": assets}


def slim_all(items: Iterable[Item], resolve: Callable[[str], str | None]) -> Iterator[Item]:
    """An item that is malformed keeps its name and date, so that it can be reported."""
    for item in items:
        try:
            yield slim(item, resolve)
        except MALFORMED:
            if isinstance(item, dict):
                yield {"id": item.get("id"), "properties": item.get("properties")}


def file_scenes(settings: ImagerySettings, as_of: dt.date) -> list[Scene]:
    """The scenes of an ItemCollection file, whose links may be relative to it."""
    path = Path(settings.source)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    items = items_in(content)
    if items is None:
        raise InputError(f"{path} is not a STAC ItemCollection: it has no items with assets.")

    def resolve(href: str) -> str:
        local = url2pathname(urlsplit(href).path) if href.startswith("file:") else href
        return href if is_address(href) else str(path.parent / local)

    return scenes_of(slim_all(items, resolve), settings, settings.collections, as_of)


def items_in(content: object) -> list[Item] | None:
    """The items of an ItemCollection, a list or a lone item. None if it is something else."""
    items = content.get("features", [content]) if isinstance(content, dict) else content
    if not isinstance(items, list):
        return None
    is_stac = any(isinstance(item, dict) and "assets" in item for item in items)
    return items if is_stac or not items else None


def scenes_of(
    items: Iterable[Item],
    settings: ImagerySettings,
    collections: Sequence[str],
    as_of: dt.date,
    has_others: bool = False,
) -> list[Scene]:
    """The scenes up to `as_of`. Items that cannot be used get a notice, unless none can."""
    scenes, problems = [], []
    for item in items:
        try:
            if (day := _day(item)) <= as_of:
                scenes.append(_scene(item, day, settings, collections))
        except InputError as error:
            problems.append((item.get("id"), str(error)))
        except MALFORMED:
            problems.append((item.get("id"), "it is not a valid STAC item."))
    if problems and not (scenes or has_others):
        raise InputError(
            f"{settings.source.partition('?')[0]}, item {problems[0][0]}: {problems[0][1]}"
        )
    for name, message in problems:
        notify(str(name), f"left out, because {message}")
    return scenes


def _day(item: Item) -> dt.date:
    stamp = dt.datetime.fromisoformat(_first(item["properties"], ("datetime", "start_datetime")))
    return (stamp.astimezone(dt.UTC) if stamp.tzinfo else stamp).date()


def _scene(
    item: Item, day: dt.date, settings: ImagerySettings, collections: Sequence[str]
) -> Scene:
    properties, collection = item["properties"], item.get("collection")
    names = " ".join(
        map(str, (*_only(properties, _PRODUCT_NAMES).values(), item["id"], collection))
    )
    product = naming.product_in(names)
    baseline = _baseline(properties) or (product.baseline if product else None)
    layers = _layers(item, baseline, settings)
    if naming.is_level_1c(names) or naming.CIRRUS in layers:
        raise InputError(naming.LEVEL_1C_REFUSAL)
    if not any(band in layers for band in BANDS):
        raise InputError("none of its assets is a Sentinel-2 band.")
    geometry = item.get("geometry")
    footprint = shapely.geometry.shape(geometry) if geometry else footprint_of(item["bbox"])
    rank = collections.index(collection) if collection in collections else len(collections)
    recipe = [(name, _identity(layer.location.href), *layer[1:]) for name, layer in layers.items()]
    return Scene(
        digest(item["id"], recipe),
        str(item["id"]),
        day,
        footprint if footprint.is_valid else shapely.make_valid(footprint),
        layers,
        product.overpass if product else _overpass_in(item["id"]),
        (rank, -(baseline or 0)),
    )


def _overpass_in(identifier: str) -> str:
    """Earth Search's ids give the satellite, the tile and the day, but not the pass's time."""
    found = re.match(r"S2[A-Z]_T?\d{1,2}[A-Z]{3}_\d{8}", identifier)
    return found[0].replace("_T", "_", 1) if found else ""


def _baseline(properties: Item) -> float | None:
    stated = str(_first(properties, _BASELINES))
    return float(stated) if re.fullmatch(r"\d{1,2}\.\d{1,2}", stated) else None


def _layers(item: Item, baseline: float | None, settings: ImagerySettings) -> dict[str, Layer]:
    """Each layer from the asset that has it finest."""
    properties = item["properties"]
    unwanted = set() if settings.atmosphere_bands else set(ALL_BANDS) - set(BANDS)
    layers: dict[str, Layer] = {}
    for key, asset in sorted(item["assets"].items(), key=lambda pair: _pixel_size(*pair)):
        position = {**properties, **asset}
        code = str(_first(position, ("proj:epsg", "proj:code"))).rpartition(":")[2]
        transform = tuple(map(float, position.get("proj:transform", ())[:6])) or None
        location = Location(asset["href"], "", int(code) if code.isdecimal() else None, transform)
        for at, name in _layers_in(key, asset):
            if name in layers or name in unwanted:
                continue
            facts = {**asset, **_band_facts(asset, at)}
            encoding = reflectance.of_asset(
                _number(_first(facts, ("scale", "raster:scale"))),
                _number(_first(facts, ("offset", "raster:offset"))),
                baseline,
                _first(properties, _OFFSET_FLAGS),
            )
            layers[name] = Layer(location, at + 1, reflectance.as_set(encoding, settings))
    return dict(sorted(layers.items()))


def _layers_in(key: str, asset: Item) -> list[tuple[int, str]]:
    """Which layers an asset holds, and in which of its bands."""
    if layer := naming.layer_named(key):
        return [(0, layer)]
    count = max(len(asset.get(name) or ()) for name in _BAND_LISTS)
    bands = (_only(_band_facts(asset, at), _BAND_FACTS[:3]).values() for at in range(count))
    layers = (next(filter(None, map(naming.layer_named, names)), None) for names in bands)
    return [(at, layer) for at, layer in enumerate(layers) if layer]


def _band_facts(asset: Item, at: int) -> Item:
    bands = (band for name in _BAND_LISTS for band in (asset.get(name) or [])[at : at + 1])
    return {fact: value for band in bands for fact, value in band.items()}


def _pixel_size(key: str, asset: Item) -> float:
    named = re.search(r"_(\d+)m$", key)
    return int(named[1]) if named else asset.get("gsd", 10)


def _identity(href: str) -> str:
    """A published file never changes, on any mirror and under any token. A local one may."""
    return urlsplit(href).path if is_address(href) else stamp_of([Path(href)])[1]


def _number(stated: Any) -> float | None:
    if stated is not None and not math.isfinite(stated):
        raise ValueError(stated)
    return stated


def _only(facts: Item, names: Sequence[str]) -> Item:
    return {name: facts[name] for name in names if facts.get(name) is not None}


def _first(facts: Item, names: Sequence[str]) -> Any:
    return next(iter(_only(facts, names).values()), None)
