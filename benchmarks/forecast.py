"""`run`, `evaluate` and start-up on projects: real and simulated, small and large.

It takes about 6 GB of scratch space.
"""

import datetime as dt
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import yieldcast
from benchmarks.harness import (
    SHARED_DATA,
    YIELDCAST,
    Comparison,
    Timing,
    print_table,
    time_call,
    time_command,
)
from benchmarks.study_peer import TREES
from yieldcast.api.opening import open_inputs
from yieldcast.core.workers import CORES
from yieldcast.features.examples import Pixels
from yieldcast.simulate.farm import FarmPlan, write_farm
from yieldcast.simulate.truth import Truth
from yieldcast.tasks.forecast.unit import Unit

STUDY = "the multi-date study, scripted"
BARE = "the bare learner's `predict`"
BAVARIA = SHARED_DATA / "bavaria"
FIELDS = 530
"""About 5,000 ha."""
_MILLION = 1_000_000
_LOAD = """
import gc, os; gc.disable()
import geopandas, jinja2, numba, pandas, pyarrow.csv, pydantic, pyogrio, rasterio, tifffile, typer
import scipy.ndimage, scipy.sparse
numba.core.registry.cpu_target.target_context.refresh()
os._exit(0)
"""


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from start_up(folder)
        time_command(*YIELDCAST, "demo", folder / "warm")  # Numba compiles once after installing.
        yield Comparison("`demo`", time_command(*YIELDCAST, "demo", folder / "demo"))
        if BAVARIA.is_dir():
            yield from bavaria(folder)
        yield from simulated(folder)


def start_up(folder: Path) -> Iterator[Comparison]:
    def best(*command: object, status: int = 0) -> Timing:
        return min(time_command(*command, status=status) for _ in range(9))

    bare = best(sys.executable, "-c", "import typer")
    (folder / "yieldcast.toml").write_text("[fields]\npth = 'fields.geojson'\n")
    yield Comparison("`--help`", best(*YIELDCAST, "--help"), "`import typer`", bare)
    wrong = best(*YIELDCAST, "run", folder, status=2)
    yield Comparison("An error in the project file", wrong, "`import typer`", bare)


def scripted(project: Path, as_of: object, out: Path, trees: int) -> Timing:
    """The peer's time, with its forest's scaled from `trees` to the published number."""
    out.mkdir()
    timing = time_command(sys.executable, "-m", "benchmarks.study_peer", project, as_of, out, trees)
    forest = float((out / "forest_seconds").read_text())
    return Timing(timing.seconds + forest * (TREES / trees - 1), timing.peak_mb)


def bavaria(folder: Path) -> Iterator[Comparison]:
    options = (BAVARIA, "--as-of", "2018-08-01", "--out", folder / "bavaria")
    peer = scripted(BAVARIA, "2018-08-01", folder / "bavaria-peer", TREES)
    yield Comparison("`run`, Bavaria", time_command(*YIELDCAST, "run", *options), STUDY, peer)
    yield Comparison(
        "Of that, only loading its libraries", time_command(sys.executable, "-c", _LOAD)
    )
    yield Comparison("`run` again, nothing changed", time_command(*YIELDCAST, "run", *options))
    yield Comparison(
        "`evaluate`, Bavaria, after `run`", time_command(*YIELDCAST, "evaluate", *options)
    )
    work = yieldcast.run
    called = time_call(lambda: work(BAVARIA, as_of="2018-08-01", out=folder / "called"))
    yield Comparison("`run()`, Bavaria", called, STUDY, peer)


def simulated_farm(folder: Path, fields: int) -> tuple[Truth, str]:
    """The farm, and what to call a run of it."""
    truth = write_farm(folder, FarmPlan(seed=7, fields=fields, farms=max(fields // 50, 2)))
    hectares = truth.fields.query("season == 2024")["area_ha"].sum()
    return truth, f"`run`, {fields:,} fields, {hectares:,.0f} ha, five seasons"


def time_run(truth: Truth) -> Timing:
    return time_command(*YIELDCAST, "run", truth.folder, "--as-of", truth.as_of)


def simulated(folder: Path) -> Iterator[Comparison]:
    truth, work = simulated_farm(folder / "small", FIELDS // 10)
    small, peer = time_run(truth), scripted(truth.folder, truth.as_of, folder / "peer", 6)
    yield Comparison(work, small, STUDY, peer, "its forest timed on 6 of 600 trees")
    truth, work = simulated_farm(folder / "large", FIELDS)
    large = time_run(truth)
    note = f"{large.seconds / small.seconds:.1f} times the time of a tenth; peer scaled by ten"
    yield Comparison(work, large, STUDY, Timing(peer.seconds * 10), note)
    yield from weekly(truth.folder, pd.Timestamp(truth.as_of), large)


def weekly(project: Path, day: pd.Timestamp, first: Timing) -> Iterator[Comparison]:
    """Move on to the day of the next scene, with the model that the first run saved."""
    days = pd.to_datetime(sorted({path.stem[:10] for path in project.glob("imagery/**/*.tif")}))
    later, model = days[days > day][0].date(), project / "out" / str(day.date()) / "model.yieldcast"
    update = time_command(*YIELDCAST, "run", project, "--as-of", later, "--model", model)
    yield Comparison(
        "The weekly update: one new scene, a saved model", update, "the first run", first
    )

    yield from mapping(project, later, model)


def mapping(project: Path, day: dt.date, model: Path) -> Iterator[Comparison]:
    """The whole job, its least possible part, and the model alone, each beside the learner."""
    shutil.rmtree(next(project.glob("out/store/cache/*/outlooks")))
    results = []
    mapped = time_call(lambda: results.append(yieldcast.forecast(project, as_of=day, model=model)))
    pixels = round(results[0].fields["area_ha"].sum() * 100)
    within = results[0].forecaster.within
    sample = random_pixels(within.pattern.learner.columns_, _MILLION)
    bare = time_call(lambda: within.pattern.learner.predict(sample.features), repeats=3)
    scaled = Timing(bare.seconds * pixels / _MILLION)
    work = f"`forecast()` with a saved model, {pixels:,} pixels, from stored imagery"
    yield Comparison(work, mapped, BARE, scaled, "peer scaled from a million")
    floor = unpacking(project, day, results[0].units.values())
    yield Comparison("Of that, only unpacking the stored scenes", floor, BARE, scaled)
    ready = time_call(lambda: within.departures(sample), repeats=3)
    yield Comparison("A saved model on a million pixels with ready features", ready, BARE, bare)


def random_pixels(names: list[str], count: int) -> Pixels:
    features = np.random.default_rng(0).standard_normal((count, len(names)), np.float32)
    nothing = np.zeros(count, np.float32)
    past = np.empty((count, 0), np.float32), np.empty((count, 0), np.int32)
    return Pixels(np.arange(count) // 1000, names, features, nothing, nothing > 0, *past)


def unpacking(project: Path, day: dt.date, units: Iterable[Unit]) -> Timing:
    """As if it were shared out perfectly among the cores."""
    with open_inputs(project, day, None) as inputs:
        wanted = [(unit.boundary, unit.window) for unit in units]
        inputs.imagery.fetch(wanted)
        stacks = (inputs.imagery.stack(*pair) for pair in wanted)
        return Timing(sum(time_call(stack.open).seconds for stack in stacks) / CORES)


if __name__ == "__main__":
    print_table(run())
