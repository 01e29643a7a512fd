"""The door to stored imagery. The as-of cut happens here, where imagery leaves the store."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from yieldcast.core.digest import digest
from yieldcast.core.fields import Field
from yieldcast.core.packing import unpack
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.store import Store
from yieldcast.core.workers import each
from yieldcast.imagery.geotiff import Scene, list_scenes, read_clips
from yieldcast.imagery.series import ALL_BANDS, Series


@dataclass(frozen=True)
class Stack:
    """A field's stored clips, still packed: small to send to a worker, which opens it."""

    shape: tuple[int, int]
    bands: tuple[str, ...]
    clips: tuple[tuple[dt.date, bytes], ...]

    def open(self) -> Series:
        by_day: dict[dt.date, np.ndarray] = {}
        for day, data in self.clips:
            clip = unpack(data)
            if clip["clear"].any():
                values = np.where(clip["clear"], clip["values"] * np.float32(1e-4), np.nan)
                earlier = by_day.get(day, values)
                by_day[day] = np.where(np.isnan(earlier), values, earlier)
        cube = np.array(list(by_day.values()), np.float32).reshape(-1, len(self.bands), *self.shape)
        return Series(np.array(list(by_day), "datetime64[D]"), self.bands, cube)


class Archive:
    """A project's imagery as it was known on `as_of`."""

    def __new__(cls, settings, store, as_of):
        if Path(settings.source).is_file():
            from yieldcast.imagery.means import FieldMeans

            return FieldMeans(settings, as_of)
        return super().__new__(cls)

    def __init__(self, settings: ImagerySettings, store: Store, as_of: dt.date) -> None:
        self._settings, self._shelf, self._as_of = settings, store.kept("clips"), as_of
        self._scenes = [s for s in list_scenes(Path(settings.source)) if s.day <= as_of]
        self._found: dict[str, dict[str, dt.date]] = defaultdict(dict)

    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None:
        """Bring into the store whatever it lacks of these fields over these days."""
        missing = defaultdict(set)
        for field, window in wanted:
            for scene in self._scenes:
                if window.start <= scene.day <= window.end and scene.touches(field):
                    key = self._key(scene, field.grid.key)
                    self._found[field.grid.key][key] = scene.day
                    if key not in self._shelf:
                        missing[scene].add(field.grid)
        read = partial(read_clips, bands=self._settings.bands)
        for scene, clips in zip(
            missing, each(read, list(missing.items()), "Reading imagery"), strict=True
        ):
            for grid_key, clip in clips.items():
                self._shelf.put(self._key(scene, grid_key), clip)

    def days(self, field: Field, window: Window) -> list[dt.date]:
        """The fetched days on which a scene covers the field, clear or not."""
        return [day for day, _ in self._clips(field, window)]

    def key(self, field: Field, window: Window) -> str:
        """Changes whenever `stack` would, and is quick: it reads no pixels."""
        return digest(self._clips(field, window))

    def stack(self, field: Field, window: Window) -> Stack:
        clips = ((day, self._shelf.get_packed(key)) for day, key in self._clips(field, window))
        bands = tuple(band for band in self._settings.bands if band in ALL_BANDS)
        return Stack(field.grid.shape, bands, tuple((day, data) for day, data in clips if data))

    def _clips(self, field: Field, window: Window) -> list[tuple[dt.date, str]]:
        found = self._found[field.grid.key].items()
        return sorted((day, key) for key, day in found if window.start <= day <= window.end)

    def _key(self, scene: Scene, grid_key: str) -> str:
        return f"{grid_key}/{digest(scene.content, self._settings.bands)}"
