"""The whole path in a real browser, which can reach nothing but the app and a mock of map tiles."""

import dataclasses
import io
import math
import os
import re
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from playwright.sync_api import expect, sync_playwright

from support.app import running_app, wait_for
from support.pages import HOSTILE_NAMES, Page, rename_fields
from support.server import Server
from yieldcast.api.run import forecast
from yieldcast.core.settings.project import read_project
from yieldcast.simulate.farm import TINY_FARM, write_farm
from yieldcast.views.panels.maps import png

PLAN = dataclasses.replace(TINY_FARM, farms=2, field_ha=(1.5, 2.5))
PATIENCE_MS = 300_000
OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium is on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_context()


@pytest.fixture
def truth(tmp_path):
    """A farmer's files: two logs do not name their unit, and the scenes come zipped."""
    written = write_farm(tmp_path / "stick", PLAN)
    rename_fields(written.folder, HOSTILE_NAMES)
    for log in sorted((written.folder / "harvest").iterdir())[:2]:
        records = pd.read_csv(log).rename(columns={"yield_t_ha": "yield"})
        records.assign(**{"yield": 10 * records["yield"]}).to_csv(log, index=False)
    shutil.make_archive(written.folder / "scenes", "zip", written.folder / "imagery")
    return written


def test_from_upload_to_download(browser, truth, tmp_path):
    project, errors, asked = tmp_path / "project", [], []
    browser.on("console", lambda line: line.type == "error" and errors.append(line.text))
    browser.on("weberror", lambda error: errors.append(error.error))
    browser.on("request", lambda request: asked.append(request.url))
    with Server() as tiles, running_app(project, tiles.url + "/{z}/{x}/{y}.png") as app:
        page = browser.new_page()
        page.goto(str(app.base_url))
        add_files(page, truth)
        assert read_project(project).imagery.source == str(project / "files")
        page = run_cancel_and_run_again(page, app, truth)
        result = forecast(project, as_of=truth.as_of)  # The same project, without the app.
        assert all(unit.observed < 15 for unit in result.measured)
        sort_and_find(page, result)
        look_back(page, project)
        open_a_field(page, result)
        make_zones(page, result)
        download_for_one_client(page, result)
        assert all(url.startswith((str(app.base_url), "data:")) for url in asked)
        turn_on_the_base_map(page, tiles, result)
    assert errors == []


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def downloaded(page, name, role="link"):
    with page.expect_download() as started:
        page.get_by_role(role, name=name).first.click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def add_files(page, truth):
    folder = truth.folder
    page.set_input_files("#choose-files", [folder / "fields.geojson", folder / "scenes.zip"])
    expect(page.locator(".file", has_text="fields.geojson")).to_contain_text("6 fields")
    expect(page.locator(".file", has_text="imagery")).to_contain_text("1 file")
    page.set_input_files("#choose-folder", folder / "harvest")
    expect(page.get_by_text("needs an answer")).to_have_count(2)
    page.get_by_label("Unit").first.select_option("dt/ha")
    page.get_by_label("The same goes for").first.check()
    press(page, "Save the answer")
    expect(page.get_by_text("needs an answer")).to_have_count(0)
    page.get_by_label("My own files").check()
    page.get_by_label("Title for reports").fill("Home & Away")
    press(page, "Save and continue")
    expect(page.get_by_text("This run uses only the project's own files.")).to_be_visible()


def run_cancel_and_run_again(page, app, truth):
    """Gives a new tab, since the one that started the run is closed."""
    page.get_by_label("As of").fill(str(truth.as_of))
    press(page, "Run")
    press(page, "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert app.session.run.results is None
    press(page, "Run")
    expect(page.locator(".stages")).to_contain_text("Reading", timeout=PATIENCE_MS)
    browser = page.context
    page.close()
    page = browser.new_page()
    page.goto(str(app.base_url))
    page.wait_for_url("**/fields", timeout=PATIENCE_MS)
    expect(page.get_by_role("heading", level=1)).to_have_text("Home & Away")
    return page


def sort_and_find(page, result):
    names = page.locator("#table tbody th a")
    best_first = result.fields.sort_values("yield_t_ha", ascending=False)
    page.locator("#sort-shown_yield").press("Enter")
    expect(names).to_have_text(best_first["field"].tolist())
    expect(page.locator("#sort-shown_yield")).to_be_focused()
    page.get_by_label("Unit of yield").select_option("kg/daa")
    hundredfold = [f"{100 * t_ha:,.0f}" for t_ha in best_first["yield_t_ha"]]
    expect(page.locator("#table tbody b")).to_have_text(hundredfold)
    page.get_by_role("searchbox").fill("<script>")
    expect(names).to_have_text([HOSTILE_NAMES[0]])
    page.goto(page.url.partition("?")[0])


def look_back(page, project):
    expect(page.locator("#dates")).to_contain_text("As known on each date", timeout=PATIENCE_MS)
    expect(page.locator("#movement")).to_be_visible()
    earliest = page.locator("#dates a").first
    then = forecast(project, as_of=earliest.get_attribute("id").removeprefix("day-"))
    earliest.click()
    tonnes = then.fields["production_t"].sum()
    expect(page.locator(".lede")).to_contain_text(f"About {tonnes:.0f} tonnes")
    expect(page.locator("#dates [aria-current] small")).to_have_text(f"{tonnes:.0f} t")
    page.locator("#dates a").last.click()
    page.wait_for_url("**/fields")


def open_a_field(page, result):
    row = result.row_of("../x")
    press(page, "Zoom in")
    expect(page.locator("svg.zoomed")).to_have_count(1)
    press(page, "Show all")
    page.locator(f"svg [data-row='{row}'] path").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("../x")
    maps = ["Forecast", "Uncertainty", "Leading driver", "Latest clear image"]
    expect(page.locator(".maps h4")).to_have_text([*maps, "Cleaned harvest", "Removed records"])
    expect(page.locator(".reasons")).to_contain_text(result.reasons(row)[0].text)
    expect(page.locator("figure", has_text="Greenness through")).to_contain_text("2023 wheat")
    name, content = downloaded(page, "GeoTIFF")
    assert name == f"_x {result.as_of} map.tif"
    with rasterio.open(io.BytesIO(content)) as file:
        np.testing.assert_array_equal(file.read(1), result.layers(row).bands["yield"])


def make_zones(page, result):
    press(page, "Make zones", "link")
    page.get_by_label("Unit of the rates").select_option("kg/ha")
    page.get_by_label("Rates, poorest").fill("lots")
    press(page, "Draw zones")
    expect(page.get_by_role("alert")).to_contain_text("is not a list of numbers")
    page.get_by_label("Rates, poorest").fill("100, 200")
    press(page, "Draw zones")
    zones = gpd.read_file(io.BytesIO(downloaded(page, "GeoJSON")[1]))
    assert set(zones["field"]) == {"../x"}
    assert set(zones["rate"]) == {100, 200}
    area = result.fields.at[result.row_of("../x"), "area_ha"]
    assert zones["area_ha"].sum() == pytest.approx(area, rel=0.001)
    expect(page.locator("#total")).to_contain_text(f"{zones['rate'] @ zones['area_ha']:.1f} kg")
    task = zipfile.ZipFile(io.BytesIO(downloaded(page, "ISOXML")[1]))
    assert "TASKDATA/TASKDATA.XML" in task.namelist()


def download_for_one_client(page, result):
    press(page, "Trust", "link")
    expect(page.get_by_text("Whole seasons were held out")).to_be_visible()
    press(page, "Downloads", "link")
    table = pd.read_csv(io.BytesIO(downloaded(page, "Table of fields")[1]))
    assert "'=1+1" in set(table["field"])
    np.testing.assert_allclose(table["yield_t_ha"], result.fields["yield_t_ha"], atol=0.001)
    page.get_by_label("Client").select_option("Simulated Farm 2")
    report = Page(downloaded(page, "Download the report", "button")[1].decode()).text
    for field in result.fields.itertuples():
        assert (field.field in report) == (field.farm == "Simulated Farm 2")


def turn_on_the_base_map(page, tiles, result):
    tiles.route("/", png(np.zeros((1, 1, 4), np.uint8)))
    press(page, "Fields", "link")
    expect(page.get_by_label("Base map")).not_to_be_checked()
    assert not tiles.log
    with page.expect_response(re.compile(r"\d\.png$")) as first:
        page.get_by_label("Base map").check()
    z = int(first.value.url.split("/")[-3])
    lon, lat = next(iter(result.units.values())).position
    x = (lon + 180) / 360 * 2**z
    y = (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2 * 2**z
    wait_for(lambda: page.wait_for_timeout(50) or tiles.asked(f"/{z}/{int(x)}/{int(y)}.png"), 20)
