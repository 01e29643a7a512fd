"""A field's clear scenes, as the rows that the two pixel studies take."""

import datetime as dt
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.core.grid import PIXEL_M
from yieldcast.features.screen import NEVER, doubted_from
from yieldcast.imagery.series import BANDS, Series

CLEAR_SHARE = 0.9
"""Of a field's pixels, for a scene to count as clear there."""


class Layout(NamedTuple):
    """How a field's 10 m pixels make up rows."""

    row_of: NDArray[np.intp]
    """On the field's grid, each pixel's row; -1 for a pixel that is in none."""
    size: int

    def means(self, values: NDArray) -> NDArray[np.float32]:
        """Each row's mean of a map, over the pixels that have a value."""
        known = (self.row_of >= 0) & np.isfinite(values)
        rows = self.row_of[known]
        sizes, totals = (np.bincount(rows, w, self.size) for w in (None, values[known]))
        return (totals / np.where(sizes > 0, sizes, np.nan)).astype(np.float32)


def as_pixels(chosen: NDArray[np.bool_]) -> Layout:
    return Layout(np.where(chosen, chosen.cumsum().reshape(chosen.shape) - 1, -1), chosen.sum())


def as_field(field: Field) -> Layout:
    return Layout(np.where(field.inside, 0, -1), 1)


def as_20_m_pixels(field: Field) -> Layout:
    """The 20 m pixels of Sentinel-2's own grid that lie wholly in the field."""
    x, y = (axis // (2 * PIXEL_M) for axis in field.grid.centres())
    blocks = ((y.max() - y) * (np.ptp(x) + 1) + x - x.min()).astype(np.intp)
    whole = np.bincount(blocks.ravel(), field.inside.ravel()) == 4
    return Layout(np.where(whole[blocks], whole.cumsum()[blocks] - 1, -1), whole.sum())


class ClearScenes:
    """The days on which nearly all of a field was seen, past the masks and the screen for cloud."""

    def __init__(self, series: Series, field: Field) -> None:
        self._series = series
        inside = field.inside if series.per_pixel else np.ones((1, 1), bool)
        self._clear = np.asarray(np.isfinite(series.reflectance).any(axis=1))
        if len(series.days):
            self._clear &= doubted_from(series, inside) == NEVER
        places = np.flatnonzero(self._clear[:, inside].mean(axis=1) >= CLEAR_SHARE)
        self._place: dict[dt.date, int] = {series.days[p].item(): p for p in places.tolist()}

    @property
    def days(self) -> list[dt.date]:
        return list(self._place)

    def spectrum(self, day: dt.date | None, layout: Layout) -> pd.DataFrame:
        """A column for each band. With no day, every value is a gap."""
        bands = [band for band in BANDS if band in self._series.bands]
        if day is None:
            return pd.DataFrame(np.nan, range(layout.size), bands, np.float32)
        place, shape = self._place[day], layout.row_of.shape
        maps = (np.where(self._clear[place], self._series.band(b)[place], np.nan) for b in bands)
        means = (layout.means(np.broadcast_to(values, shape)) for values in maps)
        return pd.DataFrame(dict(zip(bands, means, strict=True)))


def nearest(days: Iterable[dt.date], wanted: dt.date, reach: int) -> dt.date | None:
    """The day nearest to `wanted`, the earlier of two; None if none is within `reach` days."""
    near = (day for day in days if abs((day - wanted).days) <= reach)
    return min(near, key=lambda day: (abs(day - wanted), day), default=None)
