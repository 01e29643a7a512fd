"""A full-size Sentinel-2 tile, with fields on it, served over loopback with a network's latency."""

import datetime as dt
import json
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine

from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.imagery.series import BANDS

EPSG, LEFT, TOP, SIDE_M = 32632, 600_000, 5_400_000, 109_800
TEN_METRE = ("B02", "B03", "B04", "B08")
FIRST_DAY = dt.date(2024, 5, 1)
LATENCY_S = 0.08
_CLUSTERS, _CLUSTER_RADIUS_M = 4, 2500


def file_for(layer: str) -> str:
    """Bands of one resolution are one file under many addresses, which saves gigabytes."""
    return "SCL.tif" if layer == "SCL" else "10m.tif" if layer in TEN_METRE else "20m.tif"


def write_tile(folder: Path) -> None:
    """Laid out as Earth Search's files are, and as hard to compress."""
    random = np.random.default_rng(0)
    for name, step, block in (("10m", 10, 1024), ("20m", 20, 512)):
        size = SIDE_M // step
        parcels = (
            random.integers(1200, 2100, (size // 30,) * 2, "uint16").repeat(30, 0).repeat(30, 1)
        )
        parcels += random.integers(0, 400, parcels.shape, "uint16")
        _write(folder / f"{name}.tif", parcels, step, block)
    classes = random.integers(4, 6, (366, 366), "uint8").repeat(15, 0).repeat(15, 1)
    _write(folder / "SCL.tif", classes, 20, 512)
    _write(folder / "overcast.tif", np.full_like(classes, 9), 20, 512)


def _write(path: Path, values: np.ndarray, step: int, block: int) -> None:
    layout = {"blocksize": block, "overviews": "NONE", "num_threads": "ALL_CPUS"}
    packing = {"compress": "deflate", "predictor": 2, "level": 1}
    place = {"crs": f"EPSG:{EPSG}", "transform": Affine(step, 0, LEFT, 0, -step, TOP)}
    shape = {"width": len(values), "height": len(values), "count": 1, "dtype": values.dtype}
    with rasterio.open(
        path, "w", driver="COG", nodata=0, **layout | packing | place | shape
    ) as file:
        file.write(values, 1)


def write_fields(path: Path, count: int, seed: int) -> None:
    """Fields of 4 to 25 ha, in a few clusters across the tile."""
    random = np.random.default_rng(seed)
    centres = random.uniform(5000, SIDE_M - 5000, (_CLUSTERS, 2))
    boxes: list[shapely.Geometry] = []
    while len(boxes) < count:
        east, south = centres[len(boxes) % _CLUSTERS] + random.uniform(-1, 1, 2) * _CLUSTER_RADIUS_M
        width, height = random.uniform(200, 500, 2)
        box = shapely.box(LEFT + east, TOP - south - height, LEFT + east + width, TOP - south)
        if not any(box.intersects(other) for other in boxes):
            boxes.append(box)
    shapes = (shapely.geometry.mapping(reproject(box, EPSG, LON_LAT)) for box in boxes)
    features = [
        {"type": "Feature", "properties": {"field": f"f{n:03d}"}, "geometry": shape}
        for n, shape in enumerate(shapes)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def items(url: str, skies: list[str]) -> list[dict]:
    """A scene every five days, each "clear" or "overcast"."""
    outline = reproject(shapely.box(LEFT, TOP - SIDE_M, LEFT + SIDE_M, TOP), EPSG, LON_LAT)
    return [
        {
            "type": "Feature",
            "stac_version": "1.0.0",
            "stac_extensions": [
                "https://stac-extensions.github.io/projection/v1.1.0/schema.json",
                "https://stac-extensions.github.io/raster/v1.1.0/schema.json",
            ],
            "id": f"scene{n}",
            "collection": "sentinel-2-c1-l2a",
            "geometry": shapely.geometry.mapping(outline),
            "bbox": outline.bounds,
            "links": [],
            "properties": {
                "datetime": f"{FIRST_DAY + dt.timedelta(days=5 * n)}T10:00:00Z",
                "s2:processing_baseline": "05.10",
                "proj:epsg": EPSG,
            },
            "assets": {layer: _asset(f"{url}/files/{n}/{sky}", layer) for layer in (*BANDS, "SCL")},
        }
        for n, sky in enumerate(skies)
    ]


def _asset(folder: str, layer: str) -> dict:
    step = 10 if layer in TEN_METRE else 20
    scaling = {"data_type": "uint16", "scale": 1e-4, "offset": -0.1}
    return {
        "href": f"{folder}/{layer}.tif",
        "type": "image/tiff; application=geotiff; profile=cloud-optimized",
        "roles": ["data"],
        "proj:shape": [SIDE_M // step] * 2,
        "proj:transform": [step, 0, LEFT, 0, -step, TOP],
        "raster:bands": [{"nodata": 0, **({"data_type": "uint8"} if layer == "SCL" else scaling)}],
    }


@contextmanager
def serving(folder: Path, skies: list[str]) -> Iterator[str]:
    """Serve from another process, so that the server never waits for the reader's lock.

    `/sent` gives the bytes of imagery sent since it was last asked.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(folder, skies, theirs), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()


def _serve(folder: Path, skies: list[str], pipe: "multiprocessing.connection.Connection") -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.server import Server

    def file(request) -> Path:
        *_, sky, name = request.path.removesuffix(".tif").split("/")
        return folder / ("overcast.tif" if (sky, name) == ("overcast", "SCL") else file_for(name))

    def search(request) -> dict:
        wanted = "sentinel-2-c1-l2a" in request.json["collections"]
        return {"features": items(server.url, skies) if wanted else []}

    def sent(_) -> int:
        total = server.bytes_sent("/files/")
        server.log.clear()
        return total

    with Server(LATENCY_S) as server:
        for prefix, answer in (("/files/", file), ("/search", search), ("/sent", sent)):
            server.route(prefix, answer)
        pipe.send(server.url)
        pipe.recv()
