"""Recorded replies and real rasters. Every host in them is rewritten, or never contacted."""

import datetime as dt
import json
import re
import shutil

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr

from support.imagery import Frame, load, write_raster
from support.server import Server, hurry
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery.reflectance import holds_offset
from yieldcast.imagery.series import BANDS
from yieldcast.imagery.stac import file_scenes

ALWAYS = {"as_of": dt.date(2030, 1, 1), "window": Window(dt.date(2015, 1, 1), dt.date(2030, 1, 1))}


@pytest.fixture
def recorded(real_data):
    return real_data / "services"


def square(x, y, epsg, side=200):
    return Field(
        "a", reproject(shapely.box(x + 1, y - side + 1, x + side - 1, y - 1), epsg, LON_LAT)
    )


@pytest.mark.parametrize(
    ("file", "offset"),
    [
        ("stac-earth-search/items/S2B_33TWN_20220130_0_L2A.json", 0),
        ("stac-earth-search/items/S2A_33TWN_20161202_0_L2A.json", 0),
        ("stac-earth-search/items/S2B_T37MGP_20240710T073012_L2A_C1.json", -0.1),
        ("stac-planetary-computer/item-2022-baseline0400.json", -0.1),
        ("stac-planetary-computer/search-2019.json", 0),
        ("stac-cdse/item-2020-N0500.json", -0.1),
        ("stac-cdse/search-2026-S2C.json", -0.1),
    ],
)
def test_recorded_items(recorded, file, offset):
    for scene in file_scenes(ImagerySettings(source=str(recorded / file)), ALWAYS["as_of"]):
        assert set(scene.layers) == {*BANDS, "SCL"}
        assert {scene.layers[band].encoding for band in BANDS} == {(1e-4, offset)}
        assert re.search(r"B04(_10m)?\.(tif|jp2)$", scene.layers["B04"].location.href)
        assert scene.layers["B04"].location.epsg
        assert scene.overpass


def test_recorded_search_pages_with_reprocessed_duplicates(recorded, tmp_path, monkeypatch):
    hurry(monkeypatch)
    frame = Frame(32632, 503_000, 5_250_000)
    with Server() as server:

        def search(request):
            last = "next" in request.json or "c1" in request.json["collections"][0]
            reply = (
                recorded / f"stac-earth-search/search-2020-03-reply{'19' if last else '01'}.json"
            )
            return json.loads(re.sub(r'(https?|s3)://[^/"]+', server.url, reply.read_text()))

        def band(request):
            is_mask = "SCL" in request.path
            return tmp_path / ("mask.tif" if is_mask else "band.tif")

        write_raster(tmp_path / "mask.tif", np.full((1, 128, 128), 4, "uint8"), frame)
        write_raster(tmp_path / "band.tif", np.full((1, 128, 128), 500, "uint16"), frame)
        server.route("/v1/search", search)
        server.route("/sentinel-s2-l2a-cogs/", band)
        day = dt.date(2020, 3, 5)
        field = square(503_400, 5_249_600, 32632)
        loaded = load(
            "earth-search",
            tmp_path / "store",
            field,
            window=Window(day, day),
            url=f"{server.url}/v1",
        )
        assert {request.path.split("/")[-2] for request in server.asked(".tif")} == {
            "S2A_32TMT_20200305_1_L2A"
        }
    np.testing.assert_allclose(loaded.series.reflectance, 0.05)


def test_real_pixels_show_that_an_offset_is_gone(recorded):
    with rasterio.open(next(recorded.glob("s2-overlapping-tiles-120m/*TWL*/B04.tif"))) as red:
        numbers = red.read(1)
    with rasterio.open(red.name.replace("B04", "B08")) as nir:
        bands = {"B04": numbers, "B08": nir.read(1)}
    assert holds_offset(bands) is False
    assert holds_offset({band: (values + 1000) * (values > 0) for band, values in bands.items()})


def test_real_safe_metadata_with_esas_pixels_matches_earth_search(recorded, tmp_path):
    product = next(recorded.glob("safe-metadata/*N0509*"))
    copy = tmp_path / product.name
    images = copy / "GRANULE" / "L2A" / "IMG_DATA" / "R10m"
    images.mkdir(parents=True)
    shutil.copy(product / "MTD_MSIL2A.xml", copy)
    shutil.copy(recorded / "offset-cog-vs-jp2/e84_b04_jp2.tif", images / "T_B04_10m.tif")
    series = load(copy, tmp_path / "store", square(515_340, 5_384_640, 32633), **ALWAYS).series
    with rasterio.open(recorded / "offset-cog-vs-jp2/e84_b04_cog.tif") as file:
        np.testing.assert_allclose(series.band("B04")[0], file.read(1)[:20, :20] / 1e4, atol=1e-6)


@pytest.mark.parametrize(
    ("file", "variable", "corner"),
    [
        ("s2-belgium-clouds/cdse_sentinel2_l2a.nc", "S2-L2A-B08", (643_460, 5_676_280, 32631)),
        ("s2-spain-pivot/raw_s2_ndvi_field.nc", "B08", (344_330, 4_626_420, 32630)),
    ],
)
def test_real_openeo_cubes(recorded, tmp_path, file, variable, corner):
    field = square(*corner)
    series = load(recorded / file, tmp_path / "store", field, **ALWAYS).series
    with xr.open_dataset(recorded / file) as cube:
        expected = (
            cube[variable].sel(t=series.days, x=field.grid.x, y=field.grid.y).to_numpy() / 1e4
        )
    clear = ~np.isnan(series.band("B08"))
    assert clear.sum() > 400
    np.testing.assert_allclose(series.band("B08")[clear], expected[clear], atol=1e-6)


def test_real_level_1c_export_is_refused(recorded, tmp_path):
    with pytest.raises(InputError, match="Level-1C"):
        load(recorded / "gee-export", tmp_path / "store", **ALWAYS)
