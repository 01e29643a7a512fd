"""GeoTIFF and JPEG 2000 files: plain ones, and exports of Earth Engine and Copernicus Browser."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import rasterio

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery import naming, reflectance
from yieldcast.imagery.contents import Band, Member, Part, bounds_of
from yieldcast.imagery.masks import MASKS
from yieldcast.imagery.rasters import crs_of, lattice_of, on_disk
from yieldcast.imagery.scene import Location

_BROWSER = re.compile(r"\d{4}-\d\d-\d\d-\d\d.\d\d_\d{4}-\d\d-\d\d-\d\d.\d\d_Sentinel-2")
_NOT_REFLECTANCE = re.compile(r"/(QI_DATA|AUX_DATA)/|[/_](AOT|WVP|TCI|PVI)(_[126]0m)?\.\w+$")
_LEVEL_TAGS = ("product_type", "processing_level")
_DATE_TAGS = (
    "acquisition_date",
    "acquisitiondatetime",
    "sensing_time",
    "product_start_time",
    "datetime",
    "date",
)
"""Not TIFFTAG_DATETIME, which is when the file was written."""


def describe_raster(member: Member, settings: ImagerySettings) -> list[Part]:
    if _NOT_REFLECTANCE.search(member.name):
        return []
    path = PurePosixPath(member.name)
    _check_browser_export(path.name)
    with on_disk(), rasterio.open(member.href, sharing=False) as file:
        if file.descriptions[0] == "yield":
            return []  # One of our own maps.
        layers, family = _layer_names(file, member.name.removesuffix(path.suffix), settings.bands)
        level = " ".join(value for tag, value in file.tags().items() if fold(tag) in _LEVEL_TAGS)
        if naming.CIRRUS in layers or naming.is_level_1c(level):
            raise InputError(naming.LEVEL_1C_REFUSAL)
        lattice = lattice_of(Location(member.href), crs_of(file), file.transform, file.shape)
        product = naming.product_in(member.name)
        baseline = product.baseline if product else None
        by_day: dict[dt.date, list[Band]] = defaultdict(list)
        for at, layer in enumerate(layers):
            if layer is None:
                continue
            tagged = file.scales[at], file.offsets[at]
            encoding = reflectance.of_export(file.dtypes[at], tagged, path.name, baseline)
            if file.dtypes[at] == "uint8" and not (layer in MASKS or encoding or settings.scale):
                raise InputError("it is an 8-bit picture, not reflectance. Export the raw bands")
            day = naming.day_named(file.descriptions[at] or "") or _day(file, path)
            by_day[day].append(Band(layer, member.href, "", at + 1, encoding, file.res[0]))
        granules = _granules(file.descriptions)
    bounds = bounds_of(lattice)
    return [
        Part(member.name, family + granule, day, bounds, same, baseline=baseline)
        for day, bands in by_day.items()
        for granule, same in _by_granule(bands, granules).items()
    ]


def day_in_path(name: str) -> dt.date | None:
    """The day in a file's name or, failing that, in the nearest folder's."""
    return next(filter(None, map(naming.day_named, reversed(name.split("/")))), None)


def _check_browser_export(name: str) -> None:
    if not _BROWSER.search(name):
        return
    if "(Raw)" not in name:
        raise InputError("it is a layer made for display. Download the raw bands")
    if len(set(naming.days_in(name))) > 1:
        raise InputError("it spans several days, so it is no single scene. Download one date")


def _layer_names(
    file: rasterio.DatasetReader, stem: str, listed: Sequence[str]
) -> tuple[list[str | None], str]:
    """The layer in each band, and what this file's name shares with others of its scene."""
    described = [text or "" for text in file.descriptions]
    numbered = all(
        re.fullmatch(rf"(b|[Bb]and[ _]?)?{n}|", text) for n, text in enumerate(described, 1)
    )
    layers = [None if numbered else naming.layer_named(text) for text in described]
    by_name, family = naming.split_layer(stem)
    if file.count == 1 and by_name and (layers[0] or by_name) == by_name:
        return [by_name], family
    if by_name and _BROWSER.search(stem):
        return [by_name, "dataMask"], family
    if any(layers):
        return layers, naming.family(stem)
    if not listed:
        raise AmbiguousError(
            f"it does not say which Sentinel-2 bands its {file.count} layers are. List them in "
            'order under [imagery], such as bands = ["B02", "B03", "B04", "B08", "SCL"]',
            "imagery.bands",
        )
    if file.count < len(listed):
        raise InputError(f"it has {file.count} bands, but `bands` lists {len(listed)}")
    layers = [naming.layer_named(name) for name in listed]
    if not any(layers):
        raise InputError("`bands` names no Sentinel-2 band. Write them as B02, B8A or SCL")
    return layers, naming.family(stem)


def _day(file: rasterio.DatasetReader, path: PurePosixPath) -> dt.date:
    if day := naming.day_named(path.name):
        return day
    tags = {fold(key): value for key, value in {**file.tags(ns="IMAGERY"), **file.tags()}.items()}
    tagged = (naming.day_named(tags.get(tag, "")) for tag in _DATE_TAGS)
    if day := next(filter(None, tagged), None) or day_in_path(str(path.parent)):
        return day
    raise InputError("it has no date. Put the scene's date in its name, as in 2024-06-01.tif")


def _granules(descriptions: Sequence[str | None]) -> list[str]:
    """Earth Engine's `toBands()` starts each band's name with its image's."""
    found = (re.search(r"\d{8}T\d{6}_\d{8}T\d{6}_T\w{5}", text or "") for text in descriptions)
    return [match[0] if match else "" for match in found]


def _by_granule(bands: list[Band], granules: list[str]) -> dict[str, list[Band]]:
    groups: dict[str, list[Band]] = defaultdict(list)
    for band in bands:
        group = groups[granules[band.number - 1]]
        if any(other.name == band.name for other in group):
            raise InputError(
                f"it holds {band.name} more than once, with no dates to tell them apart. Export a "
                "file for each date, or use toBands(), which puts the date in each band's name"
            )
        group.append(band)
    return groups
