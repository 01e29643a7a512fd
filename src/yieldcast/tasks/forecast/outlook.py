"""Looking at one field that is to be forecast: its canopy, and the pattern within it."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.seasons import Window
from yieldcast.features.canopy import level_features, relative_canopy
from yieldcast.features.examples import Pixels
from yieldcast.features.topics import TOPICS, topic_of
from yieldcast.models.forecaster import Within
from yieldcast.tasks.forecast.sighting import Sighting, SightingJob, pixels_of
from yieldcast.weather.quantities import day_number


@dataclass(frozen=True, eq=False)
class OutlookJob:
    """Every pixel of a field, and the model to see it with, if there is one."""

    field: SightingJob
    window: Window
    horizon: int
    cut: dt.date
    within: Within | None


@dataclass(frozen=True, eq=False)
class Outlook:
    """All that a field's forecast needs from its pixels."""

    canopy: NDArray
    """The level features."""
    days: NDArray[np.int32]
    ndvi: NDArray[np.float32]
    """The field's mean on each of its clear `days`."""
    per_pixel: bool
    cells: NDArray[np.intp]
    departures: NDArray[np.float32]
    """From the field's mean, in shares of the crop's."""
    at_edge: NDArray[np.bool_]
    driver: NDArray[np.int8]
    """The place in TOPICS of what moves each pixel most; -1 where nothing was learned."""


def look(job: OutlookJob) -> dict[str, Any]:
    sighting = Sighting.of(job.field)
    profile = sighting.profile
    pixels = pixels_of({0: (sighting, job.window, job.cut)}, job.horizon)
    if not sighting.per_pixel:
        departures, driver = np.zeros(len(pixels.unit)), np.full(len(pixels.unit), -1)
    elif job.within and job.within.pattern:
        departures, driver = _learned(job.within, pixels)
    else:
        departures = relative_canopy(profile, job.window, job.horizon, job.cut)
        driver = np.full(len(departures), -1)
    clear = profile.clear_by(day_number(job.cut))
    outlook = Outlook(
        level_features(profile, job.window, job.horizon, job.cut),
        profile.days[clear],
        profile.means[clear, 0],
        sighting.per_pixel,
        job.field.cells,
        departures.astype(np.float32),
        pixels.at_edge,
        driver.astype(np.int8),
    )
    return vars(outlook)


def _learned(within: Within, pixels: Pixels) -> tuple[NDArray, NDArray]:
    by_topic = within.explain(pixels, topic_of)
    places, shares = np.array([TOPICS.index(topic) for topic in by_topic]), by_topic.to_numpy()
    return shares.sum(axis=1), places[np.abs(shares).argmax(axis=1)]
