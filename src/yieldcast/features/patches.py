"""Weekly image patches of fields and farms, kept in the store so that training can stream them."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.errors import StoreError
from yieldcast.core.fields import Field
from yieldcast.core.grid import PIXEL_M
from yieldcast.core.seasons import Window
from yieldcast.core.shelf import Shelf
from yieldcast.features.indices import bands_for, spectral_index
from yieldcast.features.screen import NEVER, doubted_from
from yieldcast.imagery.archive import Archive, Stack
from yieldcast.imagery.series import ALL_BANDS, Series

FIRST_WEEK, LAST_WEEK = 10, 39
"""The week that starts on 1 March, and the thirtieth from it."""
STEP = 1 / 32
"""Patches are whole numbers of this, a byte each: for a band, 1.6% of its reflectance."""
_CLEAR_SHARE = 0.5

# Fixed, not fitted, so that a patch is the same on either side of any split.
_USUAL_REFLECTANCE = (0.04, 0.05, 0.08, 0.07, 0.12, 0.24, 0.29, 0.3, 0.31, 0.31, 0.22, 0.14)
_USUAL_BANDS = dict(zip(ALL_BANDS, _USUAL_REFLECTANCE, strict=True))
_USUAL_INDICES = {"PVR": 0.1, "LSWI": 0.2, "SIWSI": 0.2, "GRNDVI": 0.3, "SIPI3": 1.1}


@dataclass(frozen=True)
class Cut:
    """How patches are cut."""

    pixels: int = 16
    whole: bool = False
    """Coarsen the pixels until all the fields fit. Otherwise keep 10 m, around the middle."""
    masked: bool = True
    """Blank what lies outside the boundaries. Otherwise keep each field's whole window."""
    signals: tuple[str, ...] = ALL_BANDS
    """Bands or indices."""
    weeks: range = range(FIRST_WEEK, LAST_WEEK + 1)

    def window(self, spring: dt.date) -> Window:
        """The days of `weeks`, where FIRST_WEEK starts on `spring`."""
        start = spring + dt.timedelta(weeks=self.weeks[0] - FIRST_WEEK)
        return Window(start, start + dt.timedelta(weeks=len(self.weeks), days=-1))


class Subject(NamedTuple):
    """What one patch shows: some fields, in the season whose FIRST_WEEK starts on `spring`."""

    fields: tuple[Field, ...]
    spring: dt.date


class Patch(NamedTuple):
    frames: NDArray[np.int8]
    """Clear weeks by rows by columns by signals. 0 is the usual value, and stands for no value."""
    shown: NDArray[np.int64]
    """For each week, the latest frame by then, or -1."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Numbered patches on a shelf. Only the one asked for is read."""

    shelf: Shelf
    keys: Sequence[str]
    cut: Cut

    def __getitem__(self, number: int) -> Patch:
        stored = self.shelf.get(self.keys[number])
        if stored is None:
            raise StoreError("A patch in the store was damaged or removed. Run again to remake it.")
        return Patch(*stored)


class _Part(NamedTuple):
    """One field's share of a patch: the pixels that it gives, and the cells that they fall in."""

    stack: Stack
    start: dt.date
    inside: NDArray[np.bool_]
    given: NDArray[np.bool_]
    cells: NDArray[np.intp]


def store_patches(archive: Archive, shelf: Shelf, subjects: Sequence[Subject], cut: Cut) -> Patches:
    """Cut whichever of the patches the shelf lacks. No scene after the last week is looked at."""
    spans = [[(field, cut.window(spring)) for field in fields] for fields, spring in subjects]
    archive.fetch([span for own in spans for span in own])
    keys = [digest(cut, [(f.ground, w, archive.key(f, w)) for f, w in own]) for own in spans]
    jobs = {
        key: partial(_parts, archive, own, cut) for key, own in zip(keys, subjects, strict=True)
    }
    shelf.fill(jobs, partial(_patch, cut), "Cutting patches")
    return Patches(shelf, keys, cut)


def _parts(archive: Archive, subject: Subject, cut: Cut) -> list[_Part]:
    fields, window = subject.fields, cut.window(subject.spring)
    epsg = fields[0].grid.epsg
    centres = [np.stack(field.grid.centres(epsg), axis=-1) for field in fields]
    if cut.whole:
        points = np.concatenate([xy[f.inside] for xy, f in zip(centres, fields, strict=True)])
        low, high = points.min(axis=0), points.max(axis=0)
        middle = (low + high) / 2
        cell_m = PIXEL_M * math.ceil(((high - low).max() + PIXEL_M) / (PIXEL_M * cut.pixels))
    else:
        middle = shapely.get_coordinates(fields[0].outline.representative_point())[0]
        cell_m = PIXEL_M
    parts = []
    for field, xy in zip(fields, centres, strict=True):
        column, row = np.floor((xy - middle) * (1, -1) / cell_m + cut.pixels / 2).transpose(2, 0, 1)
        given = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < cut.pixels)
        given &= field.inside | (not cut.masked)
        cells = (row * cut.pixels + column)[given].astype(np.intp)
        parts.append(_Part(archive.stack(field, window), window.start, field.inside, given, cells))
    return parts


def _patch(cut: Cut, parts: list[_Part]) -> Patch:
    weekly = [_weekly_totals(part, cut) for part in parts]
    cells = np.concatenate([part.cells for part in parts])
    order = np.argsort(cells, kind="stable")
    filled, starts = np.unique(cells[order], return_index=True)
    totals, counts = (
        np.add.reduceat(np.concatenate(side, axis=1)[:, order], starts, axis=1)
        for side in zip(*weekly, strict=True)
    )
    clear = (counts > 0).sum(axis=(1, 2)) >= max(_CLEAR_SHARE * len(filled), 1)
    frames = np.zeros((clear.sum(), cut.pixels**2, len(cut.signals)), np.int8)
    latest = np.zeros(totals.shape[1:], np.float32)
    for frame, total, count in zip(frames, totals[clear], counts[clear], strict=True):
        np.divide(total, count, out=latest, where=count > 0)  # Under cloud, the last view stays.
        frame[filled] = np.rint(latest / STEP).clip(-127, 127)
    shape = (-1, cut.pixels, cut.pixels, len(cut.signals))
    return Patch(frames.reshape(shape), np.cumsum(clear) - 1)


def _weekly_totals(part: _Part, cut: Cut) -> tuple[NDArray, NDArray]:
    """Weeks by pixels by signals, the sum of the clear views; and how many there were."""
    series = part.stack.open()
    trusted = doubted_from(series, part.inside) == NEVER
    clear = (trusted & np.isfinite(series.reflectance).any(axis=1))[:, part.given, None]
    signals = np.stack([_signal(series, name, part.given) for name in cut.signals], axis=-1)
    week = (series.days - np.datetime64(part.start)).astype(int) // 7
    in_week = (np.arange(len(cut.weeks))[:, None] == week).astype(np.float32)
    totals = np.tensordot(in_week, np.nan_to_num(signals) * clear, 1)
    return totals, np.tensordot(in_week, clear.astype(np.float32), 1)


def _signal(series: Series, name: str, given: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Days by pixels, about 0 where usual, with a spread of about 1."""
    if name in _USUAL_BANDS:
        return 2 * np.log((series.band(name)[:, given].clip(0) + 0.01) / _USUAL_BANDS[name])
    index = spectral_index(name, {band: series.band(band)[:, given] for band in bands_for(name)})
    return 4 * (index - _USUAL_INDICES.get(name, 0.5)).clip(-1, 1)
