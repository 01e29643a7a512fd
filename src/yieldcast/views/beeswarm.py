"""The layout of a SHAP beeswarm, whatever draws it.

`contributions` has a row for each thing explained and a column for each feature, under the name
to show, and without the base.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.views.style import PALETTE

LOW_TO_HIGH = (PALETTE[0], "#b9b2c4", PALETTE[5])
_BINS = 80
_HALF_HEIGHT = 0.4


class Swarm(NamedTuple):
    """Each array has a row for each leading feature, and a column for each dot."""

    sizes: pd.Series
    """By feature, its mean absolute contribution, largest first."""
    effects: NDArray
    heights: NDArray
    """Above or below the feature's line, as a share of the space between lines."""
    ranks: NDArray
    """Of the feature's value, from 0 to 1; NaN where it is not known."""


def mean_shap(contributions: pd.DataFrame) -> pd.Series:
    """Each feature's mean absolute contribution, largest first."""
    return contributions.abs().mean().sort_values(ascending=False, kind="stable")


def swarm(contributions: pd.DataFrame, values: pd.DataFrame, features: int, dots: int) -> Swarm:
    """At most so many features, and a sample of so many rows. `values` has the same rows."""
    sizes = mean_shap(contributions).head(features)
    rows = np.random.default_rng(0).permutation(len(contributions))[:dots]
    effects = contributions[sizes.index].to_numpy(float)[rows].T
    ranks = values.reindex(columns=sizes.index).iloc[rows].rank()
    span = float(np.ptp(effects)) if effects.size else 0.0
    heights = np.array([_spread(own, span) for own in effects])
    return Swarm(sizes, effects, heights, ((ranks - 0.5) / ranks.count()).to_numpy(float).T)


def _spread(effects: NDArray, span: float) -> NDArray:
    """Heights that stack near neighbours above and below their line in turn."""
    bins = pd.Series(np.round(effects * _BINS / (span or 1)))
    turn = bins.groupby(bins).cumcount().to_numpy()
    layer = (turn + 1) // 2 * np.where(turn % 2, 1, -1)
    return _HALF_HEIGHT * layer / np.abs(layer).max(initial=4)
