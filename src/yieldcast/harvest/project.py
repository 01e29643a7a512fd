"""A project's combine logs, placed in their fields, cleaned and averaged on the grid."""

import dataclasses
import datetime as dt
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from yieldcast.core.digest import digest
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.journal import notify
from yieldcast.core.packing import unpack
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.harvest import HarvestSettings, Method
from yieldcast.core.shelf import Shelf
from yieldcast.core.store import Store
from yieldcast.core.workers import each
from yieldcast.harvest.cleaner.verdicts import Corrections
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.ledger import Ledger
from yieldcast.harvest.mapping import MapJob, Piece, map_harvest
from yieldcast.harvest.pauses import RAIN_DAYS, regrows
from yieldcast.harvest.placing import Cutting, place
from yieldcast.harvest.weighing import Weighings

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
    cleaned = each(map_harvest, (one.job() for one in stale), "Cleaning harvests", total=len(stale))
    for one, parts in zip(stale, cleaned, strict=True):
        one.keep(parts)
    weighings = Weighings(weighed)
    harvests = (_harvest(one, as_of, weighings) for one in stored)
    return [harvest for harvest in harvests if harvest]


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

    def job(self) -> MapJob:
        wanted = defaultdict(list)
        for log, tally, _ in self.cutting.shares:
            wanted[log, tally.piece].append(tally)
        pieces = [
            Piece(log.reading, self.ledger.piece(name), tallies)
            for (log, name), tallies in wanted.items()
        ]
        return MapJob(self.of.field, self.of.crop, self.method, pieces)

    def keep(self, parts: dict[str, bytes]) -> None:
        for part, data in parts.items():
            self.shelf.put_packed(f"{self.key}/{part}", data)

    def load(self, part: str) -> Any:
        data = self.shelf.get_packed(f"{self.key}/{part}")
        if data is None:
            self.keep(parts := map_harvest(self.job()))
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
    paused = unlogged > _UNFINISHED_SHARE and (as_of - known_on).days < RAIN_DAYS
    being_cut = all_dated and (paused or (regrows(of.crop) and as_of < of.window.end))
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
