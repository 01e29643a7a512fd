"""Small charts, laid out here and drawn as SVG by the `chart` macro: quick, and sharp in print."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.views.pages import decimals_for, number
from yieldcast.views.panels.drawing import round_step
from yieldcast.views.style import PALETTE

_MOST_TICKS = 6
_MOST_MONTHS = 9


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""

    @classmethod
    def of_numbers(cls, values: ArrayLike, title: str, from_zero: bool = False) -> "Axis":
        known = np.asarray(values, float)
        known = np.append(known[np.isfinite(known)], [0] * from_zero)
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        step = round_step((high - low or abs(high) or 1) / _MOST_TICKS)
        first = math.floor(low / step)
        ticks = step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)
        labels = {tick: number(tick, decimals_for(step, 1)) for tick in ticks}
        return cls(ticks[0], ticks[-1], labels, title)

    @classmethod
    def over_days(cls, days: ArrayLike) -> "Axis":
        """Whole months. A day's place on it, and in `days`, is `day.toordinal()`."""
        first, last = (dt.date.fromordinal(int(end(days))) for end in (np.min, np.max))
        end = max(last, first + dt.timedelta(days=1)) + pd.offsets.MonthBegin(0)
        months = pd.date_range(first.replace(day=1), end, freq="MS")
        named = months[:: math.ceil(len(months) / _MOST_MONTHS)]
        ticks = {float(month.toordinal()): f"1 {month:%b}" for month in named}
        return cls(months[0].toordinal(), months[-1].toordinal(), ticks)

    def share(self, values: ArrayLike) -> NDArray:
        return (np.asarray(values, float) - self.low) / (self.high - self.low)


class Trace(NamedTuple):
    """A "line", "dashed" or "faint" line, a "band" between `y` and `upper`, or "dots"."""

    kind: str
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    colour: str = PALETTE[0]
    upper: ArrayLike = ()
    names: Sequence[str] = ()
    """What pointing at each dot tells."""


@dataclass(frozen=True)
class Chart:
    description: str
    x: Axis
    y: Axis
    traces: list[Trace]
    marks: dict[float, str] = field(default_factory=dict)
    """Upright lines, by their place on `x`."""
    width: int = 500
    height: int = 300

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the plot, inside its labels."""
        left = 12 + 7 * max(map(len, self.y.ticks.values()))
        return left, 34, self.width - 18, self.height - (42 if self.x.title else 24)

    def across(self, x: ArrayLike) -> NDArray:
        left, _, right, _ = self.box
        return np.round(left + self.x.share(x) * (right - left), 1)

    def up(self, y: ArrayLike) -> NDArray:
        _, top, _, bottom = self.box
        return np.round(bottom - self.y.share(y) * (bottom - top), 1)

    def points(self, trace: Trace) -> list[tuple[float, float]]:
        """A band's go out along its lower edge and back along its upper."""
        x, y = self.across(trace.x), self.up(trace.y)
        if trace.kind == "band":
            x, y = np.append(x, x[::-1]), np.append(y, self.up(trace.upper)[::-1])
        known = np.isfinite(x + y)
        return list(zip(x[known].tolist(), y[known].tolist(), strict=True))

    @property
    def keys(self) -> list[Trace]:
        return list({trace.label: trace for trace in self.traces if trace.label}.values())


def ordinals(days: Sequence[dt.date]) -> list[int]:
    return [day.toordinal() for day in days]
