"""`run`, `evaluate` and start-up on projects: real and simulated, small and large.

    python -m benchmarks.forecast [FIELDS]

FIELDS is the large farm's size; 530 fields are 5,000 ha, and take about 3 GB of scratch space.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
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
from yieldcast.simulate.farm import FarmPlan, write_farm

STUDY = "the multi-date study, scripted"
BAVARIA = SHARED_DATA / "bavaria"


def run(fields: int = 530) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from start_up(folder)
        time_command(*YIELDCAST, "demo", folder / "warm")  # Numba compiles once after installing.
        yield Comparison("`demo`", time_command(*YIELDCAST, "demo", folder / "demo"))
        if BAVARIA.is_dir():
            yield from bavaria(folder)
        yield from simulated(folder, fields)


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
    yield Comparison("`run` again, nothing changed", time_command(*YIELDCAST, "run", *options))
    yield Comparison(
        "`evaluate`, Bavaria, after `run`", time_command(*YIELDCAST, "evaluate", *options)
    )
    work = yieldcast.run
    called = time_call(lambda: work(BAVARIA, as_of="2018-08-01", out=folder / "called"))
    yield Comparison("`run()`, Bavaria", called, STUDY, peer)


def simulated(folder: Path, fields: int) -> Iterator[Comparison]:
    timings = {}
    for count in (fields // 10, fields):
        truth = write_farm(
            folder / f"farm{count}", FarmPlan(seed=7, fields=count, farms=max(count // 50, 2))
        )
        hectares = truth.fields.query("season == 2024")["area_ha"].sum()
        work = f"`run`, {count} fields, {hectares:,.0f} ha, five seasons"
        timings[count] = ours = time_command(
            *YIELDCAST, "run", truth.folder, "--as-of", truth.as_of
        )
        if count < fields:
            peer = scripted(truth.folder, truth.as_of, folder / "peer", 6)
            yield Comparison(work, ours, STUDY, peer, "its forest timed on 6 of 600 trees")
            continue
        growth = f"{ours.seconds / timings[fields // 10].seconds:.1f} times the time of a tenth"
        yield Comparison(
            work, ours, STUDY, Timing(peer.seconds * 10), f"{growth}; peer scaled by ten"
        )
        yield from weekly(truth.folder, pd.Timestamp(truth.as_of), ours)


def weekly(project: Path, day: pd.Timestamp, first: Timing) -> Iterator[Comparison]:
    """Move on to the day of the next scene, with the model that the first run saved."""
    days = pd.to_datetime(sorted({path.stem[:10] for path in project.glob("imagery/**/*.tif")}))
    later, model = days[days > day][0].date(), project / "out" / str(day.date()) / "model.yieldcast"
    update = time_command(*YIELDCAST, "run", project, "--as-of", later, "--model", model)
    yield Comparison(
        "The weekly update: one new scene, a saved model", update, "the first run", first
    )

    shutil.rmtree(next(project.glob("out/store/cache/*/outlooks")))
    results = []
    mapped = time_call(
        lambda: results.append(yieldcast.forecast(project, as_of=later, model=model))
    )
    pixels = round(results[0].fields["area_ha"].sum() * 100)
    learner = results[0].forecaster.pattern.learner
    rows = np.random.default_rng(0).standard_normal((pixels, len(learner.columns_)), np.float32)
    table = pd.DataFrame(rows, columns=learner.columns_, copy=False)
    bare = time_call(lambda: learner.predict(table), repeats=3)
    work = f"`forecast()` with a saved model, {pixels:,} pixels, from stored imagery"
    yield Comparison(work, mapped, "the bare learner's `predict`", bare)


if __name__ == "__main__":
    print_table(run(*map(int, sys.argv[1:])))
