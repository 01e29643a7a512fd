"""Scenes as a satellite would give them: blurred, noisy, clouded, and masked imperfectly."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
import rasterio
from numpy.random import Generator
from numpy.typing import NDArray

from yieldcast.core.files import atomic
from yieldcast.core.grid import Grid
from yieldcast.core.workers import each
from yieldcast.simulate.chance import Patches, stream
from yieldcast.simulate.optics import Ground
from yieldcast.simulate.world import Tile, World

_SCALE = 10_000
_FINE_BANDS = ("B02", "B03", "B04", "B08")
_SHADOW, _VEGETATION, _BARE, _LIKELY_CLOUD, _CLOUD = 3, 4, 5, 8, 9
_OVERCAST = 0.55  # Of the overpasses with cloud, those gloomier than this leave no scene.
_UNMASKED_SHARE = 0.15  # Of the scenes with cloud, those in which it is too thin for SCL.
_SCENES_A_JOB = 60
_SPOILT = 0.05


class Sky(NamedTuple):
    """The strength of cloud and of its shadow over each pixel, from 0 to 1."""

    cloud: NDArray
    shadow: NDArray


def write_scenes(world: World, folder: Path) -> pd.DataFrame:
    """Write every scene, and list for each how much cloud it has and how much SCL misses."""
    tiles, days = world.tiles(), sorted(world.growth.canopies)
    jobs = [
        (tile, days[first : first + _SCENES_A_JOB], folder / (tile.name if tiles[1:] else ""))
        for tile in tiles
        for first in range(0, len(days), _SCENES_A_JOB)
    ]
    done = each(functools.partial(_write_some, world), jobs, "Simulating imagery")
    rows = [row for some in done for row in some]
    return pd.DataFrame(rows, columns=["date", "tile", "spoilt_share", "missed_share"])


def write_raster(path: Path, grid: Grid, bands: Mapping[str, NDArray]) -> None:
    """Floats with NaN for no data, or scaled reflectance and SCL with 0 for it."""
    values = np.array(list(bands.values()))
    scaled = values.dtype == np.uint16
    layout = {"width": grid.width, "height": grid.height, "count": len(bands), "interleave": "band"}
    packing = {"compress": "zstd", "zstd_level": 1, "predictor": 2 if scaled else 3}
    blocks = {"tiled": True} if max(grid.shape) > 256 else {"blockysize": grid.height}
    place = {"crs": _crs(grid.epsg), "transform": grid.transform, "nodata": 0 if scaled else np.nan}
    options = {"driver": "GTiff", "dtype": values.dtype, **layout, **packing, **blocks, **place}
    with atomic(path) as draft, rasterio.open(draft, "w", **options) as file:
        file.descriptions = tuple(bands)
        if scaled:
            file.scales = [1 if band == "SCL" else 1 / _SCALE for band in bands]
        file.write(values)


_crs = functools.cache(rasterio.CRS.from_epsg)


def _write_some(world: World, job: tuple[Tile, Sequence[int], Path]) -> list[tuple]:
    (tile, days, folder), plan = job, world.plan
    ground, rows = Ground.under(world, tile.grid), []
    # Drawing noise afresh would take longer than the rest of a scene; a slice of this is as good.
    size = len(plan.bands) * tile.grid.width * tile.grid.height
    noise = stream(plan.seed, tile.name, days[0]).standard_normal(2 * size, np.float32)
    for day in days:
        gloom = world.weather.gloom[day, tile.station] - (1 - plan.cloudiness)
        if gloom > _OVERCAST * plan.cloudiness or world.weather.normal_c[day, tile.station] < 0:
            continue  # Overcast, or the depth of a snowy winter.
        rng = stream(plan.seed, "scene", tile.station, day)
        sky = _sky(rng, tile.grid, gloom / (_OVERCAST * plan.cloudiness) if gloom > 0 else 0)
        surface = ground.reflectance(day, tile.station, plan.bands)
        scl = _classify(sky, surface, plan.bands)
        seen = _sensed(rng, surface, sky, noise, plan.bands)
        date = world.weather.days[day]
        write_raster(folder / f"{date:%Y-%m-%d}.tif", tile.grid, {**seen, "SCL": scl})
        spoilt = np.maximum(*sky) > _SPOILT
        missed = spoilt & ((scl == _VEGETATION) | (scl == _BARE))
        rows.append((date, tile.name, round(spoilt.mean(), 4), round(missed.mean(), 4)))
    return rows


def _sky(rng: Generator, grid: Grid, cover: float) -> Sky:
    if cover == 0:
        return Sky(*np.zeros((2, *grid.shape), np.float32))
    clouds, edge = Patches.draw(rng, 520), NormalDist().inv_cdf(1 - 0.85 * cover)
    thickness = 0.2 if rng.random() < _UNMASKED_SHARE else 1
    cloud, shadow = (np.clip(3 * (clouds.on(grid, shift) - edge), 0, 1) for shift in (0, 170))
    return Sky(thickness * cloud, thickness * shadow)


def _classify(sky: Sky, surface: NDArray, bands: Sequence[str]) -> NDArray[np.uint16]:
    """The scene classification, at 20 m. Like the real one, it misses whatever is thin."""
    red, infrared = (surface[bands.index(band), ::2, ::2] for band in ("B04", "B08"))
    cloud, shadow = (layer[::2, ::2] for layer in sky)
    tests = [cloud > 0.6, cloud > 0.22, shadow > 0.4, infrared > 2.3 * red]
    classes = np.select(tests, [_CLOUD, _LIKELY_CLOUD, _SHADOW, _VEGETATION], _BARE)
    return _doubled(classes.astype(np.uint16))


def _sensed(
    rng: Generator, surface: NDArray, sky: Sky, noise: NDArray, bands: Sequence[str]
) -> dict[str, NDArray[np.uint16]]:
    """Each band as it is stored, with this day's errors of atmospheric correction."""
    gains = rng.normal(1, 0.018) + rng.normal(0, 0.006, len(bands))
    hazes = rng.normal(0, 0.003) * np.linspace(1, 0.2, len(bands))
    grain = noise[rng.integers(surface.size) :][: surface.size].reshape(surface.shape)
    through, glare = (1 - 0.6 * sky.shadow) * (1 - sky.cloud), 0.55 * sky.cloud
    stored = {}
    for row, band in enumerate(bands):
        light, fine = surface[row] * through + glare, band in _FINE_BANDS
        light = _blurred(light) if fine else _blurred(_halved(light))
        speckle = grain[row, : light.shape[0], : light.shape[1]]
        light = light * (float(gains[row]) + 0.008 * speckle) + 0.001 * speckle + float(hazes[row])
        numbers = np.maximum(light * _SCALE, 1).astype(np.uint16)
        stored[band] = numbers if fine else _doubled(numbers)
    return stored


def _blurred(layer: NDArray) -> NDArray:
    """A sensor's pixel takes in some light from its four neighbours."""
    soft = layer.copy()
    around = layer[:-2, 1:-1] + layer[2:, 1:-1] + layer[1:-1, :-2] + layer[1:-1, 2:]
    soft[1:-1, 1:-1] = 0.68 * layer[1:-1, 1:-1] + 0.08 * around
    return soft


def _halved(layer: NDArray) -> NDArray:
    rows = layer[::2] + layer[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _doubled(layer: NDArray) -> NDArray:
    return layer.repeat(2, axis=1).repeat(2, axis=0)
