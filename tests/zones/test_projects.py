import dataclasses
import datetime as dt
import shutil

import geopandas as gpd
import numpy as np
import pytest
import shapely

from support.zones import SQUARE, field_of, map_of, thirds
from yieldcast.api.run import forecast
from yieldcast.api.zones import zones, zones_of
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import FieldSeason
from yieldcast.core.journal import collecting
from yieldcast.core.seasons import Calendar
from yieldcast.harvest.harvest import Harvest
from yieldcast.simulate.farm import write_farm
from yieldcast.simulate.plan import TINY_FARM
from yieldcast.tasks.zones.options import ZoneOptions
from yieldcast.tasks.zones.surfaces import PastHarvests, Surface, _latest, _with_log
from yieldcast.views.prescription import prescription_text

RATES = (100, 150, 200)
FIRST_YEAR = '[fields]\npath = "fields.geojson"\n[imagery]\nsource = "imagery"\n'


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    truth = write_farm(tmp_path_factory.mktemp("farm"), TINY_FARM)
    (truth.folder / "first-year.toml").write_text(FIRST_YEAR)
    return truth


@pytest.fixture(scope="module")
def first_year(farm):
    return forecast(farm.folder / "first-year.toml", as_of=farm.as_of)


def gain(truth, result, season):
    """The true yield of the best class over that of the poorest, in the median field."""
    ratios = []
    for field, rows in result.boundaries:
        true, drawn = truth.map(field.name, season, field.grid), result.zones.iloc[rows]
        x, y = field.grid.centres(4326)
        ends = (drawn[drawn["class"] == rank] for rank in drawn["class"].agg(["min", "max"]))
        poor, good = (np.nanmean(true[shapely.contains_xy(e.union_all(), x, y)]) for e in ends)
        ratios.append(good / poor)
    return np.median(ratios)


def test_a_first_year_with_no_harvests_gets_zones_from_relative_maps(farm, first_year):
    result = zones_of(first_year, RATES, min_area_ha=0.1)
    assert first_year.fields["yield_t_ha"].isna().all()
    assert set(result.zones["field"]) == set(first_year.fields["field"])
    assert gain(farm, result, farm.as_of.year) > 1.05
    assert any("too few harvests" in notice.message for notice in result.notices)
    with pytest.raises(InputError, match="no finished combine log"):
        zones_of(first_year, RATES, source="harvests")


def test_past_harvests_give_zones_that_hold_in_the_next_season(farm):
    result = zones(farm.folder, RATES, source="harvests", as_of=farm.as_of, min_area_ha=0.1)
    assert set(result.zones["source"]) == {"harvest 2022, 2023"}
    assert gain(farm, result, 2024) > 1.05


def test_a_saved_model_gives_the_zones_of_the_run_that_used_it(farm, tmp_path):
    saved = tmp_path / "model.yieldcast"
    saved.write_bytes(forecast(farm.folder, as_of=farm.as_of).model.to_bytes())
    project, asked = farm.folder / "first-year.toml", {"as_of": farm.as_of, "model": saved}
    result = zones(project, RATES, **asked).zones
    assert result.equals(zones_of(forecast(project, **asked), RATES).zones)
    assert not result.equals(zones(project, RATES, as_of=farm.as_of).zones)


def test_rates_by_the_acre_are_told_with_areas_in_acres(first_year):
    result = zones_of(first_year, [100], unit="lb/ac")
    text, acres = prescription_text(result), result.zones["area_ha"].sum() * 2.4710538
    assert text.count(f"{acres:,.2f}") == 2
    assert f"on {acres:,.2f} ac," in text


def test_later_harvests_do_not_move_zones(farm, tmp_path):
    early = {"source": "harvests", "as_of": "2023-05-01"}
    zones(farm.folder, RATES, source="harvests", as_of=farm.as_of)
    cut = shutil.copytree(
        farm.folder, tmp_path / "cut", ignore=shutil.ignore_patterns("2023 *", "out", "imagery")
    )
    with_later, without = (zones(folder, RATES, **early).zones for folder in (farm.folder, cut))
    assert set(with_later["source"]) == {"harvest 2022"}
    assert with_later.equals(without)


def test_a_harvested_field_uses_its_harvests_and_says_so(farm, tmp_path):
    logs = [str(log) for log in sorted((farm.folder / "harvest").glob("2022 *"))[:2]]
    fields = gpd.read_file(farm.folder / "fields.geojson").query("season == 2022")
    fields.to_file(tmp_path / "f.gpkg")
    project = f'[fields]\npath = "f.gpkg"\n[harvest]\nmonitors = {logs!r}\n'
    (tmp_path / "yieldcast.toml").write_text(project)
    made = forecast(tmp_path, as_of="2022-08-25")
    name = made.measured[0].field

    with collecting() as notices:
        result = zones_of(made, RATES, field=name.upper())
    assert set(zip(result.zones["field"], result.zones["source"], strict=True)) == {
        (name, "harvest 2022")
    }
    assert "already harvested" in notices[0].message
    assert notices[0] in result.notices
    with pytest.raises(InputError, match="no forecast"):
        zones_of(made, RATES, field=name, source="forecast")
    assert set(zones_of(made, RATES).zones["field"]) == set(made.fields["field"])


def test_the_command_writes_a_prescription_and_its_total(farm, first_year, command, tmp_path):
    name = first_year.fields["field"].iloc[0]
    done = command(
        *("zones", farm.folder / "first-year.toml", "--field", name, "--rates", "100,150,200"),
        *("--unit", "kg/ha", "--as-of", farm.as_of, "-o", tmp_path / "rx.gpkg"),
    )
    written = gpd.read_file(tmp_path / "rx.gpkg")
    hectares = written.to_crs(written.estimate_utm_crs()).area / 10_000
    assert f"Total product: {(hectares * written['rate']).sum():,.1f} kg" in done.stdout
    assert "simulated" not in done.stdout
    assert set(written["field"]) == {name}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--field", "Nowhere"], "There is no field 'Nowhere'"),
        (["--farm", "Nobody"], "There is no farm 'Nobody'"),
        (["-o", "stick"], "needs the unit"),
        (["-o", "fields.geojson"], "one of the project's inputs"),
        (["--unit", "bags"], "not a unit of rate"),
        (["--min-area", "-1"], "--min-area"),
        (["--season", "2001", "--from", "harvests"], "in season 2001"),
    ],
)
def test_bad_options_end_with_a_message(farm, command, monkeypatch, options, message):
    monkeypatch.chdir(farm.folder)
    done = command("zones", ".", "--rates", "1,2", "-o", "z.gpkg", *options)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_name_on_two_farms_asks_for_the_farm():
    fields = [field_of(farm="Hill"), field_of(farm="Dale")]
    with pytest.raises(AmbiguousError, match="Dale, Hill"):
        ZoneOptions(RATES, field="Home").chosen(fields)
    assert ZoneOptions(RATES, field="Home", farm="Dale").chosen(fields) == {("Dale", "Home")}


def in_season(field, season, crop="wheat"):
    return FieldSeason(field, season, crop, Calendar().window(crop, season, 48))


def harvest_of(field, season, values):
    facts = (dt.date(season, 8, 1), np.nanmean(values), 0, False, 1, {}, (), "")
    gaps = field.inside & np.isnan(values)
    return Harvest(in_season(field, season), *facts, lambda: values, lambda: gaps, None)


def test_harvests_follow_the_ground_and_weigh_alike_whatever_their_level():
    old, renamed = field_of(name="Old"), field_of(name="New")
    elsewhere = field_of(shapely.box(299, 0, 600, 300), name="New")
    past = [
        harvest_of(old, 2021, map_of(old, thirds)),
        harvest_of(old, 2022, map_of(old, lambda x, y: 70.0)),
        harvest_of(elsewhere, 2020, map_of(elsewhere, thirds)),
        dataclasses.replace(harvest_of(old, 2023, map_of(old, thirds)), being_cut=True),
    ]
    surface = PastHarvests(past).surface(renamed)
    assert surface.source == "harvest 2021, 2022"
    expected = map_of(renamed, lambda x, y: (thirds(x, y) / 6 + 1) / 2)
    np.testing.assert_allclose(surface.values, expected)


def test_the_unlogged_part_adds_its_pattern_but_not_its_level():
    field = field_of()
    logged = map_of(field, lambda x, y: np.where(y < 150, thirds(x, y), np.nan))
    rest = map_of(field, lambda x, y: np.where(y < 150, np.nan, 2 * thirds(x, y)))
    whole = _with_log(
        Surface(field, 2024, "wheat", rest, "forecast"), harvest_of(field, 2024, logged)
    )
    np.testing.assert_allclose(whole.values, map_of(field, thirds) / 6)


def test_ground_gets_one_prescription_from_its_latest_boundary():
    west, east = shapely.box(0, 0, 150, 300), shapely.box(150, 0, 300, 300)
    candidates = [
        in_season(field_of(SQUARE, "Whole"), 2023),
        in_season(field_of(west, "West"), 2024, "barley"),
        in_season(field_of(west, "West"), 2024, "maize"),
        in_season(field_of(east, "East"), 2024),
        in_season(field_of(shapely.box(400, 0, 500, 100), "Apart"), 2023),
    ]
    assert sorted(_latest(candidates, dt.date(2024, 7, 1))) == [2, 3, 4]


def test_real_harvests_are_covered_exactly(real_data, tmp_path):
    result = zones(
        real_data / "bavaria", RATES, source="harvests", as_of="2018-08-01", out=tmp_path
    )
    assert len(result.boundaries) == 24
    for field, rows in result.boundaries:
        gaps = result.zones.iloc[rows].union_all().symmetric_difference(field.geometry)
        assert gaps.area < 1e-8 * field.geometry.area
