"""What a day of weather holds, and the names and units under which it arrives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.names import fold

Position = tuple[float, float]
"""Longitude and latitude."""


class Unit(NamedTuple):
    """A value in this unit is `(value - zero) * scale` in ours. The first spelling is shown."""

    spellings: str
    scale: float = 1.0
    zero: float = 0.0


@dataclass(frozen=True, eq=False)
class Quantity:
    """`name` is its word in settings, and `column` its name, with our unit, in daily weather."""

    name: str
    column: str
    units: tuple[Unit, ...]
    lowest: float
    highest: float
    aliases: frozenset[str]

    @property
    def unit_names(self) -> tuple[str, ...]:
        return tuple(unit.spellings.split()[0] for unit in self.units)

    def unit(self, spelling: str) -> Unit | None:
        folded = fold(spelling)
        per_day = ("_per_day", "_day", "_day_1", "_d", "_d_1")
        forms = {folded.removesuffix(ending) for ending in per_day}
        return next((u for u in self.units if forms & set(map(fold, u.spellings.split()))), None)

    def convert(self, values: ArrayLike, unit: Unit) -> NDArray[np.float64]:
        """`values` in our unit. What no weather could be, such as -999, becomes NaN."""
        ours = (np.asarray(values, float) - unit.zero) * unit.scale
        return np.where((ours >= self.lowest) & (ours <= self.highest), ours, np.nan)


_DEGREES = (
    Unit("C degC deg_C oC celsius degrees_C"),
    Unit("F degF deg_F oF fahrenheit degrees_F", 5 / 9, 32),
    Unit("K kelvin", 1, 273.15),
    Unit("0.1C 0.1degC", 0.1),
)
_DEPTHS = (
    Unit("mm l/m2"),
    Unit("in inch inches", 25.4),
    Unit("cm", 10),
    Unit("m", 1000),
    Unit("0.1mm", 0.1),
)
_DURATIONS = (
    Unit("h hr hrs hour hours"),
    Unit("min minutes", 1 / 60),
    Unit("s sec seconds", 1 / 3600),
)
_ENERGIES = (
    Unit("MJ/m2 MJ MJ/m^2 MJ_m-2"),
    Unit("W/m2 W/m^2 W_m-2", 0.0864),
    Unit("kWh/m2 kW-hr/m^2", 3.6),
    Unit("Wh/m2", 0.0036),
    Unit("kJ/m2", 0.001),
    Unit("J/cm2", 0.01),
    Unit("J/m2", 1e-6),
)


def _temperature(name: str, words: str, others: str = "") -> Quantity:
    stems = ("t", "temp", "temperature", "air_temperature", "air_temp", "t2m", "temperature_2m")
    forms = ("{stem}_{word}", "{word}_{stem}", "{stem}{word}", "{word}{stem}", "{word}_{stem}_p1d")
    aliases = {f.format(stem=s, word=w) for f in forms for s in stems for w in words.split()}
    return Quantity(name, f"{name}_c", _DEGREES, -70, 60, frozenset({*aliases, *others.split()}))


def _named(words: str) -> frozenset[str]:
    return frozenset(words.split())


TEMP_MIN = _temperature("temp_min", "min minimum low", "tn tasmin")
TEMP_MEAN = _temperature(
    "temp_mean",
    "mean avg average mean_k",
    "temp temperature air_temperature temperature_2m t2m tg tas",
)
TEMP_MAX = _temperature("temp_max", "max maximum high", "tx tasmax")
RAIN = Quantity(
    "rain",
    "rain_mm",
    _DEPTHS,
    0,
    900,
    _named(
        "rain rainfall rain_sum daily_rain precip precipitation prcp prec ppt rr prectotcorr "
        "precipitation_sum total_precipitation total_precipitation_sum total_precip "
        "precipitation_amount sum_precipitation_amount_p1d"
    ),
)
SUNSHINE = Quantity(
    "sunshine",
    "sunshine_h",
    _DURATIONS,
    0,
    24,
    _named("sunshine sun sunshine_duration sum_duration_of_sunshine_p1d"),
)
RADIATION = Quantity(
    "radiation",
    "radiation_mj_m2",
    _ENERGIES,
    0,
    50,
    _named(
        "radiation rad srad radn solar solar_radiation global_radiation shortwave_radiation "
        "shortwave_radiation_sum allsky_sfc_sw_dwn surface_solar_radiation_downwards_sum "
        "mean_surface_downwelling_shortwave_flux_in_air_p1d"
    ),
)
# WMO's code for the state of the ground: 0 to 9 bare (4 frozen, 5 glazed), 10 to 19 ice or snow.
GROUND = Quantity(
    "ground", "ground_state", (Unit("code"),), 0, 19, _named("ground_state state_of_ground")
)

TEMPERATURES = (TEMP_MIN, TEMP_MEAN, TEMP_MAX)
QUANTITIES = (*TEMPERATURES, RAIN, SUNSHINE, RADIATION, GROUND)
COLUMNS = pd.Index([quantity.column for quantity in QUANTITIES])


@dataclass(frozen=True, eq=False)
class Days:
    """Weather at one place: a row of `values` for each of the rising day `numbers`."""

    numbers: NDArray[np.int64]
    values: NDArray[np.float64]

    @classmethod
    def of(cls, days: ArrayLike, readings: Mapping[Quantity, NDArray]) -> "Days":
        """From days as dates or ISO text, in any order, and readings in our units."""
        if any(np.shape(reading) != np.shape(days) for reading in readings.values()):
            raise ValueError("the readings are not one for each day")
        numbers, rows = np.unique(day_numbers(days), return_index=True)
        values = np.full((len(numbers), len(QUANTITIES)), np.nan)
        for quantity, reading in readings.items():
            values[:, QUANTITIES.index(quantity)] = reading[rows]
        return cls(numbers, values)

    def between(self, first: int, last: int) -> NDArray[np.float64]:
        """A row for every day from `first` to `last`, NaN where there is none."""
        start, stop = np.searchsorted(self.numbers, [first, last + 1])
        rows = blank(first, last)
        rows[self.numbers[start:stop] - first] = self.values[start:stop]
        return rows


def blank(first: int, last: int) -> NDArray[np.float64]:
    return np.full((max(last - first + 1, 0), len(QUANTITIES)), np.nan)


def day_numbers(days: ArrayLike) -> NDArray[np.int64]:
    """Days since 1970."""
    return np.asarray(days, "datetime64[D]").astype(np.int64)


def day_number(day: object) -> int:
    return int(np.datetime64(str(day), "D").astype(np.int64))


def iso(number: int) -> str:
    return str(np.datetime64(int(number), "D"))


def year_parts(first: int, last: int) -> list[tuple[int, int, int]]:
    """The year, first day and last day of each calendar year's share of a span."""
    years = range(int(iso(first)[:4]), int(iso(last)[:4]) + 1) if first <= last else ()
    return [
        (year, max(first, day_number(f"{year}-01-01")), min(last, day_number(f"{year}-12-31")))
        for year in years
    ]
