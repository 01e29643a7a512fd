"""Reading one scene for many fields: each file once, the mask first, and bands only where clear."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.errors import YieldcastError
from yieldcast.core.grid import Grid
from yieldcast.core.http import HostDownError
from yieldcast.imagery import reflectance
from yieldcast.imagery.access import Access
from yieldcast.imagery.clips import Cover, pack_clip
from yieldcast.imagery.masks import MASKS, Sky, sky_from, widened
from yieldcast.imagery.rasters import Raster, describe_fault
from yieldcast.imagery.sampling import Lattice, Sampler, sampler
from yieldcast.imagery.scene import Location, Scene
from yieldcast.imagery.series import BANDS

T = TypeVar("T")

_NEIGHBOURHOOD_M = 1000
"""Around a field, this much ground nearly always has a plant or a dark pixel to judge by."""


class Job(NamedTuple):
    scene: Scene
    grids: Sequence[Grid]


class Outcome(NamedTuple):
    """A clip for each of the job's grids, or else the fault that prevented them all."""

    clips: list[tuple[Cover, bytes]]
    fault: str = ""
    host_is_down: bool = False


class _Patch(NamedTuple):
    """The raw pixels around one grid, of the layers that share a lattice."""

    names: list[str]
    values: NDArray
    nodata: float | None
    sampler: Sampler


def read_clips(job: Job, access: Access, margin_m: float) -> Outcome:
    try:
        with closing(_Reader(job.scene, access, margin_m)) as reader:
            return Outcome(reader.clips(job.grids))
    except Exception as error:  # Decoders raise all kinds of errors at a damaged file.
        return Outcome([], describe_fault(error), isinstance(error, HostDownError))


def offset_evidence(scene: Scene, grid: Grid, access: Access) -> bool | None:
    """Whether the scene's pixels around `grid` hold ESA's offset. None if they do not tell."""
    try:
        with closing(_Reader(scene, access, 0)) as reader:
            return reader.holds_offset([grid])[0]
    except (OSError, YieldcastError):
        return None  # The fault is reported when a field needs the scene.


class _Reader:
    def __init__(self, scene: Scene, access: Access, margin_m: float) -> None:
        self._scene, self._access, self._margin_m = scene, access, margin_m
        self._rasters: dict[Location, Raster] = {}
        self._exits = ExitStack()

    def close(self) -> None:
        self._exits.close()

    def clips(self, grids: Sequence[Grid]) -> list[tuple[Cover, bytes]]:
        skies = dict(zip(grids, self._skies(grids), strict=True))
        clips = {grid: _without_bands(sky) for grid, sky in skies.items() if not sky.clear.any()}
        clear = [grid for grid in grids if grid not in clips]
        offsets = dict.fromkeys(clear, 0.0)
        if self._scene.offset_is_unsure:
            for grid, holds in zip(clear, self.holds_offset(clear), strict=True):
                offsets[grid] = reflectance.ESA_OFFSET if holds else 0.0
                if holds is None:
                    clips[grid] = Cover.UNSURE, pack_clip({})
            clear = [grid for grid in clear if grid not in clips]
        for grid, numbers in zip(clear, self._numbers(self._scene.bands, clear), strict=True):
            clips[grid] = self._clip(numbers, skies[grid], offsets[grid])
        return [clips[grid] for grid in grids]

    def holds_offset(self, grids: Sequence[Grid]) -> list[bool | None]:
        """Judged around each grid alone, so that the verdict does not depend on other fields."""
        bands = [band for band in self._scene.bands if band in (*reflectance.VISIBLE, "B08", "B8A")]
        areas = [widened(grid, _NEIGHBOURHOOD_M) for grid in grids]
        verdicts = []
        for sky, numbers in zip(self._skies(areas), self._numbers(bands, areas), strict=True):
            scales = self._scales(numbers)
            verdicts.append(
                reflectance.holds_offset(
                    {
                        band: values[sky.clear] * (scales[band] / reflectance.DN_SCALE)
                        for band, values in numbers.items()
                    }
                )
            )
        return verdicts

    def _clip(self, numbers: dict[str, NDArray], sky: Sky, offset: float) -> tuple[Cover, bytes]:
        """`offset` is for the bands whose metadata leaves it open."""
        names = self._scene.bands
        values = np.array([numbers[band] for band in names])
        missing = np.isnan(values)
        present = ~missing.all(axis=(1, 2))
        needed = present & np.isin(names, BANDS)
        sky = sky & Sky(*[~missing[needed].any(axis=0) & needed.any()] * 2)
        if not sky.clear.any():
            return _without_bands(sky)
        values[:, ~sky.clear] = np.nan
        scales, bands, offsets = self._scales(numbers), {}, []
        for band, layer in zip(np.compress(present, names).tolist(), values[present], strict=True):
            stated = self._encoding(band).offset
            offsets.append(offset if stated is None else stated)
            bands[band] = layer * scales[band] + offsets[-1]
        whole = sky.seen.all() and present.all()
        return Cover.WHOLE if whole else Cover.PART, pack_clip(bands, offsets=offsets)

    def _scales(self, numbers: dict[str, NDArray]) -> dict[str, float]:
        scales = {band: self._encoding(band).scale for band in numbers}
        unstated = [numbers[band] for band, scale in scales.items() if scale is None]
        by_range = reflectance.scale_by_range(np.array(unstated)) if unstated else 1.0
        return {band: scale or by_range for band, scale in scales.items()}

    def _encoding(self, band: str) -> reflectance.Encoding:
        location, number, encoding = self._scene.layers[band]
        return (
            encoding
            if encoding.scale
            else reflectance.or_tagged(encoding, self._rasters[location].tagged(number))
        )

    def _skies(self, grids: Sequence[Grid]) -> Iterator[Sky]:
        masks = [name for name in MASKS if name in self._scene.layers]
        areas = [widened(grid, self._margin_m) for grid in grids]
        for grid, patches in zip(grids, self._patches(masks, areas), strict=True):
            sky = Sky.unmasked(grid)
            for patch in patches:
                for mask, values in zip(patch.names, patch.values, strict=True):
                    sky &= sky_from(mask, values, patch.sampler, self._margin_m)
            yield sky

    def _numbers(self, bands: list[str], grids: Sequence[Grid]) -> Iterator[dict[str, NDArray]]:
        """For each grid, the stored numbers of `bands` laid on it, with NaN for no data."""
        for patches in self._patches(bands, grids):
            numbers: dict[str, NDArray] = {}
            for names, values, nodata, laying in patches:
                laid = laying.bilinear(values, reflectance.measured(values, nodata))
                numbers.update(zip(names, laid, strict=True))
            yield numbers

    def _patches(self, names: list[str], grids: Sequence[Grid]) -> Iterator[list[_Patch]]:
        """Read `names` around all the grids at once, and give them grid by grid."""
        files = defaultdict(list)
        for name in names if grids else ():
            files[self._scene.layers[name].location].append(name)
        self._run([partial(self._open, place) for place in files if place not in self._rasters])

        samplers: dict[Lattice, list[Sampler]] = {}
        alike = defaultdict(list)
        tasks = []
        for location, layers in files.items():
            raster = self._rasters[location]
            if raster.lattice not in samplers:
                samplers[raster.lattice] = [sampler(grid, raster.lattice) for grid in grids]
            boxes = [laying.box for laying in samplers[raster.lattice] if laying.within.any()]
            arrays, reads = raster.plan([self._scene.layers[n].number for n in layers], boxes)
            alike[raster.lattice, raster.nodata].append((layers, iter(arrays)))
            tasks += reads
        self._run(tasks)

        for at in range(len(grids)):
            yield [
                _patch(parts, nodata, samplers[lattice][at])
                for (lattice, nodata), parts in alike.items()
            ]

    def _open(self, location: Location) -> None:
        self._rasters[location] = self._exits.enter_context(closing(self._access.open(location)))

    def _run(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        return self._access.together(tasks) if self._scene.is_remote else [task() for task in tasks]


def _patch(
    parts: list[tuple[list[str], Iterator[NDArray]]], nodata: float | None, laying: Sampler
) -> _Patch:
    names = [name for layers, _ in parts for name in layers]
    if laying.within.any():
        values = np.concatenate([next(arrays) for _, arrays in parts])
    else:
        top, left, bottom, right = laying.box
        values = np.zeros((len(names), bottom - top, right - left), np.uint16)
    return _Patch(names, values, nodata, laying)


def _without_bands(sky: Sky) -> tuple[Cover, bytes]:
    cover = Cover.CLOUD if sky.seen.all() else Cover.PART if sky.seen.any() else Cover.NONE
    return cover, pack_clip({})
