"""Keeping fields' clips in the store: which scenes each needs, and reading those it lacks."""

import datetime as dt
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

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

Finder = Callable[[Sequence[tuple[Bounds, Window]]], Sequence[Scene]]
"""Gives the scenes over these areas on these days, and perhaps others."""

_PIXELS_A_JOB = 1_000_000
"""With this many, a job's bands and clips take about 100 MB."""
_REMOTE_SCENES_AT_ONCE = 8
_SCENES_SAVED_SINGLY = 32
"""After so many downloads, the shelf's own pace of saving loses a small share to a kill."""
_TILE_BLOCK_M = 10_240
_COVERS = tuple(Cover)


class _Clip(NamedTuple):
    key: str
    cover: Cover
    scene: Scene


class SceneClips:
    """The clips of the scenes that `find` gives."""

    def __init__(self, find: Finder, settings: ImagerySettings, shelf: Shelf) -> None:
        self._find, self._settings, self._shelf = find, settings, shelf
        self._recipe = f"{LAYOUT}m{settings.cloud_margin_m:g}"
        self._fetched: set[tuple[Grid, Window]] = set()
        self._clips: dict[Grid, dict[str, _Clip]] = defaultdict(dict)
        self._failed: set[Scene] = set()

    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None:
        pairs = dict.fromkeys((field.grid, window) for field, window in wanted)
        fresh = [pair for pair in pairs if pair not in self._fetched]
        queues = self._candidates(fresh) if fresh else []
        while missing := self._take_stored(queues):
            self._read(missing)
        self._fetched.update(fresh)

    def bands(self) -> tuple[str, ...]:
        scenes = {clip.scene for clips in self._clips.values() for clip in clips.values()}
        return tuple(band for band in ALL_BANDS if any(band in scene.layers for scene in scenes))

    def days(self, field: Field, window: Window) -> list[dt.date]:
        return sorted({clip.scene.day for clip in self._within(field, window)})

    def key(self, field: Field, window: Window) -> str:
        clips = self._within(field, window)
        return digest(" ".join(f"{clip.scene.day.toordinal()}{clip.key}" for clip in clips))

    def stack(self, field: Field, window: Window) -> ClipStack:
        clips = [clip for clip in self._within(field, window) if clip.cover is not Cover.CLOUD]
        packed = [self._shelf.get_packed(clip.key) for clip in clips]
        if None in packed:
            self._mend([clip.scene for clip, data in zip(clips, packed, strict=True) if not data])
            packed = [self._shelf.get_packed(clip.key) for clip in clips]
        pairs = []
        for clip, data in zip(clips, packed, strict=True):
            if data is None:
                raise StoreError(
                    f"The stored copy of {clip.scene.name} is damaged, and the scene cannot be "
                    "read again now. Run again when its source can be reached."
                )
            pairs.append((clip.scene.day, data))
        return ClipStack(field.grid.shape, tuple(pairs))

    def _within(self, field: Field, window: Window) -> list[_Clip]:
        clips = self._clips[field.grid].values()
        return sorted(
            (clip for clip in clips if window.start <= clip.scene.day <= window.end),
            key=lambda clip: (clip.scene.day, clip.scene.preference, clip.key),
        )

    def _candidates(self, wanted: list[tuple[Grid, Window]]) -> list[tuple[Grid, list[Scene]]]:
        """For each grid and pass of the satellite, the scenes that may show it, the best last."""
        areas = shapely.polygons([_corners(grid) for grid, _ in wanted])
        bounds = shapely.bounds(areas).tolist()
        scenes = self._find(
            [(box, window) for box, (_, window) in zip(bounds, wanted, strict=True)]
        )
        days = np.array([scene.day.toordinal() for scene in scenes], int)
        tree = shapely.STRtree([scene.footprint for scene in scenes])
        queues = []
        for area, (grid, window) in zip(areas, wanted, strict=True):
            near = tree.query(area, "intersects")
            near = near[
                (days[near] >= window.start.toordinal()) & (days[near] <= window.end.toordinal())
            ]
            passes = defaultdict(list)
            for scene in (scenes[at] for at in near.tolist()):
                passes[scene.day, scene.overpass or scene.key].append(scene)
            for copies in passes.values():
                if len(copies) > 1:
                    copies.sort(key=partial(_drawbacks, grid, area), reverse=True)
                queues.append((grid, copies))
        return queues

    def _take_stored(self, queues: list[tuple[Grid, list[Scene]]]) -> dict[Scene, set[Grid]]:
        """Work down each queue until a scene covers the grid, and say which must be read first."""
        missing = defaultdict(set)
        for grid, copies in queues:
            while copies:
                scene = copies[-1]
                clip = self._stored(grid, scene)
                if clip is None and scene not in self._failed:
                    missing[scene].add(grid)
                    break
                copies.pop()
                if clip and self._accept(grid, clip):
                    copies.clear()
        return missing

    def _accept(self, grid: Grid, clip: _Clip) -> bool:
        """Count a clip in, and say whether it leaves nothing for another copy to add."""
        if clip.cover is Cover.UNSURE:
            notify(
                clip.scene.name,
                "left out for some fields, because neither its metadata nor its pixels show "
                "whether it holds the 1000 that ESA adds to its numbers.",
            )
        elif clip.cover is not Cover.NONE:
            self._clips[grid][f"{clip.scene.day}{clip.key}"] = clip
        return clip.cover in (Cover.WHOLE, Cover.CLOUD)

    def _stored(self, grid: Grid, scene: Scene) -> _Clip | None:
        stem = self._stem(grid, scene)
        for cover in _COVERS:
            if (key := stem + cover) in self._shelf:
                return _Clip(key, cover, scene)
        return None

    def _stem(self, grid: Grid, scene: Scene) -> str:
        return f"{grid.key}/{scene.key[:20]}-{self._recipe}/"

    def _mend(self, scenes: list[Scene]) -> None:
        """Damage seldom hits one clip alone, so read these scenes once for all who lack them."""
        damaged, suspects = defaultdict(set), set(scenes)
        for grid, clips in self._clips.items():
            for clip in clips.values():
                if clip.scene in suspects and self._shelf.get_packed(clip.key) is None:
                    damaged[clip.scene].add(grid)
        self._read(damaged)

    def _read(self, missing: dict[Scene, set[Grid]]) -> None:
        from yieldcast.imagery.access import Access, require_credentials
        from yieldcast.imagery.reading import Job, read_clips

        scenes = sorted(missing, key=lambda scene: (scene.day, scene.name))
        require_credentials([layer.location for scene in scenes for layer in scene.layers.values()])
        jobs = [Job(scene, batch) for scene in scenes for batch in _batches(missing[scene])]
        remote = any(scene.is_remote for scene in scenes)
        unreached = defaultdict(set)
        with Access(self._settings) as access:
            work = partial(read_clips, access=access, margin_m=self._settings.cloud_margin_m)
            outcomes = each(
                work, jobs, "Reading imagery", _REMOTE_SCENES_AT_ONCE if remote else CORES
            )
            for done, ((scene, grids), outcome) in enumerate(zip(jobs, outcomes, strict=True)):
                for grid, (cover, data) in zip(grids, outcome.clips, strict=False):
                    self._shelf.put_packed(self._stem(grid, scene) + cover, data)
                if remote and done < _SCENES_SAVED_SINGLY:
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


def _batches(grids: set[Grid]) -> Iterator[list[Grid]]:
    """Neighbours together, so that two batches seldom need the same block of a file."""
    ordered = sorted(grids, key=lambda g: (g.epsg, -g.top // _TILE_BLOCK_M, g.left, g.key))
    totals = itertools.accumulate(grid.width * grid.height for grid in ordered)
    numbered = zip((total // _PIXELS_A_JOB for total in totals), ordered, strict=True)
    for _, batch in itertools.groupby(numbered, lambda pair: pair[0]):
        yield [grid for _, grid in batch]
