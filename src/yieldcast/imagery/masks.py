"""What a scene's own masks say of a field: where there is data, and where the sky is clear."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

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


def widened(grid: Grid, metres: float) -> Grid:
    """`grid` with a border, so that a cloud just outside a field still casts its margin on it."""
    border = math.ceil(metres / PIXEL_M)
    left, top = grid.left - border * PIXEL_M, grid.top + border * PIXEL_M
    return Grid(grid.epsg, left, top, grid.width + 2 * border, grid.height + 2 * border)


def sky_from(mask: str, values: NDArray, sampler: Sampler, margin_m: float) -> Sky:
    """Read one mask's `values`, sampled for a grid that is widened by `margin_m`."""
    if mask == "SCL":
        seen, clear = _from_classes(sampler.nearest(values), sampler.within, margin_m)
    elif mask == "dataMask":
        seen = clear = sampler.nearest(values > 0)
    else:
        seen = sampler.nearest((values != _CLM_NO_DATA) | (mask != "CLM"))
        # A band is interpolated from up to four pixels, and none of them may be cloud.
        clear = sampler.blend(_cloud_in(mask, values)) == 0
    border = math.ceil(margin_m / PIXEL_M)
    field = np.s_[border : len(seen) - border, border : seen.shape[1] - border]
    seen = (seen & sampler.within)[field]
    return Sky(seen, seen & clear[field])


def _cloud_in(mask: str, values: NDArray) -> NDArray[np.bool_]:
    if mask == "QA60":  # Earth Engine has none for two years, so an export holds its fill there.
        return (values > 0) & (values < _FILL)
    if mask == "CLM":
        return values > 0
    is_divided = not (values > 101 / _DIVISOR).any()
    return (np.rint(values * float(_DIVISOR)) if is_divided else values) > _CLOUD_PERCENT


def _from_classes(values: NDArray, within: NDArray, margin_m: float) -> tuple[NDArray, NDArray]:
    if values.dtype.kind == "f":
        values = np.rint(np.where(values < 0.01, values * _DIVISOR, np.nan_to_num(values)))
    classes = np.clip(values, 0, _CLASSES[-1]).astype(np.intp)
    cloud, clear = _CLOUD[classes] & within, _GROUND[classes]
    if cloud.any() and clear.any():
        clear &= ~ndimage.binary_dilation(cloud, _disc(margin_m))
    return _SEEN[classes], clear


@functools.cache
def _disc(radius_m: float) -> NDArray[np.bool_]:
    reach = int(radius_m // PIXEL_M)
    steps = np.arange(-reach, reach + 1) * PIXEL_M
    return np.hypot(steps[:, None], steps) <= radius_m
