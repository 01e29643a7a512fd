"""The two standard pictures of SHAP values, side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from yieldcast.tasks.studies.charts import ShapSummary
from yieldcast.views.beeswarm import LOW_TO_HIGH, Swarm, swarm
from yieldcast.views.style import MUTED, PALETTE, RULE

_MOST_FEATURES, _MOST_DOTS = 15, 1500
_LONGEST_NAME = 48


def shap_summary(chart: ShapSummary, drawn: Figure) -> None:
    dots = swarm(chart.rows, chart.values, _MOST_FEATURES, _MOST_DOTS)
    drawn.set_figheight(max(0.27 * len(dots.sizes) + 0.8, 2))
    left, right = drawn.subplots(1, 2, width_ratios=(2, 3))
    _bars(left, dots.sizes)
    _beeswarm(right, dots)
    for axes, label in ((left, "Mean |SHAP value|"), (right, "SHAP value")):
        axes.set_xlabel(f"{label} ({chart.unit})" if chart.unit else label)
        _name_rows(axes, dots.sizes.index)


def _bars(axes: Axes, sizes: pd.Series) -> None:
    bars = axes.barh(np.arange(len(sizes)), sizes, height=0.68, color=PALETTE[0])
    labels = [f"{size:,.0f}" if size >= 100 else f"{size:.2g}" for size in sizes]
    axes.bar_label(bars, labels, padding=3, fontsize=8, color=MUTED)
    axes.margins(x=0.14)


def _beeswarm(axes: Axes, dots: Swarm) -> None:
    """A dot for each row and feature, coloured by the rank of the feature's value."""
    features, rows = dots.effects.shape
    drawn = axes.scatter(
        dots.effects,
        dots.heights + np.arange(features)[:, None],
        c=dots.ranks,
        s=6 if rows > 300 else 14,
        cmap=LinearSegmentedColormap.from_list("value", LOW_TO_HIGH).with_extremes(bad=RULE),
        vmin=0,
        vmax=1,
        linewidths=0,
        plotnonfinite=True,
        rasterized=True,
    )
    axes.axvline(0, color=MUTED, linewidth=0.7, zorder=0)
    scale = axes.figure.colorbar(drawn, ax=axes, aspect=40, pad=0.02)
    scale.set_ticks([0, 1], labels=["low", "high"])
    scale.set_label("The feature's value", labelpad=-14)
    scale.ax.tick_params(length=0)
    scale.outline.set_linewidth(0)


def _name_rows(axes: Axes, names: pd.Index) -> None:
    texts = [str(name) for name in names]
    labels = [t if len(t) <= _LONGEST_NAME else f"{t[: _LONGEST_NAME - 1]}…" for t in texts]
    axes.set_yticks(np.arange(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, labelcolor=axes.xaxis.label.get_color())
    axes.spines["left"].set_visible(False)
