"""Intervals for scores, from resampling rows or whole groups of rows.

A field's pixels share their errors. Resampling pixels treats them as thousands of separate
trials, and gives an interval that is far too narrow; resampling fields does not.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.skill.metrics import scores

_DRAWS_AT_ONCE = 1 << 18


def bootstrap_scores(
    observed: ArrayLike,
    predicted: ArrayLike,
    groups: ArrayLike | None = None,
    samples: int = 1000,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Every score (the index) as its `value`, and the `low` and `high` ends of its interval.

    The ends are percentiles over `samples` resamplings of the rows or, if given, of the `groups`.
    They are NaN where there is only one row or group to resample.
    """
    observed, predicted = np.asarray(observed, float), np.asarray(predicted, float)
    table = pd.DataFrame({"value": scores(observed, predicted)}).assign(low=np.nan, high=np.nan)
    sums = _terms(observed, predicted)
    if groups is not None:
        sums = sums.groupby(np.asarray(groups), dropna=False).sum()
    if len(sums) > 1:
        drawn = _scores_of(_resampled(sums, samples, seed))
        table["low"], table["high"] = (drawn.quantile((1 + side * level) / 2) for side in (-1, 1))
    return table


def _terms(observed: NDArray, predicted: NDArray) -> pd.DataFrame:
    """Every score is a function of these columns' sums, so a resampling is one weighted sum."""
    error, positive = predicted - observed, observed > 0
    centred = observed - observed.sum() / max(len(observed), 1)
    return pd.DataFrame(
        {
            "rows": np.ones(len(error)),
            "centred": centred,
            "centred_squared": centred**2,
            "error": error,
            "squared": error**2,
            "absolute": np.abs(error),
            "positive": positive.astype(float),
            "relative": np.abs(error) / np.where(positive, observed, np.inf),
        }
    )


def _resampled(sums: pd.DataFrame, samples: int, seed: int) -> pd.DataFrame:
    rng, size, terms = np.random.default_rng(seed), len(sums), sums.to_numpy()
    step, totals = max(_DRAWS_AT_ONCE // size, 1), []
    for done in range(0, samples, step):
        count = min(step, samples - done)
        draws = rng.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
        totals.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ terms)
    return pd.DataFrame(np.concatenate(totals), columns=sums.columns)


def _scores_of(sums: pd.DataFrame) -> pd.DataFrame:
    means = sums.div(sums["rows"], axis=0)
    variance = means["centred_squared"] - means["centred"] ** 2
    return pd.DataFrame(
        {
            "r2": 1
            - means["squared"] / variance.where(variance > 1e-12 * means["centred_squared"]),
            "mse": means["squared"],
            "rmse": np.sqrt(means["squared"]),
            "mae": means["absolute"],
            "mape": 100 * means["relative"] / means["positive"],
            "bias": means["error"],
        }
    )
