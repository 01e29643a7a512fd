import itertools

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from yieldcast.core.fields import Field
from yieldcast.core.grid import transformer
from yieldcast.core.journal import collecting, watching
from yieldcast.core.settings.weather import SoilSettings
from yieldcast.core.store import Store
from yieldcast.weather import soilgrids
from yieldcast.weather.soil import load_soil

FIELDS = [Field(str(n), shapely.box(10 + n / 100, 60, 10.004 + n / 100, 60.002)) for n in range(12)]
FIELD = FIELDS[0]


HOMOLOSINE = "+proj=igh +datum=WGS84"
TENTHS = {"clay": 100, "sand": 400, "soc": 200, "phh2o": 50}
DEEPER = {"0-5cm": 0, "5-15cm": 6, "15-30cm": 12}
MOSAIC = """<VRTDataset rasterXSize="60" rasterYSize="60">
  <SRS>{crs}</SRS><GeoTransform>{x}, 250, 0, {y}, 0, -250</GeoTransform>
  <VRTRasterBand dataType="Int16" band="1"><NoDataValue>-32768</NoDataValue><ComplexSource>
    <SourceFilename relativeToVRT="1">./{name}/tile.tif</SourceFilename><SourceBand>1</SourceBand>
    <SrcRect xOff="0" yOff="0" xSize="60" ySize="60"/>
    <DstRect xOff="0" yOff="0" xSize="60" ySize="60"/>
  </ComplexSource></VRTRasterBand>
</VRTDataset>"""


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """Laid out as SoilGrids' are. The last field lies on a lake, and the first on richer soil."""
    folder = tmp_path_factory.mktemp("soilgrids")
    (x, y), last = (transformer(4326, HOMOLOSINE).transform(*FIELDS[n].position) for n in (0, -1))
    place = Affine(250, 0, x - 1125, 0, -250, y + 1125)
    lake = int((last[0] - place.c) / 250)
    for (kind, tenths), (depth, more) in itertools.product(TENTHS.items(), DEEPER.items()):
        name, values = f"{kind}_{depth}_mean", np.full((60, 60), tenths + more, "int16")
        values[:, :6] += 10
        values[:, lake - 1 :] = -32768
        (folder / kind / name).mkdir(parents=True)
        profile = {"crs": HOMOLOSINE, "transform": place, "dtype": "int16", "nodata": -32768}
        with rasterio.open(
            folder / kind / name / "tile.tif", "w", "GTiff", 60, 60, 1, **profile
        ) as f:
            f.write(values, 1)
        mosaic = MOSAIC.format(crs=HOMOLOSINE, x=place.c, y=place.f, name=name)
        (folder / kind / f"{name}.vrt").write_text(mosaic)
    return folder


@pytest.fixture
def load(tmp_path):
    def load(fields=(FIELD,), **settings):
        with Store(tmp_path / "store") as store, collecting() as notices:
            soil = load_soil(SoilSettings(**settings), fields, store)
        return [soil[field.ground] for field in fields], " ".join(map(str, notices))

    return load


@pytest.fixture
def ask(server, load, maps):
    server.files("/soilgrids/latest/data/", maps)
    return lambda **more: load(FIELDS, source="soilgrids", address=server.url, **more)


def test_one_run_gets_every_fields_topsoil_and_the_next_asks_nothing(server, ask):
    soil, notices = ask()
    weighted = {"soil_clay": 10.8, "soil_sand": 40.8, "soil_carbon": 20.8, "soil_ph": 5.8}
    assert soil[0] == pytest.approx({name: mean + 1 for name, mean in weighted.items()})
    assert soil[1:-1] == [pytest.approx(weighted)] * 10
    assert (soil[-1], notices) == ({}, "")
    server.log.clear()
    assert ask() == (soil, "")
    assert not server.log


def test_places_that_there_is_no_time_for_wait_for_the_next_run(ask, monkeypatch):
    monkeypatch.setattr(soilgrids, "_PLACES_A_BATCH", 8)
    soil, notices = ask(wait_minutes=0)
    assert sum(map(bool, soil)) == 8
    assert "4 of 12 places" in notices
    assert sum(map(bool, ask(wait_minutes=0)[0])) == 11


@pytest.mark.parametrize("file", ["sand_5-15cm_mean.vrt", "sand_5-15cm_mean/tile"])
@pytest.mark.parametrize("fault", [404, 504, "html", "cut"])
def test_a_failure_is_a_notice_and_is_never_kept_as_no_soil(server, ask, file, fault):
    server.fail(file, fault, forever=True)
    soil, notices = ask()
    assert not any(soil)
    assert "12 of 12 places have no soil data yet (http" in notices
    server.mend()
    assert all(ask()[0][:-1])


def write_raster(path, surface, crs=4326, step=0.0001, dtype="float32", **options):
    """`surface` of the metres east of the first field, in a square around it."""
    x, y = transformer(4326, crs or 4326).transform(*FIELD.position)
    place = Affine(step, 0, x - 100 * step, 0, -step, y + 100 * step)
    centres = np.meshgrid(*[(np.arange(200) + 0.5) * step * sign for sign in (1, -1)])
    east, _ = transformer(crs or 4326, FIELD.grid.epsg).transform(
        place.c + centres[0], place.f + centres[1]
    )
    profile = {"crs": crs, "transform": place, "dtype": dtype, **options}
    with rasterio.open(path, "w", "GTiff", 200, 200, 1, **profile) as raster:
        raster.write(surface(east - FIELD.grid.left).astype(dtype), 1)
    return path


def metres_east():
    return FIELD.grid.centres()[0] - FIELD.grid.left


@pytest.mark.parametrize(("crs", "step"), [(4326, 0.0002), (3035, 25), (32632, 2)])
def test_elevation_in_any_system_lands_on_the_grid(load, tmp_path, crs, step):
    path = write_raster(tmp_path / "dem.tif", lambda east: 200 + east / 20, crs, step)
    (soil,), notices = load(elevation=path)
    np.testing.assert_allclose(soil["elevation"], 200 + metres_east() / 20, atol=0.05)
    np.testing.assert_allclose(soil["slope"], 5, atol=0.2)
    assert np.median(soil["relative_elevation"][FIELD.inside]) == pytest.approx(0, abs=1e-4)
    assert not notices


def test_classes_are_not_blended(load, tmp_path):
    path = write_raster(tmp_path / "c.tif", lambda east: np.where(east < 95, 1, 9), dtype="uint8")
    assert set(load(rasters={"class": path})[0][0]["class"].flat) == {1, 9}


@pytest.mark.parametrize("nodata", [-9999, None])
def test_holes_are_missing_and_do_not_bleed(load, tmp_path, nodata):
    path = write_raster(tmp_path / "ph.tif", lambda x: np.where(x < 95, -9999, 6), nodata=nodata)
    values = load(rasters={"ph": path})[0][0]["ph"]
    assert np.isnan(values[metres_east() < 85]).all()
    assert np.isfinite(values[metres_east() > 105]).all()
    np.testing.assert_allclose(values[np.isfinite(values)], 6, rtol=1e-6)


def test_a_raster_is_read_again_only_when_it_changes(load, tmp_path):
    found = []
    for level in (1, 1, 2):
        path = write_raster(tmp_path / "ec.tif", lambda east, level=level: east * 0 + level)
        stages = []
        with watching(lambda *step, stages=stages: stages.append(step)):
            found.append((round(load(rasters={"ec": path})[0][0]["ec"].mean()), bool(stages)))
    assert found == [(1, True), (1, False), (2, True)]


def test_no_raster_stops_a_run(load, tmp_path):
    (tmp_path / "broken.tif").write_text("not a raster")
    write_raster(tmp_path / "lost.tif", np.abs, crs=None)
    write_raster(tmp_path / "small.tif", np.abs)
    cut = write_raster(tmp_path / "cut.tif", np.abs)
    cut.write_bytes(cut.read_bytes()[:20_000])
    names = ("absent", "broken", "lost", "small", "cut")
    soil, notices = load([FIELD, FIELDS[9]], rasters={n: tmp_path / f"{n}.tif" for n in names})
    assert [list(features) for features in soil] == [["small"], []]
    for cause in ("no file", "cannot be read", "no coordinate system", "1 of 2 fields", "cut.tif"):
        assert cause in notices
