"""The raw pixels of one scene around many grids, with each file opened once."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.grid import Grid
from yieldcast.imagery import tiff
from yieldcast.imagery.rasters import GdalRaster, Raster, Task, on_disk
from yieldcast.imagery.sampling import Box, Lattice, Sampler, hull, shape_of
from yieldcast.imagery.scene import Location, Scene, is_address

if TYPE_CHECKING:
    from yieldcast.imagery.access import Access

_MOST_WASTE = 4
"""On disk, boxes are read as one if that takes at most so many times their own pixels."""


class Cutout(NamedTuple):
    """The raw pixels around one grid, of the layers that share a lattice."""

    names: list[str]
    values: NDArray
    nodata: float | None
    sampler: Sampler


class Areas(NamedTuple):
    """Some of a batch of grids, by their places in it, each widened by a margin."""

    grids: tuple[Grid, ...]
    chosen: Sequence[int]
    margin_m: float = 0


class SceneFiles(ExitStack):
    """A scene's files, opened as they are needed. `access` is needed for those on a server."""

    def __init__(self, scene: Scene, access: "Access | None") -> None:
        super().__init__()
        self._scene, self._access = scene, access
        self._rasters: dict[Location, Raster] = {}

    def tagged(self, name: str) -> tuple[float, float]:
        """The scale and offset that its file states for a layer that has been read."""
        layer = self._scene.layers[name]
        return self._rasters[layer.location].tagged(layer.number)

    def cutouts(self, names: Sequence[str], areas: Areas) -> Iterator[list[Cutout]]:
        """Read the layers `names` in all the areas at once, and give them area by area."""
        files = defaultdict(list)
        for name in names if areas.chosen else ():
            files[self._scene.layers[name].location].append(name)
        self._run([functools.partial(self._open, at) for at in files if at not in self._rasters])

        alike, tasks = defaultdict(list), []
        samplers: dict[Lattice, list[Sampler]] = {}
        for location, layers in files.items():
            raster = self._rasters[location]
            if raster.lattice not in samplers:
                sampler = _sampler_maker(areas.grids, areas.margin_m, raster.lattice)
                samplers[raster.lattice] = [sampler(at) for at in areas.chosen]
            boxes = [sampler.box for sampler in samplers[raster.lattice] if sampler.overlaps]
            numbers = [self._scene.layers[name].number for name in layers]
            plan = raster.plan if is_address(location.href) else functools.partial(_as_one, raster)
            arrays, reads = plan(numbers, boxes)
            alike[raster.lattice, raster.nodata].append((layers, iter(arrays)))
            tasks += reads
        self._run(tasks)

        groups = [(parts, nodata, samplers[lattice]) for (lattice, nodata), parts in alike.items()]
        for at in range(len(areas.chosen)):
            yield [_cutout(parts, nodata, own[at]) for parts, nodata, own in groups]

    def _open(self, location: Location) -> None:
        remote = self._access if is_address(location.href) else None
        raster = remote.open(location) if remote else _open_on_disk(location)
        self._rasters[location] = self.enter_context(closing(raster))

    def _run(self, tasks: Sequence[Task]) -> None:
        if self._access and self._scene.is_remote:
            self._access.together(tasks)
        else:
            for task in tasks:
                task()


def _open_on_disk(location: Location) -> Raster:
    if location.variable:
        from yieldcast.imagery.netcdf import NetcdfRaster  # Loads xarray.

        return NetcdfRaster(location)
    if location.lattice:
        return tiff.open_local(location)
    return GdalRaster(location.href, location, on_disk)


@functools.lru_cache(maxsize=6)
def _sampler_maker(
    grids: tuple[Grid, ...], margin_m: float, lattice: Lattice
) -> Callable[[int], Sampler]:
    """A tile's scenes all share a lattice, so a batch's samplers serve every date."""
    return functools.cache(lambda at: Sampler(grids[at].widened(margin_m), lattice))


def _as_one(
    raster: Raster, numbers: Sequence[int], boxes: Sequence[Box]
) -> tuple[list[NDArray], list[Task]]:
    """`raster.plan`, with boxes that lie close together as views of one array."""
    pixels = sum(math.prod(shape_of(box)) for box in boxes)
    if not boxes or math.prod(shape_of(whole := hull(boxes))) > _MOST_WASTE * pixels:
        return raster.plan(numbers, boxes)
    (array,), tasks = raster.plan(numbers, [whole])
    row, column = whole[:2]
    views = [
        array[:, top - row : bottom - row, left - column : right - column]
        for top, left, bottom, right in boxes
    ]
    return views, tasks


def _cutout(
    parts: list[tuple[list[str], Iterator[NDArray]]], nodata: float | None, sampler: Sampler
) -> Cutout:
    names = [name for layers, _ in parts for name in layers]
    if sampler.overlaps:
        values = np.concatenate([next(arrays) for _, arrays in parts])
    else:
        values = np.zeros((len(names), *shape_of(sampler.box)), np.uint16)
    return Cutout(names, values, nodata, sampler)
