"""The crop model: degree days set the stage, and a bucket of soil water sets the stress.

The bucket is run for a few sizes under each field. A pixel lies between two of them, which makes
the daily loop's cost depend on the number of fields and not on their area.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from yieldcast.simulate.chance import stream
from yieldcast.simulate.climate import Weather
from yieldcast.simulate.cultivars import CULTIVARS, Cultivar
from yieldcast.simulate.plan import Plan

BUCKETS_MM = np.linspace(50, 230, 7)
_RIPE_DAYS_BEFORE_END = 42
_WILTING_DAYS = 18


@dataclass(frozen=True)
class Stands:
    """Every crop that is grown. Arrays have a row a season and a column a field."""

    crop: NDArray
    cultivar: NDArray
    """A last axis holds the numbers of a `Cultivar`, varied a little for each stand."""
    sown: NDArray
    """Like `harvested`, a position in the weather's days."""
    harvested: NDArray
    degree_days: NDArray
    """From sowing to ripeness."""

    def traits(self, season: NDArray | int, field: NDArray | slice) -> Cultivar:
        """A cultivar whose every number is an array."""
        return Cultivar(*np.moveaxis(self.cultivar[season, field], -1, 0))


@dataclass(frozen=True)
class Canopy:
    """Each field on one day. `health` has a column for each bucket."""

    season: NDArray
    leaf_area: NDArray
    """Green leaf area on average ground with no want of water."""
    straw: NDArray
    """The share of the ground under ripe crop or stubble."""
    stage: NDArray
    health: NDArray


@dataclass(frozen=True)
class Growth:
    canopies: dict[int, Canopy]
    watered: NDArray
    """By season, field and bucket: the share of its thirst that the crop met around flowering."""


def sow(plan: Plan, crops: NDArray, weather: Weather, stations: NDArray) -> Stands:
    """Sow `crops` (season by field) so that in an average year they ripen at the usual time."""
    rng = stream(plan.seed, "sowing")
    usual = np.array([[CULTIVARS[crop] for crop in season] for season in crops], np.float32)
    spread = Cultivar(0, 4, 0.25, 0.018, 0.015, 0.015, 0.07, 0.22, 0.02, 0)
    cultivar = (usual + rng.normal(size=usual.shape) * spread).astype(np.float32)
    normal, actual = _degree_days(weather.normal_c), _degree_days(weather.temp_c)
    sown, harvested = np.zeros((2, *crops.shape), int)
    needed = np.zeros(crops.shape)
    for row, season in enumerate(plan.seasons):
        start, end = _window_days(plan, crops[row], season, weather.days)
        # A crop whose season opens in late winter waits for the soil to warm.
        wait = np.where(weather.normal_c[start, stations] < 4, 20, 0)
        planned = start + wait + np.maximum(Cultivar(*cultivar[row].T).sown_after_days, 1)
        sown[row] = np.maximum(planned, harvested[row - 1] + 3)
        ripe = end - _RIPE_DAYS_BEFORE_END + rng.integers(-3, 4, len(end))
        needed[row] = normal[ripe, stations] - normal[sown[row], stations]
        ripened = (actual[:, stations] < actual[sown[row], stations] + needed[row]).sum(axis=0)
        harvested[row] = np.minimum(ripened + rng.integers(4, 13, len(end)), end - 3)
    return Stands(crops, cultivar, sown, harvested, needed)


def grow(stands: Stands, weather: Weather, stations: NDArray, seen_on: set[int]) -> Growth:
    """Run every day, keeping the canopies of the days in `seen_on`."""
    fields = np.arange(len(stations))
    warmth, evaporation = _degree_days(weather.temp_c), weather.evaporation_mm
    water = np.tile(0.6 * BUCKETS_MM, (len(fields), 1))
    health = np.ones_like(water)
    quenched, thirst = np.zeros((2, len(stands.sown), *water.shape))
    canopies = {}
    for day in range(len(weather.days)):
        season = np.maximum((stands.sown <= day).sum(axis=0) - 1, 0)
        now, traits = (season, fields), stands.traits(season, fields)
        since_sowing = warmth[day, stations] - warmth[stands.sown[now], stations]
        stage = since_sowing / stands.degree_days[now]
        since_harvest = day - stands.harvested[now]
        leaf_area = _leaf_area(traits, stage) * (since_harvest < 0)

        demand = (evaporation[day, stations] * (1.15 - 0.9 * np.exp(-0.6 * leaf_area)))[:, None]
        supply = np.minimum(water / (0.5 * BUCKETS_MM), 1)
        water = np.minimum(
            water + weather.rain_mm[day, stations, None] - demand * supply, BUCKETS_MM
        )
        health = health + (supply - health) / _WILTING_DAYS
        matters = demand * np.exp(-(((stage - traits.flowers) / 0.2) ** 2))[:, None]
        quenched[now] += matters * supply
        thirst[now] += matters
        if day in seen_on:
            ripe = 0.85 * expit((stage - traits.fades) / 0.04)
            straw = np.where(since_harvest < 0, ripe, 0.65 * expit((25 - since_harvest) / 6))
            canopies[day] = Canopy(season, leaf_area, straw, stage, health.astype(np.float32))
    return Growth(canopies, (quenched / thirst).astype(np.float32))


def _leaf_area(traits: Cultivar, stage: NDArray) -> NDArray:
    emerged = np.clip((stage - 0.04) / 0.12, 0, 1)
    grown = 0.06 + 0.94 * expit((stage - traits.closes) / 0.055)
    return traits.peak_leaf_area * emerged * grown * expit((traits.fades - stage) / 0.04)


def _degree_days(temp_c: NDArray) -> NDArray:
    return np.maximum(temp_c, 0).cumsum(axis=0)


def _window_days(plan: Plan, crops: NDArray, season: int, days: pd.DatetimeIndex) -> NDArray:
    """The first and the last day of each field's season, as two rows."""
    names, which = np.unique(crops, return_inverse=True)
    windows = [plan.calendar().window(str(name), season, plan.lat) for name in names]
    first = days[0].date()
    return np.array([((w.start - first).days, (w.end - first).days) for w in windows])[which].T
