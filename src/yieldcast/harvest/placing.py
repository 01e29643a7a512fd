"""Which field, season and crop each piece of a log belongs to, from what was known by a date."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yieldcast.core.crops import known_crop
from yieldcast.core.dates import years_in
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Calendar
from yieldcast.harvest.ledger import LogEntry
from yieldcast.harvest.logs.sheet import question
from yieldcast.harvest.pauses import MONTHS_APART_DAYS, regrows
from yieldcast.harvest.pieces import PLOT_M, UNDATED, Tally
from yieldcast.harvest.weighing import same_crop

_PLOT_HA = PLOT_M**2 / 10_000
_LEAST_SHARE, _ENOUGH_HA = 0.1, 0.5
_FEWEST_RECORDS = 10
_NOTABLE_SHARE = 0.1
_USUAL_HARVEST_HORIZON = 30


class Share(NamedTuple):
    """A tally, with the log that it is of."""

    log: LogEntry
    tally: Tally
    day: dt.date | None


@dataclass(frozen=True, eq=False)
class Cutting:
    """One crop's records on one boundary, with no long pause among them."""

    shares: list[Share]

    @property
    def days(self) -> list[dt.date]:
        return sorted(share.day for share in self.shares if share.day)

    @property
    def crop(self) -> str | None:
        named = Counter[str]()
        for share in self.shares:
            named[share.tally.crop] += share.tally.records
        return next((crop for crop, _ in named.most_common() if crop), None)

    @property
    def plots(self) -> set[int]:
        return {plot for share in self.shares for plot in share.tally.plots}

    def repeats(self, other: "Cutting") -> bool:
        """Months apart on the same ground; else it is one harvest that weather interrupted."""
        shared = len(self.plots & other.plots)
        smaller = min(len(self.plots), len(other.plots))
        return bool(self.days and other.days) and 2 * shared >= smaller

    def known_by(self, as_of: dt.date, of: FieldSeason) -> "Cutting":
        """Undated records become known at the end of their season."""
        return Cutting([share for share in self.shares if share.day or of.window.end <= as_of])


def place(
    logs: Sequence[LogEntry], fields: Sequence[Field], calendar: Calendar, as_of: dt.date
) -> list[tuple[FieldSeason, Cutting]]:
    on_ground, totals = defaultdict(list), Counter[LogEntry]()
    for log in logs:
        days = {day: _believed(log, day) for day in {*log.days, *(t.day for t in log.tallies)}}
        known = {day for day, date in days.items() if date is None or date <= as_of}
        totals[log] = sum(count for day, count in log.days.items() if day in known)
        for tally in log.tallies:
            if tally.day in known:
                on_ground[tally.ground].append(Share(log, tally, days[tally.day]))
    namesakes = defaultdict(list)
    for field in fields:
        namesakes[field.farm, field.name].append(field)
    placed: dict[tuple, tuple[FieldSeason, Cutting]] = {}
    for field in fields:
        if field.ground in on_ground:
            placer = _Placer(field, namesakes[field.farm, field.name], calendar)
            shares = list(_without_strays(on_ground[field.ground], field, totals))
            for of, cutting in placer.harvests(shares):
                placed.setdefault(of.key, (of, cutting))
    _tell_of_unplaced(totals, [cutting for _, cutting in placed.values()])
    known_by_now = ((of, cutting.known_by(as_of, of)) for of, cutting in placed.values())
    return [(of, cutting) for of, cutting in known_by_now if cutting.shares]


def _believed(log: LogEntry, day: int) -> dt.date | None:
    """The day, unless it has not come yet and `season` says when the harvest really was."""
    if day == UNDATED:
        return None
    date = dt.date.fromordinal(day)
    if date <= dt.date.today() + dt.timedelta(days=1):
        return date
    if log.settings.season is None:
        advice = "If its clock was wrong, set `season`."
        notify(log.reading.file, f"it has records dated in the future, in {date.year}. {advice}")
    return None if log.settings.season else date


def _without_strays(shares: list[Share], field: Field, totals: Counter) -> Iterator[Share]:
    """Not a neighbour's pass along the boundary, nor fixes that jumped in from next door."""
    visits = defaultdict(list)
    for share in shares:
        visits[share.log, share.tally.crop, share.tally.season].append(share)
    for (log, *_), together in visits.items():
        for cutting in _by_pause(together):
            count = sum(share.tally.records for share in cutting.shares)
            mostly_here = count >= max(totals[log] / 2, _FEWEST_RECORDS)
            enough = min(_LEAST_SHARE * field.area_ha, _ENOUGH_HA)
            if mostly_here or len(cutting.plots) * _PLOT_HA >= enough:
                yield from cutting.shares


def _by_pause(shares: list[Share]) -> Iterator[Cutting]:
    run: list[Share] = []
    for share in sorted(shares, key=lambda share: share.day or dt.date.min):
        last = run[-1].day if run else share.day
        if (last is None) != (share.day is None) or (
            last and share.day and (share.day - last).days > MONTHS_APART_DAYS
        ):
            yield Cutting(run)
            run = []
        run.append(share)
    if run:
        yield Cutting(run)


def _by_crop(cutting: Cutting) -> list[Cutting]:
    """Records that name no crop go with the commonest."""
    crops: dict[str | None, list[Share]] = {cutting.crop: []}
    for share in cutting.shares:
        own = share.tally.crop
        crops.setdefault(next((c for c in crops if same_crop(c, own)), own), []).append(share)
    return [Cutting(shares) for shares in crops.values()]


def _tell_of_unplaced(totals: Counter, cuttings: list[Cutting]) -> None:
    placed = Counter[LogEntry]()
    for share in (share for cutting in cuttings for share in cutting.shares):
        placed[share.log] += share.tally.records
    strays = 0
    for log, total in totals.items():
        if total - placed[log] <= _NOTABLE_SHARE * total:
            strays += max(total - placed[log], 0)
        else:
            part = f"{1 - placed[log] / total:.0%} of its records lie" if placed[log] else "it lies"
            notify(
                log.reading.file,
                f"{part} outside every field of its season, and that is left out. Add the "
                "boundary, or check the log's `crs` and which of its columns is the longitude.",
            )
    if strays:
        share_of_all = f"{strays:,} of {totals.total():,} records with grain"
        notify("Combine logs", f"{share_of_all} lie outside their field, and are left out.")


@dataclass(frozen=True)
class _Placer:
    """The decisions for one boundary. `namesakes` are all the rows of its farm and name."""

    field: Field
    namesakes: list[Field]
    calendar: Calendar

    def harvests(self, shares: list[Share]) -> Iterator[tuple[FieldSeason, Cutting]]:
        seasons = defaultdict(list)
        for cutting in self._cuttings(shares):
            season = self._season(cutting)
            if self._owner(cutting, season) is self.field:
                seasons[season].append(cutting)
        for season, cuttings in sorted(seasons.items()):
            for crop, cutting in self._crops(season, cuttings).items():
                yield self._field_season(season, crop), cutting

    def _cuttings(self, shares: list[Share]) -> Iterator[Cutting]:
        undated = defaultdict(list)
        for share in shares:
            if share.day is None:
                undated[self._stated_season(share)].append(share)
        dated = _by_pause([share for share in shares if share.day])
        for cutting in (*dated, *map(Cutting, undated.values())):
            yield from _by_crop(cutting)

    def _stated_season(self, share: Share) -> int:
        listed = {row.season for row in self.namesakes}
        file = share.log.reading.file
        years = next(filter(None, map(years_in, reversed(file.split("/")))), [])
        only = listed.pop() if len(listed) == 1 else None
        season = share.log.settings.season or share.tally.season or only
        if season or len(years) == 1:
            return season or years[0]
        doubt = "it has no dates, so its season (harvest year) is unknown"
        raise question(file, doubt, "season")

    def _season(self, cutting: Cutting) -> int:
        if not cutting.days:
            return self._stated_season(cutting.shares[0])
        crop = cutting.crop if known_crop(cutting.crop or "") else self.field.crop
        return self.calendar.season_harvested(crop, cutting.days[0], self.field.position[1])

    def _owner(self, cutting: Cutting, season: int) -> Field | None:
        """The row that the records go to, among those of this name on this ground."""
        rows = [row for row in self.namesakes if row.season == season]
        rows = rows or [row for row in self.namesakes if row.season is None]
        rows = [row for row in rows if self._shares_ground(row)]
        if len(rows) > 1 and not cutting.days and not cutting.crop:
            log, crops = cutting.shares[0].log, tuple(row.crop or "" for row in rows)
            doubt = f"it names no crop or date, and {self.field.label} has two crops in {season}"
            raise question(log.reading.file, doubt, "crop", crops)
        return min(rows, key=lambda row: self._misfit(row.crop, cutting, season), default=None)

    def _shares_ground(self, other: Field) -> bool:
        if other.ground == self.field.ground:
            return True
        mine = self.field.geometry
        return mine.intersection(other.geometry).area > min(mine.area, other.geometry.area) / 2

    def _misfit(self, crop: str | None, cutting: Cutting, season: int) -> tuple[bool, int]:
        """How badly `crop` suits the records: by name, then by days from its usual harvest."""
        window = self.calendar.window(crop, season, self.field.position[1])
        usual = window.day_at(_USUAL_HARVEST_HORIZON)
        days_off = abs((cutting.days[0] - usual).days) if cutting.days else 0
        return not same_crop(crop, cutting.crop), days_off

    def _crops(self, season: int, cuttings: list[Cutting]) -> dict[str | None, Cutting]:
        """The best-suited cutting takes the boundary's crop, and the others keep their own."""
        main, *others = sorted(cuttings, key=lambda c: self._misfit(self.field.crop, c, season))
        crops = {self._main_crop(season, main): main}
        for cutting in others:
            crop = next((c for c in crops if same_crop(c, cutting.crop)), cutting.crop)
            if crop in crops and not regrows(crop) and cutting.repeats(crops[crop]):
                if cutting.crop or None in crops:
                    left_out = f"the harvest of {cutting.days[0]} is left out"
                    notify(f"{self.field.label}, {season}", f"one crop was cut twice; {left_out}.")
                    continue
                crop = None
            crops[crop] = Cutting([*crops.get(crop, Cutting([])).shares, *cutting.shares])
        return crops

    def _main_crop(self, season: int, cutting: Cutting) -> str | None:
        listed, logged = self.field.crop, cutting.crop
        if not listed or same_crop(listed, logged) or not known_crop(logged or ""):
            return listed or logged
        crop = listed if self.field.season else logged
        message = f"its boundary says {listed} and its log says {logged}. It is taken as {crop}."
        notify(f"{self.field.label}, {season}", message)
        return crop

    def _field_season(self, season: int, crop: str | None) -> FieldSeason:
        sown = self.field.sown if self.field.crop in (None, crop) else None
        window = self.calendar.window(crop, season, self.field.position[1], sown)
        return FieldSeason(self.field, season, crop, window)
