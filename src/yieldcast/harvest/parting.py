"""Telling fields and harvests apart in logs that come with no boundaries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.harvest.cleaner.track import group_codes
from yieldcast.harvest.pauses import MONTHS_APART_DAYS, REGROWTH_DAYS, regrows, runs_of_days

_CELL_DEGREES = 0.001  # About 100 m. Ground with an empty cell between is another field.
_ROW = 1 << 20
_FEWEST_RECORDS = 50


class Part(NamedTuple):
    rows: NDArray[np.int64]
    astray: NDArray[np.bool_]
    """Of those rows, the ones far from any harvested ground."""
    period: str
    """When it was harvested, in as few words as tell it from the other periods."""


def part_fields(records: pd.DataFrame, usable: NDArray[np.bool_]) -> Iterator[Part]:
    """The `usable` rows by period, crop and named field, and then by separate ground."""
    periods, names = _periods(records)
    keys = pd.DataFrame({"period": periods}, copy=False)
    if "crop" in records:
        crops = pd.factorize(records["crop"].cat.categories.map(lambda c: crop_named(c).name))[0]
        keys["crop"] = np.r_[crops, -1][records["crop"].cat.codes]
        grasses = list(filter(regrows, records["crop"].cat.categories))
        if grasses and "time" in records:
            mown = records["time"].ffill().bfill().where(records["crop"].isin(grasses))
            keys["cut"] = runs_of_days(mown, REGROWTH_DAYS)[0]
    if "field" in records:
        keys["field"] = records["field"].cat.codes
    lon, lat, yields = (records[c].to_numpy() for c in ("lon", "lat", "raw_t_ha"))
    for rows in _split(np.flatnonzero(usable), group_codes(keys, *keys)[usable]):
        ground = _grounds(lon[rows], lat[rows], yields[rows] > 0)
        astray = ground < 0
        if astray.any():
            ground = (
                pd.Series(np.where(astray, np.nan, ground)).ffill().bfill().fillna(0).to_numpy()
            )
        for places in _split(np.arange(len(rows)), ground):
            yield Part(rows[places], astray[places], names[periods[rows[0]]])


def _split(rows: NDArray, codes: NDArray) -> list[NDArray]:
    if not len(rows) or (codes == codes[0]).all():
        return [rows] if len(rows) else []
    order = np.argsort(codes, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)


def _periods(records: pd.DataFrame) -> tuple[NDArray[np.int64], list[str]]:
    """Runs of days; else stated seasons; else files, since nothing says they are of one year."""
    periods = records["file"].cat.codes.to_numpy(np.int64)
    names = [""] * len(records["file"].cat.categories)
    if "season" in records:
        codes, seasons = pd.factorize(records["season"])
        periods = np.where(codes < 0, periods, len(names) + codes)
        names += [str(season) for season in seasons]
    if "time" in records:
        time = records["time"]
        if time.hasnans:
            time = time.groupby(records["file"]).ffill().groupby(records["file"]).bfill()
        runs, firsts = runs_of_days(time, MONTHS_APART_DAYS)
        periods = np.where(runs < 0, periods, len(names) + runs)
        names += [str(day)[:7] for day in firsts]
    return periods, names


def _grounds(lon: NDArray, lat: NDArray, cut: NDArray[np.bool_]) -> NDArray[np.int64]:
    """A number for each stretch of touching cells with grain, or -1 off those of any size."""
    cells, keys = pd.factorize(
        ((lat + 90) / _CELL_DEGREES).astype(np.int64) * _ROW
        + ((lon + 180) / _CELL_DEGREES / 1.5).astype(np.int64)
    )
    counts = np.bincount(cells[cut], minlength=len(keys))
    grounds = _touching(keys, counts > 0)
    sizes = np.bincount(grounds, counts)
    # A receiver that sticks at a false fix logs many records, all in one place.
    stuck = (np.bincount(grounds, counts > 0) <= 1) & (sizes < 0.02 * sizes.max())
    real = ((sizes >= _FEWEST_RECORDS) & ~stuck) | (sizes == sizes.max())
    return np.where(real[grounds], grounds, -1)[cells]


def _touching(keys: NDArray, filled: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Flood fill. An empty cell takes a filled neighbour's number, and passes it no further."""
    steps = [row * _ROW + column for row in (-1, 0, 1) for column in (-1, 0, 1)]
    index = pd.Index(keys)
    around = np.column_stack([index.get_indexer(keys + step) for step in steps])
    grounds = np.full(len(keys) + 1, -1)
    grounds[-1] = 0  # Where `around` has no cell, it points here.
    for seed in np.argsort(~filled, kind="stable"):
        front = np.array([seed] if grounds[seed] < 0 else [], np.int64)
        while len(front):
            grounds[front] = seed
            reached = np.unique(around[front[filled[front]]])
            front = reached[grounds[reached] < 0]
    return grounds[:-1]
