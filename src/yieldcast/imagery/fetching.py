"""Keeping fields' clips in the store: which scenes each needs, and reading those it lacks."""

import datetime as dt
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import shapely

from yieldcast.core.digest import digest
from yieldcast.core.errors import StoreError
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, Grid, transformer
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.shelf import Shelf
from yieldcast.core.workers import CORES, each
from yieldcast.imagery.clips import LAYOUT, ClipStack, Cover
from yieldcast.imagery.scene import Bounds, Scene
from yieldcast.imagery.series import ALL_BANDS

if TYPE_CHECKING:
    from yieldcast.imagery.access import Access

Finder = Callable[[Sequence[tuple[Bounds, Window]]], Sequence[Scene]]
"""Gives the scenes over these areas on these days, and perhaps others."""

_PIXELS_A_JOB = 1_000_000
"""With this many, a job's bands and clips take about 100 MB."""
_REMOTE_SCENES_AT_ONCE = 8
_SCENES_SAVED_SINGLY = 32
"""After so many downloads, the shelf's own pace of saving loses a small share to a kill."""
_TILE_BLOCK_M = 10_240
_COVERS = tuple(Cover)
_UNSURE = (
    "left out for some fields, because neither its metadata nor its pixels show whether it holds "
    "the 1000 that ESA adds to its numbers."
)

Copies = list[Scene]
"""The scenes of one pass of the satellite: tiles and reprocessings."""


class SceneClips:
    """The clips of the scenes that `find` gives."""

    def __init__(self, find: Finder, settings: ImagerySettings, shelf: Shelf) -> None:
        self._find, self._settings, self._shelf = find, settings, shelf
        self._recipe = f"{LAYOUT}m{settings.cloud_margin_m:g}"
        self._fetched: set[tuple[Grid, Window]] = set()
        self._covers: dict[Grid, dict[Scene, Cover]] = defaultdict(dict)
        """Of the stored clips that show something of a grid."""
        self._failed: set[Scene] = set()

    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None:
        pairs = dict.fromkeys((field.grid, window) for field, window in wanted)
        fresh = [pair for pair in pairs if pair not in self._fetched]
        waiting = self._passes(fresh) if fresh else []
        while waiting:
            missing: dict[Scene, list[Grid]] = defaultdict(list)
            waiting = [
                (grid, unsettled)
                for grid, passes in waiting
                if (unsettled := self._take_stored(grid, passes, missing))
            ]
            if missing:
                self._read(missing)
        self._fetched.update(fresh)

    def bands(self) -> tuple[str, ...]:
        scenes = set().union(*self._covers.values())
        return tuple(band for band in ALL_BANDS if any(band in scene.layers for scene in scenes))

    def days(self, field: Field, window: Window) -> list[dt.date]:
        return sorted({scene.day for scene, _ in self._within(field.grid, window)})

    def key(self, field: Field, window: Window) -> str:
        clips = self._within(field.grid, window)
        names = " ".join([f"{scene.day.toordinal()}{scene.key}{cover}" for scene, cover in clips])
        return digest(field.grid.key, self._recipe, names)

    def stack(self, field: Field, window: Window) -> ClipStack:
        grid = field.grid
        clips = [clip for clip in self._within(grid, window) if clip[1] is not Cover.CLOUD]
        keys = {scene: self._stem(grid.key, scene) + cover for scene, cover in clips}
        packed = {scene: self._shelf.get_packed(key) for scene, key in keys.items()}
        if damaged := [scene for scene, data in packed.items() if data is None]:
            self._mend(damaged)
        pairs = []
        for scene, key in keys.items():
            if not (data := packed[scene] or self._shelf.get_packed(key)):
                raise StoreError(
                    f"The stored copy of {scene.name} is damaged, and the scene cannot be "
                    "read again now. Run again when its source can be reached."
                )
            pairs.append((scene.day, data))
        return ClipStack(grid.shape, tuple(pairs))

    def _within(self, grid: Grid, window: Window) -> list[tuple[Scene, Cover]]:
        first, last = window.start, window.end
        clips = [clip for clip in self._covers[grid].items() if first <= clip[0].day <= last]
        return sorted(clips, key=lambda clip: (clip[0].day, clip[0].preference, clip[0].key))

    def _passes(self, wanted: list[tuple[Grid, Window]]) -> list[tuple[Grid, list[Copies]]]:
        """For each grid, the passes that may show it, each with its best scene first."""
        areas = shapely.polygons([_corners(grid) for grid, _ in wanted])
        bounds = shapely.bounds(areas).tolist()
        scenes = self._find(
            [(box, window) for box, (_, window) in zip(bounds, wanted, strict=True)]
        )
        days = np.array([scene.day.toordinal() for scene in scenes], int)
        footprints = np.array([scene.footprint for scene in scenes], object)
        shapely.prepare(footprints)
        tree = shapely.STRtree(footprints)

        @functools.cache  # Neighbours mostly lie under the same scenes.
        def passes_of(near: tuple[int, ...]) -> list[Copies]:
            passes = defaultdict(list)
            for scene in (scenes[at] for at in near):
                passes[scene.day, scene.overpass or scene.key].append(scene)
            return list(passes.values())

        found = []
        for area, (grid, window) in zip(areas, wanted, strict=True):
            near = tree.query(area)
            first, last = window.start.toordinal(), window.end.toordinal()
            near = near[(days[near] >= first) & (days[near] <= last)]
            near = near[shapely.intersects(footprints[near], area)]
            passes = passes_of(tuple(near.tolist()))
            if len(passes) < len(near):
                passes = [sorted(copies, key=partial(_drawbacks, grid, area)) for copies in passes]
            found.append((grid, passes))
        return found

    def _take_stored(
        self, grid: Grid, passes: list[Copies], missing: dict[Scene, list[Grid]]
    ) -> list[Copies]:
        """Take each pass's clips until one covers the grid.

        Returns the passes that wait for a scene to be read, which is noted in `missing`.
        """
        covers, place, unsettled = self._covers[grid], grid.key, []
        for copies in passes:
            for scene in copies:
                cover = self._stored_cover(place, scene)
                if cover is None and scene not in self._failed:
                    missing[scene].append(grid)
                    unsettled.append(copies)
                    break
                if cover is Cover.UNSURE:
                    notify(scene.name, _UNSURE)
                elif cover and cover is not Cover.NONE:
                    covers[scene] = cover
                    if cover is not Cover.PART:
                        break
        return unsettled

    def _stored_cover(self, place: str, scene: Scene) -> Cover | None:
        stem = self._stem(place, scene)
        for cover in _COVERS:
            if stem + cover in self._shelf:
                return cover
        return None

    def _stem(self, place: str, scene: Scene) -> str:
        """A clip's key up to its cover. `place` is its grid's key."""
        return f"{place}/{scene.key[:20]}-{self._recipe}/"

    def _mend(self, scenes: list[Scene]) -> None:
        """Damage seldom hits one clip alone, so read these scenes once for all who lack them."""
        damaged = defaultdict(list)
        for (grid, covers), scene in itertools.product(self._covers.items(), scenes):
            stem = self._stem(grid.key, scene)
            if scene in covers and self._shelf.get_packed(stem + covers[scene]) is None:
                damaged[scene].append(grid)
        self._read(damaged)

    def _read(self, missing: dict[Scene, list[Grid]]) -> None:
        from yieldcast.imagery.reading import Job, read_clips

        batches: dict[tuple[Grid, ...], list[Scene]] = defaultdict(list)
        batches_of = functools.cache(_batches)
        for scene in sorted(missing, key=lambda scene: (scene.day, scene.name)):
            for batch in batches_of(tuple(missing[scene])):
                batches[batch].append(scene)
        # A batch's dates follow one another, so that its samplers are made once.
        jobs = [Job(scene, batch) for batch, scenes in batches.items() for scene in scenes]
        unreached = defaultdict(set)
        with _access_to(list(missing), self._settings) as access:
            work = partial(read_clips, access=access, margin_m=self._settings.cloud_margin_m)
            threads = _REMOTE_SCENES_AT_ONCE if access else CORES
            outcomes = each(work, jobs, "Reading imagery", threads)
            for done, ((scene, grids), outcome) in enumerate(zip(jobs, outcomes, strict=True)):
                for grid, (cover, data) in zip(grids, outcome.clips, strict=False):
                    self._shelf.put_packed(self._stem(grid.key, scene) + cover, data)
                if access and done < _SCENES_SAVED_SINGLY:
                    self._shelf.save()
                if outcome.fault:
                    self._failed.add(scene)
                if outcome.host_is_down:
                    unreached[outcome.fault].add(scene.day)
                elif outcome.fault:
                    notify(scene.name, f"not read: {outcome.fault}. The next run tries it again.")
        self._shelf.save()
        for fault, days in unreached.items():
            notify(
                "imagery",
                f"{fault}. This run uses what is stored, and lacks scenes of {len(days)} days from "
                f"{min(days)} to {max(days)}. The next run tries them again.",
            )


def _access_to(
    scenes: list[Scene], settings: ImagerySettings
) -> AbstractContextManager["Access | None"]:
    """None if all the scenes are on disk, which saves loading the HTTP libraries."""
    if not any(scene.is_remote for scene in scenes):
        return nullcontext()
    from yieldcast.imagery.access import Access, require_credentials

    require_credentials([layer.location for scene in scenes for layer in scene.layers.values()])
    return Access(settings)


def _corners(grid: Grid) -> list[tuple[float, float]]:
    left, bottom, right, top = grid.bounds
    to_degrees = transformer(grid.epsg, LON_LAT).transform
    return list(
        zip(*to_degrees((left, right, right, left), (top, top, bottom, bottom)), strict=True)
    )


def _drawbacks(grid: Grid, area: shapely.Geometry, scene: Scene) -> tuple:
    """Valid pixels come first, then certainty, the catalogue's order and the newest baseline."""
    other_zone = scene.layers[scene.bands[0]].location.epsg not in (None, grid.epsg)
    partial_cover = not scene.footprint.covers(area)
    return partial_cover, scene.offset_is_unsure, other_zone, scene.preference, scene.name


def _batches(grids: tuple[Grid, ...]) -> list[tuple[Grid, ...]]:
    """Neighbours together, so that two batches seldom need the same block of a file."""
    ordered = sorted(set(grids), key=lambda g: (g.epsg, -g.top // _TILE_BLOCK_M, g.left, g.key))
    totals = itertools.accumulate(grid.width * grid.height for grid in ordered)
    numbered = zip((total // _PIXELS_A_JOB for total in totals), ordered, strict=True)
    groups = itertools.groupby(numbered, lambda pair: pair[0])
    return [tuple(grid for _, grid in batch) for _, batch in groups]
