"""Cutting logs into pieces, one for each boundary that they touch, and counting what is in them.

Counts are by day, so that what was known on any date follows from them without the records.
"""

import dataclasses
import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import collecting
from yieldcast.core.packing import pack
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.harvest.logs.log import Log
from yieldcast.harvest.logs.reading import read_source
from yieldcast.harvest.logs.sheet import LogQuestion, NotALogError, question
from yieldcast.harvest.logs.sources import Source

PLOT_M = 30
_DEGREE_M = 111_320
_RIM_M = 10
_COMPANY = 3
UNDATED = 0
_ORDINAL_OF_1970 = dt.date(1970, 1, 1).toordinal()


class Tally(NamedTuple):
    """The records of one day and crop in one piece."""

    piece: str
    ground: str
    day: int
    """As an ordinal; or UNDATED."""
    crop: str
    season: int
    """From a column of years; 0 if there is none."""
    records: int
    """Those with any grain."""
    plots: list[int]
    """The squares of PLOT_M, away from the boundary, that were really harvested."""


class Grounds:
    """The distinct boundaries, indexed by position."""

    def __init__(self, fields: Sequence[Field]) -> None:
        shapes = {field.ground: field.geometry for field in fields}
        self._keys, self._tree = list(shapes), shapely.STRtree(list(shapes.values()))

    def near(self, bounds: Sequence[float]) -> dict[str, shapely.Geometry]:
        found = np.sort(self._tree.query(shapely.box(*bounds)))
        return {self._keys[at]: self._tree.geometries[at] for at in found}


class Cut(NamedTuple):
    contents: dict[str, Any]
    """The source's logs, with their tallies; its faults; and the notices of reading it."""
    pieces: dict[str, bytes]


def cut_source(grounds: Grounds, job: tuple[str, Source, MonitorSettings]) -> Cut:
    key, source, settings = job
    cut = Cut({"logs": [], "faults": []}, {})
    with collecting() as notices:
        for number, log in enumerate(read_source(source, settings)):
            if isinstance(log, Log) and log.reading.date_doubt:
                log = question(source.name, log.reading.date_doubt, "day_first", ("true", "false"))
            if isinstance(log, LogQuestion):
                log.monitor = settings.path
                raise log
            if isinstance(log, InputError):
                cut.contents["faults"].append([str(log), isinstance(log, NotALogError)])
            else:
                cut.contents["logs"].append(_cut_log(log, digest(key, number), grounds, cut.pieces))
    cut.contents["notices"] = notices
    return cut


def _cut_log(log: Log, key: str, grounds: Grounds, pieces: dict[str, bytes]) -> dict[str, Any]:
    records = log.records.assign(**_tally_columns(log.records))
    lon, lat = records["lon"].to_numpy(), records["lat"].to_numpy()
    bounds = [np.nanmin(lon), np.nanmin(lat), np.nanmax(lon), np.nanmax(lat)]
    near, tallies = grounds.near(bounds), []
    for ground, rows in _rows_inside(lon, lat, near):
        piece, name = records.iloc[rows].reset_index(drop=True), digest(key, ground)
        pieces[name] = pack(piece)
        tallies += _tallies(piece, name, ground, near[ground])
    days, counts = np.unique(records["day"][records["logged"] > 0], return_counts=True)
    return {
        "reading": dataclasses.asdict(log.reading),
        "bounds": bounds,
        "near": list(near),
        "days": list(zip(days.tolist(), counts.tolist(), strict=True)),
        "tallies": tallies,
    }


def _tally_columns(records: pd.DataFrame) -> dict[str, object]:
    """A record with no date of its own is given the next, so that it is never known too early."""
    day: object = UNDATED
    if "time" in records:
        days = records["time"].bfill().ffill().to_numpy().astype("datetime64[D]")
        day = (days.view(np.int64) + _ORDINAL_OF_1970).astype(np.int32)
    crop = records["crop"].ffill().astype("str").fillna("") if "crop" in records else ""
    season = records["season"].ffill().bfill().to_numpy(np.int16) if "season" in records else 0
    return {"day": day, "crop": pd.Series(crop, records.index, "category"), "season": season}


def _rows_inside(
    lon: NDArray, lat: NDArray, shapes: dict[str, shapely.Geometry]
) -> Iterator[tuple[str, NDArray]]:
    by_lon = np.argsort(lon)
    ascending = lon[by_lon]
    for ground, shape in shapes.items():
        left, bottom, right, top = shape.bounds
        rows = by_lon[slice(*np.searchsorted(ascending, [left, right]))]
        rows = np.sort(rows[(lat[rows] >= bottom) & (lat[rows] <= top)])
        # A prepared shape is not safe to share between threads, so each takes its own.
        rows = rows[shapely.contains_xy(shapely.from_wkb(shape.wkb), lon[rows], lat[rows])]
        if len(rows):
            yield ground, rows


def _tallies(piece: pd.DataFrame, name: str, ground: str, shape: shapely.Geometry) -> list[Tally]:
    scale = _DEGREE_M * np.array([np.cos(np.radians(shape.bounds[1])), 1])
    outline = shapely.transform(shape, lambda points: points * scale)
    half_width = 2 * outline.area / outline.length
    core = outline.buffer(-min(_RIM_M, half_width / 3), quad_segs=1)
    x, y = (piece[["lon", "lat"]].to_numpy() * scale).T
    cut = piece["logged"].to_numpy() > 0
    solid = cut & shapely.contains_xy(core, x, y)
    left, bottom, _, top = outline.bounds
    plots = ((x - left) // PLOT_M * (1 + (top - bottom) // PLOT_M) + (y - bottom) // PLOT_M).astype(
        int
    )
    tallies = []
    for (day, crop, season), rows in piece.groupby(["day", "crop", "season"]).indices.items():
        visited, visits = np.unique(plots[rows[solid[rows]]], return_counts=True)
        counts = int(cut[rows].sum()), visited[visits >= _COMPANY].tolist()
        tallies.append(Tally(name, ground, int(day), str(crop), int(season), *counts))
    return tallies
