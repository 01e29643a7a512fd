"""The way a combine drives a field: laps of the headland, then straight passes to and fro."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import NDArray

from yieldcast.simulate.landscape import long_axis

SWATH_M = 7.5
_HEADLAND_LAPS = 2
_TURN_M = 7
_NARROW_SHARE = 0.05


class Pass(NamedTuple):
    points: NDArray
    fill: float
    """The share of the header that meets standing crop."""


class Route(NamedTuple):
    """A line of points. `number` and `fill` hold for the leg that ends at each."""

    points: NDArray
    travelled_m: NDArray
    number: NDArray
    fill: NDArray
    """NaN while turning, with the header up."""


def passes_over(rng: Generator, outline: shapely.Polygon) -> list[Pass]:
    laps = [outline.buffer(-SWATH_M * (lap + 0.5), quad_segs=3) for lap in range(_HEADLAND_LAPS)]
    rings = shapely.get_exterior_ring(shapely.get_parts(laps))
    middle = outline.buffer(-SWATH_M * _HEADLAND_LAPS, quad_segs=1)
    straight = _straight_passes(rng, middle, long_axis(outline))
    gate = straight[0].points[0] if straight else shapely.get_coordinates(outline)[0]
    return [_lap(ring, gate) for ring in rings if not ring.is_empty] + straight


def route_through(passes: list[Pass], first_number: int) -> Route:
    """Join passes by turns that swing out beyond their ends."""
    points, numbers, fills = [], [], []
    for number, (line, fill) in enumerate(passes, start=first_number):
        points += [_beyond(line[1], line[0]), line, _beyond(line[-2], line[-1])]
        fills += [np.nan, np.nan, *[fill] * (len(line) - 1), np.nan]
        numbers += [number] * (len(line) + 2)
    path = np.vstack(points)[1:]
    travelled = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
    return Route(path, travelled, np.array(numbers[1:]), np.array(fills[1:]))


def _lap(ring: shapely.LinearRing, gate: NDArray) -> Pass:
    corners = shapely.get_coordinates(ring)[:-1]
    corners = np.roll(corners, -np.hypot(*(corners - gate).T).argmin(), axis=0)
    return Pass(np.vstack([corners, corners[0]]), 1)


def _straight_passes(rng: Generator, land: shapely.Geometry, heading: float) -> list[Pass]:
    along = np.array([np.cos(heading), np.sin(heading)])
    across, corners = np.array([-along[1], along[0]]), shapely.get_coordinates(land)
    if not len(corners):
        return []
    near, far = (corners @ across).min(), (corners @ across).max()
    ends = np.outer([(corners @ along).min() - 1, (corners @ along).max() + 1], along)
    # Now and then the driver takes a narrow strip, and once goes over ground already cut.
    count = int(2 * (far - near) / SWATH_M) + 2
    fills = np.where(rng.random(count) < _NARROW_SHARE, rng.uniform(0.3, 0.7, count), 1)
    fills[rng.integers(1, max(count // 2, 2))] = 0.08
    offsets = near + SWATH_M * (fills.cumsum() - 0.5)
    lines = shapely.linestrings(ends + (offsets[offsets < far, None] * across)[:, None])
    pieces, rows = shapely.get_parts(shapely.intersection(lines, land), return_index=True)
    passes = []
    for piece, row in zip(pieces, rows, strict=True):
        if piece.length > SWATH_M:
            line = shapely.get_coordinates(piece)
            passes.append(Pass(line[::-1] if row % 2 else line, fills[row]))
    return passes


def _beyond(before: NDArray, end: NDArray) -> NDArray:
    return end + _TURN_M * (end - before) / np.hypot(*(end - before))
