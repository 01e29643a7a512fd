"""A clip is one scene on one field's grid, as it is stored. A stack is a field's clips.

A clip's key is `GRID/SCENE/COVER`. Its value holds `layout`, the names of its `bands`, and
`values`: reflectance times 10000 as 16-bit integers, bands by rows by columns, with NO_DATA under
cloud. A clip with no clear pixel has no bands.
"""

import datetime as dt
import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.packing import pack, unpack
from yieldcast.imagery.series import ALL_BANDS, Series

LAYOUT = 1
NO_DATA = np.iinfo(np.int16).min
_STEPS = 10_000


class Cover(enum.StrEnum):
    """How much of a grid a scene shows. It is part of the key, so no pixel is read to learn it."""

    WHOLE = "whole"
    """Data everywhere, and some of it clear."""
    CLOUD = "cloud"
    """Data everywhere, and none of it clear."""
    PART = "part"
    NONE = "none"
    UNSURE = "unsure"
    """Neither the metadata nor the pixels tell whether the numbers hold ESA's offset."""


def pack_clip(bands: Sequence[str], reflectance: NDArray[np.float32], **facts: object) -> bytes:
    """`reflectance` is bands by rows by columns, and NaN where it is unknown."""
    steps = np.rint(reflectance * _STEPS).clip(NO_DATA + 1, -(NO_DATA + 1))
    values = np.fmax(steps, NO_DATA).astype("<i2")  # fmax replaces NaN.
    return pack({"layout": LAYOUT, "bands": bands, "values": values, **facts})


EMPTY_CLIP = pack_clip([], np.empty(0, np.float32))


@dataclass(frozen=True)
class ClipStack:
    """A field's clips in order of day, still packed: small to send to a worker, which opens it."""

    shape: tuple[int, int]
    clips: tuple[tuple[dt.date, bytes], ...]

    def open(self) -> Series:
        clips = [(day, clip) for day, data in self.clips if (clip := unpack(data))["bands"]]
        found = {band for _, clip in clips for band in clip["bands"]}
        bands = [band for band in ALL_BANDS if band in found]
        days = {
            day: [clip for _, clip in group]
            for day, group in itertools.groupby(clips, lambda pair: pair[0])
        }
        cube = np.empty((len(days), len(bands), *self.shape), np.float32)
        for layers, same_day in zip(cube, days.values(), strict=True):
            values = _merged(same_day, bands)
            np.divide(values, np.float32(_STEPS), out=layers)
            np.copyto(layers, np.float32("nan"), where=values == NO_DATA)
        return Series(np.array(list(days), "datetime64[D]"), tuple(bands), cube)


def _merged(clips: list[dict[str, Any]], bands: list[str]) -> NDArray[np.int16]:
    """One day's values. The clearest clip leads, and the others fill its gaps."""
    if len(clips) == 1 and clips[0]["bands"] == bands:
        return clips[0]["values"]
    merged = np.full((len(bands), *clips[0]["values"].shape[1:]), NO_DATA, np.int16)
    for clip in sorted(clips, key=lambda clip: -np.count_nonzero(clip["values"] != NO_DATA)):
        at = [bands.index(band) for band in clip["bands"]]
        merged[at] = np.where(merged[at] == NO_DATA, clip["values"], merged[at])
    return merged
