"""Shapefiles, GeoPackages, GeoJSON and GeoParquet, of points or of swath polygons."""

import dataclasses
import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from numpy.typing import NDArray

from yieldcast.core.grid import LON_LAT, transformer
from yieldcast.core.table import Table
from yieldcast.core.vectors import DAMAGE, damaged, identify
from yieldcast.harvest.logs.sheet import NotALogError, Sheet


def read_vectors(paths: list[Path], name: str) -> Iterator[Sheet]:
    """A sheet for each layer. `paths` are the main file and those that go with it."""
    with paths[0].open("rb") as file:
        if paths[0].suffix.lower() == ".json" and b"Feature" not in file.read(4096):
            raise NotALogError(f"{name} is not GeoJSON.")
    kind, address = identify(paths, name)
    try:
        with warnings.catch_warnings(action="ignore"):
            layers = [layer for layer, shape in pyogrio.list_layers(address) if shape]
        for layer in layers:
            with warnings.catch_warnings(action="ignore"):
                # Without this, Arrow takes a shapefile that states no encoding for UTF-8.
                stated = kind != "shapefile" or pyogrio.read_info(address)["encoding"] == "UTF-8"
                encoding = None if stated else "cp1252"
                facts, cells = pyogrio.read_arrow(address, layer, encoding)
            geometry = facts["geometry_name"] or "wkb_geometry"
            shapes = shapely.from_wkb(cells[geometry].to_numpy(), on_invalid="fix")
            frame = cells.drop_columns(geometry).to_pandas(date_as_object=False)
            table = Table(name if len(layers) == 1 else f"{name}:{layer}", frame)
            yield _with_sidecar(_sheet(table, kind, shapes, facts["crs"]), paths[-1])
    except DAMAGE as error:
        raise damaged(name, str(error).replace(address, name)) from None
    if not layers:
        raise NotALogError(f"{name} holds no shapes.")


def read_geoparquet(path: Path, name: str) -> Sheet:
    import geopandas

    try:
        shapes = geopandas.read_parquet(path)
    except (*DAMAGE, KeyError, TypeError) as error:
        raise damaged(name, str(error)) from None
    table = Table(name, pd.DataFrame(shapes.drop(columns=shapes.geometry.name)))
    crs = shapes.crs.to_wkt() if shapes.crs else None
    return _sheet(table, "GeoParquet", shapes.geometry.to_numpy(), crs)


def _sheet(table: Table, kind: str, shapes: NDArray, crs: str | None) -> Sheet:
    kinds = shapely.get_dimensions(shapes)
    centres = shapely.centroid(shapes) if (shapely.get_type_id(shapes) > 0).any() else shapes
    x, y = shapely.bounds(centres)[:, :2].T
    if not (kinds == 2).any():
        return Sheet(table, kind, x, y, crs)
    return Sheet(table, f"{kind} of swath polygons", x, y, crs, _areas(shapes, x, y, crs))


def _areas(shapes: NDArray, x: NDArray, y: NDArray, crs: str | None) -> NDArray | None:
    """In ground m2, by the scale of the system at the middle of the field."""
    if crs is None:
        return None
    middle = np.array([np.nanmedian(x), np.nanmedian(y)])
    side = 1e-4 if pyproj.CRS(crs).is_geographic else 10.0
    corners = middle + side * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    lon, lat = transformer(crs, LON_LAT).transform(*corners.T)
    ground = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)[0])
    return shapely.area(shapes) * ground / side**2


def _with_sidecar(sheet: Sheet, path: Path) -> Sheet:
    """John Deere's Operations Center gives the units, crop and season in a JSON file."""
    if not sheet.format.startswith("shapefile") or path.suffix.lower() != ".json":
        return sheet
    try:
        facts = json.loads(path.read_bytes())
        attributes = facts.get("DataAttributes") or []
        units = {a["Name"].casefold(): str(a["Unit"]) for a in attributes if a.get("Unit")}
        crop, season = facts.get("CropName") or facts.get("CropToken"), facts.get("CropSeason")
        return dataclasses.replace(
            sheet, units=units, crop=crop and str(crop), season=season and int(season)
        )
    except (ValueError, AttributeError, KeyError, TypeError):
        raise ValueError("the JSON file beside it cannot be read") from None
