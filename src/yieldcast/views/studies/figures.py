"""A study's charts, drawn at the width of a journal's page."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from yieldcast.tasks.studies.charts import (
    Agreement,
    Bars,
    Chart,
    Curves,
    HeatMap,
    Plot,
)
from yieldcast.views.studies.shap_figures import shap_summary
from yieldcast.views.style import INK, MUTED, PALETTE, SIGNED_SCALE, figure, render

PAGE_INCHES = 7.2
PRINT_DPI = 300
_MOST_COLUMNS = 3
_MOST_DOTS = 3000
_MOST_TICKS = 12
_MOST_LABELLED_CELLS = 24
_MARKERS = "os^Dv"
_COLOURS = (*PALETTE, "#7b3fa0", "#9bb51e")


def chart_files(chart: Chart) -> dict[str, bytes]:
    """The chart as a PNG image and a PDF drawing, by file ending."""
    # Journals refuse Matplotlib's default Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}), figure(PAGE_INCHES, 3) as drawn:
        _draw(chart, drawn)
        # While a figure has a layout engine, each file costs a second drawing.
        ConstrainedLayoutEngine().execute(drawn)
        drawn.set_layout_engine(None)
        return {kind: render(drawn, kind, PRINT_DPI) for kind in ("png", "pdf")}


@functools.singledispatch
def _draw(chart: Chart, drawn: Figure) -> None:
    raise TypeError(f"cannot draw a {type(chart).__name__}")


@_draw.register
def _curves(chart: Curves, drawn: Figure) -> None:
    for axes, panel in _panels(chart, drawn):
        for place, name, rows in _series(chart, panel):
            x, colour = rows[chart.x], _colour(place)
            marker = _MARKERS[place % len(_MARKERS)] if len(rows) <= _MOST_TICKS else ""
            axes.plot(x, rows[chart.y], marker=marker, ms=3.5, lw=1.3, color=colour, label=name)
            if chart.interval:
                low, high = (rows[bound] for bound in chart.interval)
                axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
    axes, ticks = drawn.axes[0], chart.rows[chart.x].unique()
    if pd.api.types.is_numeric_dtype(ticks) and len(ticks) <= _MOST_TICKS:
        axes.set_xticks(ticks)
    elif pd.api.types.is_integer_dtype(ticks):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if chart.countdown:
        axes.invert_xaxis()
    if chart.floor is not None and axes.get_ylim()[0] < chart.floor < chart.rows[chart.y].max():
        top = max(shown.dataLim.y1 for shown in drawn.axes)
        axes.set_ylim(chart.floor, top + 0.05 * (top - chart.floor))
    _finish(chart, drawn)


@_draw.register
def _bars(chart: Bars, drawn: Figure) -> None:
    names = pd.Index(chart.rows[chart.x].unique())
    side_by_side = chart.rows[chart.series].nunique() if chart.series and not chart.stacked else 1
    width = 0.8 / side_by_side
    slanted = sum(len(str(name)) + 2 for name in names) > 90 / _shape(chart)[1]
    for axes, panel in _panels(chart, drawn):
        stack = np.zeros(len(names))
        for place, name, rows in _series(chart, panel):
            at = names.get_indexer(rows[chart.x])
            x = at + (place % side_by_side - (side_by_side - 1) / 2) * width
            bars = axes.bar(x, rows[chart.y], width, stack[at], color=_colour(place), label=name)
            for bar in bars:
                bar.sticky_edges.y[:] = [0]  # Or an empty bar on the tallest stack ends the axis.
            if chart.stacked:
                stack[at] += rows[chart.y]
        axes.set_xticks(range(len(names)), map(str, names))
        if slanted:
            axes.tick_params(axis="x", labelrotation=35)
            for label in axes.get_xticklabels():
                label.set(horizontalalignment="right", rotation_mode="anchor")
    _finish(chart, drawn)


@_draw.register
def _agreement(chart: Agreement, drawn: Figure) -> None:
    both = chart.rows[[chart.x, chart.y]].to_numpy()
    low, high = np.nanmin(both), np.nanmax(both)
    margin = 0.03 * (high - low) or 1
    for axes, panel in _panels(chart, drawn):
        for place, name, rows in _series(chart, panel):
            dots = rows.sample(min(len(rows), _MOST_DOTS), random_state=0)
            size, alpha = (4, 0.35) if len(dots) > 500 else (12, 0.6)
            x, y, colour = dots[chart.x], dots[chart.y], _colour(place)
            axes.scatter(x, y, size, colour, alpha=alpha, lw=0, label=name, rasterized=True)
        axes.axline((low, low), slope=1, color=INK, linewidth=0.8)
        limits = (low - margin, high + margin)
        axes.set(xlim=limits, ylim=limits, box_aspect=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _finish(chart, drawn, grid=False)


@_draw.register
def _heat_map(chart: HeatMap, drawn: Figure) -> None:
    cells = chart.rows.to_numpy(float)
    rows, columns = cells.shape
    cell = min(0.55, (PAGE_INCHES - 1.4) / columns)
    drawn.set_size_inches(max(columns * cell + 1.6, 4), rows * cell + 1)
    axes = drawn.subplots()
    colours, limits = (f"{SIGNED_SCALE}_r", (-1, 1)) if chart.correlation else ("Blues", None)
    image = axes.imshow(cells, colours, clim=limits, aspect="auto")
    axes.set_xticks(range(columns), map(str, chart.rows.columns), rotation=90, color=INK)
    axes.set_yticks(range(rows), map(str, chart.rows.index), color=INK)
    axes.set(xlabel=chart.rows.columns.name or "", ylabel=chart.rows.index.name or "")
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    drawn.colorbar(image, label=chart.scale, shrink=0.7, aspect=30, pad=0.02)
    if max(rows, columns) <= _MOST_LABELLED_CELLS:
        dark = image.to_rgba(cells)[..., :3].mean(axis=2) < 0.55
        digits = 0 if not chart.correlation and (np.nan_to_num(cells) % 1 == 0).all() else 2
        for row, column in np.argwhere(np.isfinite(cells)):
            text = f"{cells[row, column]:z.{digits}f}".replace("-", "\N{MINUS SIGN}")
            colour, size = "white" if dark[row, column] else INK, min(8, cell * 20)
            label = axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
            label.set_in_layout(False)


_draw.register(shap_summary)


def _shape(chart: Plot) -> tuple[int, int]:
    count = chart.rows[chart.panel].nunique() if chart.panel else 1
    columns = 2 if count == 4 else min(count, _MOST_COLUMNS)
    return math.ceil(count / columns), columns


def _panels(chart: Plot, drawn: Figure) -> Iterator[tuple[Axes, pd.DataFrame]]:
    rows, columns = _shape(chart)
    drawn.set_figheight(rows * (2.7 if columns < _MOST_COLUMNS else 2.2) + 0.6)
    grid = drawn.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    panels = _groups(chart.rows, chart.panel)
    for place in range(len(panels), len(grid)):
        grid[place].remove()
        grid[place - columns].tick_params(labelbottom=True)
    for axes, (title, panel) in zip(grid, panels, strict=False):
        axes.set_title(title, fontsize=9)
        yield axes, panel


def _series(chart: Plot, panel: pd.DataFrame) -> Iterator[tuple[int, str, pd.DataFrame]]:
    """Each series with its place among the whole chart's, so that it keeps its colour."""
    names = [name for name, _ in _groups(chart.rows, chart.series)]
    for name, rows in _groups(panel, chart.series):
        yield names.index(name), name, rows


def _groups(rows: pd.DataFrame, column: str | None) -> Sequence[tuple[str, pd.DataFrame]]:
    if column is None:
        return [("", rows)]
    return [(str(name), group) for name, group in rows.groupby(column, sort=False)]


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def _finish(chart: Plot, drawn: Figure, grid: bool = True) -> None:
    entries: dict[str, Artist] = {}
    for axes in drawn.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
        if grid:
            axes.grid(axis="y", linewidth=0.6)
            axes.set_axisbelow(True)
            if axes.get_ylim()[0] < 0 < axes.get_ylim()[1]:
                axes.axhline(0, color=MUTED, linewidth=0.7, zorder=1)
    if len(drawn.axes) == 1:
        drawn.axes[0].set(xlabel=chart.x, ylabel=chart.y)
    else:
        drawn.supxlabel(chart.x, fontsize=9)
        drawn.supylabel(chart.y, fontsize=9)
    if entries:
        fitting = max(100 // (max(map(len, entries)) + 9), 1)
        columns = math.ceil(len(entries) / math.ceil(len(entries) / fitting))
        place: Any = "outside upper center"  # Matplotlib's type hints lack it.
        drawn.legend(entries.values(), entries, loc=place, ncols=columns, columnspacing=1.2)
