"""What every map shares: outlines as SVG paths, and a ruler."""

import math
from typing import NamedTuple

import numpy as np
import shapely

_GAP_KEPT = 0.15
"""The widest gap left between groups, as a share of the length that the shapes themselves take."""
_WORTH_CLOSING = 4


class Ruler(NamedTuple):
    label: str
    share: float
    """Of the map's width."""


def ruler(width_m: float) -> Ruler:
    metres = round_step(width_m / 8)
    return Ruler(f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m", metres / width_m)


def round_step(least: float) -> float:
    """The first of ... 0.5, 1, 2, 5, 10 ... that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least * (1 - 1e-9))


def svg_paths(shapes: np.ndarray) -> list[str]:
    """Each shape's rings, in whole units and as steps between points, which keeps them short."""
    parts, shape_of = shapely.get_parts(shapes, return_index=True)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    points = np.rint(shapely.get_coordinates(rings)).astype(int)
    steps, paths, start = np.diff(points, axis=0), [""] * len(shapes), 0
    for owner, count in zip(shape_of[part_of], shapely.get_num_coordinates(rings), strict=True):
        moves = " ".join(map(str, steps[start : start + count - 2].ravel().tolist()))
        paths[owner] += f"M{points[start, 0]} {points[start, 1]}l{moves}z"
        start += count
    return paths


def closed_up(shapes: np.ndarray) -> np.ndarray | None:
    """The shapes with the empty stretches between far-flung groups cut short, each in its order.

    None unless that lets them be drawn several times as large.
    """
    bounds = shapely.bounds(shapes)
    order = np.argsort(bounds[:, :2], axis=0)
    starts, ends = (np.take_along_axis(part, order, axis=0) for part in np.hsplit(bounds, 2))
    gaps = np.maximum(starts[1:] - np.maximum.accumulate(ends)[:-1], 0)
    extent = ends.max(axis=0) - starts[0]
    cuts = np.maximum(gaps - _GAP_KEPT * (extent - gaps.sum(axis=0)).max(), 0)
    if not 0 < _WORTH_CLOSING * (extent - cuts.sum(axis=0)).max() < extent.max():
        return None
    shifts = np.zeros_like(starts)
    np.put_along_axis(shifts, order[1:], cuts.cumsum(axis=0), axis=0)
    by_point = shifts.repeat(shapely.get_num_coordinates(shapes), axis=0)
    return shapely.transform(shapes, lambda points: points - by_point)
