"""Levelling combines that are calibrated differently, by where their passes lie side by side."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.harvest.cleaner.nearby import nearest_across
from yieldcast.harvest.cleaner.track import Track, group_codes

_STRETCH_M = 200.0
_FEWEST_PAIRS = 10
_LEAST_NOISE, _USUAL_NOISE = 0.01, 0.05
"""How much neighbouring passes of one combine differ over a stretch, where the log cannot tell."""
_LEAST_DIFFERENCE = 0.02


def level(
    track: Track, yields: NDArray, fit: NDArray[np.bool_]
) -> tuple[NDArray, dict[str, float]]:
    """`yields` on one level, with the mean of the `fit` ones unchanged, and each combine's factor.

    Comparing whole means would erase a real difference between the parts that each combine cut.
    """
    # Files that name their machines say all; otherwise each file may be another machine.
    named = "machine" in track.records and track.records["machine"].notna().all()
    columns = (
        ["machine"] if named else list(track.records.columns.intersection(["file", "machine"]))
    )
    combine = group_codes(track.records, *columns)[track.order]
    seams = _seams(track, yields, fit, combine) if combine.any() else []
    if not len(seams):
        return yields, {}
    factors = np.exp(_log_gains(seams, combine.max() + 1))
    factors *= yields[fit].sum() / (yields[fit] * factors[combine[fit]]).sum()
    rows = track.order[np.unique(combine, return_index=True)[1]]
    names = (
        " ".join(map(str, row.dropna())) for _, row in track.records[columns].iloc[rows].iterrows()
    )
    return yields * factors[combine], dict(zip(names, factors.round(3).tolist(), strict=True))


def _seams(track: Track, yields: NDArray, fit: NDArray, combine: NDArray) -> pd.DataFrame:
    """For each two combines that clearly differ: the log of their ratio, and its standard error."""
    # Where two combines meet, the last strip is often a partial one, so the search looks past it.
    one = np.flatnonzero(fit)
    beside = nearest_across(track.x[one], track.y[one], track.travelled[one], 2.5 * track.spacing)
    one, other = one[beside >= 0], one[beside[beside >= 0]]
    swap = combine[one] > combine[other]
    one, other = np.where(swap, other, one), np.where(swap, one, other)
    pairs = pd.DataFrame(
        {
            "one": combine[one],
            "other": combine[other],
            "stretch": track.travelled[one] // _STRETCH_M,
            "side": other > one,
            "ratio": np.log(yields[one] / yields[other]),
        }
    )
    stretches = pairs.groupby(["one", "other", "stretch", "side"])["ratio"].agg(["median", "size"])
    stretches = stretches[stretches["size"] >= _FEWEST_PAIRS].reset_index()
    within = stretches["one"] == stretches["other"]
    noise = 1.48 * stretches["median"][within].abs().median() if within.sum() > 5 else _USUAL_NOISE
    seams = stretches[~within].groupby(["one", "other"])["median"].agg(["median", "std", "size"])
    seams["error"] = np.fmax(seams["std"], max(noise, _LEAST_NOISE)) / np.sqrt(seams["size"])
    clear = seams["median"].abs() > np.maximum(3 * seams["error"], _LEAST_DIFFERENCE)
    seams["median"] = seams["median"].where(clear, 0.0)
    return seams.reset_index() if clear.any() else seams.iloc[:0]


def _log_gains(seams: pd.DataFrame, combines: int) -> NDArray:
    """Weighted least squares over all seams. A combine that meets no other gets no gain."""
    design = np.zeros((len(seams), combines))
    rows, weights = np.arange(len(seams)), 1 / seams["error"].to_numpy()
    design[rows, seams["one"]], design[rows, seams["other"]] = -weights, weights
    return np.linalg.lstsq(design, seams["median"].to_numpy() * weights)[0]
