"""Flow delay: grain reaches the sensor some seconds after it was cut.

An uncorrected delay moves each yield forward along its pass. Passes driven in opposite directions
then disagree with each other, and the delay is the shift that brings them back into agreement.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.harvest.cleaner.track import Track, typical

_EARLIEST_S, _LATEST_S = -12, 24  # A display that corrects too much leaves a negative delay.
_MOST_PAIRS, _FEWEST_PAIRS = 20_000, 300
_STRETCH = 50
_LEAST_GAIN = 0.03


class Delay(NamedTuple):
    records: int
    seconds: float | None
    """None where the log has no clock."""
    of_flow: bool
    """Whether the flow is moved, to be divided anew by the area cut; else the yield as it is."""


def estimate_delay(track: Track, yields: NDArray) -> Delay | None:
    """The delay left in `yields`, which are NaN where unfit. None if the passes cannot tell."""
    tick = typical(track.interval) if track.interval is not None else np.nan
    per_second = float(np.clip(1 / tick, 0.1, 10)) if tick > 0 else 1.0
    lags = np.unique(np.round(np.arange(_EARLIEST_S, _LATEST_S + 1) * per_second).astype(int))
    pairs = _facing_pairs(track, lags[0], lags[-1])
    if pairs.shape[1] < _FEWEST_PAIRS:
        return None
    errors = _disagreements(yields, pairs, lags, _area_rate(track))
    of_flow, best = np.unravel_index(errors.mean(axis=2).argmin(), errors.shape[:2])
    unshifted = errors[0, lags.searchsorted(0)]
    if best in (0, len(lags) - 1) or not _clearly_less(errors[of_flow, best], unshifted):
        return Delay(0, 0.0, False)
    lag = int(lags[best])
    return Delay(lag, round(lag * tick, 1) if tick > 0 else None, bool(of_flow))


def undo_delay(track: Track, yields: NDArray, delay: Delay) -> tuple[NDArray, NDArray[np.bool_]]:
    """The yields moved back to where they grew, and the records for which none was logged."""
    source = track.shifted(delay.records)
    unlogged = source != np.arange(len(track)) + delay.records
    moved = yields[source]
    if delay.of_flow:
        rate = _area_rate(track)
        moved = moved * np.nan_to_num(rate[source] / rate, nan=1.0)
    return np.where(unlogged, yields, moved), unlogged


def _area_rate(track: Track) -> NDArray:
    rate = track.speed if track.swath is None else track.speed * track.swath
    return np.where(rate > 0, rate, np.nan)


def _facing_pairs(track: Track, earliest: int, latest: int) -> NDArray[np.int64]:
    """Two rows of places side by side, driven opposite ways, with room in their runs to shift."""
    one = np.flatnonzero(track.beside >= 0)
    one = one[:: len(one) // (3 * _MOST_PAIRS) + 1]
    pairs = np.array([one, track.beside[one]])
    east, north = track.heading
    pairs = pairs[:, east[pairs].prod(axis=0) + north[pairs].prod(axis=0) < -0.8]
    pairs = pairs[:, ((pairs + earliest >= 0) & (pairs + latest < len(track))).all(axis=0)]
    pairs = pairs[:, (track.run[pairs + earliest] == track.run[pairs + latest]).all(axis=0)]
    return pairs[:, :: pairs.shape[1] // _MOST_PAIRS + 1]


def _disagreements(yields: NDArray, pairs: NDArray, lags: NDArray, rate: NDArray) -> NDArray:
    """How much the pairs differ: with the yield moved and then the flow, by lag and stretch."""
    sources = pairs + lags[:, None, None]
    moved = yields[sources]
    return np.array([_by_stretch(moved), _by_stretch(moved * rate[sources] / rate[pairs])])


def _by_stretch(moved: NDArray) -> NDArray:
    """The mean squared relative difference in each stretch of pairs, capped against spikes."""
    one, other = moved[:, 0], moved[:, 1]
    squares = np.minimum(np.abs(one - other) / (one + other), 0.15) ** 2
    known = np.isfinite(squares)
    usual = np.where(known, squares, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    squares = np.where(known, squares, np.where(known.any(axis=1), usual, 1.0)[:, None])
    stretches = squares.shape[1] // _STRETCH
    return squares[:, : stretches * _STRETCH].reshape(-1, stretches, _STRETCH).mean(axis=2)


def _clearly_less(errors: NDArray, unshifted: NDArray) -> bool:
    """A paired test over stretches, since neighbouring pairs say much the same thing."""
    gains = unshifted - errors
    chance = 3 * gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(chance, _LEAST_GAIN * unshifted.mean()))
