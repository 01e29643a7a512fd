import base64
import dataclasses
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from support.pages import HOSTILE_NAMES, Page, rename_fields
from yieldcast.api.run import forecast, run
from yieldcast.core.flags import Flag
from yieldcast.simulate.farm import TINY_FARM, write_farm
from yieldcast.views.panels.colours import Ramp
from yieldcast.views.panels.drawing import closed_up
from yieldcast.views.panels.drivers import drivers_of
from yieldcast.views.panels.measures import Measure
from yieldcast.views.panels.trust import trust_of
from yieldcast.views.report import MOST, report_html
from yieldcast.views.summaries import forecast_text

TWO_CROPS = dataclasses.replace(TINY_FARM, crops=("wheat", "barley"), farms=2)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    written = write_farm(tmp_path_factory.mktemp("farm"), TWO_CROPS)
    rename_fields(written.folder, HOSTILE_NAMES)
    return written


@pytest.fixture(scope="module")
def result(truth):
    return forecast(truth.folder, as_of=truth.as_of)


@pytest.fixture(scope="module")
def page(result):
    return Page(report_html(result))


def variant(truth, name, settings):
    """A forecast of the same fields under other settings."""
    path = truth.folder / f"{name}.toml"
    path.write_text(settings, encoding="utf-8")
    return forecast(path, as_of=truth.as_of)


def test_each_field_stands_in_the_table_with_its_figures(result, page):
    for field in result.details.itertuples():
        row = page.row(field.field)
        assert row[3:5] == [
            f"{field.yield_t_ha:.1f}",
            f"{field.low_t_ha:.1f} to {field.high_t_ha:.1f}",
        ]
        assert row[6] == f"{field.production_t:.0f}"
        against = int(row[7].rstrip("%").replace("\N{MINUS SIGN}", "-"))
        assert against == round(100 * (field.yield_t_ha / field.usual - 1))
    assert f"About {result.fields['production_t'].sum():.0f} tonnes" in page.text


def test_it_explains_itself(result, page):
    assert "Simulated data." in page.text
    assert "Whole seasons were held out, 2 in all" in page.text
    assert Flag.FEW_GROUPS.meaning in page.text
    for row in result.details.index:
        assert all(reason.text in page.text for reason in result.reasons(row))
    removed = sum(unit.harvest.removed.get("overlap", 0) for unit in result.measured)
    assert page.row("Overlap")[2] == f"{removed:,}"
    assert page.row("Near infrared")


def test_it_credits_its_data(result):
    credited = dataclasses.replace(result, credits=("Weather from A & B.",))
    assert "Weather from A & B." in Page(report_html(credited.for_farm("Simulated Farm 1"))).text


def test_it_needs_no_other_file_and_runs_no_script(page):
    addresses = [a[key] for _, a in page.tags for key in ("href", "src") if key in a]
    assert all(address.startswith(("#", "data:")) for address in addresses)
    anchors = {f"#{a['id']}" for _, a in page.tags if "id" in a}
    assert {address for address in addresses if address.startswith("#")} <= anchors
    assert not page.all("script")
    assert all(name in page.text for name in HOSTILE_NAMES)


def test_a_map_has_the_forecast_s_pixels_in_their_places(result, page):
    first = int(page.all("article")[0]["id"].removeprefix("field-"))
    yields = result.layers(first).bands["yield"]
    png = base64.b64decode(page.all("image")[0]["href"].partition(",")[2])
    colours = np.array(Image.open(io.BytesIO(png)))
    assert np.array_equal(colours[..., 3] > 0, np.isfinite(yields))
    assert tuple(colours.reshape(-1, 4)[np.nanargmax(yields)]) == (253, 231, 37, 255)
    assert tuple(colours.reshape(-1, 4)[np.nanargmin(yields)]) == (68, 1, 84, 255)


def test_each_crop_has_its_own_bushel(result):
    page = Page(report_html(result, "bu/ac"))
    bushels_in_a_tonne_a_hectare = {"wheat": 14.87, "barley": 18.59}
    for field in result.fields.itertuples():
        expected = field.yield_t_ha * bushels_in_a_tonne_a_hectare[field.crop]
        row = page.row(field.field)
        assert float(row[3]) == pytest.approx(expected, abs=0.6)
        assert float(row[2]) == pytest.approx(field.area_ha * 2.471, abs=0.06)


def test_a_crop_with_no_bushel_stays_in_tonnes_and_says_so(result):
    beet = dataclasses.replace(result, details=result.details.assign(crop="sugar beet"))
    field = next(beet.fields.itertuples())
    assert Page(report_html(beet, "bu/ac")).row(field.field)[3] == f"{field.yield_t_ha:.1f} t/ha"


def test_one_farm_s_report_holds_nothing_of_another(result):
    mine, other = "Simulated Farm 2", result.fields.query("farm == 'Simulated Farm 1'")
    html = report_html(result.for_farm(mine))
    page = Page(html)
    assert "Simulated Farm 1" not in html
    assert not any(name in page.text for name in other["field"])
    dots = re.findall(rf"<title>{mine} [^<]+ 20\d\d</title>", html)
    assert len(dots) == (result.forecaster.skill.units["farm"] == mine).sum() > 0


def test_with_no_harvests_maps_are_relative_and_called_untested(truth):
    settings = '[fields]\npath = "fields.geojson"\n[imagery]\nsource = "imagery"'
    page = Page(report_html(variant(truth, "first-year", settings)))
    assert "Nothing here has been tested." in page.text
    assert "Relative canopy" in page.text
    assert "Simulated data." not in page.text
    assert not re.search(r"\b(nan|None)\b", page.text)


def test_with_nothing_to_forecast_it_still_shows_skill_and_cleaning(truth):
    page = Page(report_html(forecast(truth.folder, as_of="2023-09-15")))
    assert "There is nothing to forecast" in page.text
    assert "Predicted against observed" in page.text
    assert page.row("Overlap")


def test_farm_totals_with_no_boundaries_or_imagery(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (f"Farm {n}", season, "oats", 10, 3 + n / 5 + rng.normal(0, 0.1) if season < 2024 else None)
        for n in range(8)
        for season in range(2020, 2025)
    ]
    columns = ["farm", "season", "crop", "area_ha", "yield_t_ha"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "totals.csv", index=False)
    (tmp_path / "yieldcast.toml").write_text('[harvest]\nrecords = ["totals.csv"]')
    page = Page(report_html(forecast(tmp_path, as_of="2024-06-01")))
    assert "from 8 farms (80 ha)" in page.text
    assert page.row("Farm 7")[:3] == ["Farm 7", "oats", "10.0"]
    assert not re.search(r"\bFields?\b", page.text)
    assert not page.all("image")
    assert not re.search(r"\b(nan|None)\b", page.text)


def test_the_headline_counts_one_season_and_each_tonne_once(result):
    def headline(**changes):
        return Page(report_html(dataclasses.replace(result, **changes))).text

    last, rest = result.details.index[-1], result.fields["production_t"].iloc[:-1].sum()
    details, ledger = result.details.copy(), result.ledger.copy()
    is_last = ledger["field"] == details.at[last, "field"]
    assert f"About {rest:.0f} tonnes are expected from 5 fields" in headline(
        ledger=ledger[~is_last]
    )
    details.loc[last, "season"] = ledger.loc[is_last, "season"] = 2021
    text = headline(details=details, ledger=ledger)
    assert f"About {rest:.0f} tonnes are expected from 5 fields" in text
    assert "That is for 2024; earlier seasons have 1 forecast more." in text


def test_five_thousand_fields_stay_small_and_it_says_what_it_leaves_out(result):
    copies = np.resize(result.details.index, 5000)
    many = dataclasses.replace(
        result,
        details=result.details.loc[copies].reset_index(drop=True),
        units={n: result.units[row] for n, row in enumerate(copies)},
    )
    html = report_html(many)
    assert len(html) < 2_500_000
    assert len(Page(html).all("article")) == MOST.cards
    assert f"leaves out {5000 - MOST.rows:,} smaller forecasts. forecast.csv" in html


def test_a_table_s_report(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"field": np.repeat([*HOSTILE_NAMES, *"abcdefg"], 6)})
    table = table.assign(season=np.tile(range(2018, 2024), 10), rain=rng.normal(size=60))
    table["kg"] = (4000 + 500 * table["rain"]).where(table["season"] < 2023)
    table.to_csv(tmp_path / "plots.csv", index=False)
    result = run(tmp_path / "plots.csv", target="kg")
    page = Page((result.folder / "report.html").read_text(encoding="utf-8"))
    expected = ["6", HOSTILE_NAMES[0], "2023", f"{result.rows.at[5, 'forecast']:,.0f}"]
    assert page.row("6")[:4] == expected
    assert "Whole seasons were held out, 5 in all" in page.text
    assert float(page.row("rain")[1]) == pytest.approx(
        500 * table["rain"][5::6].abs().mean(), rel=0.3
    )
    assert not page.all("script")


def test_a_driver_s_dots_lie_at_their_effects_in_the_colours_of_their_values():
    shares = pd.DataFrame({"rain": [-1.0, 0.0, 3.0], "idle": 0.0, "soil = clay": [0.5, 0, 0]})
    found = drivers_of(shares, pd.DataFrame({"rain": [200, 300, 400]}), Measure("t/ha"))
    rain, soil = found.leading
    assert [(d.name, d.size) for d in found.leading] == [("rain", "1.3"), ("soil", "0.2")]
    colours = sorted(rain.dots, key=rain.dots.get)
    assert [rain.dots[colour] for colour in colours] == [[(0, 50)], [(25, 50)], [(100, 50)]]
    assert colours == Ramp(0, 8, "", found.colours).css([1, 4, 7])
    assert list(soil.dots) == [""]


def test_the_terminal_gives_each_crop_s_total_and_explains_the_flags(result):
    text = forecast_text(result)
    for crop, tonnes in result.fields.groupby("crop")["production_t"].sum().items():
        assert f"In all, {crop} 2024: {tonnes:.0f} t (90% range" in text
    assert f"few_groups: {Flag.FEW_GROUPS.meaning}" in text


def test_the_terminal_gives_yields_in_the_unit_asked_for(result):
    first = result.fields.query("crop == 'wheat'").iloc[0]
    lines = forecast_text(result, "bu/ac").splitlines()
    [line] = [line.split() for line in lines if first["field"] in line]
    bushels = [f"{first[name] * 14.8697:.0f}" for name in ("yield_t_ha", "low_t_ha", "high_t_ha")]
    assert line[-6:-2] == [*bushels, "bu/ac"]
    error = result.forecaster.skill.mean_errors["model"]
    assert f"mean error was {error * 1000:,.0f} kg/ha" in forecast_text(result, "kg/ha")


def test_it_is_made_without_matplotlib():
    code = "import sys, yieldcast.views.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_range_that_failed_its_tests_is_called_too_narrow(result):
    def caveats(coverage):
        skill = result.forecaster.skill
        skill = dataclasses.replace(skill, scores=skill.scores.assign(coverage=coverage))
        forecaster = dataclasses.replace(result.forecaster, skill=skill)
        return " ".join(trust_of(forecaster, 0.9, Measure("t/ha"), "field").caveats)

    assert "Allow for a wider one" in caveats(0.6)
    assert "Allow for a wider one" not in caveats(0.88)


def test_far_flung_groups_are_drawn_closer_and_each_keeps_its_layout():
    corners = np.array([[90_000, 0], [0, 0], [110, 50]])
    squares = shapely.box(*corners.T, *(corners + 100).T)
    moved = shapely.bounds(closed_up(squares))
    np.testing.assert_allclose(moved[:, :2], [[255, 0], [0, 0], [110, 50]])
    np.testing.assert_allclose(moved[:, 2:] - moved[:, :2], 100)
    assert closed_up(squares[1:]) is None
    assert closed_up(squares[:1]) is None


def test_an_even_field_looks_even():
    assert Ramp.over([6.0, 6.01, np.nan], "t/ha").ends == ["5.7", "6.3"]
