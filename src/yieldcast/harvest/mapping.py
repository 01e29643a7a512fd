"""From the pieces of one harvest to its cleaned records and its map."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import known_crop
from yieldcast.core.digest import digest
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, Grid
from yieldcast.core.journal import collecting
from yieldcast.core.packing import pack, unpack
from yieldcast.core.settings.harvest import Method
from yieldcast.harvest.cleaner.methods import clean_field, repeated
from yieldcast.harvest.cleaner.verdicts import Verdicts
from yieldcast.harvest.joining import count_removed, join, standardised, with_verdicts
from yieldcast.harvest.logs.log import Reading
from yieldcast.harvest.logs.positions import reproject_points
from yieldcast.harvest.logs.standard import standard_t_ha
from yieldcast.harvest.pauses import REGROWTH_DAYS, regrows, runs_of_days
from yieldcast.harvest.pieces import Tally


class Piece(NamedTuple):
    reading: Reading
    packed: bytes
    wanted: list[Tally]
    """Those of its records that belong to the harvest."""


class MapJob(NamedTuple):
    field: Field
    crop: str | None
    method: Method
    pieces: list[Piece]


def map_harvest(job: MapJob) -> dict[str, bytes]:
    """The harvest's `records`, `map`, `unlogged` pixels and `facts`, each packed for the store."""
    with collecting() as notices:
        records = join([_records(piece, job.crop) for piece in job.pieces])
    if len(job.pieces) > 1:
        records = records[~repeated(records)].reset_index(drop=True)
    grid, inside = job.field.grid, job.field.inside
    x, y = reproject_points(records["lon"], records["lat"], LON_LAT, grid.epsg)
    verdicts, maps, cuts = Verdicts(np.empty(len(records))), [], _cuts(records, job.crop)
    for rows in cuts:
        own = clean_field(records.iloc[rows], x[rows], y[rows], job.crop, job.method)
        verdicts.adopt(rows, own)
        maps.append(grid.average(x[rows][own.kept], y[rows][own.kept], own.yields[own.kept]))
    yields = _sum(maps, [_visited(grid, x[r], y[r]) for r in cuts]) if len(cuts) > 1 else maps[0]
    yields[~inside] = np.nan
    unlogged = inside & ~_widened(_visited(grid, x, y))
    removed = verdicts.removed()
    facts = {
        "mean_t_ha": float(np.nanmean(yields)) if np.isfinite(yields).any() else None,
        "unlogged_share": unlogged.sum() / inside.sum(),
        "kept": verdicts.kept.sum(),
        "removed": count_removed(removed),
        "files": records["file"].unique().tolist(),
        "map": digest(yields, grid.key),
        "corrections": dataclasses.asdict(verdicts.corrections),
        "notices": notices,
    }
    records = with_verdicts(records, verdicts.yields, removed)
    parts = {"records": records, "map": yields, "unlogged": unlogged, "facts": facts}
    return {name: pack(part) for name, part in parts.items()}


def _records(piece: Piece, crop: str | None) -> pd.DataFrame:
    records, numbers = unpack(piece.packed)
    if not (wanted := np.isin(numbers, [tally.number for tally in piece.wanted])).all():
        records = records[wanted]
    # A display turns mass into bushels by the crop that it was set to, right or wrong.
    logged = next((tally.crop for tally in piece.wanted if known_crop(tally.crop)), None)
    raw = standard_t_ha(records, piece.reading, crop, bushels_of=logged)
    return standardised(records, raw, piece.reading.file)


def _cuts(records: pd.DataFrame, crop: str | None) -> list[NDArray | slice]:
    """The rows of each cut of grass. Any other crop has one."""
    if not (regrows(crop) and "time" in records):
        return [slice(None)]
    numbers = runs_of_days(records["time"].bfill().ffill(), REGROWTH_DAYS)[0]
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _sum(maps: list[NDArray], visits: list[NDArray[np.bool_]]) -> NDArray[np.float32]:
    """A cut adds its mean in a gap among its own records, and nothing where it never went."""
    total = np.zeros_like(maps[0])
    for yields, visited in zip(maps, visits, strict=True):
        if (known := np.isfinite(yields)).any():
            covered = ~_widened(~_widened(visited))
            total += np.where(known, yields, covered * yields[known].mean())
    return np.where(np.isfinite(maps).any(axis=0), total, np.nan)


def _visited(grid: Grid, x: NDArray, y: NDArray) -> NDArray[np.bool_]:
    return np.isfinite(grid.average(x, y, x))


def _widened(pixels: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With the pixels beside them, since a header can be wider than a pixel."""
    around = np.pad(pixels, 1)
    return pixels | around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
