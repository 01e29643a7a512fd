"""Filters that judge a record by what the machine was doing. Each marks the records to remove."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.harvest.cleaner.nearby import covered_share
from yieldcast.harvest.cleaner.track import Track, typical

Marks = NDArray[np.bool_]

_SLOWEST, _FASTEST = 0.35, 2.0
_JOLT = 0.2
_NARROWEST = 0.5
_RAMP_M = 24.0
_RAMP_SETTLED, _RAMP_STEEP = 0.08, 0.3
_FEWEST_PASSES = 4


def jumped(track: Track) -> Marks:
    """Positions far from the middle of those logged just before and after them."""
    marks = np.zeros(len(track), np.bool_)
    leap = max(4 * track.stride, 8)
    suspects = np.flatnonzero(track.step > leap)
    suspects = np.unique(suspects[:, None] + np.arange(-1, 3))
    suspects = suspects[(suspects >= 3) & (suspects < len(track) - 3)]
    window = suspects[:, None] + np.arange(-3, 4)
    x, y = track.x[window], track.y[window]
    off = np.hypot(x[:, 3] - np.median(x, axis=1), y[:, 3] - np.median(y, axis=1))
    resumed = np.hypot(x[:, -1] - x[:, 0], y[:, -1] - y[:, 0]) < 3 * leap
    marks[suspects] = (off > leap) & resumed
    return marks


def narrow(track: Track, swath: NDArray) -> Marks:
    return swath <= _NARROWEST * _usual(track, swath)


def slow_or_fast(track: Track, cutting: Marks) -> Marks:
    usual = _usual(track, np.where(cutting, track.speed, np.nan))
    return (track.speed < _SLOWEST * usual) | (track.speed > _FASTEST * usual)


def jolted(track: Track) -> Marks:
    """Abrupt changes of speed, beyond the jitter that this log's speeds always have."""
    before = track.speed[track.shifted(-1)]
    change = np.abs(track.speed - before) / np.maximum(np.minimum(before, track.speed), 1e-3)
    jitter = np.median(np.nan_to_num(change[:: len(change) // 100_000 + 1]))
    return change > max(_JOLT, 6 * jitter)


def pass_ends(track: Track, yields: NDArray, cutting: Marks) -> tuple[Marks, Marks]:
    """The records over which the flow builds up as a pass starts, and dies away as it ends."""
    begins = track.begins | np.r_[True, ~cutting[:-1]]
    if (numbers := track.column("pass")) is not None:
        begins[1:] |= np.abs(np.diff(numbers)) > 0
    first = np.flatnonzero(begins & cutting)
    last = np.flatnonzero(np.r_[begins[1:] | ~cutting[1:], True] & cutting)
    reach = int(np.clip(_RAMP_M / track.stride, 3, 120))
    lengths = last - first + 1
    return _ramps(yields, first, lengths, reach, 1), _ramps(yields, last, lengths, reach, -1)


def already_cut(
    track: Track, swath: NDArray, cutting: Marks, one_clock: bool
) -> NDArray[np.float32]:
    """The share of each record's swath that an earlier pass had cut.

    Unless the machines are taken to share `one_clock`, any pass of another may be the earlier.
    """
    moment = np.arange(len(track), dtype=np.float64) if track.seconds is None else track.seconds
    stride = np.where(track.begins, track.stride, track.step)
    length = np.maximum(stride, stride[track.shifted(1)])
    east, north = track.heading
    use = cutting & (swath > 0) & ((east != 0) | (north != 0)) & np.isfinite(moment)
    if not use.any():
        return np.zeros(len(track), np.float32)
    size = length, np.minimum(swath, np.float32(3 * typical(swath)))
    clock = np.zeros_like(track.path) if one_clock else track.path
    return covered_share(track.x, track.y, track.heading, size, track.travelled, moment, clock, use)


def _usual(track: Track, values: NDArray) -> NDArray | float:
    """Each machine's own median, since a small combine may work beside a large one."""
    if not track.path.any():
        return typical(values)
    positive = pd.Series(np.where(values > 0, values, np.nan))
    return positive.groupby(track.path).transform("median").to_numpy()


def _ramps(yields: NDArray, ends: NDArray, lengths: NDArray, reach: int, inward: int) -> Marks:
    """From each end inward: as far as this log's passes usually take to settle, or this one does.

    The length comes from the data, because displays and farm software often trim passes already.
    """
    steps = np.arange(reach + reach // 2 + 1)
    inside = steps < lengths[:, None]
    places = np.where(inside, ends[:, None] + inward * steps, ends[:, None])
    long = inside[:, -1]
    profile = yields[places[long]]
    off = profile[:, :reach] / np.median(profile[:, reach:], axis=1, keepdims=True) - 1
    unsettled = np.zeros((len(ends), reach), np.bool_)
    unsettled[long] = off < -_RAMP_STEEP
    if len(off) >= _FEWEST_PASSES:
        # A pass that is settled from its first records was only interrupted in the log.
        highest = np.where(inside, yields[places], 0).max(axis=1)
        ramped = (yields[ends] < (1 - 2 * _RAMP_SETTLED) * highest) | (lengths < reach / 3)
        ramped[long] = np.abs(off[:, :2]).max(axis=1) > _RAMP_SETTLED
        unsettled[ramped] |= np.abs(np.median(off, axis=0)) > _RAMP_SETTLED
    unsettled = np.logical_and.accumulate(unsettled, axis=1)
    marks = np.zeros(len(yields), np.bool_)
    marks[places[:, :reach][unsettled & inside[:, :reach]]] = True
    return marks
