"""A season's weather as a few numbers, each known by its horizon.

Training has few seasons, so the set is small. Nothing is a plain sum over the days that happen to
be there, since a gap or a service's lag would then read as drought or cold.
"""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.seasons import Window
from yieldcast.weather.quantities import COLUMNS, Days, day_number, day_numbers

GROWTH_C = 5.0
HEAT_C = 30.0
DRY_MM = 1.0
_WARM_RUN_DAYS = 5
_BRIDGED_DAYS = 14
_FEWEST_DAYS = 7
_KNOWN_SHARE = 0.7
_FROZEN_OR_SNOW = (4, 5, *range(10, 20))

# Where each part begins: days before the season's end, but at most this share of a short season.
_SPRING, _MID, _LATE, _HARVEST = (240, 1.0), (135, 0.7), (75, 0.4), (20, 0.1)


class Words(NamedTuple):
    """How an explanation speaks of a feature, and of more and less of it."""

    phrase: str
    more: str = "higher"
    less: str = "lower"


WEATHER_WORDS = {
    "degree_days": Words("warmth accumulated this season"),
    "growth_start": Words("start of spring growth", "later", "earlier"),
    "rain_early": Words("rain early in the season"),
    "rain_mid": Words("rain in mid-season"),
    "rain_late": Words("rain late in the season"),
    "rain_last_month": Words("rain in the last month"),
    "temp_mid": Words("temperature in mid-season"),
    "temp_late": Words("temperature late in the season"),
    "radiation": Words("sunlight from mid-season on", "stronger", "weaker"),
    "sunshine": Words("hours of sunshine from mid-season on", "more", "fewer"),
    "heat_days": Words("days of 30 °C or above", "more", "fewer"),
    "dry_spell": Words("longest dry spell", "longer", "shorter"),
    "frost_days": Words("frosts after growth began", "more", "fewer"),
    "frozen_days": Words("days of snow or frozen ground", "more", "fewer"),
}
SOIL_WORDS = {
    "soil_clay": Words("clay in the topsoil", "more", "less"),
    "soil_sand": Words("sand in the topsoil", "more", "less"),
    "soil_carbon": Words("organic carbon in the topsoil", "more", "less"),
    "soil_ph": Words("topsoil pH"),
    "elevation": Words("elevation"),
    "relative_elevation": Words("height within the field"),
    "slope": Words("slope", "steeper", "gentler"),
}
_FEATURES = pd.Index(list(WEATHER_WORDS))
STEP_COLUMNS = (*COLUMNS[:5], "degree_days", "ground_state")


def weather_features(daily: pd.DataFrame, window: Window, horizons: Sequence[int]) -> pd.DataFrame:
    """A row for each horizon, from the days up to `window.day_at(horizon)` alone.

    The columns are the keys of `WEATHER_WORDS`. One is NaN until its stage is a week old, and where
    too few of its days are known. Rain is in mm a day, and `growth_start` in days from the
    season's end, so that both compare between seasons of different length.
    """
    length = (window.end - window.start).days + 1
    low, mean, high, rain, sunshine, radiation, ground = _columns(daily, window.start, length)
    spring, mid, late, harvest = (
        length - min(days, int(share * length)) for days, share in (_SPRING, _MID, _LATE, _HARVEST)
    )
    # The days that each horizon has seen. Weather after the usual harvest grows no grain.
    now = np.clip(length - np.asarray(horizons, int), 0, harvest)
    mean = _bridged(mean)
    growth = _growth_start(mean, spring)
    began = np.minimum(growth, now)
    watched = _mean(mean, spring, began, fewest=1) * 0  # NaN if the start may have gone unseen.
    features = {
        "degree_days": _total(np.maximum(mean - GROWTH_C, 0), 0, now),
        "growth_start": began - length + watched,
        "rain_early": _mean(rain, 0, np.minimum(now, mid)),
        "rain_mid": _mean(rain, mid, np.minimum(now, late)),
        "rain_late": _mean(rain, late, now),
        "rain_last_month": _mean(rain, np.maximum(now - 30, 0), now),
        "temp_mid": _mean(mean, mid, np.minimum(now, late)),
        "temp_late": _mean(mean, late, now),
        "radiation": _mean(radiation, mid, now),
        "sunshine": _mean(sunshine, mid, now),
        "heat_days": _days_when(high >= HEAT_C, high, spring, now),
        "dry_spell": _longest_run(rain < DRY_MM, mid, now) + _mean(rain, mid, now) * 0,
        "frost_days": _days_when(low < 0, low, began, now) + watched,
        "frozen_days": _days_when(np.isin(ground, _FROZEN_OR_SNOW), ground, 0, now),
    }
    values = np.column_stack(list(features.values()))
    return pd.DataFrame(values, pd.Index(horizons, name="horizon"), _FEATURES, copy=False)


def weather_steps(
    daily: pd.DataFrame, first: dt.date, steps: int, days_per_step: int = 1
) -> pd.DataFrame:
    """The farm-scale study's weather: a row a step from `first`, each the mean of its known days.

    The published shapes are 214 days, or 30 weeks, from 1 March. The columns are `STEP_COLUMNS`.
    """
    low, mean, high, rain, sunshine, _, ground = _columns(daily, first, steps * days_per_step)
    starts = np.arange(steps) * days_per_step
    columns = (low, mean, high, rain, sunshine, np.maximum(mean - GROWTH_C, 0), ground)
    means = [_mean(column, starts, starts + days_per_step, fewest=1, share=0) for column in columns]
    days = pd.date_range(first, periods=steps, freq=f"{days_per_step}D", name="day")
    return pd.DataFrame(np.column_stack(means), days, list(STEP_COLUMNS))


def _columns(daily: pd.DataFrame, first: dt.date, length: int) -> NDArray[np.float64]:
    """Each quantity on `length` days from `first`. Min and max stand in for a missing mean."""
    if not daily.columns.equals(COLUMNS):
        daily = daily.reindex(columns=COLUMNS)
    start = day_number(first)
    days = Days(day_numbers(daily.index.to_numpy()), daily.to_numpy(float))
    columns = days.between(start, start + length - 1).T
    low, mean, high = columns[:3]
    np.copyto(mean, (low + high) / 2, where=np.isnan(mean))
    return columns


def _mean(
    values: NDArray,
    start: ArrayLike,
    stop: ArrayLike,
    fewest: int = _FEWEST_DAYS,
    share: float = _KNOWN_SHARE,
) -> NDArray[np.float64]:
    """The mean of the known values in each `[start:stop]`, if there are enough of them."""
    known = ~np.isnan(values)
    running = np.zeros((2, len(values) + 1))
    np.cumsum([np.where(known, values, 0), known], axis=1, out=running[:, 1:])
    start, stop = np.atleast_1d(start, stop)
    total, count = running[:, stop] - running[:, start]
    enough = count >= np.maximum(share * (stop - start), fewest)
    return total / np.where(enough, count, np.nan)


def _total(values: NDArray, start: ArrayLike, stop: NDArray) -> NDArray[np.float64]:
    """Stricter than a mean, since a long gap in one part of the year is unlike the rest of it."""
    return _mean(values, start, stop, fewest=1, share=0.9) * (stop - start)


def _days_when(
    happened: NDArray, measured: NDArray, start: ArrayLike, stop: NDArray
) -> NDArray[np.float64]:
    return _total(_bridged(np.where(np.isnan(measured), np.nan, happened)), start, stop)


def _bridged(values: NDArray) -> NDArray[np.float64]:
    """A missing day is like the known days of the fortnight before it. None after it are used."""
    missing = np.flatnonzero(np.isnan(values))
    values = values.copy()
    values[missing] = _mean(values, np.maximum(missing - _BRIDGED_DAYS, 0), missing, 3, share=0)
    return values


def _runs(happened: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For each day, how many days in a row it has happened."""
    days = np.arange(1, len(happened) + 1)
    return days - np.maximum.accumulate(np.where(happened, 0, days))


def _longest_run(happened: NDArray[np.bool_], start: int, stop: NDArray) -> NDArray[np.int64]:
    longest = np.maximum.accumulate(np.append(0, _runs(happened[start:])))
    return longest[np.maximum(stop - start, 0)]


def _growth_start(mean: NDArray, spring: int) -> int:
    """The days gone by at the end of the first warm run from `spring` on; all, if none comes."""
    ends = np.flatnonzero(_runs(mean[spring:] > GROWTH_C) >= _WARM_RUN_DAYS)
    return spring + int(ends[0]) + 1 if len(ends) else len(mean)
