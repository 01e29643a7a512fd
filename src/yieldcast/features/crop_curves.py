"""A field's mean reflectance week by week, and the signals that crops are told apart by."""

import datetime as dt
import functools
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from yieldcast.features.indices import computable, spectral_index
from yieldcast.features.screen import doubted_from
from yieldcast.imagery.series import BANDS, Series

WEEK_DAYS = 7
_INDICES = ("NDVI", "NDRE", "NDRE2", "LSWI", "GRVI", "NDSVI", "GNDVI")
_SMOOTHING_DAYS = 4
_CLEAR_SHARE = 0.5
_DARKEST = 0.01
"""Added before the logarithm, so that the noise of dark bands is not blown up."""


class PixelSums(NamedTuple):
    """A field's pixels added up, with a row for each scene and day on which some were doubted.

    It is small, and gives the curves at every point of the season without looking past it.
    Days count from 1970.
    """

    days: NDArray[np.int64]
    doubted: NDArray[np.int64]
    sums: NDArray[np.float32]
    """Rows by BANDS, as are `counts`."""
    counts: NDArray[np.int32]

    @classmethod
    def of(cls, series: Series, inside: NDArray[np.bool_]) -> Self:
        region = inside if series.per_pixel else np.ones((1, 1), bool)
        doubted = doubted_from(series, region)[:, region].astype(np.int64)
        # Sorted by scene and then by doubt, each row's pixels lie together.
        keys = (np.arange(len(doubted))[:, None] << 32 | doubted).ravel()
        order = np.argsort(keys, kind="stable")
        rows, starts = np.unique(keys[order], return_index=True)
        values = np.array([series.band(band)[:, region].ravel()[order] for band in BANDS])
        known = np.isfinite(values)
        return cls(
            series.days.astype(np.int64)[rows >> 32],
            doubted.ravel()[order[starts]],
            np.add.reduceat(np.where(known, values, 0), starts, axis=1).T,
            np.add.reduceat(known, starts, axis=1, dtype=np.int32).T,
        )

    def curves(self, last_day: dt.date, weeks: int) -> NDArray[np.float32]:
        """The weeks up to `last_day` by BANDS; NaN for a band that was never seen clearly.

        Gaps are bridged by straight lines, and the ends are held level.
        """
        last = np.datetime64(last_day, "D").astype(np.int64)
        scenes, means = self._clear_means(last)
        daily = np.full((WEEK_DAYS * weeks + 1, len(BANDS)), np.nan)
        days = np.arange(last - WEEK_DAYS * weeks, last + 1)
        for band, seen in enumerate(np.isfinite(means).T):
            if seen.any():
                daily[:, band] = np.interp(days, scenes[seen], means[seen, band])
        return (_smoothing(weeks) @ daily).astype(np.float32)

    def _clear_means(self, last: np.int64) -> tuple[NDArray, NDArray]:
        """The scenes, and their means; NaN where too little of the field is clear."""
        trusted = (self.days <= last) & (last < self.doubted)
        scenes, starts = np.unique(self.days[trusted], return_index=True)
        sums, counts = (np.add.reduceat(part[trusted], starts) for part in (self.sums, self.counts))
        enough = counts >= _CLEAR_SHARE * counts.max(initial=1)
        return scenes, sums / np.where(enough, counts, np.nan)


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


@functools.cache
def _smoothing(weeks: int) -> NDArray[np.float64]:
    """Weeks by days: the weights of a bell about each week's last day."""
    ends, days = WEEK_DAYS * np.arange(1, weeks + 1), np.arange(WEEK_DAYS * weeks + 1)
    weights = np.exp(-0.5 * ((ends[:, None] - days) / _SMOOTHING_DAYS) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)
