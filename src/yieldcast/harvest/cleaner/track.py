"""A field's records in the order in which they were driven, and the motion that they show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.harvest.cleaner.nearby import nearest_across

_LONGEST_STEP_M = 30.0
_BETWEEN_RUNS_M = 1000.0
_SAMPLE = 100_000
_SHORTEST_RUN = 10


def typical(values: NDArray, share: float = 0.5) -> float:
    """A quantile of the positive values, from an even sample if there are many; else NaN."""
    sample = values[:: len(values) // _SAMPLE + 1]
    sample = sample[sample > 0]
    return float(np.quantile(sample, share)) if len(sample) else np.nan


def group_codes(records: pd.DataFrame, *columns: str) -> NDArray[np.int64]:
    """A number from 0 for each combination of values in those of `columns` that are there."""
    codes = np.zeros(len(records), np.int64)
    for column in (column for column in records if column in columns):
        own, distinct = pd.factorize(records[column], use_na_sentinel=False)
        if len(distinct) > 1:
            codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes


@dataclass(frozen=True, eq=False)
class Track:
    """Every array is in driving order: one machine, or one section of a header, after another."""

    records: pd.DataFrame
    order: NDArray[np.int64]
    """The row of `records` at each place."""
    x: NDArray
    y: NDArray
    path: NDArray[np.int32]
    """Which machine, or which section of its header, logged the record."""

    @classmethod
    def of(cls, records: pd.DataFrame, x: NDArray, y: NDArray) -> "Track":
        """Order by clock, record number or row: whichever gives the most continuous path."""
        path = group_codes(records, "file", "machine", "section").astype(np.int32)

        def length(order: NDArray) -> float:
            part = order[:_SAMPLE]
            return np.minimum(np.hypot(np.diff(x[part]), np.diff(y[part])), _LONGEST_STEP_M).sum()

        order, *others = _possible_orders(records, path)
        for other in others:
            if length(other) < 0.9 * length(order):
                order = other
        return cls(records, order, x[order], y[order], path[order])

    def mended(self, astray: NDArray[np.bool_]) -> "Track":
        """With the `astray` positions put back on the path, so that they do not break it."""
        if not astray.any():
            return self
        x, y, sound = self.x.copy(), self.y.copy(), np.flatnonzero(~astray)
        for axis in (x, y):
            axis[astray] = np.interp(np.flatnonzero(astray), sound, axis[sound])
        return Track(self.records, self.order, x, y, self.path)

    def __len__(self) -> int:
        return len(self.order)

    def column(self, name: str) -> NDArray | None:
        """A column of numbers in driving order; None if the log lacks it."""
        if name not in self.records:
            return None
        values = self.records[name].to_numpy(np.float32, na_value=np.nan)[self.order]
        return None if np.isnan(values).all() else values

    @cached_property
    def step(self) -> NDArray:
        """Metres from the record before."""
        return np.r_[np.inf, np.hypot(np.diff(self.x), np.diff(self.y))].astype(np.float32)

    @cached_property
    def stride(self) -> float:
        """The usual step, in metres."""
        return typical(self.step[1:])

    @cached_property
    def seconds(self) -> NDArray | None:
        """The clock, if it ticks from record to record."""
        if "time" not in self.records:
            return None
        time = self.records["time"].to_numpy()[self.order]
        seconds = (time - np.datetime64("2000-01-01")) / np.timedelta64(1, "s")
        return seconds if (np.diff(seconds) > 0).sum() > 0.8 * len(self) else None

    @cached_property
    def interval(self) -> NDArray | None:
        """The seconds that each record stands for."""
        logged = self.column("interval_s")
        if logged is not None or self.seconds is None:
            return logged
        gaps = np.diff(self.seconds, prepend=np.nan).astype(np.float32)
        # A clock that was rounded ticks unevenly while the machine keeps its stride.
        regular = ~self.begins & (gaps > 0) & (self.step > 0)
        step, own = self.step[regular][:_SAMPLE], gaps[regular][:_SAMPLE]
        if len(step) > 1 and _roughness(step) < _roughness(step / own):
            return np.where(self.begins, gaps, own.mean())
        return gaps

    @cached_property
    def begins(self) -> NDArray[np.bool_]:
        """True where a run of unbroken logging begins."""
        broken = self.step > max(4 * self.stride, 8)
        broken[1:] |= self.path[1:] != self.path[:-1]
        if self.seconds is not None:
            gaps = np.diff(self.seconds)
            broken[1:] |= np.abs(gaps) > max(3 * typical(gaps), 4)
        elif (numbers := self.column("pass")) is not None:
            broken[1:] |= np.abs(np.diff(numbers)) > 0
        return broken | np.isinf(self.step)

    @cached_property
    def run(self) -> NDArray[np.int32]:
        return np.cumsum(self.begins, dtype=np.int32)

    @cached_property
    def driven(self) -> bool:
        """Whether the records follow a path at all. Shuffled, tiled or thinned ones do not."""
        if len(self) < _SHORTEST_RUN * self.run[-1]:
            return False
        east, north = np.diff(self.x[:_SAMPLE]), np.diff(self.y[:_SAMPLE])
        onward = east[1:] * east[:-1] + north[1:] * north[:-1] >= 0
        return self.stride < _LONGEST_STEP_M and onward.sum() > 0.7 * len(onward) > 0

    @cached_property
    def travelled(self) -> NDArray:
        """Metres along the path, on which separate runs lie far apart."""
        return np.cumsum(np.where(self.begins, _BETWEEN_RUNS_M, self.step), dtype=np.float64)

    def shifted(self, by: int) -> NDArray[np.int64]:
        """For each place, the one `by` records later, stopping at the ends of its run."""
        first = np.flatnonzero(self.begins)
        last = np.r_[first[1:], len(self)] - 1
        places = np.arange(by, len(self) + by)
        if by < 0:
            return np.maximum(places, first[self.run - 1], out=places)
        return np.minimum(places, last[self.run - 1], out=places)

    @cached_property
    def heading(self) -> tuple[NDArray, NDArray]:
        """The direction of travel as a unit vector, east and north; zero at a standstill."""
        before, after = self.shifted(-2), self.shifted(2)
        east, north = self.x[after] - self.x[before], self.y[after] - self.y[before]
        length = np.maximum(np.hypot(east, north), 1e-9)
        return (east / length).astype(np.float32), (north / length).astype(np.float32)

    @cached_property
    def speed(self) -> NDArray:
        """In m/s; in metres a record where the log has no clock, which serves to compare."""
        distance, logged = self.column("distance_m"), self.column("speed_m_s")
        if logged is not None and logged.any() and (distance is None or self.interval is None):
            return logged
        if distance is None:
            distance = np.where(self.begins, np.nan, self.step)
        if self.interval is None:
            return distance
        usable = (self.interval > 0) & (~self.begins | ("interval_s" in self.records))
        return distance / np.where(usable, self.interval, np.nan)

    @cached_property
    def swath(self) -> NDArray | None:
        width = self.column("swath_m")
        return width if width is not None and (width > 0).any() else None

    @cached_property
    def spacing(self) -> float:
        """Metres between passes: the swath, or the ground per record over the stride."""
        if self.swath is not None:
            return typical(self.swath)
        side = 30
        cells = (self.x[:_SAMPLE] // side) * 1e7 + self.y[:_SAMPLE] // side
        ground = side**2 / np.percentile(np.unique(cells, return_counts=True)[1], 75)
        return float(np.clip(ground / self.stride if self.driven else ground**0.5, 3, 20))

    @cached_property
    def beside(self) -> NDArray[np.int32]:
        """The place of the nearest record on another pass, or -1."""
        reach = float(np.clip(1.5 * self.spacing, 8, 30))
        return nearest_across(self.x, self.y, self.travelled, reach)


def _roughness(values: NDArray) -> float:
    return float(np.minimum(np.abs(np.diff(np.log(values))), 1).mean())


def _possible_orders(records: pd.DataFrame, path: NDArray) -> Iterator[NDArray[np.int64]]:
    if "time" in records:
        yield np.lexsort((records["time"].to_numpy().view(np.int64), path))
    yield np.argsort(path, kind="stable")
    if "record" in records:
        yield np.lexsort((records["record"].to_numpy(), group_codes(records, "load"), path))
