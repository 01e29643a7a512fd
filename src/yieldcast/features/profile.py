"""A field-season's imagery, boiled down to what features at any horizon are made from."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from yieldcast.features.indices import computable, spectral_index
from yieldcast.features.screen import doubted_from
from yieldcast.imagery.series import Series

SIGNALS = ("NDVI", "NDRE", "NDRE2", "SIWSI", "GNDVI", "EVI", "GRVI")
"""Ratios of bands, which haze and sun angle move less than they move the bands themselves."""
_SMOOTHING_PIXELS = 1.5
_FULL_DEPTH_PIXELS = 3
_CLEAR_SHARE = 0.25
"""With less of a field clear, the mean of what shows does not stand for the field."""


@dataclass(frozen=True, eq=False)
class Profile:
    """Days count from 1970. A value may be used up to the day before its `until`."""

    days: NDArray[np.int32]
    means: NDArray[np.float32]
    """Days by SIGNALS: the field's mean."""
    means_until: NDArray[np.int32]
    departures: NDArray[np.floating]
    """Days by SIGNALS twice over by pixels: from the mean, alone and then with its surroundings."""
    departures_until: NDArray[np.int32]
    """Days by pixels."""

    def clear_by(self, cut: int) -> NDArray[np.bool_]:
        """Which days' means may be used on the day `cut`."""
        return (self.days <= cut) & (self.means_until > cut)


def empty_profile(pixels: int) -> Profile:
    return Profile(
        np.empty(0, np.int32),
        np.empty((0, len(SIGNALS)), np.float32),
        np.empty(0, np.int32),
        np.empty((0, 2 * len(SIGNALS), pixels), np.float32),
        np.empty((0, pixels), np.int32),
    )


def profile(series: Series, region: NDArray[np.bool_], cells: NDArray[np.intp]) -> Profile:
    """The mean over `region`, and how the pixels at the flat indices `cells` depart from it."""
    if not len(series.days):
        return empty_profile(len(cells))
    if not series.per_pixel:
        region, cells = np.ones((1, 1), bool), np.zeros_like(cells)
    days = series.days.astype(np.int32)
    seen = np.isfinite(series.reflectance).any(axis=1) & region
    until = np.where(seen, doubted_from(series, region, shadows=False), 0)
    clear = until > days[:, None, None]
    signals = _signals(series)
    usable = np.isfinite(signals) & clear[:, None]
    signals[~usable] = 0
    depth = _depth(region)
    means = _ratio(np.tensordot(signals, depth), np.einsum("dsyx,yx->ds", usable, depth))
    alone = np.where(_at(usable, cells), _at(signals, cells), np.nan)
    departures = np.concatenate([alone, _surroundings(signals, clear, cells)], axis=1)
    departures -= np.tile(means, 2)[..., None]
    within = _at(until, np.flatnonzero(region))
    means_until = np.quantile(within, 1 - _CLEAR_SHARE, axis=1, method="lower")
    return Profile(
        days, means, means_until, departures, np.minimum(_at(until, cells), means_until[:, None])
    )


def _signals(series: Series) -> NDArray[np.float32]:
    """Days by SIGNALS by rows by columns; NaN for a signal whose bands the source lacks."""
    bands = {name: series.band(name) for name in series.bands}
    for ours, stand_in in (("B08", "B8A"), ("B8A", "B08")):
        if ours not in bands and stand_in in bands:
            bands[ours] = bands[stand_in]
    days, _, rows, columns = series.reflectance.shape
    signals = np.full((days, len(SIGNALS), rows, columns), np.nan, np.float32)
    for position, name in enumerate(SIGNALS):
        if computable(name, bands):
            np.clip(spectral_index(name, bands), -1, 1.5, out=signals[:, position])
    return signals


def _depth(region: NDArray[np.bool_]) -> NDArray[np.float32]:
    """How much each pixel counts in the mean. One at the edge shows verge as well as crop."""
    inward = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    return np.clip(inward - 0.5, 0, _FULL_DEPTH_PIXELS).astype(np.float32)


def _surroundings(signals: NDArray, clear: NDArray, cells: NDArray) -> NDArray:
    """Each signal smoothed over about 20 m, from clear pixels of the field and no others."""
    rows, columns = (_smoother(size) for size in clear.shape[1:])
    totals = _at(rows @ signals @ columns, cells)
    return _ratio(totals, _at(rows @ clear.astype(np.float32) @ columns, cells)[:, None])


@functools.cache
def _smoother(size: int) -> NDArray[np.float32]:
    """A Gaussian filter as a matrix: on windows this small, products are far the quicker way."""
    return ndimage.gaussian_filter1d(np.eye(size, dtype="f4"), _SMOOTHING_PIXELS, mode="constant")


def _at(maps: NDArray, cells: NDArray) -> NDArray:
    return maps.reshape(*maps.shape[:-2], -1).take(cells, axis=-1)


def _ratio(totals: NDArray, weights: NDArray) -> NDArray[np.float32]:
    return totals / np.where(weights > 1e-6, weights, np.nan)
