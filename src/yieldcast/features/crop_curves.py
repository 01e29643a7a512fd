"""A field's mean reflectance week by week, and the signals that crops are told apart by."""

import numpy as np
from numpy.typing import NDArray

from yieldcast.features.indices import computable, spectral_index
from yieldcast.features.screen import NEVER, doubted_from
from yieldcast.imagery.series import BANDS, Series

WEEK_DAYS = 7
_INDICES = ("NDVI", "NDRE", "NDRE2", "LSWI", "GRVI", "NDSVI", "GNDVI")
_SMOOTHING_DAYS = 4
_CLEAR_SHARE = 0.5
_DARKEST = 0.01
"""Added before the logarithm, so that the noise of dark bands is not blown up."""


def band_curves(series: Series, inside: NDArray[np.bool_], days: NDArray) -> NDArray[np.float32]:
    """`days` (from 1970, a week apart) by BANDS; NaN for a band that was never seen clearly.

    Gaps are bridged by straight lines, and the ends are held level.
    """
    curves = np.full((len(days), len(BANDS)), np.nan, np.float32)
    if not len(series.days):
        return curves
    daily = np.arange(days[0] - WEEK_DAYS, days[-1] + 1)
    weights = np.exp(-0.5 * ((days[:, None] - daily) / _SMOOTHING_DAYS) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    scenes = series.days.astype(np.int64)
    for band, means in zip(series.bands, _clear_means(series, inside).T, strict=True):
        seen = np.isfinite(means)
        if band in BANDS and seen.any():
            curves[:, BANDS.index(band)] = weights @ np.interp(daily, scenes[seen], means[seen])
    return curves


def crop_signals(curves: NDArray, present: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Fields by weeks by signals: the logarithm of each of the `present` BANDS, and indices."""
    bands = {name: curves[..., n].clip(0) for n, name in enumerate(BANDS) if present[n]}
    signals = [np.log(values + _DARKEST) for values in bands.values()]
    signals += [spectral_index(name, bands) for name in _INDICES if computable(name, bands)]
    return np.stack(signals, axis=-1).astype(np.float32) if signals else curves[..., :1]


def ever_seen(curves: NDArray) -> NDArray[np.bool_]:
    """For each field of some curves or signals, whether any scene showed it."""
    return np.asarray(np.isfinite(curves).any(axis=(1, 2)))


def bands_present(curves: NDArray) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(curves).any(axis=(0, 1)))


def _clear_means(series: Series, inside: NDArray[np.bool_]) -> NDArray:
    """Days by the series' bands; NaN where too little of the field is clear to stand for it."""
    region = inside if series.per_pixel else np.ones((1, 1), bool)
    values = series.reflectance[:, :, region]
    usable = np.isfinite(values) & (doubted_from(series, region)[:, None, region] == NEVER)
    counts = usable.sum(axis=2)
    enough = counts >= _CLEAR_SHARE * max(counts.max(), 1)
    return values.sum(axis=2, where=usable) / np.where(enough, counts, np.nan)
