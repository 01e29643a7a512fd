"""A scene: where the bands of one look at the ground lie, whatever the source."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import shapely

from yieldcast.imagery.reflectance import Encoding
from yieldcast.imagery.sampling import Lattice
from yieldcast.imagery.series import ALL_BANDS

Bounds = Sequence[float]
"""West, south, east and north, in degrees."""


class Location(NamedTuple):
    """A raster that is opened as one."""

    href: str
    """A path, a path inside a zip as GDAL writes it, or an address."""
    variable: str = ""
    """Which one, in a NetCDF file."""
    epsg: int | None = None
    """What a catalogue says, for a file that lacks its own system."""
    transform: tuple[float, ...] | None = None
    lattice: Lattice | None = None
    """Of a plain TIFF on disk, which is then read with no need of GDAL."""


class Layer(NamedTuple):
    """One band or mask of a scene."""

    location: Location
    number: int = 1
    """The band of the file, or the time step of the variable, from 1."""
    encoding: Encoding = Encoding()


@dataclass(frozen=True, eq=False)
class Scene:
    key: str
    """Changes whenever the scene's pixels, or how they are to be read, may have."""
    name: str
    day: dt.date
    footprint: shapely.Geometry
    layers: Mapping[str, Layer]
    overpass: str = ""
    """Scenes that share it are tiles or reprocessings of one pass, so one of them is enough."""
    preference: tuple[float, ...] = ()
    """Among such scenes, the lowest is the best."""

    @cached_property
    def bands(self) -> list[str]:
        return [band for band in ALL_BANDS if band in self.layers]

    @cached_property
    def offset_is_unsure(self) -> bool:
        return any(self.layers[band].encoding.offset is None for band in self.bands)

    @cached_property
    def is_remote(self) -> bool:
        return any(is_address(layer.location.href) for layer in self.layers.values())


def is_address(href: str) -> bool:
    return href.startswith(("http://", "https://", "s3://"))


def footprint_of(bounds: Bounds) -> shapely.Geometry:
    """The box of `bounds`, in two pieces where it crosses the 180th meridian."""
    west, south, east, north = bounds
    if west <= east:
        return shapely.box(west, south, east, north)
    return shapely.box(west, south, 180, north) | shapely.box(-180, south, east, north)
