import datetime as dt
import pickle
import zipfile
from functools import partial

import numpy as np
import pytest
import rasterio
import xarray as xr
from rasterio.crs import CRS

from support.imagery import (
    DAY,
    EPSG,
    FAR_FIELD,
    FIELD,
    FRAME,
    LEFT,
    TOP,
    YEAR,
    Frame,
    assert_true_to_ground,
    field_at,
    load,
    truth,
    write_export,
    write_raster,
    write_safe,
)  # fmt: skip
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import watching
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.store import Store
from yieldcast.imagery.archive import Archive
from yieldcast.imagery.recognising import Imagery, recognise
from yieldcast.imagery.series import BANDS

RED_NIR = ("B04", "B08")
BROWSER = "2023-06-01-00_00_2023-06-01-23_59_Sentinel-2_L2A_{}.tiff"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scenes").mkdir()
    return tmp_path / "scenes"


@pytest.fixture
def run(tmp_path, folder):
    return lambda source=folder, **options: load(source, tmp_path / "store", **options)


def stages_of(call):
    stages = []
    with watching(lambda stage, done, total: done or stages.append((stage, total))):
        call()
    return stages


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        Frame(left=LEFT + 3, top=TOP - 4),
        FRAME.native("B11"),
        Frame.in_system(32633, 10),
        Frame.in_system(3857, 15),
        Frame.in_system(4326, 9e-5),
    ],
    ids=["aligned", "shifted", "20 m", "next zone", "web mercator", "degrees"],
)
def test_any_system_gives_the_same_ground(folder, run, frame):
    write_export(folder / "2023-06-01.tif", frame=frame)
    assert_true_to_ground(run().series)


@pytest.mark.parametrize(
    ("convert", "options", "settings"),
    [
        (lambda r: r.astype("float32"), {}, {}),
        (lambda r: r * 1e4, {}, {}),
        (lambda r: np.rint(r * 1e4).astype("int16"), {"nodata": -9999}, {}),
        (lambda r: np.rint(r * 1e4 + 1000).astype("uint16"), {"scale": 1e-4, "offset": -0.1}, {}),
        (lambda r: np.rint(r * 1e4 + 1000).astype("uint16"), {}, {"offset": -0.1}),
        (lambda r: np.rint(r * 4e4).astype("uint16"), {}, {"scale": 1 / 4e4}),
    ],
    ids=["fractions", "float numbers", "signed", "tagged", "offset set", "scale set"],
)
def test_any_scaling_gives_the_same_ground(folder, run, convert, options, settings):
    layers = [convert(FRAME.reflectance(band)) for band in RED_NIR]
    write_raster(folder / "x_20230601.tif", layers, names=["B4", "B8"], **options)
    assert_true_to_ground(run(**settings).series, bands=RED_NIR)


@pytest.mark.parametrize("year", [2020, 2023])
def test_an_unstated_offset_is_asked_about(folder, run, year):
    write_export(folder / ("2023-05-01.tif" if year == 2020 else "2020-05-01.tif"))
    for day in (1, 6, 11):
        write_export(folder / f"{year}-06-{day:02d}.tif", added=1000)
    with pytest.raises(AmbiguousError, match=rf"from {year}-06-01.*offset = -0\.1"):
        run()
    june = Window(dt.date(year, 6, 1), dt.date(year, 6, 30))
    assert_true_to_ground(run(offset=-0.1, window=june).series)


def test_damaged_product_metadata_gives_the_true_ground_or_an_error(folder, run):
    path = write_safe(folder) / "MTD_MSIL2A.xml"
    sound = path.read_text()
    faults = [(">10000<", f">{odd}<") for odd in ("nan", "inf", "0", "-1", "x")]
    faults += [('"3">-1000', f'"3">{odd}') for odd in ("nan", "1000", "-1e9")]
    faults += [('"3"', f'"{odd}"') for odd in (-1, 99, "")]
    faults += [("</n1:General_Info>", ""), ("<PRODUCT_URI>", "<b/>" * 2_000_000 + "<PRODUCT_URI>")]
    for fault in faults:
        path.write_text(sound.replace(*fault))
        with pytest.raises(InputError, match=r"\.SAFE: "):
            run()
    path.write_text(sound.replace('"3">-1000', '"3">'))
    assert_true_to_ground(run().series)


def tag_as_no_data(path, numbers, hidden, fill, **options):
    write_raster(path, [np.where(hidden, fill, numbers)], nodata=fill, **options)


def add_mask(path, numbers, hidden, internal):
    write_raster(path, [numbers])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as file:
        file.write_mask(~hidden)


def add_alpha(path, numbers, hidden):
    layers = np.array([numbers, ~hidden * 65535], "uint16")
    write_raster(path, layers, names=["B04", ""], alpha="yes")


@pytest.mark.parametrize(
    "write",
    [
        partial(tag_as_no_data, fill=32767),
        partial(tag_as_no_data, fill=9999, sparse_ok=True, blockysize=2),
        partial(add_mask, internal=True),
        partial(add_mask, internal=False),
        add_alpha,
    ],
    ids=["highest int16", "sparse", "internal mask", "mask file", "alpha"],
)
def test_what_a_file_marks_as_empty_is_no_data(folder, run, write):
    numbers, hidden = FRAME.numbers("B04").astype("int16"), np.zeros((FRAME.size,) * 2, bool)
    edge = FIELD.grid.y[4] - 5
    hidden[: round((TOP - edge) / 10)] = True
    write(folder / "2023-06-01_B04.tif", numbers, hidden)
    values = run().series.band("B04")[0]
    x, y = FIELD.grid.centres()
    expected = np.where(y > edge, np.nan, truth("B04", x, y))
    assert 0 < np.isnan(expected).mean() < 1
    np.testing.assert_allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("fill", [0, 65535, -9999, np.nan])
def test_untagged_fill_is_no_data_and_does_not_bleed(folder, run, fill):
    frame = FRAME.native("B11")
    numbers = frame.numbers("B11").astype("float32")
    numbers[:, :13] = fill
    write_raster(folder / "2023-06-01_B11.tif", [numbers], frame)
    values = run().series.band("B11")[0]
    assert np.isnan(values[:, FIELD.grid.x < LEFT + 260]).all()
    assert (values[:, FIELD.grid.x > LEFT + 260] > 0.2).all()


def test_unnamed_bands_are_asked_for_and_then_used(folder, run):
    write_export(folder / "2023-06-01.tif", (*RED_NIR, "B02"), names=None)
    assert recognise(folder) == Imagery("scenes", bands_named=False)
    with pytest.raises(AmbiguousError, match="bands = ") as raised:
        run()
    assert raised.value.setting == "imagery.bands"
    assert_true_to_ground(run(bands=["B4", "nir"]).series, bands=RED_NIR)
    with pytest.raises(InputError, match="has 3 bands, but `bands` lists 10"):
        run(bands=list(BANDS))


def test_default_band_numbers_are_not_sentinel_bands(folder, run):
    write_export(folder / "2023-06-01.tif", RED_NIR, names=["b1", "b2"])
    assert_true_to_ground(run(bands=list(RED_NIR)).series, bands=RED_NIR)


@pytest.mark.parametrize(
    "layout",
    ["2023-06-01/{}.tif", "{}/20230601.TIF", "B2_2023_06_01.{}.tiff", "2023-06-01_{}_20m.jp2"],
)
def test_a_file_for_each_band_makes_one_scene(folder, run, layout):
    for band in (*RED_NIR, "B11", "SCL"):
        frame = FRAME.native(band)
        cloudy = frame.numbers(band, cloud=lambda east, south: east > 800)
        write_raster(folder / layout.format(band), [cloudy], frame)
    assert_true_to_ground(run().series, bands=(*RED_NIR, "B11"))
    assert not len(run(field=FAR_FIELD).series.days)


def test_scl_has_a_margin_even_from_outside_the_field(folder, run):
    write_export(folder / "2023-06-01.tif", (*RED_NIR, "SCL"), cloud=lambda east, _: east < 190)
    for margin, first_clear in ((40, 235), (0, 205), (100, 295)):
        clear = ~np.isnan(run(cloud_margin_m=margin).series.band("B04")[0])
        assert (clear == (FIELD.grid.x >= LEFT + first_clear)).all()


@pytest.mark.parametrize(
    ("mask", "clear", "hidden"),
    [
        *(("SCL", 4, code) for code in (0, 1, 2, 3, 8, 9, 10, 11)),
        ("SCL", 5e-4, 9e-4),
        ("CLM", 0, 1),
        ("QA60", 0, 1024),
        ("QA60", 65535, 2048),
        ("MSK_CLDPRB", 10, 80),
        ("MSK_CLDPRB", 40e-4, 41e-4),
        ("dataMask", 1, 0),
    ],
)
def test_masks(folder, run, mask, clear, hidden):
    for day, value in ((1, clear), (2, hidden)):
        layers = [FRAME.reflectance("B04"), np.full((FRAME.size,) * 2, value)]
        write_raster(folder / f"2023-06-0{day}.tif", layers, names=["B04", mask], nodata=0)
    assert run().series.days.tolist() == [DAY]


def test_a_field_across_two_files_is_joined(folder, run):
    write_export(folder / "2023-06-01-0000.tif", frame=Frame(size=26))
    write_export(folder / "2023-06-01-0026.tif", frame=Frame(left=LEFT + 260, size=26))
    loaded = run()
    assert loaded.days == [DAY]
    assert_true_to_ground(loaded.series)


@pytest.mark.parametrize(("dtype", "full"), [("float32", 1), ("uint16", 65535)])
def test_copernicus_browser_zip(tmp_path, run, dtype, full):
    frame = Frame.in_system(4326, 1.8e-4)
    with zipfile.ZipFile(tmp_path / "Browser_images.zip", "w") as archive:
        for band in (*RED_NIR, "B03"):
            layers = np.array([frame.reflectance(band), np.ones((frame.size,) * 2)]) * full
            name = BROWSER.format("True_color" if band == "B03" else f"{band}_(Raw)")
            archive.write(write_raster(tmp_path / name, layers.astype(dtype), frame), name)
    loaded = run(tmp_path / "Browser_images.zip")
    assert_true_to_ground(loaded.series, bands=RED_NIR)
    assert "made for display" in loaded.notices


def test_a_browser_mosaic_of_several_days_is_refused(folder, run):
    name = BROWSER.format("B04_(Raw)").replace("01-23", "09-23")
    write_raster(folder / name, [FRAME.reflectance("B04")])
    with pytest.raises(InputError, match="several days"):
        run()


def test_earth_engine_stack_of_dates(folder, run):
    images = ["20230601T101559_20230602T000000_T32UPU", "20230611T101559_20230611T102000_T32UPU"]
    names = [f"{image}_{band}" for image in images for band in ("B4", "B8")]
    write_export(folder / "myExportImageTask.tif", RED_NIR * 2, names=names)
    assert run().days == [DAY, dt.date(2023, 6, 11)]
    assert run(as_of=DAY).days == [DAY]
    assert_true_to_ground(run().series, bands=RED_NIR)


def test_dates_come_from_tags_and_composites_from_their_last_day(folder, run):
    write_export(folder / "a.tif", tags={"ACQUISITION_DATE": "2023-06-01"})
    write_export(folder / "median_2023-07-01_2023-07-31.tif")
    assert run().days == [DAY, dt.date(2023, 7, 31)]


@pytest.mark.parametrize(("baseline", "zipped"), [("05.09", True), ("02.14", False)])
def test_safe_products(folder, run, baseline, zipped):
    product = write_safe(folder, baseline=baseline, zipped=zipped)
    assert recognise(product) == Imagery("scenes")
    assert_true_to_ground(run().series)
    assert_true_to_ground(run(product).series)


def test_loose_esa_band_files_are_judged_by_their_pixels(folder, run):
    for stamp, added in (("20230601", 1000), ("20230611", 0)):
        for band in RED_NIR:
            path = folder / f"T32UPU_{stamp}T101559_{band}_10m.jp2"
            write_raster(path, [FRAME.numbers(band, added)])
    assert_true_to_ground(run().series, bands=RED_NIR)
    assert len(run().days) == 2


def test_level_1c_is_refused_by_name(tmp_path, run):
    product = write_safe(tmp_path / "a", level="1C")
    renamed = write_safe(tmp_path / "b", level="1C").rename(tmp_path / "b" / "june")
    export = write_export(tmp_path / "c" / "2023-06-01.tif", RED_NIR, names=["B4", "B10"])
    for source in (product, renamed, export):
        with pytest.raises(InputError, match="Level-1C"):
            run(source)


@pytest.mark.parametrize("upward", [False, True])
def test_openeo_netcdf(folder, run, upward):
    x, y = FRAME.centres()
    cloud = {"cloud": lambda east, south: east > 0}
    variables = {
        f"S2-L2A-{band}": (
            ("t", "y", "x"),
            np.array([FRAME.numbers(band), FRAME.numbers(band, **cloud)], "int16"),
            {"_Unsigned": "true", "grid_mapping": "crs"},
        )
        for band in (*RED_NIR, "SCL")
    }
    days = np.array(["2023-06-01", "2023-06-06"], "datetime64[ns]")
    crs = {"crs": ((), 0, {"crs_wkt": CRS.from_epsg(EPSG).to_wkt()})}
    cube = xr.Dataset(variables | crs, {"t": days, "y": y[:, 0], "x": x[0]})
    (cube.sortby("y") if upward else cube).to_netcdf(folder / "openEO.nc")
    loaded = run()
    assert (len(loaded.days), len(loaded.series.days)) == (2, 1)
    assert_true_to_ground(loaded.series, bands=RED_NIR)


def test_bad_files_get_a_notice_and_the_others_go_on(folder, run):
    good = write_export(folder / "2023-06-01.tif")
    (folder / "2023-06-02.tif").write_bytes(good.read_bytes()[:3000])
    (folder / "2023-06-03.tif").write_text("<html>Sign in</html>")
    (folder / "2023-06-04.zip").write_text("half a download")
    (folder / "._2023-06-01.tif").write_text("a Mac's shadow file")
    write_export(folder / "undated.tif")
    write_export(folder / "2023-06-05.tif", crs=None)
    write_raster(
        folder / "2023-06-06.tif", np.ones((3, 9, 9), "uint8"), names=["red", "green", "blue"]
    )
    first, again = run(), run()
    assert first.days == [DAY]
    assert first.notices == again.notices
    notices = dict(line.split(": ", 1) for line in first.notices.splitlines())
    assert len(notices) == 6
    assert "has no date" in notices["scenes/undated.tif"]
    assert "not georeferenced" in notices["scenes/2023-06-05.tif"]
    assert "8-bit picture" in notices["scenes/2023-06-06.tif"]


def test_nothing_later_moves_a_result(tmp_path, folder, run):
    write_export(folder / "2023-06-01.tif", RED_NIR)
    before = load(folder, tmp_path / "fresh", as_of=DAY)
    write_export(folder / "2023-06-02.tif")
    (folder / "2023-06-03.tif").write_text("damaged")
    for day in (4, 5, 6):
        write_export(folder / f"2023-06-0{day}.tif", added=1000, names=None)
    assert len(run().days) == 2
    after = run(as_of=DAY)
    assert (after.key, after.days, after.notices) == (before.key, [DAY], "")
    assert_true_to_ground(after.series, bands=RED_NIR)


def test_only_what_changed_is_read_again(folder, run):
    first, second = (write_export(folder / f"2023-06-0{day}.tif") for day in (1, 2))
    key = run().key
    assert stages_of(run) == []
    second.touch()
    assert stages_of(run) == [("Listing imagery", 1)]
    assert run().key == key

    write_export(second, added=100)
    assert stages_of(run) == [("Listing imagery", 1), ("Reading imagery", 1)]
    changed = run()
    assert changed.key != key
    np.testing.assert_allclose(np.diff(changed.series.reflectance, axis=0), 0.01, atol=1e-6)
    first.unlink()
    assert run().days == [dt.date(2023, 6, 2)]


def test_a_damaged_store_is_mended_in_the_same_run(tmp_path, folder, run):
    write_export(folder / "2023-06-01.tif")
    before = run(others=[FAR_FIELD])
    for pack in (tmp_path / "store" / "clips").glob("*.pack"):
        pack.write_bytes(bytes(pack.stat().st_size))
    after = run(others=[FAR_FIELD])
    assert (after.key, after.notices) == (before.key, "")
    assert_true_to_ground(after.series)
    assert stages_of(lambda: run(field=FAR_FIELD)) == []


def test_a_stack_travels_and_a_field_with_no_scene_is_empty(tmp_path, folder):
    write_export(folder / "2023-06-01.tif")
    elsewhere = field_at(9000, 9000)
    with Store(tmp_path / "store") as store:
        archive = Archive(ImagerySettings(source=str(folder)), store, YEAR.end)
        archive.fetch([(FIELD, YEAR), (elsewhere, YEAR)])
        assert_true_to_ground(pickle.loads(pickle.dumps(archive.stack(FIELD, YEAR))).open())
        assert archive.days(elsewhere, YEAR) == []
        assert archive.stack(elsewhere, YEAR).open().band("B04").shape == (0, 12, 12)


def test_what_is_not_imagery(tmp_path, folder, run):
    write_raster(folder / "elevation.tif", [FRAME.reflectance("B04")])
    (tmp_path / "yields.csv").write_text("field,date,yield\na,2023-08-01,7\n")
    (tmp_path / "fields.geojson").write_text('{"features": [{"type": "Feature"}]}')
    for path in (folder, tmp_path / "yields.csv", tmp_path / "fields.geojson"):
        assert recognise(path) is None
    with pytest.raises(InputError, match=r"no such file or folder.*earth-search"):
        run("earth_search")
