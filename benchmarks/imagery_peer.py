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
TEN_METRE = ("B02", "B03", "B04", "B08")


def centres_in(outline: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    left, bottom, right, top = np.array(outline.bounds) // 10 * 10 + 5
    x, y = np.meshgrid(np.arange(left, right + 1, 10), np.arange(top, bottom - 1, -10))
    inside = shapely.contains_xy(outline, x, y)
    return x[inside], y[inside]


def pixels(cubes: list[xr.Dataset], x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    at = {"x": xr.DataArray(x, dims="point"), "y": xr.DataArray(y, dims="point")}
    points = xr.merge([cube.sel(at, method="nearest").assign_coords(at) for cube in cubes])
    table = points.compute(scheduler="threads", num_workers=THREADS).to_dataframe().reset_index()
    clear = table[table["SCL"].isin((4, 5, 6, 7))]
    bands = [band for band in points.data_vars if band != "SCL"]
    return clear[["time", "x", "y"]].join(clear[bands].astype("float32") * 1e-4 - 0.1)


def lazily(items: list[pystac.Item], outlines: gpd.GeoSeries) -> pd.DataFrame:
    """Its quickest way: bands at their own resolution, a chunk a block, and no interpolation."""
    coarse = [band for band in items[0].assets if band not in TEN_METRE]
    cubes = [
        odc.stac.load(items, bands, chunks={"x": block, "y": block})
        for bands, block in ((TEN_METRE, 1024), (coarse, 512))
    ]
    return pixels(cubes, *np.concatenate([centres_in(outline) for outline in outlines], axis=1))


def one_field(items: list[pystac.Item], outline: shapely.Geometry) -> pd.DataFrame:
    resampling = {"*": "bilinear", **dict.fromkeys(("SCL", *TEN_METRE), "nearest")}
    box = GeoBox.from_bbox(outline.bounds, "EPSG:32632", resolution=10).pad(2)
    cube = odc.stac.load(items, geobox=box, resampling=resampling, pool=THREADS)
    return pixels([cube], *centres_in(outline))


def main(mode: str, folder: Path) -> None:
    started = time.perf_counter()
    # Field after field, it gains from keeping every block that it has fetched.
    odc.stac.configure_rio(cloud_defaults=True, CPL_VSIL_CURL_CACHE_SIZE=1 << 30)
    items = [pystac.Item.from_dict(i) for i in json.loads((folder / "items.json").read_text())]
    outlines = gpd.read_file(folder / "fields.geojson").to_crs(32632).geometry
    if mode == "lazy":
        table = lazily(items, outlines)
    else:
        table = pd.concat([one_field(items, outline) for outline in outlines])
    table.to_parquet(folder / "peer.parquet")
    (folder / "peer.seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
