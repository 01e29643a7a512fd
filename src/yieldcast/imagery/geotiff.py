"""A folder of GeoTIFFs in any system, each dated by its name."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.warp
import shapely
from scipy import ndimage

from yieldcast.core.digest import file_digest
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, Grid
from yieldcast.imagery.series import ALL_BANDS


@dataclass(frozen=True)
class Scene:
    path: Path
    day: dt.date
    footprint: shapely.Geometry
    content: str

    def touches(self, field: Field) -> bool:
        return self.footprint.intersects(field.geometry)


def list_scenes(folder: Path) -> list[Scene]:
    scenes = []
    for path in sorted(folder.rglob("*.tif")):
        if named := re.search(r"\d{4}-?\d\d-?\d\d", path.name):
            with rasterio.open(path) as file:
                bounds = rasterio.warp.transform_bounds(file.crs, LON_LAT, *file.bounds)
            day = dt.date.fromisoformat(named[0])
            scenes.append(Scene(path, day, shapely.box(*bounds), file_digest(path)))
    return scenes


def read_clips(job: tuple[Scene, Iterable[Grid]], bands: Sequence[str]) -> dict[str, object]:
    scene, grids = job
    with rasterio.open(scene.path) as file:
        layers = dict(zip(bands, file.read(), strict=False))
        crs, to_pixels = file.crs.to_wkt(), ~file.transform
    values = np.array([layer for band, layer in layers.items() if band in ALL_BANDS])
    clear = (layers.get("CLM", 0) == 0) & (layers.get("dataMask", 1) == 1) & (values[0] > 0)
    clips: dict[str, object] = {}
    for grid in grids:
        column, row = to_pixels * grid.centres(crs)
        at = [row - 0.5, column - 0.5]
        weight = ndimage.map_coordinates(clear.astype(float), at, order=1, mode="grid-constant")
        totals = [
            ndimage.map_coordinates(v * clear, at, order=1, mode="grid-constant") for v in values
        ]
        reflectance = np.array(totals) / np.maximum(weight, 1e-6)
        clips[grid.key] = {
            "values": np.rint(reflectance * 1e4).astype("int16"),
            "clear": weight > 0.5,
        }
    return clips
