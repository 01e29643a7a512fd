"""Our own TIFF reading and cloud margin, against GDAL's and SciPy's."""

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from support.imagery import FIELD, FRAME, assert_true_to_ground, load, write_export, write_raster
from yieldcast.imagery.masks import sky_from
from yieldcast.imagery.sampling import Lattice, Sampler

BANDS = ("B03", "B04", "B08")
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint16", {}),
        ("uint16", {"compress": "lzw", "predictor": 2, "interleave": "band", "blockysize": 7}),
        ("uint16", {"compress": "packbits", "endianness": "big"}),
        ("uint16", {"compress": "lzma", "bigtiff": "yes", **TILES}),
        ("uint16", {"nbits": 15, "compress": "deflate", **TILES}),
        ("uint16", {"nbits": 12, "interleave": "band"}),
        ("int16", {"compress": "lerc_zstd", "nodata": -9999, **TILES}),
        ("uint32", {"sparse_ok": True, "interleave": "band", **TILES}),
        ("float32", {"compress": "zstd", "predictor": 3, "nodata": np.nan}),
        ("float32", {"compress": "deflate", "predictor": 3, "endianness": "big"}),
        ("float32", {"compress": "deflate", "predictor": 2}),
        ("float32", {"compress": "lerc", "nodata": np.nan, **TILES}),
        ("float32", {"nbits": 16, "nodata": 77}),
        ("float32", {"nodata": 1234.1}),
        ("float64", {"compress": "lzw", "predictor": 2, "nodata": -3.4e38, **TILES}),
    ],
    ids=str,
)
def test_every_layout_of_tiff_reads_as_gdal_reads_it(tmp_path, dtype, options):
    layers = np.random.default_rng(0).integers(100, 2000, (3, 128, 128)).astype(dtype)
    layers[:, :16, 16:32] = options.get("nodata", 0)
    path = write_raster(tmp_path / "2023-06-01.tif", layers, names=BANDS, **options)
    with rasterio.open(path) as file:
        numbers = file.read(window=file.window(*FIELD.grid.bounds), masked=True)
    expected = np.ma.masked_equal(numbers, 0).astype(float).filled(np.nan) / 10_000
    np.testing.assert_allclose(load(path, tmp_path / "store").series.reflectance[0], expected, 1e-6)


def test_a_sidecar_holds_for_its_own_file_among_others_with_equal_tags(tmp_path):
    write_export(tmp_path / "scenes/2023-06-01.tif", BANDS)
    path = write_export(tmp_path / "scenes/2023-06-02.tif", BANDS, added=1000)
    bands = "".join(
        f'<PAMRasterBand band="{n}"><Offset>-0.1</Offset><Scale>0.0001</Scale></PAMRasterBand>'
        for n in (1, 2, 3)
    )
    path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{bands}</PAMDataset>")
    series = load(path.parent, tmp_path / "store").series
    assert len(series.days) == 2
    assert_true_to_ground(series, bands=BANDS)


@pytest.mark.parametrize("margin_m", [0, 5, 10, 15, 40, 50, 75])
def test_the_margin_around_cloud_is_a_disc(margin_m):
    classes = np.full((128, 128), 4)
    classes[11, 21] = classes[24, 33] = 9  # In the field, and beyond its far corner.
    distance_m = 10 * ndimage.distance_transform_edt(classes == 4)
    lattice = Lattice(FRAME.epsg, tuple(FRAME.transform)[:6], classes.shape)
    sampler = Sampler(FIELD.grid.widened(margin_m), lattice)
    top, left, bottom, right = sampler.box
    sky = sky_from("SCL", classes[top:bottom, left:right], sampler, margin_m)
    assert 0 < sky.clear.sum() < sky.clear.size
    np.testing.assert_array_equal(sky.clear, distance_m[10:22, 20:32] > margin_m)
