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
    means, until = profile.means[None], profile.means_until[None]
    curves = _on_steps(means, until, profile.days, window, steps, cut)[0]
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
    values, steps = profile.departures.astype(np.float32), np.array(steps_to(horizon))
    curves = _on_steps(values, profile.departures_until, profile.days, window, steps, cut)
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
    smoothed = profile.departures[:, :, len(SIGNALS), None].astype(np.float32)
    departures = _on_steps(smoothed, profile.departures_until, profile.days, window, steps, cut)
    means, until = profile.means[None, :, :1].copy(), profile.means_until[None]
    mean = _on_steps(means, until, profile.days, window, steps, cut).mean()
    relative = np.nan_to_num(departures.mean(axis=(1, 2)) / max(mean - _BARE_SOIL, _THIN_CANOPY))
    return relative - relative.mean()


def _on_steps(
    values: NDArray, until: NDArray, days: NDArray, window: Window, steps: NDArray, cut: dt.date
) -> NDArray:
    return fill_gaps(values, until, days, day_number(window.end) - steps, day_number(cut))
