import json
from types import SimpleNamespace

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


def layers(means=(120, 180, 300)):
    depths = [
        {
            "label": f"{top}-{bottom}cm",
            "range": {"top_depth": top, "bottom_depth": bottom},
            "values": {"mean": mean},
        }
        for (top, bottom), mean in zip([(0, 5), (5, 15), (15, 30)], means, strict=True)
    ]
    clay = {"name": "clay", "unit_measure": {"d_factor": 10}, "depths": depths}
    return {"properties": {"layers": [clay]}}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1e9, time=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(soilgrids, "time", clock)
    return clock


@pytest.fixture
def load(tmp_path):
    def load(fields=(FIELD,), **settings):
        with Store(tmp_path / "store") as store, collecting() as notices:
            soil = load_soil(SoilSettings(**settings), fields, store)
        return [soil[field.ground] for field in fields], " ".join(map(str, notices))

    return load


@pytest.fixture
def ask(server, load, clock):
    server.route("/soilgrids/v2.0/properties/query", layers())
    return lambda *fields, **more: load(*fields, source="soilgrids", address=server.url, **more)


def test_soilgrids_is_asked_five_times_a_minute_and_never_waited_for(server, ask, clock):
    counts = []
    for pause in (0, 30, 31, 61, 61):
        clock.sleep(pause)
        before = clock.now
        soil, notices = ask(FIELDS)
        counts.append((len(server.log), sum(map(bool, soil)), bool(notices)))
        assert clock.now == before
    assert counts == [(5, 5, True), (5, 5, True), (10, 10, True), (12, 12, False), (12, 12, False)]
    assert soil[0] == {"soil_clay": pytest.approx((12 * 5 + 18 * 10 + 30 * 15) / 30)}


def test_a_run_may_be_told_to_wait(server, ask, clock):
    assert all(ask(FIELDS, wait_minutes=5)[0])
    assert (len(server.log), clock.now - 1e9) == (12, 120)


@pytest.mark.parametrize("fault", [504, "html", "stall", "cut"])
def test_a_failure_is_a_notice_and_is_tried_again_after_the_others(server, ask, clock, fault):
    server.fail("query", fault, forever=True)
    soil, notices = ask(FIELDS[:10])
    assert not any(soil)
    assert "10 of 10 places have no soil data yet (http" in notices
    server.mend()
    for known in ([False] * 5 + [True] * 5, [True] * 10):
        clock.sleep(61)
        assert [*map(bool, ask(FIELDS[:10])[0])] == known


def test_a_place_without_soil_is_asked_for_once(server, ask, clock):
    server.route("/soilgrids/v2.0/properties/query", layers([None] * 3))
    for _ in range(2):
        assert ask() == ([{}], "")
        clock.sleep(61)
    assert len(server.log) == 1


def test_a_recorded_soilgrids_reply(real_data):
    reply = json.loads((real_data / "services/soilgrids/query-clay-sand-silt.json").read_bytes())
    assert soilgrids.read_layers(reply)["soil_clay"] == pytest.approx(31.95)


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
