"""Imagery features on the season's calendar, so that crops sown and cut at other times line up.

A feature is named SIGNAL@WHEN. WHEN is a number of days before the season's usual end, or a
summary of the season so far. A signal ending in ~ is smoothed over the pixel's surroundings.
"""

import datetime as dt

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.seasons import Window
from yieldcast.features.gaps import fill_gaps
from yieldcast.features.profile import SIGNALS, Profile
from yieldcast.weather.quantities import day_number

STEPS = (300, 240, 195, 165, 150, 135, 120, 105, 90, 75, 60, 45, 30, 15, 0)
"""Days before the season's usual end: every 15 while the crop grows, fewer through the winter."""
EDGE_FEATURES = ("edge within 10 m", "edge within 20 m", "edge within 30 m")
_GROWING, _RIPE, _LOOK_BACK = 165, 45, 60
_BARE_SOIL, _THIN_CANOPY = 0.15, 0.3


def steps_to(horizon: int) -> list[int]:
    """The steps that a model for `horizon` looks at, ending with the horizon itself."""
    earliest = max(_GROWING, horizon + _LOOK_BACK)
    return [step for step in STEPS if horizon < step <= earliest] + [horizon]


def _level_steps(horizon: int) -> list[int]:
    """In the last weeks, whole fields differ mostly by which have been cut already."""
    return steps_to(max(horizon, _RIPE))


def level_names(horizon: int) -> list[str]:
    moments = [*map(str, _level_steps(horizon)), "peak", "mean"]
    return [f"{signal}@{when}" for signal in SIGNALS for when in moments]


def level_features(profile: Profile, window: Window, horizon: int, cut: dt.date) -> NDArray:
    """The field's mean canopy, in the order of `level_names`, from scenes up to `cut`."""
    steps = np.array(_level_steps(horizon))
    curves = _mean_curves(profile, window, steps, cut)
    return np.column_stack([curves, curves.max(axis=1), curves.mean(axis=1)]).ravel()


def pattern_names(horizon: int) -> list[str]:
    steps = steps_to(horizon)
    alone = [f"{signal}@{step}" for signal in SIGNALS for step in steps]
    smoothed = [f"{signal}~@{step}" for signal in SIGNALS for step in steps[::-2]]
    return [*alone, *smoothed, *EDGE_FEATURES]


def pattern_features(
    profile: Profile, edge_m: NDArray, window: Window, horizon: int, cut: dt.date
) -> NDArray[np.float32]:
    """A row a pixel, in the order of `pattern_names`. What was never seen is taken as usual."""
    curves = _pixel_curves(profile, window, np.array(steps_to(horizon)), cut)
    parts = curves[:, : len(SIGNALS)], curves[:, len(SIGNALS) :, ::-2]
    nearness = np.maximum(1 - edge_m[:, None] / np.array([10, 20, 30], np.float32), 0)
    features = np.concatenate(
        [*(part.reshape(len(edge_m), -1) for part in parts), nearness], axis=1
    )
    features[np.isnan(features)] = 0
    return features - features.sum(axis=0) / max(len(features), 1)


def relative_canopy(profile: Profile, window: Window, horizon: int, cut: dt.date) -> NDArray:
    """Each pixel's canopy so far over the field's, less one: a pattern that needs no training.

    It rests on yield following the light that a crop takes in, which NDVI follows in turn.
    """
    steps = np.array(steps_to(horizon))
    smoothed_ndvi = _pixel_curves(profile, window, steps, cut)[:, len(SIGNALS)].mean(axis=1)
    mean_ndvi = _mean_curves(profile, window, steps, cut)[0].mean()
    relative = np.nan_to_num(smoothed_ndvi / max(mean_ndvi - _BARE_SOIL, _THIN_CANOPY))
    return relative - relative.mean()


def _mean_curves(profile: Profile, window: Window, steps: NDArray, cut: dt.date) -> NDArray:
    """Signals by steps."""
    means, until = profile.means[None], profile.means_until[None]
    return fill_gaps(means, until, profile.days, day_number(window.end) - steps, day_number(cut))[0]


def _pixel_curves(profile: Profile, window: Window, steps: NDArray, cut: dt.date) -> NDArray:
    """Pixels by signals by steps."""
    values = np.asarray(profile.departures, np.float32).transpose(2, 0, 1)
    until = profile.departures_until.T
    return fill_gaps(values, until, profile.days, day_number(window.end) - steps, day_number(cut))
