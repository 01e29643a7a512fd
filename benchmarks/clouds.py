"""The screen over time against robust PCA and a running median, with the real masks hidden.

The rivals are given hindsight, and the thresholds that score best on the very labels.
"""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import rasterio
from scipy import ndimage

from benchmarks.harness import SHARED_DATA, Comparison, Timing, print_table
from yieldcast.features.screen import NEVER, doubted_from
from yieldcast.imagery.series import ALL_BANDS, BANDS, Series

THRESHOLDS = np.geomspace(0.005, 0.3, 30)
SPARSITY_WEIGHTS = (0.25, 0.5, 1, 2)
MEDIAN_SPANS = (3, 5, 9, 15)


class Sample(NamedTuple):
    """One field's pixels in a row, and which observations its own mask calls cloud."""

    series: Series
    cloud: np.ndarray


Scorer = Callable[[Series], np.ndarray]
"""How cloud-like each observation is, days by pixels."""


def bavarian_clips() -> Iterator[Sample]:
    for folder in sorted((SHARED_DATA / "bavaria" / "imagery").iterdir()):
        paths, scenes = sorted(folder.glob("*.tif")), []
        for path in paths:
            with rasterio.open(path) as file:
                scenes.append(file.read())
        cube = np.array(scenes)
        cube = cube[:, :, (cube[:, 1] == 1).all(axis=0)]
        days = np.array([path.name[:10] for path in paths], "datetime64[D]")
        yield Sample(Series(days, ALL_BANDS, cube[:, 2:14, None]), cube[:, 0] == 1)


def field_means() -> Iterator[Sample]:
    """Wholly clear or wholly cloudy days from April to October: the mask does not mark snow."""
    table = pd.read_csv(SHARED_DATA / "crops" / "observations.csv.gz", parse_dates=["date"])
    table = table[table["cloud"].isin((0, 1)) & table["date"].dt.month.between(4, 10)]
    for _, rows in table.groupby("field"):
        cube = rows[list(BANDS)].to_numpy("float32")[:, :, None, None]
        series = Series(rows["date"].to_numpy("datetime64[D]"), BANDS, cube, per_pixel=False)
        yield Sample(series, rows[["cloud"]].to_numpy() == 1)


def screen(series: Series, hindsight: bool = True) -> np.ndarray:
    verdicts = doubted_from(series, np.ones(series.reflectance.shape[2:], bool))[:, 0]
    return verdicts != NEVER if hindsight else verdicts == series.days.astype(int)[:, None]


def running_median(series: Series, span: int) -> np.ndarray:
    blue = series.band("B02")[:, 0]
    return blue - ndimage.median_filter(blue, (span, 1), mode="mirror")


def robust_pca(series: Series, weight: float) -> np.ndarray:
    """The blue of the sparse part, by principal component pursuit on days by bands and pixels."""
    cube = np.array([series.band(band)[:, 0] for band in ("B02", "B04", "B08", "B11")], float)
    matrix = np.hstack(list(cube))
    penalty = weight / np.sqrt(max(matrix.shape))
    step = 1.25 / np.linalg.norm(matrix, 2)
    sparse, multiplier = np.zeros_like(matrix), np.zeros_like(matrix)
    for _ in range(40):
        left, sizes, right = np.linalg.svd(matrix - sparse + multiplier / step, full_matrices=False)
        low_rank = (left * np.maximum(sizes - 1 / step, 0)) @ right
        rest = matrix - low_rank + multiplier / step
        sparse = np.sign(rest) * np.maximum(np.abs(rest) - penalty / step, 0)
        error = matrix - low_rank - sparse
        if np.linalg.norm(error) < 1e-4 * np.linalg.norm(matrix):
            break
        multiplier += step * error
        step *= 1.5
    return sparse[:, : cube.shape[2]]


class Score(NamedTuple):
    f1: float
    precision: float
    recall: float
    seconds: float

    def __str__(self) -> str:
        return f"F1 {self.f1:.2f} (precision {self.precision:.2f}, recall {self.recall:.2f})"


def best_score(samples: list[Sample], scorers: list[Scorer]) -> Score:
    cloud, scores = np.concatenate([sample.cloud.ravel() for sample in samples]), []
    for scorer in scorers:
        started = time.perf_counter()
        likeness = np.concatenate([scorer(sample.series).ravel() for sample in samples])
        seconds = time.perf_counter() - started
        for threshold in THRESHOLDS:
            found = likeness > threshold
            hits, claimed, real = (found & cloud).sum(), max(found.sum(), 1), cloud.sum()
            scores.append(Score(2 * hits / (claimed + real), hits / claimed, hits / real, seconds))
    return max(scores)


def run() -> Iterator[Comparison]:
    if not SHARED_DATA.is_dir():
        return
    rivals = {
        "robust PCA": [
            lambda s, weight=weight: robust_pca(s, weight) for weight in SPARSITY_WEIGHTS
        ],
        "running median": [lambda s, span=span: running_median(s, span) for span in MEDIAN_SPANS],
    }
    for name, source in (("Bavarian clips", bavarian_clips), ("field means", field_means)):
        samples = list(source())
        screen(samples[0].series)
        ours = best_score(samples, [screen])
        at_once = best_score(samples, [lambda series: screen(series, hindsight=False)])
        for rival, scorers in rivals.items():
            theirs = best_score(samples, scorers)
            note = f"{ours}, or on the day itself {at_once}, against {theirs}"
            yield Comparison(
                f"Cloud screen, {name}", Timing(ours.seconds), rival, Timing(theirs.seconds), note
            )


if __name__ == "__main__":
    print_table(run())
