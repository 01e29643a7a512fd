"""A project's combine logs, placed in their fields, cleaned and averaged on the grid."""

import dataclasses
import datetime as dt
import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import known_crop
from yieldcast.core.digest import digest
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.grid import LON_LAT
from yieldcast.core.journal import collecting, notify
from yieldcast.core.packing import pack, unpack
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.harvest import HarvestSettings, Method
from yieldcast.core.shelf import Shelf
from yieldcast.core.store import Store
from yieldcast.core.workers import each
from yieldcast.harvest.cleaner.methods import clean_field, repeated
from yieldcast.harvest.cleaner.verdicts import Corrections
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.joining import count_removed, join, standardised, with_verdicts
from yieldcast.harvest.ledger import Ledger
from yieldcast.harvest.logs.log import Reading
from yieldcast.harvest.logs.positions import project
from yieldcast.harvest.logs.sheet import LogQuestion
from yieldcast.harvest.logs.standard import standard_t_ha
from yieldcast.harvest.pieces import Tally
from yieldcast.harvest.placing import Cutting, place
from yieldcast.harvest.weighing import Weighings

_PAUSE_DAYS = 10
"""Rain can stop a harvest for about this long."""
_UNFINISHED_SHARE = 0.2


def load_harvests(
    settings: HarvestSettings,
    fields: Sequence[Field],
    calendar: Calendar,
    store: Store,
    as_of: dt.date,
    weighed: pd.DataFrame | None = None,
) -> list[Harvest]:
    """Every field-season with a log, from records dated up to `as_of` and no others.

    Maps are scaled to the yields in `weighed`, a table of records already cut at `as_of`.
    """
    ledger, shelf = Ledger(settings.monitors, fields, store), store.cache("harvests")
    placed = place(ledger.logs, fields, calendar, as_of)
    stored = [_Stored(of, cutting, settings.method, ledger, shelf) for of, cutting in placed]
    stale = list({s.key: s for s in stored if f"{s.key}/facts" not in shelf}.values())
    cleaned = each(_clean, (one.job() for one in stale), "Cleaning harvests", total=len(stale))
    for one, parts in zip(stale, cleaned, strict=True):
        one.keep(parts)
    weighings = Weighings(weighed)
    harvests = (_harvest(one, as_of, weighings) for one in stored)
    return [harvest for harvest in harvests if harvest]


class _Piece(NamedTuple):
    reading: Reading
    monitor: Path
    packed: bytes
    wanted: list[Tally]
    """Those of its records that belong to the harvest."""


class _Job(NamedTuple):
    field: Field
    crop: str | None
    method: Method
    pieces: list[_Piece]


@dataclasses.dataclass(eq=False)
class _Stored:
    """One harvest's facts, maps and records on the shelf, each made again if it is lost."""

    of: FieldSeason
    cutting: Cutting
    method: Method
    ledger: Ledger
    shelf: Shelf

    @functools.cached_property
    def key(self) -> str:
        tallies = [share.tally for share in self.cutting.shares]
        return digest(tallies, self.of.crop, self.method)

    def job(self) -> _Job:
        wanted = defaultdict(list)
        for log, tally, _ in self.cutting.shares:
            wanted[log, tally.piece].append(tally)
        pieces = [
            _Piece(log.reading, log.settings.path, self.ledger.piece(name), tallies)
            for (log, name), tallies in wanted.items()
        ]
        return _Job(self.of.field, self.of.crop, self.method, pieces)

    def keep(self, parts: dict[str, bytes]) -> None:
        for part, data in parts.items():
            self.shelf.put_packed(f"{self.key}/{part}", data)

    def load(self, part: str) -> Any:
        data = self.shelf.get_packed(f"{self.key}/{part}")
        if data is None:
            self.keep(parts := _clean(self.job()))
            data = parts[part]
        return unpack(data)

    def records(self, scale: float) -> pd.DataFrame:
        records = self.load("records")
        return records.assign(yield_t_ha=records["yield_t_ha"] * scale)


def _harvest(stored: _Stored, as_of: dt.date, weighings: Weighings) -> Harvest | None:
    of, facts = stored.of, stored.load("facts")
    for subject, message in facts["notices"]:
        notify(subject, message)
    if facts["mean_t_ha"] is None:
        reasons = ", ".join(f"{count:,} for {why}" for why, count in facts["removed"].items())
        notify(of.label, f"no record of its log could be kept ({reasons}), so it has no harvest.")
        return None
    days, unlogged = stored.cutting.days, facts["unlogged_share"]
    all_dated = len(days) == len(stored.cutting.shares)
    known_on = days[-1] if all_dated else max([*days, of.window.end])
    being_cut = all_dated and unlogged > _UNFINISHED_SHARE and (as_of - known_on).days < _PAUSE_DAYS
    scale = 1.0 if being_cut else weighings.factor(of, facts["mean_t_ha"], unlogged)
    return Harvest(
        of=of,
        known_on=known_on,
        mean_t_ha=facts["mean_t_ha"] * scale,
        unlogged_share=unlogged,
        being_cut=being_cut,
        kept=facts["kept"],
        removed=facts["removed"],
        files=tuple(facts["files"]),
        key=digest(facts["map"], scale),
        load_map=lambda: stored.load("map") * np.float32(scale),
        load_unlogged=lambda: stored.load("unlogged"),
        load_records=lambda: stored.records(scale),
        corrections=Corrections(**facts["corrections"] | {"scale": scale}),
    )


def _clean(job: _Job) -> dict[str, bytes]:
    with collecting() as notices:
        records = join([_records(piece, job.crop) for piece in job.pieces])
    if len(job.pieces) > 1:
        records = records[~repeated(records)].reset_index(drop=True)
    grid, inside = job.field.grid, job.field.inside
    x, y = project(records["lon"].to_numpy(), records["lat"].to_numpy(), LON_LAT, grid.epsg)
    verdicts = clean_field(records, x, y, job.crop, job.method)
    kept = verdicts.kept
    yields = grid.average(x[kept], y[kept], verdicts.yields[kept])
    yields[~inside] = np.nan
    unlogged = inside & ~_widened(np.isfinite(grid.average(x, y, x)))
    facts = {
        "mean_t_ha": float(np.nanmean(yields)) if np.isfinite(yields).any() else None,
        "unlogged_share": unlogged.sum() / inside.sum(),
        "kept": kept.sum(),
        "removed": count_removed(verdicts.removed()),
        "files": records["file"].unique().tolist(),
        "map": digest(yields, grid.key),
        "corrections": dataclasses.asdict(verdicts.corrections),
        "notices": notices,
    }
    records = with_verdicts(records, verdicts.yields, verdicts.removed())
    parts = {"records": records, "map": yields, "unlogged": unlogged, "facts": facts}
    return {name: pack(part) for name, part in parts.items()}


def _records(piece: _Piece, crop: str | None) -> pd.DataFrame:
    records, numbers = unpack(piece.packed)
    if not (wanted := np.isin(numbers, [tally.number for tally in piece.wanted])).all():
        records = records[wanted]
    # A display turns mass into bushels by the crop that it was set to, right or wrong.
    logged = next((tally.crop for tally in piece.wanted if known_crop(tally.crop)), None)
    try:
        raw = standard_t_ha(records, piece.reading, crop, bushels_of=logged)
    except LogQuestion as error:
        error.monitor = piece.monitor
        raise
    return standardised(records, raw, piece.reading.file)


def _widened(pixels: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With the pixels beside them, since a header can be wider than a pixel."""
    around = np.pad(pixels, 1)
    return pixels | around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
