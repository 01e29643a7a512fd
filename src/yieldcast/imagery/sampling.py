"""Laying a raster's pixels on a field's grid, centre to centre."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from yieldcast.core.grid import Grid

_ON_CENTRE = 1e-4
"""Within this share of a pixel, two centres are the same one."""

Box = tuple[int, int, int, int]
"""A raster's first row, first column, and the row and column after the last."""


class Lattice(NamedTuple):
    """Where a raster's pixels lie."""

    crs: int | str
    transform: tuple[float, ...]
    """The six coefficients of an `Affine`."""
    shape: tuple[int, int]


class _Axis:
    """The rows, or the columns, that each of a grid's centres falls between."""

    def __init__(self, position: NDArray, size: int) -> None:
        position = np.clip(np.nan_to_num(position, nan=-1), -1, size + 1)
        self.within = (position >= 0) & (position < size)
        low = np.floor(position - 0.5 + _ON_CENTRE)
        share = position - 0.5 - low
        self.share = np.where(share < _ON_CENTRE, 0, share).astype(np.float32)
        low, high, nearest = (
            np.clip(index, 0, size - 1).astype(np.intp)
            for index in (low, low + (self.share > 0), np.floor(position))
        )
        self.start, self.stop = int(low.min()), int(high.max()) + 1
        self.nearest = nearest - self.start
        self.sides = [(low - self.start, 1 - self.share)]
        if self.share.any():
            self.sides.append((high - self.start, self.share))

    def counts_up(self, axis: int) -> bool:
        """Whether the centres along `axis` are the raster's own, one for one."""
        steps = np.expand_dims(np.arange(self.stop - self.start), 1 - axis)
        return len(self.sides) == 1 and np.array_equal(self.nearest, steps)


class Sampler:
    """Takes a grid's values from the part `box` of a raster. Arrays end in rows and columns."""

    def __init__(self, grid: Grid, lattice: Lattice) -> None:
        a, b, c, d, e, f = (~Affine(*lattice.transform))[:6]
        if lattice.crs == grid.epsg and b == d == 0:
            # Each axis then needs one line of positions, which broadcasts against the other.
            columns, rows = a * grid.x[None, :] + c, e * grid.y[:, None] + f
        else:
            x, y = grid.centres(lattice.crs)
            columns, rows = a * x + b * y + c, d * x + e * y + f
        self._rows, self._columns = _Axis(rows, lattice.shape[0]), _Axis(columns, lattice.shape[1])
        self.within = self._rows.within & self._columns.within
        self.box: Box = self._rows.start, self._columns.start, self._rows.stop, self._columns.stop
        self.overlaps, self._covers = bool(self.within.any()), bool(self.within.all())
        self._is_aligned = self._rows.counts_up(axis=0) and self._columns.counts_up(axis=1)

    def nearest(self, values: NDArray) -> NDArray:
        if self._is_aligned:
            return values
        return _at(values, self._rows.nearest, self._columns.nearest)

    def bilinear(self, values: NDArray, real: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Interpolated among `real` neighbours only. NaN where the nearest pixel is not real."""
        if self._covers and real.all():
            return self.blend(values)
        totals, weights = self.blend(np.where(real, values, 0)), self.blend(real)
        known = self.nearest(real) & self.within
        return np.divide(totals, weights, out=np.full_like(totals, np.nan), where=known)

    def blend(self, values: NDArray) -> NDArray[np.float32]:
        """The weighted mean of the pixels around each centre."""
        values = values.astype(np.float32)
        if self._is_aligned:
            return values
        first, *others = (
            _at(values, rows, columns) * (row_weight * column_weight)
            for rows, row_weight in self._rows.sides
            for columns, column_weight in self._columns.sides
        )
        return sum(others, first)


def _at(values: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    *layers, _, width = values.shape
    return values.reshape(*layers, -1).take(rows * width + columns, axis=-1)


def hull(boxes: Sequence[Box]) -> Box:
    tops, lefts, bottoms, rights = zip(*boxes, strict=True)
    return min(tops), min(lefts), max(bottoms), max(rights)


def shape_of(box: Box) -> tuple[int, int]:
    top, left, bottom, right = box
    return bottom - top, right - left
