"""GeoTIFF and JPEG 2000 files: plain ones, and exports of Earth Engine and Copernicus Browser."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery import naming, reflectance
from yieldcast.imagery.contents import Band, Member, Part, bounds_of
from yieldcast.imagery.headers import Header, read_header
from yieldcast.imagery.masks import MASKS

_BROWSER = re.compile(r"\d{4}-\d\d-\d\d-\d\d.\d\d_\d{4}-\d\d-\d\d-\d\d.\d\d_Sentinel-2")
_NOT_REFLECTANCE = re.compile(r"/(QI_DATA|AUX_DATA)/|[/_](AOT|WVP|TCI|PVI)(_[126]0m)?\.\w+$")
_BAND_WORD = re.compile(r"^(b|[Bb]and[ _]?)(?=\d)")
_GRANULE = re.compile(r"\d{8}T\d{6}_\d{8}T\d{6}_T\w{5}")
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
_UNDATED = "it has no date. Put the scene's date in its name, as in 2024-06-01.tif"
_UNDATED_BANDS = (
    "with no dates to tell them apart. Export a file for each date, or use toBands(), which puts "
    "the date in each band's name"
)


def describe_raster(member: Member, settings: ImagerySettings) -> list[Part]:
    if _NOT_REFLECTANCE.search(member.name):
        return []
    path = PurePosixPath(member.name)
    _check_browser_export(path.name)
    header = read_header(member.href)
    if header.descriptions[0] == "yield":
        return []  # One of our own maps.
    stem = member.name.removesuffix(path.suffix)
    layers, family = _layer_names(header.descriptions, stem, settings.bands)
    level = " ".join(header.tags.get(tag, "") for tag in _LEVEL_TAGS)
    if naming.CIRRUS in layers or naming.is_level_1c(level):
        raise InputError(naming.LEVEL_1C_REFUSAL)
    product = naming.product_in(member.name)
    baseline = product.baseline if product else None
    file_day = _day(header, path)
    granules: dict[tuple[dt.date, str], dict[str, Band]] = defaultdict(dict)
    for at, layer in enumerate(layers):
        if layer is None:
            continue
        dtype, description = header.dtypes[at], header.descriptions[at]
        encoding = reflectance.of_export(dtype, header.tagged[at], path.name, baseline)
        if dtype == "uint8" and not (layer in MASKS or encoding or settings.scale):
            raise InputError("it is an 8-bit picture, not reflectance. Export the raw bands")
        if not (day := naming.day_named(description) or file_day):
            raise InputError(_UNDATED)
        bands = granules[day, _granule(description)]
        if layer in bands:
            raise InputError(f"it holds {layer} more than once, {_UNDATED_BANDS}")
        bands[layer] = Band(layer, member.href, "", at + 1, encoding, header.pixel_size)
    bounds, lattice = bounds_of(header.lattice), header.lattice if header.is_plain else None
    return [
        Part(member.name, family + granule, day, bounds, [*bands.values()], "", baseline, lattice)
        for (day, granule), bands in granules.items()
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
    described: Sequence[str], stem: str, listed: Sequence[str]
) -> tuple[list[str | None], str]:
    """The layer in each band, and what this file's name shares with others of its scene."""
    count = len(described)
    numbered = all(_BAND_WORD.sub("", text) in ("", str(n)) for n, text in enumerate(described, 1))
    layers = [None if numbered else naming.layer_named(text) for text in described]
    by_name, family = naming.split_layer(stem)
    if count == 1 and by_name and (layers[0] or by_name) == by_name:
        return [by_name], family
    if by_name and _BROWSER.search(stem):
        return [by_name, "dataMask"], family
    if any(layers):
        return layers, naming.family(stem)
    if not listed:
        raise AmbiguousError(
            f"it does not say which Sentinel-2 bands its {count} layers are. List them in "
            'order under [imagery], such as bands = ["B02", "B03", "B04", "B08", "SCL"]',
            "imagery.bands",
        )
    if count < len(listed):
        raise InputError(f"it has {count} bands, but `bands` lists {len(listed)}")
    layers = [naming.layer_named(name) for name in listed]
    if not any(layers):
        raise InputError("`bands` names no Sentinel-2 band. Write them as B02, B8A or SCL")
    return layers, naming.family(stem)


def _day(header: Header, path: PurePosixPath) -> dt.date | None:
    texts = (path.name, *(header.tags.get(tag, "") for tag in _DATE_TAGS))
    return next(filter(None, map(naming.day_named, texts)), None) or day_in_path(str(path.parent))


def _granule(description: str) -> str:
    """Earth Engine's `toBands()` starts each band's name with its image's."""
    found = _GRANULE.search(description)
    return found[0] if found else ""
