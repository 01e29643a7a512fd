"""Zones: speed and fit against the usual GIS recipe, and the time to write them.

The recipe is what a GIS user does: smooth, cluster with scikit-learn's k-means, sieve out small
patches with GDAL, turn the pixels into polygons, and clip them to the boundary.
"""

import datetime as dt
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio.features
import scipy.ndimage
import shapely
from sklearn.cluster import KMeans

from benchmarks.harness import (
    SHARED_DATA,
    YIELDCAST,
    Comparison,
    print_table,
    time_call,
    time_command,
)
from yieldcast.api.opening import open_inputs
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, PIXEL_HA, PIXEL_M, reproject
from yieldcast.tasks.zones.drawing import SMOOTHING_M
from yieldcast.tasks.zones.options import MIN_AREA_HA, ZoneOptions
from yieldcast.tasks.zones.prescription import prescribe
from yieldcast.tasks.zones.rates import rate_unit
from yieldcast.tasks.zones.surfaces import Surface, harvest_surfaces
from yieldcast.views.prescription import download

OPTIONS = ZoneOptions((100, 140, 180), rate_unit("kg/ha"))
DAY = dt.date(2018, 8, 1)
PEER = "k-means, sieve, polygonise, clip"


def run() -> Iterator[Comparison]:
    for count, hectares in ((1, 10), (1, 2000), (1000, 10)):
        surfaces = [_patchy(hectares, seed) for seed in range(count)]
        yield _compared(f"Zones, {count:,} x {hectares:,} ha", surfaces)
    result = prescribe(surfaces, OPTIONS, DAY)
    for kind in ("gpkg", "isoxml"):
        yield Comparison(f"Writing those as {kind}", time_call(lambda k=kind: download(result, k)))
    if (bavaria := SHARED_DATA / "bavaria").is_dir():
        yield from _on_real_harvests(bavaria)


def _on_real_harvests(project: Path) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as out:
        command = (*YIELDCAST, "zones", project, "--from", "harvests", "--rates", "100,140,180")
        command += ("--unit", "kg/ha", "--as-of", DAY, "--out", out, "-o", Path(out, "rx.zip"))
        yield Comparison("Command, 24 raw logs to ISOXML", time_command(*command))
        yield Comparison("The same, logs in the store", time_command(*command))
        with open_inputs(project, DAY, out) as inputs:
            surfaces = list(harvest_surfaces(inputs, OPTIONS))
    yield _compared("Zones, 24 Bavarian harvests", surfaces)


def _compared(work: str, surfaces: list[Surface]) -> Comparison:
    def ours() -> gpd.GeoDataFrame:
        return prescribe(surfaces, OPTIONS, DAY).zones

    def theirs() -> gpd.GeoDataFrame:
        rows = [(one.field.name, *zone) for one in surfaces for zone in _recipe(one)]
        names, classes, shapes = zip(*rows, strict=True)
        return gpd.GeoDataFrame(
            {"field": names, "class": classes}, geometry=list(shapes), crs=LON_LAT
        )

    repeats = 7 if len(surfaces) < 100 else 2
    note = f"{_judged(ours(), surfaces)}; the peer's: {_judged(theirs(), surfaces)}"
    return Comparison(work, time_call(ours, repeats), PEER, time_call(theirs, repeats), note)


def _recipe(surface: Surface) -> list[tuple[int, shapely.Geometry]]:
    field, grid, known = surface.field, surface.field.grid, np.isfinite(surface.values)
    nearest = scipy.ndimage.distance_transform_edt(~known, None, False, True)
    smooth = scipy.ndimage.gaussian_filter(surface.values[tuple(nearest)], SMOOTHING_M / PIXEL_M)
    means = KMeans(len(OPTIONS.rates), n_init=1, random_state=0).fit(smooth[known, None])
    centres = np.sort(means.cluster_centers_.ravel())
    classes = np.digitize(smooth, (centres[1:] + centres[:-1]) / 2).astype(np.uint8)
    smallest = min(round(MIN_AREA_HA / PIXEL_HA), classes.size - 1)
    patches = rasterio.features.shapes(
        rasterio.features.sieve(classes, smallest), transform=grid.transform
    )
    ranks, shapes = zip(*((rank, shapely.geometry.shape(s)) for s, rank in patches), strict=True)
    parts, of = shapely.get_parts(shapely.intersection(shapes, field.outline), return_index=True)
    clipped = zip(of, reproject(parts, grid.epsg, LON_LAT), strict=True)
    return [(ranks[place], part) for place, part in clipped if part.area > 0]


def _judged(table: gpd.GeoDataFrame, surfaces: list[Surface]) -> str:
    """How much of the variance within fields the classes explain, and the undersized zones."""
    explained, small, count = [], 0, 0
    for surface in surfaces[:50]:
        zones = table[table["field"] == surface.field.name]
        known = np.isfinite(surface.values)
        values = surface.values[known]
        x, y = (axis[known] for axis in surface.field.grid.centres(LON_LAT))
        fitted = np.full(len(values), values.mean())
        for _, shapes in zones.groupby("class")["geometry"]:
            if (held := shapely.contains_xy(shapely.union_all(shapes), x, y)).any():
                fitted[held] = values[held].mean()
        explained.append(1 - np.var(values - fitted) / np.var(values))
        areas = shapely.area(reproject(zones.geometry.to_numpy(), LON_LAT, surface.field.grid.epsg))
        small, count = small + (areas < MIN_AREA_HA * 10_000).sum(), count + len(zones)
    return f"R2 {np.mean(explained):.2f}, {small} of {count} zones under {MIN_AREA_HA} ha"


def _patchy(hectares: float, seed: int) -> Surface:
    side, random = (hectares * 10_000) ** 0.5, np.random.default_rng(seed)
    square = shapely.box(5e5, 54e5, 5e5 + side, 54e5 + side)
    outline = shapely.affinity.rotate(square, random.uniform(0, 90))
    field = Field(str(seed), reproject(outline, 32632, LON_LAT))
    patches, noise = random.normal(size=(2, *field.grid.shape))
    values = 8 + 14 * scipy.ndimage.gaussian_filter(patches, 4) + 0.4 * noise
    return Surface(field, 2018, "wheat", np.where(field.inside, values, np.nan), "forecast")


if __name__ == "__main__":
    print_table(run())
