"""Joining the faces of a field until each zone is large and wide enough for a machine to follow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.tasks.zones.faces import Faces

NARROWEST_M = 20
"""Twice a zone's area over its border with others: the width of a band between two zones."""


class Region(NamedTuple):
    faces: NDArray[np.intp]
    rank: int
    area_m2: float
    mean: float


def merge(faces: Faces, levels: NDArray, min_area_m2: float) -> list[Region]:
    """A region's class always follows from its own mean, so a higher class is a better zone."""
    region = np.arange(len(faces.area_m2))
    while True:
        area = np.bincount(region, faces.area_m2)
        mean = np.bincount(region, faces.area_m2 * faces.mean) / area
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
    ready = unfit.copy()
    ready[one[unfit[other] & (area[other] < area[one])]] = False
    one, other = one[ready[one]], other[ready[one]]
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
