"""The pages of a finished run, on a district: farm records, a crop map, and no combine logs."""

import dataclasses
import io
import re
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from support.app import running_app, upload, wait_for
from support.pages import Page
from yieldcast.app.moments import unit_id
from yieldcast.simulate.district import TINY_DISTRICT, write_district


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    truth = write_district(tmp_path_factory.mktemp("district"), TINY_DISTRICT)
    with running_app(truth.folder) as client:
        client.post("/run/start", data={"as_of": truth.as_of})
        run = client.session.run
        wait_for(lambda: not run.busy or (run.results and len(run.results.moments) > 1))
        run.cancel()
        assert not run.problem
        yield client


@pytest.fixture
def results(app):
    return app.session.run.results


@pytest.fixture
def whole(results):
    return results.view(results.as_of, None, "t/ha").forecast


def pages_of(forecast):
    units = [*(forecast.units[row] for row in forecast.details.index), *forecast.measured]
    kinds = {(bool(unit.boundary), bool(unit.known_on)): unit for unit in units}
    fields = [f"/field/{unit_id(unit)}" for unit in kinds.values()]
    return ["/fields", "/trust", "/zones", "/downloads", "/downloads/report.html", *fields]


def test_every_page_shows_no_stray_value(app, whole):
    for path in pages_of(whole):
        answer = app.get(path, params={"units": "bu/ac"})
        assert answer.status_code == 200, path
        text = Page(answer.text).text
        assert "Simulated data." in text
        assert not re.search(r"\b(nan|None)\b", text), path


def test_records_alone_make_pages_with_no_maps(tmp_path):
    rows = [
        f"Farm {n},{season},oats,10,{3 + n / 5 + season % 3 / 10 if season < 2024 else ''}"
        for n in range(6)
        for season in range(2020, 2025)
    ]
    with running_app(tmp_path) as app:
        upload(app, "totals.csv", "\n".join(["farm,season,crop,area_ha,yield_t_ha", *rows]))
        app.post("/run/start", data={"as_of": "2024-06-01"})
        run = app.session.run
        wait_for(lambda: not run.busy)
        assert not run.problem
        assert "from 6 farms (60 ha)" in app.get("/").text
        assert not re.search(r"\bFields?\b", Page(app.get("/").text).text)
        assert len(run.results.moments) == 1
        assert "fetched online" not in app.get("/files").text
        assert "Zones need field boundaries" in app.get("/zones").text
        for path in pages_of(run.results.view(run.as_of, None, "t/ha").forecast):
            assert app.get(path).status_code == 200, path
        upload(app, "more.csv", "farm,season")
        assert "No forecast yet" in app.get("/fields").text


def test_the_report_has_each_region_s_total(app, whole):
    region = next(whole.regions.itertuples())
    report = Page(app.get("/downloads/report.html").text)
    assert report.row(region.region)[-2] == f"{region.total_t:.0f}"


def test_a_field_has_its_crop_map_but_not_on_an_earlier_date(app, results, whole):
    unit = next(u for u in map(whole.units.get, whole.details.index) if u.boundary)
    crops = pd.read_csv(results.folder / "crops.csv")
    own = crops[(crops["field"] == unit.field) & (crops["farm"] == unit.farm)].iloc[-1]
    path = f"/field/{unit_id(unit)}"
    assert f"on this field: {own['crop']} {own['probability']:.0%}" in Page(app.get(path).text).text
    earlier = app.get(path, params={"date": results.moments[0].day})
    assert earlier.status_code == 200
    assert "Crop map" not in earlier.text


def test_the_image_and_the_curves_stop_at_the_date_shown(results):
    day = results.moments[0].day
    then = results.view(day, None, "t/ha").forecast
    unit = next(u for u in map(then.units.get, then.details.index) if u.boundary)
    seen = results.inspect(unit, then)
    assert seen.photo.day <= day
    assert max(curve.days.max() for curve in (seen.own, *seen.neighbours)) <= np.datetime64(day)
    outlook = then.outlook(then.row_of(unit.field, farm=unit.farm))
    np.testing.assert_allclose(seen.own.ndvi, outlook.ndvi)


def test_one_farm_s_downloads_hold_that_farm_alone(app, results, whole, tmp_path):
    farm, *others = results.farms
    own = whole.fields[whole.fields["farm"] == farm]

    def get(name):
        return io.BytesIO(app.get(f"/downloads/{name}", params={"farm": farm}).content)

    assert set(pd.read_csv(get("farms.csv"))["farm"]) == {farm}
    assert len(zipfile.ZipFile(get("maps.zip")).namelist()) == (own["field"] != "").sum()
    (tmp_path / "fields.gpkg").write_bytes(get("fields.gpkg").read())
    shapes = gpd.read_file(tmp_path / "fields.gpkg")
    assert shapes["field"].tolist() == own["field"].tolist()
    np.testing.assert_allclose(
        shapes.to_crs(shapes.estimate_utm_crs()).area / 1e4, own["area_ha"], 1e-3
    )
    report = get("report.html").read().decode()
    assert not any(re.search(rf"{other}\b", report) for other in others)


def test_what_the_run_does_not_hold_is_refused_in_words(app):
    for query, words in {
        "date=2001-01-01": "no forecast as of 2001-01-01",
        "date=soon": "is not a date",
        "farm=Elsewhere": "There is no farm",
        "units=sacks": "is not a unit of yield",
    }.items():
        answer = app.get(f"/fields?{query}")
        assert (answer.status_code, words in answer.text) == (400, True)
    assert app.get("/field/unknown").status_code == 404
    assert app.get("/downloads/model.yieldcast").status_code == 404


def test_five_thousand_fields_are_paged_and_no_pixel_map_is_read(app, results, whole, monkeypatch):
    copies = np.resize(whole.details.index, 5000)
    details = whole.details.loc[copies].reset_index(drop=True)
    many = dataclasses.replace(
        whole,
        details=details.assign(field=[f"plot {n}" for n in range(5000)], farm=""),
        units={n: whole.units[row] for n, row in enumerate(copies)},
    )
    monkeypatch.setattr(many, "layers", None)
    monkeypatch.setattr(results, "_forecast", lambda day: many)
    html = app.get("/fields?units=dt/ha").text
    assert len(html) < 2_500_000
    assert html.count('<a href="/field/') > 5000
    second = Page(app.get("/fields/table?units=dt/ha&sort=name&page=2").text)
    assert [row[0] for row in second.rows[1:]] == [f"plot {n}" for n in range(50, 100)]
