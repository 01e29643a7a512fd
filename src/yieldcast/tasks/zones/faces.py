"""Measuring the faces of a field: their areas, means and shared borders, all from their edges."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from yieldcast.core.grid import LON_LAT, PIXEL_M, Grid, transformer


class Faces(NamedTuple):
    area_m2: NDArray
    mean: NDArray
    pairs: NDArray[np.intp]
    """A row for each two faces that share a border."""
    border_m: NDArray


class _Edges(NamedTuple):
    """Points are complex numbers, in pixels right of and down from the grid's corner."""

    start: NDArray
    end: NDArray
    face: NDArray[np.intp]


def measure(shapes: NDArray[np.object_], grid: Grid, values: NDArray) -> Faces:
    """A face's mean is of the pixels whose centres it holds; a sliver takes the pixel beside it."""
    edges, count = _edges(shapes, grid), len(shapes)
    shoelace = (edges.start * edges.end.conj()).imag / 2
    area_m2 = np.bincount(edges.face, shoelace, count) * PIXEL_M**2
    corner = edges.start[edges.face.searchsorted(np.arange(count))]
    means = values[corner.imag.astype(int), corner.real.astype(int)]
    numbers = _filled(edges, grid).ravel()
    totals, held = (np.bincount(numbers, w, count + 1)[1:] for w in (values.ravel(), None))
    np.divide(totals, held, out=means, where=held > 0)
    return Faces(np.maximum(area_m2, 1e-9), means, *_borders(edges, count))


def _edges(shapes: NDArray[np.object_], grid: Grid) -> _Edges:
    rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(shapes), return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = transformer(LON_LAT, grid.epsg).transform(*corners.T)
    points = (x - grid.left) / PIXEL_M + 1j * ((grid.top - y) / PIXEL_M)
    starts = np.flatnonzero(ring[:-1] == ring[1:])
    return _Edges(points[starts], points[starts + 1], face_of_ring[ring[starts]])


def _filled(edges: _Edges, grid: Grid) -> NDArray[np.intp]:
    """Each pixel's face, from 1. Along a row, an edge adds its face's number or takes it away."""
    entering = edges.start.imag < edges.end.imag
    top, bottom = np.where(entering, (edges.start, edges.end), (edges.end, edges.start))
    first, last = (np.ceil(point.imag - 0.5).astype(int) for point in (top, bottom))
    edge = np.repeat(np.arange(len(top)), last - first)
    row = np.arange(len(edge)) - (np.cumsum(last - first) - last)[edge]
    top, run = top[edge], (bottom - top)[edge]
    column = np.ceil(top.real + (row + 0.5 - top.imag) * run.real / run.imag - 0.5).astype(int)
    steps = np.zeros(grid.shape, np.intp)
    np.add.at(steps, (row, column), (np.where(entering, 1, -1) * (edges.face + 1))[edge])
    return steps.cumsum(axis=1)


def _borders(edges: _Edges, count: int) -> tuple[NDArray[np.intp], NDArray]:
    """Faces of one noding share their edges exactly, so equal midpoints find the neighbours."""
    middles = edges.start + edges.end
    order = np.argsort(middles)
    twins = np.flatnonzero(middles[order[:-1]] == middles[order[1:]])
    one, other = order[twins], order[twins + 1]
    codes, pair = np.unique(edges.face[one] * count + edges.face[other], return_inverse=True)
    lengths = np.abs(edges.end[one] - edges.start[one]) * PIXEL_M
    return np.column_stack(np.divmod(codes, count)), np.bincount(pair, lengths)
