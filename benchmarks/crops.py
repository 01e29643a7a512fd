"""`yieldcast crops` on 276 Bavarian fields: held-out accuracy over three seeds, and its time.

Besides the farms as given, the fields of each fold are dealt into new farms whose declared areas
are off by a tenth, so that the figures do not rest on one grouping.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import tomli_w

from benchmarks.harness import (
    SHARED_DATA,
    YIELDCAST,
    Comparison,
    Timing,
    print_table,
    time_call,
    time_command,
)
from yieldcast.api.opening import open_inputs
from yieldcast.tasks.crops.checks import held_out_skill
from yieldcast.tasks.crops.classify import Course
from yieldcast.tasks.crops.lessons import gather_lessons

DATA = SHARED_DATA / "crops"
SEEDS = (0, 1, 2)
MAY, JULY = "2018-05-27", "2018-07-01"
TRIALS = [
    *(
        (source, "discriminant", day)
        for source in ("labels", "areas", "sets")
        for day in (MAY, JULY)
    ),
    ("sets", "mil", JULY),
]


def run() -> Iterator[Comparison]:
    if not DATA.is_dir():
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_project(folder, 0, regrouped=False, learn_from="areas")
        for which in ("first run", "rerun"):
            timing = time_command(*YIELDCAST, "crops", folder, "--as-of", JULY)
            yield Comparison(f"`yieldcast crops` from declared areas, 276 fields, {which}", timing)
        for trial in TRIALS:
            yield _trial(folder, *trial)


def _trial(folder: Path, learn_from: str, classifier: str, day: str) -> Comparison:
    scores, seconds = {}, []
    for regrouped in (False, True) if learn_from != "labels" else (False,):
        rows = []
        for seed in SEEDS:
            _write_project(folder, seed, regrouped, learn_from=learn_from, classifier=classifier)
            seconds.append(time_call(lambda rows=rows: rows.append(_scores(folder, day))).seconds)
        scores["regrouped" if regrouped else "as given"] = pd.DataFrame(rows).mean()
    note = "; ".join(
        f"{farms}: {s['accuracy']:.1%} right, macro-F1 {s['macro_f1']:.2f}, "
        f"calibration error {s['calibration_error']:.2f}"
        for farms, s in scores.items()
    )
    work = f"Five folds of the {classifier} classifier, from {learn_from} by {day}"
    return Comparison(work, Timing(float(np.median(seconds))), note=note)


def _scores(folder: Path, day: str) -> pd.Series:
    with open_inputs(folder, day, None) as inputs:
        return held_out_skill(Course(inputs, gather_lessons(inputs), 2018)).scores.iloc[0]


def _write_project(folder: Path, seed: int, regrouped: bool, **crops: str) -> None:
    if regrouped:
        _regroup(folder, np.random.default_rng(seed))
    tables = {
        name: str((folder if regrouped else DATA) / f"{name}.csv")
        for name in ("labels", "declarations")
    }
    settings = {
        "fields": {"path": str(DATA / "fields.geojson")},
        "imagery": {"source": str(DATA / "observations.csv.gz")},
        "crops": tables | crops,
        "forecast": {"seed": seed},
    }
    (folder / "yieldcast.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")


def _regroup(folder: Path, rng: np.random.Generator) -> None:
    """Farms of two to eight fields, drawn at random within each fold."""
    shapes = gpd.read_file(DATA / "fields.geojson").set_index("field").to_crs(32632)
    labels = pd.read_csv(DATA / "labels.csv").sample(frac=1, random_state=rng)
    farms = np.repeat(np.arange(len(labels)), rng.integers(2, 9, len(labels)))
    labels["farm"] = labels["fold"] * 1000 + farms[labels.groupby("fold").cumcount()]
    areas = labels.assign(season=2018, area_ha=labels["field"].map(shapes.area / 10_000))
    declared = areas.groupby(["farm", "season", "crop"])["area_ha"].sum()
    labels.to_csv(folder / "labels.csv", index=False)
    (declared * rng.lognormal(0, 0.1, len(declared))).to_csv(folder / "declarations.csv")


if __name__ == "__main__":
    print_table(run())
