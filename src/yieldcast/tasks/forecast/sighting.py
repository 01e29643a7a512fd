"""One field's pixels as the model sees them. This work may run in another process."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.features.canopy import pattern_features, pattern_names
from yieldcast.features.examples import Pixels, pixel_history
from yieldcast.features.profile import Profile, empty_profile, profile
from yieldcast.imagery.archive import Stack

_EDGE_M = 15
"""Nearer the boundary than this, a pixel mixes with its surroundings and its log with headland."""


@dataclass(frozen=True, eq=False)
class SightingJob:
    """What to look at: a region of a field, and within it the pixels at the flat `cells`."""

    field: Field
    stack: Stack | None
    region: NDArray[np.bool_]
    cells: NDArray[np.intp]
    observed: NDArray[np.float32]
    soil: dict[str, NDArray]
    past: NDArray[np.float32]
    past_unit: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Sighting:
    """A field-season as seen. Features at any horizon come from it, without the imagery."""

    profile: Profile
    per_pixel: bool
    edge_m: NDArray[np.float32]
    observed: NDArray[np.float32]
    soil: dict[str, NDArray]
    past: NDArray[np.float32]
    past_unit: NDArray[np.int32]

    @classmethod
    def of(cls, job: SightingJob) -> Self:
        field, cells = job.field, job.cells
        series = job.stack.open() if job.stack else None
        return cls(
            profile(series, job.region, cells) if series else empty_profile(len(cells)),
            series is None or series.per_pixel,
            field.edge_m(cells),
            job.observed,
            {name: layer.ravel()[cells] for name, layer in job.soil.items()},
            job.past,
            job.past_unit,
        )

    def state(self) -> dict[str, Any]:
        """Half precision is ample for departures, and training holds them all in memory."""
        departures = self.profile.departures.astype(np.float16)
        return {**vars(self), "profile": {**vars(self.profile), "departures": departures}}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(Profile(**state.pop("profile")), **state)


def sight(job: SightingJob) -> dict[str, Any]:
    return Sighting.of(job).state()


def pixels_of(sightings: dict[int, tuple[Sighting, Window, dt.date]], horizon: int) -> Pixels:
    """The pixels of several units, by their rows, each with its window and the day it is cut."""
    seen = [sighting for sighting, _, _ in sightings.values()]

    def joined(name: str) -> NDArray:
        return np.concatenate([getattr(sighting, name) for sighting in seen])

    canopy = [
        pattern_features(s.profile, s.edge_m, w, horizon, cut) for s, w, cut in sightings.values()
    ]
    layers = sorted({name for sighting in seen for name in sighting.soil})
    soil = [np.concatenate([_departures(sighting, name) for sighting in seen]) for name in layers]
    past, past_unit = joined("past"), joined("past_unit")
    return Pixels(
        np.repeat(list(sightings), [len(sighting.edge_m) for sighting in seen]),
        [*pattern_names(horizon), *layers, "history"],
        np.column_stack([np.concatenate(canopy), *soil, pixel_history(past, past_unit >= 0)]),
        joined("observed"),
        joined("edge_m") < _EDGE_M,
        past,
        past_unit,
    )


def _departures(sighting: Sighting, layer: str) -> NDArray:
    values = pd.Series(sighting.soil.get(layer, np.zeros(len(sighting.edge_m))), dtype=np.float32)
    return (values - values.mean()).fillna(0).to_numpy()
