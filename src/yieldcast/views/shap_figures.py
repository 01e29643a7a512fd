"""The two standard pictures of SHAP values. Each is drawn on the axes that it is given.

`contributions` has a row for each thing explained and a column for each feature, under the name
to show, and without the base.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray

from yieldcast.views.style import MUTED, PALETTE, RULE

_LOW_TO_HIGH = LinearSegmentedColormap.from_list("value", [PALETTE[0], "#b9b2c4", PALETTE[5]])
_MOST_DOTS = 1500
_SWARM_BINS = 80
_SWARM_HALF_HEIGHT = 0.4
_LONGEST_NAME = 48


def mean_shap(contributions: pd.DataFrame) -> pd.Series:
    """Each feature's mean absolute contribution, largest first."""
    return contributions.abs().mean().sort_values(ascending=False, kind="stable")


def shap_bars(axes: Axes, contributions: pd.DataFrame, unit: str = "", most: int = 12) -> None:
    """How far each of the `most` leading features moves a prediction, on average."""
    sizes = mean_shap(contributions).head(most)
    bars = axes.barh(np.arange(len(sizes)), sizes, height=0.68, color=PALETTE[0])
    labels = [f"{size:,.0f}" if size >= 100 else f"{size:.2g}" for size in sizes]
    axes.bar_label(bars, labels, padding=3, fontsize=8, color=MUTED)
    axes.margins(x=0.14)
    axes.set_xlabel(_with_unit("Mean |SHAP value|", unit))
    _name_rows(axes, sizes.index)


def shap_beeswarm(
    axes: Axes, contributions: pd.DataFrame, values: pd.DataFrame, unit: str = "", most: int = 12
) -> None:
    """A dot for each row and feature, coloured by the rank of the feature's value in `values`.

    `values` has the same rows. A gap is grey, as is a feature that `values` lacks.
    """
    names = mean_shap(contributions).index[:most]
    rows = np.random.default_rng(0).permutation(len(contributions))[:_MOST_DOTS]
    shown = contributions[names].iloc[rows].to_numpy()
    ranks = values.reindex(columns=names).iloc[rows].rank()
    shades = ((ranks - 0.5) / ranks.count()).to_numpy(float)
    span = float(np.ptp(shown)) if shown.size else 0.0
    heights = [place + _spread(column, span) for place, column in enumerate(shown.T)]
    dots = axes.scatter(
        shown.T.ravel(),
        np.ravel(heights),
        c=shades.T.ravel(),
        s=6 if len(rows) > 300 else 14,
        cmap=_LOW_TO_HIGH.with_extremes(bad=RULE),
        vmin=0,
        vmax=1,
        linewidths=0,
        plotnonfinite=True,
        rasterized=True,
    )
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=0)
    axes.set_xlabel(_with_unit("SHAP value", unit))
    _name_rows(axes, names)
    scale = axes.figure.colorbar(dots, ax=axes, aspect=40, pad=0.02)
    scale.set_ticks([0, 1], labels=["low", "high"])
    scale.set_label("The feature's value", labelpad=-14)
    scale.ax.tick_params(length=0)
    scale.outline.set_linewidth(0)


def _spread(positions: NDArray, span: float) -> NDArray:
    """Heights that stack near neighbours above and below their line in turn."""
    bins = pd.Series(np.round(positions * _SWARM_BINS / (span or 1)))
    turn = bins.groupby(bins).cumcount().to_numpy()
    layer = (turn + 1) // 2 * np.where(turn % 2, 1, -1)
    return _SWARM_HALF_HEIGHT * layer / np.abs(layer).max(initial=4)


def _name_rows(axes: Axes, names: pd.Index) -> None:
    texts = [str(name) for name in names]
    labels = [t if len(t) <= _LONGEST_NAME else f"{t[: _LONGEST_NAME - 1]}…" for t in texts]
    axes.set_yticks(np.arange(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, labelcolor=axes.xaxis.label.get_color())
    axes.spines["left"].set_visible(False)


def _with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label
