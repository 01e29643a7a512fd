"""What lies under each field: SoilGrids, and the user's own rasters. None of it can stop a run."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from yieldcast.core.digest import digest, file_digest
from yieldcast.core.fields import Field
from yieldcast.core.grid import PIXEL_M, Grid
from yieldcast.core.journal import notify, track
from yieldcast.core.settings.weather import SoilSettings
from yieldcast.core.store import Store

Soil = dict[str, float | NDArray[np.float32]]

_UNTAGGED_NODATA = (-9999, -32767, -32768, float(np.finfo(np.float32).min))


def load_soil(settings: SoilSettings, fields: Iterable[Field], store: Store) -> dict[str, Soil]:
    """For each `Field.ground`, its features: a number, or a map on the field's grid.

    A feature that is not known for a field is left out of it, and a notice says why.
    """
    grounds = list({field.ground: field for field in fields}.values())
    soil: dict[str, Soil] = {field.ground: {} for field in grounds}
    if settings.source:
        from yieldcast.weather.soilgrids import topsoil  # Loads the HTTP libraries.

        known = topsoil(settings, (field.position for field in grounds), store.kept("soilgrids"))
        for field in grounds:
            soil[field.ground].update(known.get(field.position, {}))
    if settings.elevation:
        for field, heights in _maps(settings.elevation, grounds, store, continuous=True):
            soil[field.ground].update(_terrain(heights, field.inside))
    for name, path in settings.rasters.items():
        for field, values in _maps(path, grounds, store, continuous=False):
            soil[field.ground][name] = values[1:-1, 1:-1]
    return soil


def _maps(
    path: Path, fields: Sequence[Field], store: Store, continuous: bool
) -> list[tuple[Field, NDArray[np.float32]]]:
    """The raster around each field that it covers, with a rim of one pixel for slopes."""
    shelf = store.cache("soil")
    try:
        content = file_digest(path)
        with rasterio.open(path) as raster:
            if raster.crs is None:
                notify(path.name, "left out: it has no coordinate system. Export it with one.")
                return []
            # These may come from files beside the raster.
            facts = (
                raster.crs.to_wkt(),
                raster.transform,
                raster.nodata,
                raster.scales,
                raster.offsets,
            )
            source = digest(content, facts, continuous)
            keys = [f"{source}/{field.grid.key}" for field in fields]
            maps = [shelf.get(key) for key in keys]
            unread = [at for at, values in enumerate(maps) if values is None]
            for at in track(unread, f"Reading {path.name}"):
                maps[at] = _warp(raster, fields[at].grid, continuous)
                shelf.put(keys[at], maps[at])
    except (OSError, RasterioError):
        cause = "it cannot be read as a raster" if path.exists() else f"there is no file {path}"
        notify(path.name, f"left out: {cause}.")
        return []
    covered = [
        (f, m) for f, m in zip(fields, maps, strict=True) if np.isfinite(m[1:-1, 1:-1]).any()
    ]
    if len(covered) < len(fields):
        notify(
            path.name, f"has no values for {len(fields) - len(covered)} of {len(fields)} fields."
        )
    return covered


def _warp(raster: rasterio.DatasetReader, grid: Grid, continuous: bool) -> NDArray[np.float32]:
    rimmed = grid.widened(PIXEL_M)

    def read(resampling: Resampling, nodata: float | None) -> NDArray[np.float32]:
        with WarpedVRT(
            raster,
            crs=grid.epsg,
            transform=rimmed.transform,
            width=rimmed.width,
            height=rimmed.height,
            resampling=resampling,
            src_nodata=nodata,
            nodata=np.nan,
            dtype="float32",
        ) as warped:
            return warped.read(1)

    values = read(Resampling.nearest, raster.nodata)
    holes = np.isin(values, _UNTAGGED_NODATA)
    # Whole numbers may be classes, which have no values in between.
    if continuous or np.dtype(raster.dtypes[0]).kind == "f":
        values = read(
            Resampling.bilinear, float(values[holes][0]) if holes.any() else raster.nodata
        )
    values[holes] = np.nan
    return values * np.float32(raster.scales[0]) + np.float32(raster.offsets[0])


def _terrain(heights: NDArray[np.float32], inside: NDArray[np.bool_]) -> Soil:
    """Height in metres, the same above the field's median, and slope in per cent."""
    own, rises = heights[1:-1, 1:-1], np.gradient(heights, PIXEL_M)
    known = own[inside & np.isfinite(own)]
    return {
        "elevation": own,
        "relative_elevation": own - np.float32(np.median(known) if len(known) else np.nan),
        "slope": 100 * np.hypot(*rises)[1:-1, 1:-1],
    }
