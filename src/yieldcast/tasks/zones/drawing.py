"""Cutting one field into zones along the contours of its smoothed map.

The boundary and the contours are noded together, and zones are unions of the faces between them,
so they cover the field with no gap and no overlap by construction.
"""

from typing import NamedTuple

import contourpy
import numpy as np
import scipy.ndimage
import shapely
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, PIXEL_M, Grid, reproject
from yieldcast.tasks.zones.merging import Faces, merge, shared_borders
from yieldcast.tasks.zones.options import Breaks

SMOOTHING_M = 15
FLAT_SPREAD = 0.02
"""A map that varies by less than this share of its mean has no zones worth telling apart."""

_TAIL = 0.02  # The extremes have no say in the breaks, or one wet hole would take a whole class.
_MARGIN = 2  # Pixels added all round, so that every contour crosses the boundary.
_FAINTEST_WEIGHT = 0.02
_SIMPLIFY_M = 1.0
_MOST_ROUNDS = 50


class Zone(NamedTuple):
    shape: shapely.Polygon
    """In longitude and latitude."""
    rank: int
    """Its class, from 0 for the poorest."""
    area_ha: float
    relative: float
    """Its mean over the field's."""


def draw_zones(
    field: Field, values: NDArray, classes: int, min_area_ha: float, breaks: Breaks = "natural"
) -> list[Zone]:
    """`values` lies on the field's grid, NaN where unknown. Zones come poorest class first."""
    known = field.inside & np.isfinite(values)
    if classes == 1 or is_flat(values[known]):
        return _undivided(field, classes)
    grid, known = _widened(field.grid), np.pad(known, _MARGIN)
    values = np.pad(values.astype(float), _MARGIN)
    values /= values[known].mean()
    smooth = _smoothed(values, known)
    if is_flat(smooth[known]):
        return _undivided(field, classes)
    levels = _levels(smooth[known], classes, breaks)
    shapes = _faces(field, grid, smooth, levels)
    in_metres = reproject(shapes, LON_LAT, grid.epsg)
    means = _means(in_metres, grid, np.where(known, values, smooth))
    faces = Faces(shapely.area(in_metres), means, *shared_borders(in_metres))
    merged = merge(faces, levels, min_area_ha * 10_000)
    if len({region.rank for region in merged}) == 1:
        return _undivided(field, classes)
    zones = [
        Zone(shapely.coverage_union_all(shapes[r.faces]), r.rank, r.area_m2 / 10_000, r.mean)
        for r in merged
    ]
    zones = [z if z.shape.is_valid else z._replace(shape=_mended(z.shape)) for z in zones]
    return sorted(zones, key=lambda zone: (zone.rank, -zone.area_ha))


def is_flat(values: NDArray) -> bool:
    values = values[np.isfinite(values)]
    if not len(values) or values.mean() <= 0:
        return True
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    return bool(high - low < FLAT_SPREAD * values.mean())


def _mended(shape: shapely.Polygon) -> shapely.Polygon:
    """A ring that touches itself at a point becomes a shell and a hole."""
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)


def _undivided(field: Field, classes: int) -> list[Zone]:
    """The middle class, or the lower of two, for each part of the field."""
    parts = zip(shapely.get_parts(field.geometry), shapely.get_parts(field.outline), strict=True)
    return [Zone(part, (classes - 1) // 2, flat.area / 10_000, 1.0) for part, flat in parts]


def _widened(grid: Grid) -> Grid:
    reach, more = _MARGIN * PIXEL_M, 2 * _MARGIN
    return Grid(
        grid.epsg, grid.left - reach, grid.top + reach, grid.width + more, grid.height + more
    )


def _smoothed(values: NDArray, known: NDArray[np.bool_]) -> NDArray:
    """The weighted mean of the known pixels nearby; far from any, the field's mean of 1."""
    sigma = SMOOTHING_M / PIXEL_M
    total, weight = (
        scipy.ndimage.gaussian_filter(layer, sigma, mode="constant")
        for layer in (np.where(known, values - 1, 0), known.astype(float))
    )
    return 1 + total / np.maximum(weight, _FAINTEST_WEIGHT)


def _levels(values: NDArray, classes: int, breaks: Breaks) -> NDArray:
    """The values that part the classes. Natural breaks are k-means in one dimension."""
    ordered = np.sort(values).clip(*np.quantile(values, [_TAIL, 1 - _TAIL]))
    if breaks == "equal-area":
        return np.quantile(ordered, np.arange(1, classes) / classes)
    sums = np.concatenate([[0], ordered.cumsum()])
    centres = np.linspace(ordered[0], ordered[-1], 2 * classes + 1)[1::2]
    for _ in range(_MOST_ROUNDS):
        levels = (centres[:-1] + centres[1:]) / 2
        ends = np.concatenate([[0], ordered.searchsorted(levels), [len(ordered)]])
        counts = np.diff(ends)
        moved = np.divide(np.diff(sums[ends]), counts, out=centres.copy(), where=counts > 0)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return levels


def _faces(field: Field, grid: Grid, smooth: NDArray, levels: NDArray) -> NDArray[np.object_]:
    """Cut in longitude and latitude, where the boundary's own edges are straight."""
    tracer = contourpy.contour_generator(grid.x, grid.y, smooth, line_type="Separate")
    lines = [shapely.linestrings(line) for level in set(levels) for line in tracer.lines(level)]
    contours = shapely.simplify(shapely.MultiLineString(lines), _SIMPLIFY_M, False)
    noded = shapely.union(field.geometry.boundary, reproject(contours, grid.epsg, LON_LAT))
    faces = shapely.get_parts(shapely.polygonize([noded]))
    return faces[shapely.contains(field.geometry, shapely.point_on_surface(faces))]


def _means(faces: NDArray[np.object_], grid: Grid, values: NDArray) -> NDArray:
    """Of the pixels whose centres each face holds; for a sliver, of the pixel under it."""
    points = shapely.get_coordinates(shapely.point_on_surface(faces))
    means = values.flat[grid.cells(*points.T)]
    x, y = grid.x, grid.y
    for place, (left, bottom, right, top) in enumerate(shapely.bounds(faces)):
        rows, columns = (
            slice(*(-y).searchsorted([-top, -bottom])),
            slice(*x.searchsorted([left, right])),
        )
        held = shapely.contains_xy(faces[place], x[None, columns], y[rows, None])
        if held.any():
            means[place] = values[rows, columns][held].mean()
    return means
