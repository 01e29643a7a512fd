"""A simulated piece of land through its seasons, and the true yield of any pixel in it."""

import copy
import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from yieldcast.core.grid import Grid, utm_epsg
from yieldcast.simulate.chance import Patches, stream
from yieldcast.simulate.climate import Weather, make_weather
from yieldcast.simulate.growth import BUCKETS_MM, Growth, Stands, grow, sow
from yieldcast.simulate.plan import Plan

DRIVERS = ("water", "fertility", "management", "unseen")
"""A pixel yields its crop's potential times the exponential of the sum of these."""

_MARGIN_M = 60
_AS_OF_DAYS_BEFORE_END = 80


class Soil(NamedTuple):
    capacity_mm: NDArray
    fertility: NDArray


class Tile(NamedTuple):
    """The ground that one scene covers. Each field lies whole in one tile, its home."""

    name: str
    grid: Grid
    station: int
    home_of: NDArray


@dataclass(frozen=True)
class World:
    plan: Plan
    parcels: pd.DataFrame
    """A row a field: field, farm, region, station, and `outline` in UTM."""
    weather: Weather
    stands: Stands
    growth: Growth
    richness: NDArray
    """By field: what decades of manure and lime have added to its fertility."""
    management: NDArray
    """Like `luck`, by season and field."""
    luck: NDArray

    @property
    def epsg(self) -> int:
        return utm_epsg(self.plan.lon, self.plan.lat)

    @property
    def as_of(self) -> dt.date:
        """A day of the last season on which every crop is growing and none is ripe."""
        calendar, plan = self.plan.calendar(), self.plan
        windows = [calendar.window(crop, plan.seasons[-1], plan.lat) for crop in plan.crops]
        return min(window.day_at(_AS_OF_DAYS_BEFORE_END) for window in windows)

    def soil(self, grid: Grid, owner: NDArray) -> Soil:
        """The lasting soil under each pixel, whose field `owner` gives."""
        depth = self._patches(grid, 130, "depth") * 0.75 + self._patches(grid, 700, "depth") * 0.6
        fertility = 0.05 * self._patches(grid, 90, "fertility") + 0.025 * depth
        capacity = np.clip(140 + 36 * depth, BUCKETS_MM[0], BUCKETS_MM[-1])
        return Soil(capacity, fertility + self.richness[owner])

    def harvest(self, grid: Grid, owner: NDArray, season: int) -> dict[str, NDArray]:
        """Maps of the true yield and of each driver. `season` counts from 0."""
        soil = self.soil(grid, owner)
        watered = Buckets.under(soil, owner).read(self.growth.watered[season])
        drivers = {
            "water": np.log(0.35 + 0.65 * watered),
            "fertility": soil.fertility,
            "management": self.management[season, owner],
            "unseen": self.luck[season, owner] + 0.04 * self._patches(grid, 60, "unseen", season),
        }
        potential = self.stands.traits(season, owner).potential_t_ha
        yields = potential * np.exp(sum(drivers.values()))
        return {"yield_t_ha": yields, **drivers, "capacity_mm": soil.capacity_mm}

    def owners(self, grid: Grid) -> NDArray:
        """The field that holds each pixel's centre, or -1."""
        outlines = self.parcels["outline"].to_numpy()
        owner, x, y = np.full(grid.shape, -1), grid.x, grid.y
        for field in np.flatnonzero(shapely.intersects(outlines, shapely.box(*grid.bounds))):
            left, bottom, right, top = outlines[field].bounds
            rows, columns = np.ix_((y > bottom) & (y < top), (x > left) & (x < right))
            # A copy, since the test prepares its shape, and threads must not share a prepared one.
            inside = shapely.contains_xy(copy.copy(outlines[field]), x[columns], y[rows])
            owner[rows, columns] = np.where(inside, field, owner[rows, columns])
        return owner

    def tiles(self) -> list[Tile]:
        outlines = self.parcels["outline"].to_numpy()
        places = self.parcels[["station"]].copy()
        places[["x", "y"]] = shapely.get_coordinates(shapely.centroid(outlines))
        by_station = places.groupby("station")
        places[["x", "y"]] = (places[["x", "y"]] - by_station.transform("min")) // self.plan.tile_m
        groups = places.groupby(["station", "y", "x"]).indices.values()
        return [
            Tile(f"tile{n:03d}", self._grid_over(outlines[own]), places["station"][own[0]], own)
            for n, own in enumerate(groups, start=1)
        ]

    def _grid_over(self, outlines: NDArray) -> Grid:
        """With corners on multiples of 20, as the coarser bands need."""
        edges = shapely.total_bounds(outlines) + _MARGIN_M * np.array([-1, -1, 1, 1])
        return Grid.around(tuple(np.round(edges / 20) * 20), self.epsg)

    def _patches(self, grid: Grid, across_m: float, *purpose: object) -> NDArray:
        return Patches.draw(stream(self.plan.seed, across_m, *purpose), across_m).on(grid)


class Buckets(NamedTuple):
    """Where pixels lie among the buckets of their fields."""

    below: NDArray
    beyond: NDArray

    @classmethod
    def under(cls, soil: Soil, owner: NDArray) -> "Buckets":
        position = np.interp(soil.capacity_mm, BUCKETS_MM, np.arange(len(BUCKETS_MM)))
        below = np.minimum(position.astype(int), len(BUCKETS_MM) - 2)
        return cls(owner * len(BUCKETS_MM) + below, (position - below).astype(np.float32))

    def read(self, by_field_and_bucket: NDArray) -> NDArray:
        low, high = (by_field_and_bucket.take(self.below + step) for step in (0, 1))
        return low + self.beyond * (high - low)


def make_world(plan: Plan, parcels: pd.DataFrame, crops: NDArray, elevations_m: NDArray) -> World:
    """Grow `crops` (season by field) under the weather of stations at `elevations_m`."""
    calendar, ends = plan.calendar(), (plan.seasons[0], plan.seasons[-1])
    windows = [calendar.window(crop, season, plan.lat) for crop in plan.crops for season in ends]
    days = pd.date_range(min(w.start for w in windows), max(w.end for w in windows))
    weather, stations = make_weather(plan, days, elevations_m), parcels["station"].to_numpy()
    stands = sow(plan, crops, weather, stations)
    growth = grow(stands, weather, stations, set(range(2, len(days), plan.revisit_days)))

    rng, (farm, farms) = stream(plan.seed, "farming"), pd.factorize(parcels["farm"])
    richness = rng.normal(0, 0.06, len(parcels))
    management = rng.normal(0, 0.05, len(farms))[farm] + rng.normal(0, 0.06, crops.shape)
    luck = rng.normal(0, 0.02, (len(crops), 1)) + rng.normal(0, 0.035, crops.shape)
    effects = (effect.astype(np.float32) for effect in (richness, management, luck))
    return World(plan, parcels, weather, stands, growth, *effects)
