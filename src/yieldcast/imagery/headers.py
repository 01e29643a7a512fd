"""What a raster on disk says of itself, as GDAL reads it."""

from pathlib import Path
from typing import NamedTuple

import rasterio
import tifffile

from yieldcast.core.names import fold
from yieldcast.imagery.listing import SIDECARS
from yieldcast.imagery.rasters import crs_of, lattice_of, on_disk
from yieldcast.imagery.sampling import Lattice
from yieldcast.imagery.scene import Location

_GEO_KEYS = 34735
_POSITION_TAGS = {33922, 34264}
"""A tie point, or a matrix."""
_OWN_TAGS = (273, 279, 306, 324, 325)
"""Where the blocks lie, and when the file was written."""
_LARGEST_BLOCK_PIXELS = 1 << 22
_HEADERS_KEPT = 1024


class Header(NamedTuple):
    """The tuples have an item for each band."""

    lattice: Lattice
    pixel_size: float
    descriptions: tuple[str, ...]
    dtypes: tuple[str, ...]
    tagged: tuple[tuple[float, float], ...]
    """Scale and offset."""
    tags: dict[str, str]
    """By folded name."""
    is_plain: bool
    """A GeoTIFF in small blocks, all written, with no mask or sidecar: `tiff` can read it."""


_by_tags: dict[str, Header] = {}


def read_header(href: str) -> Header:
    """The scenes of one place mostly have equal tags, so GDAL, which is slow, reads just one."""
    tags = _plain_tags(href)
    if tags is None:
        return _read(href, is_plain=False)
    if len(_by_tags) > _HEADERS_KEPT:
        _by_tags.clear()
    return _by_tags.get(tags) or _by_tags.setdefault(tags, _read(href, is_plain=True))


def _plain_tags(href: str) -> str | None:
    """All the tags of a plain GeoTIFF, as text. None for any other raster."""
    if not Path(href).is_file() or any(Path(href + ending).exists() for ending in SIDECARS):
        return None
    try:
        with tifffile.TiffFile(href) as file:
            page = file.pages.first
            if _has_mask(file) or not all(page.databytecounts):
                return None
            tags = {tag.code: tag.value for tag in page.tags.values() if tag.code not in _OWN_TAGS}
    except tifffile.TiffFileError:
        return None
    rows, columns = (page.tilelength or page.rowsperstrip), (page.tilewidth or page.imagewidth)
    is_placed = _GEO_KEYS in tags and not _POSITION_TAGS.isdisjoint(tags)
    return repr(tags) if is_placed and rows * columns <= _LARGEST_BLOCK_PIXELS else None


def _has_mask(file: tifffile.TiffFile) -> bool:
    """An alpha band, or a page that tells which pixels hold data."""
    return any(file.pages.first.extrasamples) or any(page.aspage().is_mask for page in file.pages)


def _read(href: str, is_plain: bool) -> Header:
    with on_disk(), rasterio.open(href, sharing=False) as file:
        tags = {**file.tags(ns="IMAGERY"), **file.tags()}
        return Header(
            lattice_of(Location(href), crs_of(file), file.transform, file.shape),
            file.res[0],
            tuple(text or "" for text in file.descriptions),
            file.dtypes,
            tuple(zip(file.scales, file.offsets, strict=True)),
            {fold(name): value for name, value in tags.items()},
            is_plain,
        )
