"""What every map shares: outlines as SVG paths, and a ruler."""

import math
from typing import NamedTuple

import numpy as np
import shapely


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
