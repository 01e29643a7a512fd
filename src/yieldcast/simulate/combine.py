"""Combine logs. Most faults follow from the physics: yield is late grain flow over swept area."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from yieldcast.core.crops import crop_named
from yieldcast.core.files import atomic
from yieldcast.core.grid import LON_LAT, PIXEL_M, Grid, transformer
from yieldcast.core.workers import each
from yieldcast.simulate.chance import stream
from yieldcast.simulate.plan import FarmPlan
from yieldcast.simulate.route import SWATH_M, Route, passes_over, route_through
from yieldcast.simulate.truth import RECORDS, log_name
from yieldcast.simulate.world import World

FAULTS = (
    "stray position",
    "header up",
    "stop",
    "spike",
    "overlap",
    "pass start",
    "pass end",
    "partial swath",
    "speed change",
)
"""A record with several is named for the first."""

_CRUISE_M_S = 1.7
_THRESHING_S = 2.0  # Grain cut in one instant reaches the sensor spread over about this long.
_SECONDS_BETWEEN_STOPS = 1500
_SECONDS_BETWEEN_JOLTS = 500
_SPIKE_SHARE = 0.004
_STRAY_SHARE = 0.002
_DISTORTED = 0.12
_DECIMALS = {"lon": 7, "lat": 7, "yield_t_ha": 2, "moisture": 1, "distance_m": 2}
_TRUTH = ["true_t_ha", "fault", "gain"]

Columns = dict[str, NDArray]


def write_logs(world: World, plan: FarmPlan, folder: Path) -> None:
    """A log for each field and logged season, and beside the truth what each record should be."""
    seasons = [plan.seasons.index(season) for season in plan.seasons_with_logs]
    jobs = [(season, field) for season in seasons for field in range(plan.fields)]
    list(each(functools.partial(_write_log, world, plan, folder), jobs, "Simulating harvests"))


def _write_log(world: World, plan: FarmPlan, folder: Path, job: tuple[int, int]) -> None:
    season, field = job
    log = _log(world, plan, season, field)
    name = log_name(world.parcels["field"][field], plan.seasons[season])
    table = pa.table({c: v.round(_DECIMALS[c]) if c in _DECIMALS else v for c, v in log.items()})
    plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with atomic(folder / "harvest" / f"{name}.csv") as draft, draft.open("wb") as file:
        logged = table.drop_columns(_TRUTH)
        file.write(",".join(logged.column_names).encode() + b"\n")
        pyarrow.csv.write_csv(logged, file, plain)
    with atomic(folder / RECORDS / f"{name}.parquet") as draft:
        pyarrow.parquet.write_table(table.select(_TRUTH), draft)


def _log(world: World, plan: FarmPlan, season: int, field: int) -> Columns:
    rng, outline = stream(plan.seed, "log", season, field), world.parcels["outline"][field]
    grid = Grid.around(outline.bounds, world.epsg)
    yields = world.harvest(grid, np.full(grid.shape, field), season)["yield_t_ha"]

    def yield_at(x: NDArray, y: NDArray) -> NDArray:
        at = [(grid.y[0] - y) / PIXEL_M, (x - grid.x[0]) / PIXEL_M]
        return ndimage.map_coordinates(yields, at, order=1, mode="nearest")

    passes = passes_over(rng, outline)
    shared = (field + season) % 3 == 0 and len(passes) > 5
    handover = round(0.6 * len(passes)) if shared else len(passes)
    crop = str(world.stands.crop[season, field])
    morning = world.weather.days[world.stands.harvested[season, field]] + pd.Timedelta(hours=10)
    moisture = (crop_named(crop).moisture or 14) + rng.normal(-0.6, 0.8)
    shifts = [(0, handover, 1.0), (handover, len(passes), 1 + plan.second_combine_error)]
    logs = []
    for machine, (first, last, gain) in enumerate(shifts[: 1 + shared], start=1):
        log = _drive(rng, plan, route_through(passes[first:last], first + 1), yield_at, gain)
        count = len(log["x"])
        lon, lat = transformer(world.epsg, LON_LAT).transform(log.pop("x"), log.pop("y"))
        labels = {"machine": np.full(count, f"combine {machine}"), "crop": np.full(count, crop)}
        front = {
            "lon": lon,
            "lat": lat,
            "time": _times(morning, count, plan.record_s),
            "yield_t_ha": log.pop("yield_t_ha"),
            "moisture": moisture + 0.5 * _wander(rng, count, 60),
        }
        logs.append(front | log | labels)
    return {column: np.concatenate([log[column] for log in logs]) for column in logs[0]}


def _drive(
    rng: Generator,
    plan: FarmPlan,
    route: Route,
    yield_at: Callable[[NDArray, NDArray], NDArray],
    gain: float,
) -> Columns:
    """One machine's records along its route, with the truth about each."""
    speed = _speeds(rng, route.travelled_m[-1], plan.record_s)
    travelled, count = (speed * plan.record_s).cumsum(), len(speed)
    x, y = (np.interp(travelled, route.travelled_m, axis) for axis in route.points.T)
    leg = np.searchsorted(route.travelled_m, travelled)
    cutting, fill = np.isfinite(route.fill[leg]), np.nan_to_num(route.fill[leg])
    # A pass meets the headland at a slant, so the header empties over its last metres.
    taper = np.where(np.isnan(np.r_[route.fill, np.nan][leg + 1]), 0.4, 1)
    taper = np.minimum(taper + (route.travelled_m[leg] - travelled) / 10, 1)

    true = yield_at(x, y)
    threshed = functools.partial(_threshed, plan=plan)
    flow = threshed(true * fill * taper * speed) * rng.normal(gain, 0.045, count)
    spike, stray = rng.random(count) < _SPIKE_SHARE, rng.random(count) < _STRAY_SHARE
    flow[spike] *= rng.choice([0.1, 2.2, 3.5], spike.sum()) * rng.uniform(0.8, 1.2, spike.sum())
    jump = stray * rng.uniform(25, 150, count) * np.exp(2j * np.pi * rng.random(count))
    faults = [
        stray,
        ~cutting,
        speed < 0.3,
        spike,
        fill < 0.2,
        threshed(cutting) < 1 - _DISTORTED,
        taper < 1 - _DISTORTED,
        threshed(np.where(cutting, fill, 1)) < 1 - _DISTORTED,
        abs(threshed(speed) - speed) > _DISTORTED * speed,
    ]
    return {
        "x": x + jump.real + 0.3 * _wander(rng, count, 40),
        "y": y + jump.imag + 0.3 * _wander(rng, count, 40),
        "yield_t_ha": flow / np.maximum(speed, 0.1),
        "distance_m": speed * plan.record_s,
        "interval_s": np.full(count, plan.record_s),
        "swath_m": np.full(count, SWATH_M),
        "header": np.where(cutting, "down", "up"),
        "pass": route.number[leg],
        "true_t_ha": true,
        "fault": np.select(faults, FAULTS, ""),
        "gain": np.full(count, gain),
    }


def _speeds(rng: Generator, length_m: float, record_s: float) -> NDArray:
    """The speed at each record until the route ends: a steady cruise, with stops and jolts."""
    count = int(2 * length_m / _CRUISE_M_S / record_s) + 30
    speed = _CRUISE_M_S * (1 + 0.06 * _wander(rng, count, 60 / record_s))
    for every_s, lasts_s, slowed in (
        (_SECONDS_BETWEEN_JOLTS, 4, 0.5),
        (_SECONDS_BETWEEN_STOPS, 16, 0.02),
    ):
        for start in np.flatnonzero(rng.random(count) < record_s / every_s):
            speed[start : start + max(round(lasts_s / record_s), 1)] *= slowed
    return speed[(speed * record_s).cumsum() < length_m]


def _threshed(cut: NDArray, plan: FarmPlan) -> NDArray:
    """What the sensor feels of `cut`: the same, spread out, and on average the delay later."""
    lags = np.arange(0, plan.flow_delay_s + 4 * _THRESHING_S, plan.record_s)
    weights = np.exp(-0.5 * ((lags - plan.flow_delay_s) / _THRESHING_S) ** 2)
    return np.convolve(cut, weights / weights.sum())[: len(cut)]


def _wander(rng: Generator, count: int, every: float) -> NDArray:
    """Standard normal values drawn `every` so many records, and joined by lines."""
    knots = rng.normal(size=int(count / every) + 2)
    return np.interp(np.arange(count) / every, np.arange(len(knots)), knots)


def _times(start: pd.Timestamp, count: int, record_s: float) -> NDArray:
    elapsed = np.rint(np.arange(count) * record_s * 1000).astype("timedelta64[ms]")
    return np.datetime_as_string(start.to_datetime64() + elapsed, "ms" if record_s % 1 else "s")
