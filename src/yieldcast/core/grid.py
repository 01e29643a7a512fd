"""Sentinel-2's own grid: 10 m pixels in UTM, with corners on multiples of 10."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import ArrayLike, NDArray

PIXEL_M = 10
PIXEL_HA = PIXEL_M**2 / 10_000
LON_LAT = 4326


def utm_epsg(lon: float, lat: float) -> int:
    zone = int((lon + 180) // 6) % 60 + 1
    return (32600 if lat >= 0 else 32700) + zone


@functools.lru_cache(maxsize=256)
def transformer(source: int | str, target: int | str) -> pyproj.Transformer:
    """Between two systems, x before y. Making one takes far longer than using it."""
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(geometry: shapely.Geometry, source: int | str, target: int | str) -> shapely.Geometry:
    return shapely.transform(geometry, transformer(source, target).transform, interleaved=False)


@dataclass(frozen=True)
class Grid:
    """A window of the grid. `left` and `top` are its outer corner, in metres."""

    epsg: int
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, bounds: tuple[float, float, float, float], epsg: int) -> "Grid":
        """The smallest window that holds `bounds` (left, bottom, right, top)."""
        left, bottom = (math.floor(edge / PIXEL_M) for edge in bounds[:2])
        right, top = (math.ceil(edge / PIXEL_M) for edge in bounds[2:])
        return cls(epsg, left * PIXEL_M, top * PIXEL_M, max(right - left, 1), max(top - bottom, 1))

    @property
    def key(self) -> str:
        return f"{self.epsg}_{self.left}_{self.top}_{self.width}_{self.height}"

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        right, bottom = self.left + self.width * PIXEL_M, self.top - self.height * PIXEL_M
        return self.left, bottom, right, self.top

    @property
    def transform(self) -> Affine:
        return Affine(PIXEL_M, 0, self.left, 0, -PIXEL_M, self.top)

    @property
    def x(self) -> NDArray[np.float64]:
        """The eastings of the columns' centres."""
        return self.left + (np.arange(self.width, dtype=float) + 0.5) * PIXEL_M

    @property
    def y(self) -> NDArray[np.float64]:
        """The northings of the rows' centres, from the top."""
        return self.top - (np.arange(self.height, dtype=float) + 0.5) * PIXEL_M

    def widened(self, metres: float) -> "Grid":
        """With a border of whole pixels, at least so wide."""
        border = math.ceil(metres / PIXEL_M)
        left, top = self.left - border * PIXEL_M, self.top + border * PIXEL_M
        return Grid(self.epsg, left, top, self.width + 2 * border, self.height + 2 * border)

    def centres(self, crs: int | str | None = None) -> tuple[NDArray, NDArray]:
        """Every pixel's x and y, in the grid's own system or in `crs`."""
        x, y = np.meshgrid(self.x, self.y)
        return (x, y) if crs in (None, self.epsg) else transformer(self.epsg, crs).transform(x, y)

    def cells(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.int64]:
        """The flat index of the pixel under each point, or -1 outside the window."""
        column = np.floor((np.asarray(x) - self.left) / PIXEL_M)
        row = np.floor((self.top - np.asarray(y)) / PIXEL_M)
        inside = (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)
        return np.where(inside, row * self.width + column, -1).astype(np.int64)

    def average(self, x: ArrayLike, y: ArrayLike, values: ArrayLike) -> NDArray[np.float32]:
        """The mean of the points in each pixel; NaN where there are none."""
        cells = self.cells(x, y)
        inside, size = cells >= 0, self.width * self.height
        totals = np.bincount(cells[inside], np.asarray(values)[inside], size)
        counts = np.bincount(cells[inside], minlength=size)
        means = np.divide(totals, counts, out=np.full(size, np.nan), where=counts > 0)
        return means.reshape(self.shape).astype(np.float32)

    def paint(self, cells: NDArray, values: NDArray, blank: float) -> NDArray:
        """A map with `values` at the flat indices `cells`, and `blank` elsewhere."""
        canvas = np.full(self.shape, blank, values.dtype)
        canvas.flat[cells] = values
        return canvas

    def take(self, source: "Grid", values: NDArray) -> NDArray[np.float32]:
        """A map on `source` laid on this window, which may be in another zone; NaN beyond it."""
        if source == self:
            return values
        cells = source.cells(*self.centres(source.epsg))
        return np.where(cells >= 0, values.ravel()[cells], np.nan).astype(np.float32)
