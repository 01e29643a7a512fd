"""The default cleaner: a record is judged by the machine's motion, then by its neighbours.

It is never judged by its distance from the field's mean, which would erase real poor ground.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import Crop
from yieldcast.harvest.cleaner import motion
from yieldcast.harvest.cleaner.delay import estimate_delay, undo_delay
from yieldcast.harvest.cleaner.levelling import level
from yieldcast.harvest.cleaner.nearby import local_quartiles
from yieldcast.harvest.cleaner.reasons import Reason
from yieldcast.harvest.cleaner.track import Track, typical
from yieldcast.harvest.cleaner.verdicts import Verdicts

_LEAST_OF_MEDIAN, _MOST_OF_HIGH = 0.03, 4.0
_NEIGHBOURHOOD_PASSES, _LEAST_RADIUS_M = 2.5, 15.0
_LOCAL_IQRS, _LEAST_DEVIATION = 2.0, 0.12
_FEWEST_NEIGHBOURS = 8
_LEAST_OVERLAP, _LEAST_WHOLE_SHARE = 0.15, 0.6
_MOTION = (Reason.FLOW_DELAY, Reason.SPEED, Reason.JOLT, Reason.PASS_START, Reason.PASS_END)


def clean_default(records: pd.DataFrame, x: NDArray, y: NDArray, crop: Crop) -> Verdicts:
    track = Track.of(records, x, y)
    yields = records["raw_t_ha"].to_numpy(np.float64)
    verdicts = Verdicts(yields[track.order])
    astray = motion.jumped(track)
    if (mended := track.mended(astray)).driven:
        verdicts.remove(astray, Reason.STRAY)
        track = mended
    _remove_idle(verdicts, track)
    if track.driven:
        _correct_delay(verdicts, track, crop)
    verdicts.remove(np.isnan(verdicts.yields), Reason.NO_YIELD)
    verdicts.remove(~_possible(verdicts, crop), Reason.LIMITS)
    covered = _remove_by_motion(verdicts, track)
    fit = verdicts.kept & (covered < _LEAST_OVERLAP)
    if fit.sum() < _LEAST_WHOLE_SHARE * verdicts.kept.sum():
        fit = verdicts.kept  # Overlap everywhere means a swath width that was set too wide.
    if track.driven:
        verdicts.yields, verdicts.corrections.levels = level(track, verdicts.yields, fit)
    _remove_by_neighbours(verdicts, track, covered, fit)
    by_row = Verdicts(np.empty_like(yields))
    by_row.adopt(track.order, verdicts)
    return by_row


def _remove_idle(verdicts: Verdicts, track: Track) -> None:
    down = track.column("header_down")
    if down is None:
        verdicts.skip("the log has no header status", Reason.HEADER_UP)
    else:
        verdicts.remove(down == 0, Reason.HEADER_UP)


def _possible(verdicts: Verdicts, crop: Crop) -> NDArray[np.bool_]:
    """Within the crop's limits; for an unknown crop, within reach of the field's good ground."""
    cut = verdicts.yields[verdicts.kept]
    highest = crop.highest_t_ha or _MOST_OF_HIGH * typical(cut, 0.9)
    return (verdicts.yields > _LEAST_OF_MEDIAN * typical(cut)) & (verdicts.yields <= highest)


def _correct_delay(verdicts: Verdicts, track: Track, crop: Crop) -> None:
    fit = verdicts.kept & _possible(verdicts, crop)
    delay = estimate_delay(track, np.where(fit, verdicts.yields, np.nan))
    if delay is None:
        verdicts.skip("too few long passes run side by side in opposite ways", Reason.FLOW_DELAY)
    elif delay.records:
        moved, unlogged = undo_delay(track, verdicts.yields, delay)
        # Some displays go on measuring when the header is raised, and some log zeros.
        unlogged |= ~verdicts.kept[track.shifted(delay.records)] & ~(moved > 0)
        verdicts.remove(unlogged, Reason.FLOW_DELAY)
        verdicts.yields = np.where(verdicts.kept, moved, verdicts.yields)
        verdicts.corrections.delay_records, verdicts.corrections.delay_s = delay[:2]


def _remove_by_motion(verdicts: Verdicts, track: Track) -> NDArray[np.float32]:
    """Apply the filters of motion, and give the share of each swath that was already cut."""
    cutting = verdicts.kept
    if track.swath is None:
        verdicts.skip("the log has no swath width", Reason.NARROW_SWATH)
    else:
        verdicts.remove(motion.narrow(track, track.swath), Reason.NARROW_SWATH)
    if track.driven:
        verdicts.remove(motion.slow_or_fast(track, cutting), Reason.SPEED)
        verdicts.remove(motion.jolted(track), Reason.JOLT)
        filling, emptying = motion.pass_ends(track, verdicts.yields, cutting)
        verdicts.remove(filling, Reason.PASS_START)
        verdicts.remove(emptying, Reason.PASS_END)
    else:
        verdicts.skip("the records are not in driving order", *_MOTION, Reason.OVERLAP)
    if track.swath is None:
        verdicts.skip("the log has no swath width", Reason.OVERLAP)
    elif track.driven:
        return motion.already_cut(track, track.swath, cutting, one_clock=False)
    return np.zeros(len(track), np.float32)


def _remove_by_neighbours(verdicts: Verdicts, track: Track, covered: NDArray, fit: NDArray) -> None:
    yields = verdicts.yields
    radius = float(np.clip(_NEIGHBOURHOOD_PASSES * track.spacing, _LEAST_RADIUS_M, 50))
    trusted = np.where(fit, yields, np.nan)
    low, median, high, count = local_quartiles(track.x, track.y, trusted, radius).T
    if typical(count) >= 2 * _FEWEST_NEIGHBOURS:
        verdicts.remove((count <= 2) & fit, Reason.STRAY)
    verdicts.remove(_short_of_grain(track, yields / median, covered), Reason.OVERLAP)
    allowed = np.maximum(_LOCAL_IQRS * (high - low), _LEAST_DEVIATION * median)
    unlike = (np.abs(yields - median) > allowed) & (count >= _FEWEST_NEIGHBOURS)
    if track.driven:
        # A fault of the machine stays on its pass. What the next pass sees too is in the ground.
        places = np.flatnonzero(unlike & (track.beside >= 0))
        seen_too = np.abs(trusted[track.beside[places]] - yields[places])
        unlike[places[seen_too < np.abs(yields - median)[places] / 3]] = False
    verdicts.remove(unlike, Reason.NEIGHBOURS)


def _short_of_grain(track: Track, of_local: NDArray, covered: NDArray) -> NDArray[np.bool_]:
    """Overlaps that the yield bears out, over a few records. GPS drift alone makes false ones."""
    places = np.flatnonzero(covered >= _LEAST_OVERLAP)
    window = np.clip(places[:, None] + np.arange(-2, 3), 0, len(track) - 1)
    shortfall = 1 - np.median(np.nan_to_num(of_local[window], nan=1), axis=1)
    marks = np.zeros(len(track), np.bool_)
    marks[places] = shortfall > covered[places] / 3
    return marks
