"""What a scene's own masks say of a field: where there is data, and where the sky is clear."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.grid import PIXEL_M, Grid
from yieldcast.imagery.sampling import Sampler

MASKS = ("SCL", "CLM", "QA60", "MSK_CLDPRB", "dataMask")

_CLASSES = np.arange(13)
_SEEN = np.isin(_CLASSES, range(1, 12))
_GROUND = np.isin(_CLASSES, (4, 5, 6, 7))
"""Vegetation, bare, water and unclassified; not defective, dark or snowy."""
_CLOUD = np.isin(_CLASSES, (3, 8, 9, 10))
"""Shadow, both likelihoods of cloud, and cirrus: their edges are wider than they are drawn."""
_CLOUD_PERCENT = 40
_FILL = 65535
_DIVISOR = 10_000
"""Earth Engine scripts often divide every band by this, the masks included."""
_CLM_NO_DATA = 255


class Sky(NamedTuple):
    seen: NDArray[np.bool_]
    clear: NDArray[np.bool_]

    @classmethod
    def unmasked(cls, grid: Grid) -> "Sky":
        return cls(np.ones(grid.shape, bool), np.ones(grid.shape, bool))

    def __and__(self, other: "Sky") -> "Sky":
        return Sky(self.seen & other.seen, self.clear & other.clear)


def sky_from(mask: str, values: NDArray, sampler: Sampler, margin_m: float) -> Sky:
    """Read one mask's `values`, sampled for a grid that is widened by `margin_m`.

    So a cloud just outside a field still casts its margin on it.
    """
    border = math.ceil(margin_m / PIXEL_M)
    if mask == "SCL":
        classes = _classes(sampler.nearest(values))
        seen, clear = _SEEN.take(classes), _inner(_GROUND.take(classes), border)
        cloud = _CLOUD.take(classes) & sampler.within
        if cloud.any() and clear.any():
            clear &= ~_near(cloud, margin_m / PIXEL_M)
    elif mask == "dataMask":
        seen = sampler.nearest(values > 0)
        clear = _inner(seen, border)
    else:
        seen = sampler.nearest((values != _CLM_NO_DATA) | (mask != "CLM"))
        # A band is interpolated from up to four pixels, and none of them may be cloud.
        clear = _inner(sampler.blend(_cloud_in(mask, values)) == 0, border)
    seen = _inner(seen & sampler.within, border)
    return Sky(seen, seen & clear)


def _inner(area: NDArray, border: int) -> NDArray:
    return area[border : len(area) - border, border : area.shape[1] - border]


def _near(cloud: NDArray[np.bool_], radius: float) -> NDArray[np.bool_]:
    """Where a cloud is within `radius` pixels, inside a border that wide.

    The disc is swept a pair of rows at a time, from its narrow ends to its middle.
    """
    border = math.ceil(radius)
    rows, columns = (size - 2 * border for size in cloud.shape)
    near, spread = np.zeros((rows, columns), bool), np.zeros((len(cloud), columns), bool)
    across = 0
    for down in range(int(radius), -1, -1):
        while math.hypot(down, across) <= radius:
            for left in (border - across, border + across):
                spread |= cloud[:, left : left + columns]
            across += 1
        for top in (border - down, border + down):
            near |= spread[top : top + rows]
    return near


def _cloud_in(mask: str, values: NDArray) -> NDArray[np.bool_]:
    if mask == "QA60":  # Earth Engine has none for two years, so an export holds its fill there.
        return (values > 0) & (values < _FILL)
    if mask == "CLM":
        return values > 0
    is_divided = not (values > 101 / _DIVISOR).any()
    return (np.rint(values * float(_DIVISOR)) if is_divided else values) > _CLOUD_PERCENT


def _classes(values: NDArray) -> NDArray[np.intp]:
    if values.dtype.kind == "f":
        values = np.rint(np.where(values < 0.01, values * _DIVISOR, np.nan_to_num(values)))
    return np.clip(values, 0, _CLASSES[-1]).astype(np.intp)
