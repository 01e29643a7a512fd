"""Cutting logs into pieces, one for each boundary that they touch, and counting what is in them.

Counts are by day, so that what was known on any date follows from them without the records.
"""

import dataclasses
import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from yieldcast.core.dates import LAST_YEAR
from yieldcast.core.digest import digest
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import Notice, collecting, notify
from yieldcast.core.packing import pack
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.harvest.logs.log import Log
from yieldcast.harvest.logs.reading import read_source
from yieldcast.harvest.logs.sheet import NotALogError, question
from yieldcast.harvest.logs.sources import Source

PLOT_M = 30
_DEGREE_M = 111_320
_RIM_M = 10
_FEWEST_IN_A_PLOT = 3
UNDATED = 0
_ORDINAL_OF_1970 = dt.date(1970, 1, 1).toordinal()


class Tally(NamedTuple):
    """The records of one day and crop in one piece."""

    piece: str
    number: int
    """What the piece marks these records with."""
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


Shapes = dict[str, shapely.Geometry]
"""Boundaries by their `ground`."""


class Grounds:
    """The distinct boundaries, indexed by position."""

    def __init__(self, fields: Sequence[Field]) -> None:
        shapes = {field.ground: field.geometry for field in fields}
        self._keys, self._tree = list(shapes), shapely.STRtree(list(shapes.values()))

    def near(self, patches: NDArray) -> Shapes:
        found = np.unique(self._tree.query(shapely.box(*patches.T))[1])
        return {self._keys[at]: self._tree.geometries[at] for at in found}


class Job(NamedTuple):
    key: str
    source: Source
    settings: MonitorSettings


class Parsed(NamedTuple):
    """What one source holds."""

    key: str
    logs: list[Log]
    patches: NDArray
    notices: list[Notice]


class Pieces(NamedTuple):
    contents: dict[str, Any]
    """The source's logs with their tallies, the ground near them, and its notices."""
    packed: dict[str, bytes]


def parse_source(job: Job) -> Parsed:
    logs = []
    with collecting() as notices:
        for log in read_source(job.source, job.settings):
            if isinstance(log, Log) and (doubt := log.reading.date_doubt):
                log = question(job.source.name, doubt, "day_first", ("true", "false"))
            if isinstance(log, AmbiguousError) and log.setting in MonitorSettings.model_fields:
                raise log
            if isinstance(log, InputError):
                other = isinstance(log, NotALogError)
                notify("Not a combine log" if other else "Log left out", str(log))
            else:
                logs.append(log)
    patches = np.vstack([np.empty((0, 4)), *(log.patches() for log in logs)])
    return Parsed(job.key, logs, patches, notices)


def cut_source(job: tuple[Parsed, Shapes]) -> Pieces:
    (key, logs, patches, notices), near = job
    pieces: dict[str, bytes] = {}
    entries = [_cut_log(log, digest(key, at), near, pieces) for at, log in enumerate(logs)]
    contents = {"logs": entries, "patches": patches, "near": list(near), "notices": notices}
    return Pieces(contents, pieces)


def _cut_log(log: Log, key: str, near: Shapes, pieces: dict[str, bytes]) -> dict[str, Any]:
    numbers, groups = _groups(log.records)
    records = log.records.drop(columns=["crop", "season"], errors="ignore")
    lon, lat = records["lon"].to_numpy(), records["lat"].to_numpy()
    grain, tallies = records["logged"].to_numpy() > 0, []
    for ground, rows in _rows_inside(lon, lat, near):
        name, own = digest(key, ground), numbers[rows]
        pieces[name] = pack([records.take(rows).reset_index(drop=True), own])
        plots = _plots(lon[rows], lat[rows], near[ground])
        for number in sorted(np.unique(own).tolist(), key=groups.__getitem__):
            cut = plots[(own == number) & grain[rows]]
            visited, visits = np.unique(cut[cut >= 0], return_counts=True)
            harvested = visited[visits >= _FEWEST_IN_A_PLOT].tolist()
            day, crop, season = groups[number]
            tallies.append(Tally(name, number, ground, day, crop, season, len(cut), harvested))
    days = Counter[int]()
    for (day, *_), count in zip(groups, np.bincount(numbers[grain]).tolist(), strict=False):
        days[day] += count
    return {"reading": dataclasses.asdict(log.reading), "days": [*days.items()], "tallies": tallies}


def _groups(records: pd.DataFrame) -> tuple[NDArray[np.int32], list[tuple[int, str, int]]]:
    """A number for each record, and the day, crop and season that each number stands for."""
    days = np.full(len(records), UNDATED)
    crops, seasons = np.zeros((2, len(records)), np.int64)
    names = [""]
    if "time" in records:
        # A record with no date of its own is given the next, so that it is never known too early.
        time = records["time"].bfill().ffill().to_numpy()
        days = time.astype("datetime64[D]").view(np.int64) + _ORDINAL_OF_1970
    if "crop" in records:
        crop = records["crop"].ffill().array
        names, crops = ["", *crop.categories], crop.codes.astype(np.int64) + 1
    if "season" in records:
        seasons = records["season"].ffill().bfill().to_numpy(np.int64)
    numbers = pd.factorize((days * len(names) + crops) * (LAST_YEAR + 1) + seasons)[0]
    firsts = np.unique(numbers, return_index=True)[1]
    groups = [(int(days[at]), names[crops[at]], int(seasons[at])) for at in firsts]
    return numbers.astype(np.int32), groups


def _rows_inside(lon: NDArray, lat: NDArray, shapes: Shapes) -> Iterator[tuple[str, NDArray]]:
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


def _plots(lon: NDArray, lat: NDArray, shape: shapely.Geometry) -> NDArray[np.int64]:
    """The number of the square under each record; -1 along the boundary."""
    scale = _DEGREE_M * np.array([np.cos(np.radians(shape.bounds[1])), 1])
    outline = shapely.transform(shape, lambda points: points * scale)
    half_width = 2 * outline.area / outline.length
    core = outline.buffer(-min(_RIM_M, half_width / 3), quad_segs=1)
    x, y = lon * scale[0], lat * scale[1]
    left, bottom, _, top = outline.bounds
    plots = (x - left) // PLOT_M * (1 + (top - bottom) // PLOT_M) + (y - bottom) // PLOT_M
    return np.where(shapely.contains_xy(core, x, y), plots, -1).astype(np.int64)
