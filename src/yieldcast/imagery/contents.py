"""What a local file is found to hold. It is remembered, so the file need not be opened again."""

import datetime as dt
import functools
from typing import NamedTuple

from yieldcast.core.grid import LON_LAT, transformer
from yieldcast.imagery.sampling import Lattice
from yieldcast.imagery.scene import Bounds


class Member(NamedTuple):
    """A file in the folder, or in a zip there."""

    name: str
    """Its path from the folder's own name on, with forward slashes."""
    href: str


class Band(NamedTuple):
    """A band or mask in a file."""

    name: str
    href: str
    variable: str
    number: int
    encoding: tuple[float | None, float | None] | None
    """None where nothing states it."""
    pixel_size: float


class Part(NamedTuple):
    """Bands of one day. Parts of the same family and day make one scene."""

    name: str
    family: str
    day: dt.date
    bounds: Bounds
    bands: list[Band]
    overpass: str = ""
    baseline: float | None = None
    lattice: Lattice | None = None
    """Given where the bands are in a plain TIFF."""

    @classmethod
    def unpacked(cls, stored: list) -> "Part":
        part = cls(*stored)
        if part.lattice:
            crs, transform, (rows, columns) = part.lattice
            part = part._replace(lattice=Lattice(crs, tuple(transform), (rows, columns)))
        return part._replace(bands=[Band(*band) for band in part.bands])


class Problem(NamedTuple):
    """Why a file was set aside. With no `day`, it concerns a run as of any date."""

    name: str
    message: str
    day: dt.date | None
    needs_bands: bool = False
    """It would do if the project listed its bands."""


class Contents(NamedTuple):
    stamp: str
    """The sizes and times of the files when they were opened."""
    key: str
    """Of their content, which a copy shares; for large files, the stamp."""
    parts: list[Part]
    problems: list[Problem]

    @classmethod
    def unpacked(cls, stamp: str, key: str, parts: list[list], problems: list[list]) -> "Contents":
        """From the plain lists that the store gives back."""
        typed = [Part.unpacked(part) for part in parts]
        return cls(stamp, key, typed, [Problem(*problem) for problem in problems])


@functools.lru_cache(maxsize=256)
def bounds_of(lattice: Lattice) -> Bounds:
    a, b, c, d, e, f = lattice.transform
    rows, columns = lattice.shape
    corners = [(column, row) for column in (0, columns) for row in (0, rows)]
    x = [a * column + b * row + c for column, row in corners]
    y = [d * column + e * row + f for column, row in corners]
    return transformer(lattice.crs, LON_LAT).transform_bounds(min(x), min(y), max(x), max(y))
