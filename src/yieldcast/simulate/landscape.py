"""Fields that tile a piece of land, and their names."""

import itertools
from collections.abc import Iterator

import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import NDArray

from yieldcast.simulate.chance import Patches

_HEDGE_M = 3.5
_OTHERS_SHARE = 0.2  # Parcels that belong to nobody in the simulation, so that it has gaps.
_FIRST_WORDS = (
    "Long Mill Brook Church Barn Oak Well Pond Stony Windmill Orchard Quarry Heath Lark Ash Ford "
    "Chalk Hazel Beacon Willow Kiln Fox Spring Bridge Thorn Dovecote Rush Elm Marl Warren"
)
_LAST_WORDS = "Acre Piece Field Close Ground Bank Furlong Hill Bottom Croft Ley Corner Slope"


def lay_out(rng: Generator, areas_ha: NDArray, x: float, y: float) -> list[shapely.Polygon]:
    """Fields of about these areas around a point. Neighbours in the list are so on the ground."""
    others = int(len(areas_ha) * _OTHERS_SHARE)
    places = rng.integers(0, len(areas_ha) + 1, others)
    ours = np.insert(np.ones(len(areas_ha), bool), places, False)
    sides = np.sqrt(np.insert(areas_ha, places, rng.choice(areas_ha, others)) * 10_000)
    areas = (sides + 2 * _HEDGE_M) ** 2
    parcels = np.array(list(_divided(rng, _estate(rng, areas.sum()), areas)))[ours]
    bent = _bent(rng, parcels, float(np.median(sides)))
    fields = shapely.buffer(shapely.buffer(bent, -3 * _HEDGE_M), 2 * _HEDGE_M, quad_segs=2)
    return list(shapely.transform(shapely.simplify(fields, 0.5), lambda xy: xy + np.array([x, y])))


def field_names(rng: Generator, count: int) -> list[str]:
    """Names that no two fields share. They gain numbers once the words run out."""
    firsts, lasts = rng.permutation(_FIRST_WORDS.split()), rng.permutation(_LAST_WORDS.split())
    # The two lists' lengths share no factor, so cycling them together meets every pair once.
    pairs = zip(range(count), itertools.cycle(firsts), itertools.cycle(lasts))
    per_round = len(firsts) * len(lasts)
    return [
        f"{first} {last}" + (f" {n // per_round + 1}" if n >= per_round else "")
        for n, first, last in pairs
    ]


def long_axis(outline: shapely.Polygon) -> float:
    """The direction in which a shape is longest, in radians from east."""
    edges = np.diff(shapely.get_coordinates(shapely.oriented_envelope(outline))[:3], axis=0)
    east, north = edges[np.argmax(np.hypot(*edges.T))]
    return float(np.arctan2(north, east))


def _estate(rng: Generator, area: float) -> shapely.Polygon:
    box = np.array([(-1.3, -1), (1.3, -1), (1.3, 1), (-1.3, 1)]) + rng.uniform(-0.2, 0.2, (4, 2))
    turn = rng.uniform(-0.3, 0.3)
    corners = box @ np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))])
    return shapely.Polygon(corners * np.sqrt(area / shapely.Polygon(corners).area))


def _divided(rng: Generator, land: shapely.Polygon, areas: NDArray) -> Iterator[shapely.Polygon]:
    """Cut across the long axis again and again, as land is shared out."""
    if len(areas) == 1:
        yield land
        return
    first = int(np.clip(round(len(areas) * rng.uniform(0.35, 0.65)), 1, len(areas) - 1))
    heading = long_axis(land) + rng.normal(0, 0.13)
    near, far = _cut(land, heading, areas[:first].sum() / areas.sum())
    yield from _divided(rng, near, areas[:first])
    yield from _divided(rng, far, areas[first:])


def _cut(land: shapely.Polygon, heading: float, share: float) -> tuple[shapely.Polygon, ...]:
    """The two sides of a line across `heading`, the first with `share` of the area."""
    axes = np.array([(np.cos(heading), -np.sin(heading)), (np.sin(heading), np.cos(heading))])
    turned = shapely.transform(land, lambda xy: xy @ axes)
    left, bottom, right, top = turned.buffer(1, quad_segs=1).bounds
    trials = np.linspace(left, right, 9)[1:]
    areas = [shapely.clip_by_rect(turned, left, bottom, edge, top).area for edge in trials]
    edge = np.interp(share * land.area, [0, *areas], [left, *trials])
    halves = shapely.intersection(turned, shapely.box([left, edge], bottom, [edge, right], top))
    return tuple(shapely.transform(halves, lambda xy: xy @ axes.T))


def _bent(rng: Generator, parcels: NDArray, side_m: float) -> NDArray:
    """Move every point by one smooth warp, so that hedges curve and neighbours still fit."""
    warps = [Patches.draw(rng, 1.6 * side_m) for _ in "xy"]

    def moved(points: NDArray) -> NDArray:
        return points + 0.045 * side_m * np.column_stack([w.at(*points.T) for w in warps])

    return shapely.transform(shapely.segmentize(parcels, side_m / 10), moved)
