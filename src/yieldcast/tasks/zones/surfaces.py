"""Which fields get zones, and the map that each is zoned by: its forecast, or its harvests."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.flags import Flag
from yieldcast.core.journal import notify
from yieldcast.harvest.harvest import Harvest
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.zones.drawing import is_flat
from yieldcast.tasks.zones.options import ZoneOptions

if TYPE_CHECKING:
    from yieldcast.tasks.forecast.result import Forecast

_SAME_GROUND = 0.5
_SLACK = 0.02  # A smaller overlap is only two neighbours drawn by hand.
_GAP_WORTH_TELLING = 0.1
_NAMES_LISTED = 8
_DOUBTS = (Flag.NO_CLEAR_SCENE, Flag.CLOUDY, Flag.UNVALIDATED)


class Surface(NamedTuple):
    field: Field
    season: int | None
    crop: str | None
    values: NDArray
    """On the field's grid, in any unit; NaN where nothing is known."""
    source: str


class PastHarvests:
    """Finished harvests, found by the ground that they lie on and not by its name."""

    def __init__(self, harvests: Sequence[Harvest]) -> None:
        self._all = [h for h in harvests if not h.being_cut and h.mean_t_ha > 0]
        self._tree = shapely.STRtree([harvest.of.field.geometry for harvest in self._all])

    def surface(self, field: Field) -> Surface | None:
        """Each map counts as shares of its own mean, so that all crops and years weigh alike."""
        total, count, seasons = np.zeros(field.grid.shape), np.zeros(field.grid.shape), set()
        unlogged = field.inside.copy()
        for harvest in self._under(field):
            grid = harvest.of.field.grid
            shares = field.grid.take(grid, harvest.load_map()) / harvest.mean_t_ha
            known = np.isfinite(shares) & field.inside
            if known.any():
                total[known] += shares[known]
                count += known
                seasons.add(harvest.of.season)
                logged = harvest.of.field.inside & ~harvest.load_unlogged()
                unlogged &= field.grid.take(grid, logged.astype(np.float32)) != 1
        if not seasons:
            return None
        if (gap := unlogged.sum() / field.inside.sum()) > _GAP_WORTH_TELLING:
            notify(field.label, f"no log covers {gap:.0%} of it. That ground counts as average.")
        values = np.divide(total, count, out=np.full(total.shape, np.nan), where=count > 0)
        source = f"harvest {', '.join(map(str, sorted(seasons)))}"
        return Surface(field, field.season, field.crop if field.season else None, values, source)

    def _under(self, field: Field) -> Iterator[Harvest]:
        for place in sorted(self._tree.query(field.geometry, predicate="intersects")):
            then = self._all[place].of.field.geometry
            if then.intersection(field.geometry).area > _SLACK * min(
                then.area, field.geometry.area
            ):
                yield self._all[place]


def harvest_surfaces(inputs: Inputs, options: ZoneOptions) -> Iterator[Surface]:
    """The boundaries of the season asked for, or else the latest that have come into force."""
    chosen = options.chosen(inputs.fields)
    fields = inputs.fields_in(options.season) if options.season else inputs.fields
    candidates = []
    for field in (field for field in fields if (field.farm, field.name) in chosen):
        begun = inputs.calendar.season_begun(field.crop, inputs.as_of, field.position[1])
        season = options.season or field.season or begun
        window = inputs.window(field, season)
        if options.season or not field.season or window.start <= inputs.as_of:
            candidates.append(FieldSeason(field, season, field.crop, window))
    latest = [candidates[place].field for place in _latest(candidates, inputs.as_of)]
    return _from_harvests(latest, PastHarvests(inputs.harvests))


def forecast_surfaces(forecast: "Forecast", options: ZoneOptions) -> Iterator[Surface]:
    """Past harvests stand in where they are asked for, or where the forecast has nothing to say."""
    units = [*(forecast.units[row] for row in forecast.details.index), *forecast.measured]
    rows = [*forecast.details.index, *[None] * len(forecast.measured)]
    mapped = [
        (FieldSeason(unit.boundary, unit.season, unit.crop, unit.window), row)
        for unit, row in zip(units, rows, strict=True)
        if unit.boundary
    ]
    chosen = options.chosen([where.field for where, _ in mapped])
    mapped = [
        (where, row)
        for where, row in mapped
        if where.key[:2] in chosen and options.season in (None, where.season)
    ]
    latest = [mapped[place] for place in _latest([where for where, _ in mapped], forecast.as_of)]
    standing = [row for _, row in latest if row is not None]
    harvested = [where.field for where, row in latest if row is None]
    past = PastHarvests(list(dict.fromkeys(u.harvest for u in forecast.measured if u.harvest)))
    if options.source == "harvests":
        yield from _from_harvests([where.field for where, _ in latest], past)
    elif standing:
        if harvested:
            notify("Zones", f"{_listed(harvested)}: harvested, so left out. See --from harvests.")
        yield from _from_forecast(forecast, standing, past if options.source == "auto" else None)
    elif harvested and options.source == "forecast":
        raise InputError(
            f"{_listed(harvested)}: harvested by {forecast.as_of}, so there is no forecast. Give "
            "an earlier --as-of, or --from harvests."
        )
    elif harvested:
        notify(_listed(harvested), "already harvested, with no forecast, so harvests are used.")
        yield from _from_harvests(harvested, past)


def _from_harvests(fields: list[Field], past: PastHarvests) -> Iterator[Surface]:
    unlogged = []
    for field in fields:
        if surface := past.surface(field):
            yield surface
        else:
            unlogged.append(field)
    if unlogged and len(unlogged) == len(fields):
        raise InputError(
            f"{_listed(unlogged)}: no finished combine log lies on this ground by the as-of date, "
            "so harvests give no zones. Use --from forecast, with an --as-of before the harvest."
        )
    if unlogged:
        notify("Zones", f"{_listed(unlogged)}: no combine log, so left out.")


def _from_forecast(
    forecast: "Forecast", rows: list[int], past: PastHarvests | None
) -> Iterator[Surface]:
    for row in rows:
        unit, layers = forecast.units[row], forecast.layers(row)
        if (field := unit.boundary) is None:
            continue
        values = layers.bands["yield"] if layers else np.full(field.grid.shape, np.nan)
        surface = Surface(field, unit.season, unit.crop, values, "forecast")
        if Flag.UNLOGGED_PART in unit.flags and unit.harvest:
            surface = _with_log(surface, unit.harvest)
        if past and is_flat(surface.values) and (logged := past.surface(field)):
            notify(field.label, "its forecast shows no pattern, so harvests are used.")
            yield surface._replace(values=logged.values, source=logged.source)
            continue
        for doubt in _DOUBTS:
            if doubt in forecast.details.at[row, "flags"].split(";"):
                notify("Zones" if doubt is Flag.UNVALIDATED else field.label, doubt.meaning)
        yield surface


def _with_log(surface: Surface, harvest: Harvest) -> Surface:
    """Each part over its own mean: the forecast's error in level would otherwise draw a zone."""
    notify(surface.field.label, "harvested, so its log is used, and the forecast for the rest.")
    known = np.isfinite(surface.values)
    shares = surface.values / max(surface.values[known].mean(), 1e-9) if known.any() else np.nan
    values = np.where(known, shares, harvest.load_map() / harvest.mean_t_ha)
    return surface._replace(values=values, source=f"harvest {harvest.of.season}, forecast")


def _latest(candidates: Sequence[FieldSeason], as_of: dt.date) -> list[int]:
    """The places of those that nothing later replaces, in name or on the ground."""
    ages = [
        (c.season, c.window.start <= as_of, c.window.start, -n) for n, c in enumerate(candidates)
    ]
    last = {c.key[:2]: c.season for c in sorted(candidates, key=lambda c: c.season)}
    places = [n for n, c in enumerate(candidates) if c.season == last[c.key[:2]]]
    shapes = np.array([candidates[n].field.geometry for n in places], object)
    covered = np.zeros(len(places))
    for one, other in shapely.STRtree(shapes).query(shapes, predicate="intersects").T:
        old, new = candidates[places[one]], candidates[places[other]]
        rivals = old.season < new.season or old.key[:2] == new.key[:2]
        if rivals and ages[places[one]] < ages[places[other]]:
            covered[one] += shapes[one].intersection(shapes[other]).area / shapes[one].area
    kept = [place for place, share in zip(places, covered, strict=True) if share < _SAME_GROUND]
    return sorted(kept, key=lambda place: candidates[place].key)


def _listed(fields: Sequence[Field]) -> str:
    more = f" and {len(fields) - _NAMES_LISTED} more" if len(fields) > _NAMES_LISTED else ""
    return ", ".join(field.label for field in fields[:_NAMES_LISTED]) + more
