"""Joining the faces of a field until each zone is large and wide enough for a machine to follow."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

NARROWEST_M = 20
"""Twice a zone's area over its border with others: the width of a band between two zones."""


class Faces(NamedTuple):
    area_m2: NDArray
    mean: NDArray
    pairs: NDArray[np.intp]
    """A row for each two faces that share a border."""
    border_m: NDArray


class Region(NamedTuple):
    faces: NDArray[np.intp]
    rank: int
    area_m2: float
    mean: float


def shared_borders(faces: NDArray[np.object_]) -> tuple[NDArray[np.intp], NDArray]:
    """Faces of one noding share their segments exactly, so equal midpoints find the neighbours."""
    rings, face_of_ring = shapely.get_rings(faces, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    points, starts = corners @ [1, 1j], np.flatnonzero(ring[:-1] == ring[1:])
    middles = points[starts] + points[starts + 1]
    order = np.argsort(middles)
    twins = np.flatnonzero(middles[order[:-1]] == middles[order[1:]])
    segments = starts[np.column_stack([order[twins], order[twins + 1]])]
    lengths = np.abs(points[segments[:, 0]] - points[segments[:, 0] + 1])
    codes, pair = np.unique(face_of_ring[ring[segments]] @ [len(faces), 1], return_inverse=True)
    return np.column_stack(np.divmod(codes, len(faces))), np.bincount(pair, lengths)


def merge(faces: Faces, levels: NDArray, min_area_m2: float) -> list[Region]:
    """A region's class always follows from its own mean, so a higher class is a better zone."""
    region = np.arange(len(faces.area_m2))
    while True:
        area = np.bincount(region, faces.area_m2)
        mean = np.bincount(region, faces.area_m2 * faces.mean) / np.maximum(area, 1e-12)
        rank = np.digitize(mean, levels)
        pairs = region[faces.pairs]
        apart = pairs[:, 0] != pairs[:, 1]
        pairs = pairs[apart]
        joins = pairs[rank[pairs[:, 0]] == rank[pairs[:, 1]]]
        if not len(joins):
            border = np.bincount(pairs.ravel(), faces.border_m[apart].repeat(2), len(area))
            unfit = (area < min_area_m2) | (2 * area < NARROWEST_M * border)
            joins = _absorptions(pairs, unfit, area, mean)
        if not len(joins):
            return [
                Region(np.flatnonzero(region == n), int(rank[n]), float(area[n]), float(mean[n]))
                for n in range(len(area))
            ]
        region = _joined(joins, len(area))[region]


def _absorptions(pairs: NDArray, unfit: NDArray, area: NDArray, mean: NDArray) -> NDArray:
    """Each unfit region with its most similar neighbour, unless a smaller one should go first."""
    one, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    waiting = one[unfit[other] & (area[other] < area[one])]
    ready = unfit[one] & ~np.isin(one, waiting)
    one, other = one[ready], other[ready]
    order = np.argsort(np.abs(mean[one] - mean[other]), kind="stable")
    nearest = order[np.unique(one[order], return_index=True)[1]]
    return np.column_stack([one[nearest], other[nearest]])


def _joined(joins: NDArray, count: int) -> NDArray[np.intp]:
    """New numbers for `count` regions, equal for those that `joins` connects."""
    label = np.arange(count)
    while (label[joins[:, 0]] != label[joins[:, 1]]).any():
        np.minimum.at(label, joins, label[joins[:, ::-1]])
        label = label[label]
    return np.unique(label, return_inverse=True)[1]
