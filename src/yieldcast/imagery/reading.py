"""One scene as clips for many fields: the masks first, and the bands only where it is clear."""

import functools
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.errors import HostDownError
from yieldcast.core.grid import Grid
from yieldcast.imagery import reflectance
from yieldcast.imagery.clips import EMPTY_CLIP, Cover, pack_clip
from yieldcast.imagery.cutouts import Areas, SceneFiles
from yieldcast.imagery.masks import MASKS, Sky, sky_from
from yieldcast.imagery.rasters import describe_fault
from yieldcast.imagery.reflectance import Encoding
from yieldcast.imagery.scene import Scene
from yieldcast.imagery.series import BANDS

if TYPE_CHECKING:
    from yieldcast.imagery.access import Access

_NEIGHBOURHOOD_M = 1000
"""Around a field, this much ground nearly always has a plant or a dark pixel to judge by."""

Clip = tuple[Cover, bytes]


class Job(NamedTuple):
    scene: Scene
    grids: tuple[Grid, ...]


class Outcome(NamedTuple):
    """A clip for each of the job's grids, or else the fault that prevented them all."""

    clips: list[Clip]
    fault: str = ""
    host_is_down: bool = False


def read_clips(job: Job, access: "Access | None", margin_m: float) -> Outcome:
    try:
        with SceneFiles(job.scene, access) as files:
            return Outcome(_Reader(job.scene, files, margin_m).clips(job.grids))
    except Exception as error:  # Decoders raise all kinds of errors at a damaged file.
        return Outcome([], describe_fault(error), isinstance(error, HostDownError))


def offset_evidence(scene: Scene, grid: Grid) -> bool | None:
    """Whether a local scene's pixels around `grid` hold ESA's offset. None if they do not tell."""
    try:
        with SceneFiles(scene, None) as files:
            return _Reader(scene, files, 0).holds_offset([grid])[0]
    except Exception:
        return None  # The fault is reported when a field needs the scene.


class _Reader:
    def __init__(self, scene: Scene, files: SceneFiles, margin_m: float) -> None:
        self._scene, self._files, self._margin_m = scene, files, margin_m
        self._sees_ground = np.array([band in BANDS for band in scene.bands])

    def clips(self, grids: tuple[Grid, ...]) -> list[Clip]:
        skies = list(self._skies(grids))
        clips = {at: _without_bands(sky) for at, sky in enumerate(skies) if not sky.clear.any()}
        offsets = {at: 0.0 for at in range(len(grids)) if at not in clips}
        if self._scene.offset_is_unsure:
            verdicts = self.holds_offset([grids[at] for at in offsets])
            for at, holds in zip(list(offsets), verdicts, strict=True):
                if holds is None:
                    clips[at] = Cover.UNSURE, EMPTY_CLIP
                    del offsets[at]
                elif holds:
                    offsets[at] = reflectance.ESA_OFFSET
        laid = self._numbers(self._scene.bands, Areas(grids, list(offsets)))
        for (at, offset), numbers in zip(offsets.items(), laid, strict=True):
            clips[at] = self._clip(numbers, skies[at], offset)
        return [clips[at] for at in range(len(grids))]

    def holds_offset(self, grids: list[Grid]) -> list[bool | None]:
        """Judged around each grid alone, so that the verdict does not depend on other fields."""
        bands = [band for band in self._scene.bands if band in reflectance.OFFSET_BANDS]
        if not bands:
            return [None] * len(grids)
        areas = tuple(grid.widened(_NEIGHBOURHOOD_M) for grid in grids)
        laid = self._numbers(bands, Areas(areas, range(len(areas))))
        verdicts = []
        for sky, numbers in zip(self._skies(areas), laid, strict=True):
            scales = _scales([self._encoding(band) for band in bands], numbers)
            counts = numbers[:, sky.clear] * (scales / reflectance.DN_SCALE)[:, None]
            verdicts.append(reflectance.holds_offset(dict(zip(bands, counts, strict=True))))
        return verdicts

    def _clip(self, numbers: NDArray[np.float32], sky: Sky, unstated_offset: float) -> Clip:
        bands, encodings = self._scene.bands, self._encodings
        scales, missing = _scales(encodings, numbers), np.isnan(numbers)
        if missing.any():
            present = ~missing.all(axis=(1, 2))
            needed = present & self._sees_ground
            complete = ~missing[needed].any(axis=0) & needed.any()
            sky &= Sky(complete, complete)
            numbers, scales = numbers[present], scales[present]
            kept = np.flatnonzero(present)
            bands, encodings = [bands[at] for at in kept], [encodings[at] for at in kept]
        if not sky.clear.any():
            return _without_bands(sky)
        offsets = [unstated_offset if each.offset is None else each.offset for each in encodings]
        numbers *= scales.astype(np.float32)[:, None, None]
        numbers += np.array(offsets, np.float32)[:, None, None]
        if not sky.clear.all():
            numbers[:, ~sky.clear] = np.nan
        whole = sky.seen.all() and bands == self._scene.bands
        return Cover.WHOLE if whole else Cover.PART, pack_clip(bands, numbers, offsets=offsets)

    @functools.cached_property
    def _encodings(self) -> list[Encoding]:
        return [self._encoding(band) for band in self._scene.bands]

    def _encoding(self, band: str) -> Encoding:
        stated = self._scene.layers[band].encoding
        return stated if stated.scale else reflectance.or_tagged(stated, self._files.tagged(band))

    def _skies(self, grids: tuple[Grid, ...]) -> Iterator[Sky]:
        masks = [name for name in MASKS if name in self._scene.layers]
        areas = Areas(grids, range(len(grids)), self._margin_m)
        for grid, cutouts in zip(grids, self._files.cutouts(masks, areas), strict=True):
            skies = [
                sky_from(mask, values, cutout.sampler, self._margin_m)
                for cutout in cutouts
                for mask, values in zip(cutout.names, cutout.values, strict=True)
            ]
            yield functools.reduce(operator.and_, skies) if skies else Sky.unmasked(grid)

    def _numbers(self, bands: list[str], areas: Areas) -> Iterator[NDArray[np.float32]]:
        """For each area, the stored numbers of `bands` laid on it, with NaN for no data."""
        for cutouts in self._files.cutouts(bands, areas):
            laid = [
                sampler.bilinear(values, reflectance.measured(values, nodata))
                for _, values, nodata, sampler in cutouts
            ]
            names = [name for cutout in cutouts for name in cutout.names]
            numbers = np.concatenate(laid) if len(laid) > 1 else laid[0]
            yield numbers if names == bands else numbers[[names.index(band) for band in bands]]


def _scales(encodings: list[Encoding], numbers: NDArray) -> NDArray[np.float64]:
    """Each band's stated scale, or else the one that the range of such bands' numbers shows."""
    unstated = [each.scale is None for each in encodings]
    by_range = reflectance.scale_by_range(numbers[unstated]) if any(unstated) else 1.0
    return np.array([each.scale or by_range for each in encodings])


def _without_bands(sky: Sky) -> Clip:
    cover = Cover.CLOUD if sky.seen.all() else Cover.PART if sky.seen.any() else Cover.NONE
    return cover, EMPTY_CLIP
