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
from yieldcast.tasks.zones.faces import measure
from yieldcast.tasks.zones.merging import merge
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
    grid = field.grid.widened(_MARGIN * PIXEL_M)
    shares = np.full(grid.shape, np.nan)
    shares[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN][known] = values[known] / values[known].mean()
    known = np.isfinite(shares)
    smooth = _smoothed(shares, known)
    ordered = np.sort(smooth[known].astype(np.float32))
    low, high = ordered[_inner_ends(len(ordered))]
    if high - low < FLAT_SPREAD:
        return _undivided(field, classes)
    levels = _levels(ordered.clip(low, high).astype(float), classes, breaks)
    shapes = _cut(field, grid, smooth, levels)
    faces = measure(shapes, grid, np.where(known, shares, smooth))
    merged = merge(faces, levels, min_area_ha * 10_000)
    if len({region.rank for region in merged}) == 1:
        return _undivided(field, classes)
    zones = [Zone(_joined(shapes[r.faces]), r.rank, r.area_m2 / 10_000, r.mean) for r in merged]
    return sorted(zones, key=lambda zone: (zone.rank, -zone.area_ha))


def is_flat(values: NDArray) -> bool:
    values = values[np.isfinite(values)]
    if not len(values) or values.mean() <= 0:
        return True
    ends = _inner_ends(len(values))
    low, high = np.partition(values, ends)[ends]
    return bool(high - low < FLAT_SPREAD * values.mean())


def _inner_ends(count: int) -> list[int]:
    """Among so many values in order, the places of the first and last that are no extremes."""
    tail = int(_TAIL * count)
    return [tail, count - 1 - tail]


def _joined(faces: NDArray[np.object_]) -> shapely.Polygon:
    if len(faces) == 1:
        return faces[0]
    quick = shapely.coverage_union_all(faces)
    return quick if quick.is_valid else shapely.union_all(faces)  # A ring touched itself.


def _undivided(field: Field, classes: int) -> list[Zone]:
    """The middle class, or the lower of two, for each part of the field."""
    parts = zip(shapely.get_parts(field.geometry), shapely.get_parts(field.outline), strict=True)
    return [Zone(part, (classes - 1) // 2, flat.area / 10_000, 1.0) for part, flat in parts]


def _smoothed(values: NDArray, known: NDArray[np.bool_]) -> NDArray:
    """The weighted mean of the known pixels nearby; far from any, the field's mean of 1."""
    layers, sigma = np.array([np.where(known, values - 1, 0), known]), SMOOTHING_M / PIXEL_M
    total, weight = scipy.ndimage.gaussian_filter(layers, sigma, mode="constant", axes=(1, 2))
    return 1 + total / np.maximum(weight, _FAINTEST_WEIGHT)


def _levels(ordered: NDArray, classes: int, breaks: Breaks) -> NDArray:
    """The values that part the classes. Natural breaks are k-means in one dimension."""
    if breaks == "equal-area":
        return np.quantile(ordered, np.arange(1, classes) / classes)
    sums = np.concatenate([[0], ordered.cumsum()])
    centres = np.linspace(ordered[0], ordered[-1], 2 * classes + 1)[1::2]
    ends = np.array([0] * classes + [len(ordered)])
    for _ in range(_MOST_ROUNDS):
        levels = (centres[:-1] + centres[1:]) / 2
        if ((cuts := ordered.searchsorted(levels)) == ends[1:-1]).all():
            break
        ends[1:-1] = cuts
        counts = ends[1:] - ends[:-1]
        np.divide(sums[ends[1:]] - sums[ends[:-1]], counts, out=centres, where=counts > 0)
    return levels


def _cut(field: Field, grid: Grid, smooth: NDArray, levels: NDArray) -> NDArray[np.object_]:
    """The faces, in longitude and latitude, where the boundary's own edges are straight."""
    tracer = contourpy.contour_generator(grid.x, grid.y, smooth, line_type="Separate")
    lines = [line for level in dict.fromkeys(levels) for line in tracer.lines(level)]
    contours = shapely.multilinestrings([shapely.linestrings(line) for line in lines])
    contours = shapely.simplify(contours, _SIMPLIFY_M, preserve_topology=False)
    noded = shapely.union(field.geometry.boundary, reproject(contours, grid.epsg, LON_LAT))
    faces = shapely.get_parts(shapely.polygonize([noded]))
    return faces[shapely.contains(field.geometry, shapely.point_on_surface(faces))]
