"""The before-and-after figure of cleaning: the yields as logged, as kept, and why the rest went."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import SubFigure

from yieldcast.harvest.cleaner.track import typical
from yieldcast.harvest.joining import count_removed
from yieldcast.harvest.logs.positions import in_metres
from yieldcast.views.style import MUTED, PALETTE, RULE, YIELD_SCALE, figure, render

MOST_FIELDS = 12
_MOST_POINTS = 60_000
_PANEL_POINTS = 230  # A map's side, in the printer's points in which markers are sized.


def cleaning_figure(fields: Mapping[str, pd.DataFrame], kind: str = "png") -> bytes:
    """A row of three maps for each field, by title.

    Its records need `lon`, `lat`, `raw_t_ha`, `yield_t_ha` and `removed`.
    """
    with figure(13.5, 4.3 * len(fields)) as drawn:
        rows = drawn.subfigures(len(fields), squeeze=False)[:, 0]
        for row, (title, records) in zip(rows, fields.items(), strict=True):
            row.suptitle(title, x=0.005, ha="left", fontsize=12, fontweight="bold")
            _draw_field(row, records.dropna(subset="lon"))
        return render(drawn, kind, dpi=130)


def _draw_field(row: SubFigure, records: pd.DataFrame) -> None:
    removed = count_removed(records["removed"])
    gone, everything = sum(removed.values()), len(records)
    means = records["raw_t_ha"].mean(), records["yield_t_ha"][records["removed"] == ""].mean()
    if len(records) > _MOST_POINTS:
        records = records.sample(_MOST_POINTS, random_state=0).sort_index()
    x, y, _ = in_metres(records)
    kept = (records["removed"] == "").to_numpy()
    shown = kept if kept.any() else np.isfinite(x)
    panels = before, after, why = row.subplots(1, 3, sharex=True, sharey=True)
    span = _frame(panels, x[shown], y[shown])
    spacing = np.sqrt(np.ptp(x[shown]) * np.ptp(y[shown]) / len(records))
    size = np.clip(1.3 * spacing / span * _PANEL_POINTS, 0.8, 6) ** 2

    def dots(axes: Axes, which: np.ndarray | slice, **colours: object) -> PathCollection:
        return axes.scatter(x[which], y[which], size, linewidths=0, rasterized=True, **colours)  # type: ignore[arg-type]

    yields = records["yield_t_ha"].to_numpy()
    low, high = (np.nan_to_num(typical(yields[shown], share)) for share in (0.01, 0.99))
    scale = {"cmap": YIELD_SCALE, "vmin": low, "vmax": high}
    dots(before, slice(None), c=records["raw_t_ha"], **scale)
    bar = dots(after, kept, c=yields[kept], **scale)
    row.colorbar(bar, ax=after, label="t/ha", extend="both", shrink=0.8)
    before.set_title(f"As logged\n{everything:,} records, mean {means[0]:.2f} t/ha")
    after.set_title(f"Cleaned\n{everything - gone:,} records, mean {means[1]:.2f} t/ha")
    why.set_title(f"Removed\n{gone:,} records, {gone / everything:.0%}")
    dots(why, kept, color=RULE)
    for (label, reasons), colour in zip(_legend(removed).items(), PALETTE, strict=False):
        dots(why, records["removed"].isin(reasons).to_numpy(), color=colour, label=label)
    if removed:
        why.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=7 / np.sqrt(size))


def _legend(removed: dict[str, int]) -> dict[str, list[str]]:
    """As many entries as there are colours, the rarest reasons sharing the last."""
    named = list(removed)[: len(PALETTE) - (len(removed) > len(PALETTE))]
    entries = {f"{reason} ({removed[reason]:,})": [reason] for reason in named}
    if rest := list(removed)[len(named) :]:
        entries[f"other ({sum(removed[reason] for reason in rest):,})"] = rest
    return entries


def _frame(panels: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Show the same square of ground in each panel, with a scale bar. Gives its side."""
    bounds = np.quantile([x, y], [0.0005, 0.9995], axis=1)
    span = max(np.ptp(bounds, axis=0).max() * 1.14, 50)
    left, bottom = bounds.mean(axis=0) - span / 2
    for axes in panels:
        axes.set(xlim=(left, left + span), ylim=(bottom, bottom + span), aspect="equal")
        axes.set(xticks=[], yticks=[], frame_on=False)
    bar = float(f"{span / 6:.1g}")
    panels[0].plot([left, left + bar], [bottom + span / 60] * 2, color=MUTED, linewidth=2)
    panels[0].text(left + bar + span / 60, bottom, f"{bar:,.0f} m", color=MUTED, va="bottom")
    return float(span)
