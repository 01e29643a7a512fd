"""A closer look at one field: its harvests, its latest clear image, and how green it has been."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.features.profile import SIGNALS, profile
from yieldcast.imagery.archive import Archive
from yieldcast.imagery.series import Series
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.weather.quantities import day_number

_TRUE_COLOUR = ("B04", "B03", "B02")
_CLEAR_ENOUGH = 0.95
_SAME_GROUND = 0.3
_MOST_NEIGHBOURS, _MOST_SEASONS = 8, 4


class Greenness(NamedTuple):
    """A field's mean NDVI on each of its clear days."""

    unit: Unit
    days: NDArray[np.datetime64]
    ndvi: NDArray[np.float32]


class Photo(NamedTuple):
    day: dt.date
    reflectance: NDArray[np.float32]
    """Rows by columns by red, green and blue, on the field's grid; NaN under cloud."""


@dataclass(frozen=True)
class Inspection:
    photo: Photo | None
    own: Greenness
    neighbours: list[Greenness]
    """The nearest fields with the same crop in the same season."""
    earlier: list[Greenness]
    """The same ground in the seasons before, the latest first."""


def harvests_on(unit: Unit, forecast: Forecast) -> list[Unit]:
    """The measured yields of this ground up to the unit's season, the latest first."""

    def is_same(other: Unit) -> bool:
        if not (unit.boundary and other.boundary):
            return other.key[:2] == unit.key[:2] and (bool(unit.field) or other.crop == unit.crop)
        ours, theirs = unit.boundary.geometry, other.boundary.geometry
        return ours.intersects(theirs) and (ours & theirs).area > _SAME_GROUND * ours.area

    found = [other for other in forecast.measured if other.season <= unit.season and is_same(other)]
    return sorted(found, key=lambda other: -other.season)


def inspect(unit: Unit, forecast: Forecast, imagery: Archive) -> Inspection:
    """`unit` has a boundary. It is compared only with the fields that `forecast` shows."""
    neighbours = _neighbours(unit, forecast)
    earlier = [u for u in harvests_on(unit, forecast) if u.boundary and u.season < unit.season]
    earlier = earlier[:_MOST_SEASONS]
    imagery.fetch([(_field(one), one.window) for one in (unit, *neighbours, *earlier)])

    def series(one: Unit) -> Series:
        return imagery.stack(_field(one), one.window).open()

    def curves(units: Sequence[Unit]) -> list[Greenness]:
        return [_greenness(one, series(one), forecast.as_of) for one in units]

    seen = series(unit)
    own = _greenness(unit, seen, forecast.as_of)
    return Inspection(_photo(_field(unit), seen, own), own, curves(neighbours), curves(earlier))


def _field(unit: Unit) -> Field:
    return unit.ground[0][0]


def _neighbours(unit: Unit, forecast: Forecast) -> list[Unit]:
    shown = [*(forecast.units[row] for row in forecast.details.index), *forecast.measured]
    alike = {
        other.key: other for other in shown if other.boundary and other.key[2:] == unit.key[2:]
    }
    alike.pop(unit.key, None)
    here = np.array(_field(unit).position)
    nearest = sorted(alike.values(), key=lambda u: float(np.hypot(*(_field(u).position - here))))
    return nearest[:_MOST_NEIGHBOURS]


def _greenness(unit: Unit, series: Series, as_of: dt.date) -> Greenness:
    inside = _field(unit).inside
    seen = profile(series, inside, np.flatnonzero(inside)[:1])
    ndvi = seen.means[:, SIGNALS.index("NDVI")]
    clear = seen.clear_by(day_number(as_of)) & np.isfinite(ndvi)
    return Greenness(unit, series.days[clear], ndvi[clear])


def _photo(field: Field, series: Series, greenness: Greenness) -> Photo | None:
    """The latest of the clearest days that the cloud screen lets through."""
    if not (series.per_pixel and len(greenness.days) and set(_TRUE_COLOUR) <= set(series.bands)):
        return None
    passed = np.isin(series.days, greenness.days)
    colours = np.stack([series.band(band)[passed] for band in _TRUE_COLOUR], axis=-1)
    clear = np.isfinite(colours[:, field.inside]).mean(axis=(1, 2))
    latest = np.flatnonzero(clear >= min(_CLEAR_ENOUGH, clear.max()))[-1]
    return Photo(series.days[passed][latest].item(), colours[latest])
