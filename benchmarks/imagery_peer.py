"""The same pixels through odc-stac: `python -m benchmarks.imagery_peer MODE FOLDER`.

It reads FOLDER's items.json and fields.geojson, and writes the pixels to peer.parquet and the
seconds taken, imports left out, to peer.seconds. It is spared the search and the cloud margin.
"""

import json
import os
import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import odc.stac
import pandas as pd
import pystac
import shapely
import xarray as xr
from odc.geo.geobox import GeoBox

THREADS = int(os.environ.get("PEER_THREADS", 32))
CHUNK = int(os.environ.get("PEER_CHUNK", 1024))


def centres_in(outline: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    left, bottom, right, top = np.array(outline.bounds) // 10 * 10 + 5
    x, y = np.meshgrid(np.arange(left, right + 1, 10), np.arange(top, bottom - 1, -10))
    inside = shapely.contains_xy(outline, x, y)
    return x[inside], y[inside]


def pixels(cube: xr.Dataset, x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    points = cube.sel(x=xr.DataArray(x, dims="point"), y=xr.DataArray(y, dims="point"))
    table = points.compute(scheduler="threads", num_workers=THREADS).to_dataframe().reset_index()
    clear = table[table["SCL"].isin((4, 5, 6, 7))]
    bands = [band for band in cube.data_vars if band != "SCL"]
    return clear[["time", "x", "y"]].join(clear[bands].astype("float32") * 1e-4 - 0.1)


def main(mode: str, folder: Path) -> None:
    started = time.perf_counter()
    odc.stac.configure_rio(cloud_defaults=True, CPL_VSIL_CURL_CACHE_SIZE=1 << 30)
    items = [
        pystac.Item.from_dict(item) for item in json.loads((folder / "items.json").read_text())
    ]
    fields = gpd.read_file(folder / "fields.geojson").to_crs(32632)
    resampling = {"*": "bilinear", **dict.fromkeys(("SCL", "B02", "B03", "B04", "B08"), "nearest")}
    if mode == "lazy":
        x, y = (
            np.concatenate(axis) for axis in zip(*map(centres_in, fields.geometry), strict=True)
        )
        cube = odc.stac.load(items, resampling=resampling, chunks={"x": CHUNK, "y": CHUNK})
        table = pixels(cube, x, y)
    else:
        tables = []
        for outline in fields.geometry:
            box = GeoBox.from_bbox(outline.bounds, "EPSG:32632", resolution=10)
            cube = odc.stac.load(items, geobox=box, resampling=resampling, pool=THREADS)
            tables.append(pixels(cube, *centres_in(outline)))
        table = pd.concat(tables)
    table.to_parquet(folder / "peer.parquet")
    (folder / "peer.seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
