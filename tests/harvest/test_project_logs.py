"""Logs in a project: their fields, seasons and crops, the as-of date, and reruns."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from support.logs import boundary, harvest, write_log, zip_up
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting, watching
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.harvest import HarvestSettings
from yieldcast.core.store import Store
from yieldcast.harvest.project import load_harvests

HOME, NEXT = boundary(crop="wheat"), boundary("Next", (48, 0), crop="wheat")


def small(**options):
    return harvest(8, 50, **options)


class Farm:
    def __init__(self, folder):
        self.logs, self.store = folder / "logs", folder / "store"

    def write(self, name="log.csv", records=None, **columns):
        return write_log(self.logs / name, records, **columns)

    def load(self, *fields, as_of="2024-12-31", weighed=None, method="default", **options):
        settings = HarvestSettings(monitors=[{"path": self.logs, **options}], method=method)
        self.work, day = {}, dt.date.fromisoformat(as_of)
        with (
            Store(self.store) as store,
            collecting() as notices,
            watching(lambda stage, done, _: self.work.update({stage.split()[0]: done})),
        ):
            harvests = load_harvests(settings, fields or [HOME], Calendar(), store, day, weighed)
        self.notices = "\n".join(map(str, notices))
        return harvests

    def found(self, *fields, **options):
        return [(h.of.field.name, h.of.season, h.of.crop) for h in self.load(*fields, **options)]


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


@pytest.mark.parametrize("method", ["default", "published"])
def test_a_pixel_is_the_plain_mean_of_its_kept_records(farm, method):
    truth = small(faults=["spike", "fill"])
    farm.write(records=truth)
    [home] = farm.load(method=method)
    records = home.load_records()
    assert ("field outlier" in home.removed) == (method == "published")
    assert home.kept + sum(home.removed.values()) == len(records) == len(truth)
    pixel = (truth["east"] // 10 == 2) & (truth["north"] // 10 == 5) & (records["removed"] == "")
    assert records["yield_t_ha"][pixel].mean() == pytest.approx(
        home.load_map().flat[HOME.grid.cells(600_025, 5_350_055)]
    )
    assert (home.known_on, home.being_cut, home.unlogged_share) == (dt.date(2023, 7, 20), False, 0)


def test_one_file_feeds_several_fields_and_seasons(farm):
    farm.write(records=pd.concat([harvest(16, 50), small(start="2024-07-25")]))
    expected = [("Home", 2023, "wheat"), ("Home", 2024, "wheat"), ("Next", 2023, "wheat")]
    assert farm.found(HOME, NEXT) == expected
    assert farm.notices == ""


def test_a_neighbours_edge_pass_and_jumps_make_no_harvest(farm):
    farm.write(records=harvest(16, 200, faults=["stray"]))
    fields = boundary(size=(90, 400)), boundary("Next", (90, 0), (90, 400))
    assert farm.found(*fields) == [("Home", 2023, None)]
    assert "of 3,200 records with grain lie outside their field" in farm.notices


def test_a_field_smaller_than_a_pixel_gets_its_log(farm):
    farm.write(records=harvest(2, 8))
    [plot] = farm.load(boundary(size=(9.5, 16)), method="published")
    assert np.isfinite(plot.mean_t_ha)


def test_a_seasons_own_boundary_overrides_the_general_one(farm):
    farm.write("a.csv"), farm.write("b.csv", small(start="2024-07-20"))
    smaller = boundary(size=(48, 60), season=2024, crop="barley")
    assert [h.of.field for h in farm.load(HOME, smaller)] == [HOME, smaller]
    assert "40% of its records lie outside" in farm.notices


@pytest.mark.parametrize(
    ("fields", "crops"),
    [
        ([boundary(season=2023, crop=crop) for crop in ("wheat", "soybean")], (None, None)),
        ([boundary(season=2023, crop="wheat")], ("wheat", "soybean")),
        ([boundary()], ("wheat", "soybean")),
    ],
)
def test_two_crops_in_one_season_are_two_harvests(farm, fields, crops):
    farm.write("a.csv", small(start="2023-06-25"), crop=crops[0])
    farm.write("b.csv", small(start="2023-10-20", seed=1), crop=crops[1])
    assert {(h.of.crop, h.known_on.month) for h in farm.load(*fields)} == {
        ("wheat", 6),
        ("soybean", 10),
    }


def test_a_second_harvest_of_no_named_crop_is_not_averaged_with_the_first(farm):
    farm.write("a.csv"), farm.write("b.csv", small(start="2023-11-01", seed=1))
    assert farm.found() == [("Home", 2023, "wheat"), ("Home", 2023, None)]


def test_a_harvest_finished_after_winter_is_one_harvest(farm):
    records = harvest(20, 100, start="2023-11-01")
    records.loc[1000:, "time"] += pd.Timedelta(days=95)
    farm.write(records=records)
    [maize] = farm.load(boundary(size=(120, 200), crop="maize"))
    assert (maize.of.season, len(maize.load_records())) == (2023, 2000)


@pytest.mark.parametrize(("season", "crop"), [(None, "Barley - Winter"), (2023, "wheat")])
def test_only_a_seasonless_boundarys_crop_yields_to_the_log(farm, season, crop):
    farm.write(crop="Barley - Winter")
    assert farm.found(boundary(crop="wheat", season=season)) == [("Home", 2023, crop)]
    assert f"It is taken as {crop}" in farm.notices


def test_a_boundarys_crop_settles_bushel_and_moisture(farm):
    farm.write(yield_t_ha=None, wet_yield_bu_ac=100.0, moisture=20)
    [oats] = farm.load(boundary(crop="oats"))
    assert oats.mean_t_ha == pytest.approx(100 * 32 / 892.179 * 80 / 86, rel=1e-4)
    with pytest.raises(AmbiguousError, match=r"log\.csv.*`crop`"):
        farm.load(boundary())


@pytest.mark.parametrize(
    ("name", "columns", "field", "options"),
    [
        ("2019.csv", {"year": 2020}, HOME, {"season": 2021}),
        ("2019.csv", {"year": 2021}, HOME, {}),
        ("2019.csv", {}, boundary(crop="wheat", season=2021), {}),
        ("2019/wheat_2021_no12018.csv", {}, HOME, {}),
    ],
)
def test_an_undated_log_finds_its_season_and_is_known_at_its_end(
    farm, name, columns, field, options
):
    farm.write(name, time=None, **columns)
    assert farm.load(field, as_of="2021-08-30", **options) == []
    [home] = farm.load(field, as_of="2021-08-31", **options)
    assert (home.of.season, home.known_on, home.being_cut) == (2021, dt.date(2021, 8, 31), False)


@pytest.mark.parametrize(
    ("columns", "setting", "answer"),
    [
        ({"time": None}, "season", 2023),
        ({"yield_t_ha": None, "Yield": 70.0}, "unit", "dt/ha"),
        ({"time": "07/08/2023"}, "day_first", True),
    ],
)
def test_a_doubt_stops_the_run_with_what_a_form_needs(farm, columns, setting, answer):
    farm.write(**columns)
    with pytest.raises(AmbiguousError) as caught:
        farm.load()
    asked = caught.value
    assert asked.setting == setting and str(asked).startswith("logs/log.csv")
    assert farm.found(**{setting: answer}) == [("Home", 2023, "wheat")]


def test_a_false_date_is_told_and_season_overrules_it(farm):
    farm.write(time="2132-11-27")
    assert farm.load() == [] and "dated in the future" in farm.notices
    assert farm.found(season=2022) == [("Home", 2022, "wheat")]


def test_troubled_logs_get_a_notice_every_run_and_the_rest_go_on(farm):
    farm.write("good.csv"), farm.write("away.csv", small(corner=(5000, 0)))
    farm.write(
        "idle.csv",
        small(corner=(48, 0)),
        yield_t_ha=[7.0] + [99.0] * 15 + [0] * 384,
        header=[1] + [0] * 399,
    )
    (farm.logs / "broken.zip").write_bytes(b"PK\3\4")
    for _ in range(2):
        assert farm.found(HOME, NEXT) == [("Home", 2023, "wheat")]
        assert "away.csv: it lies outside every field" in farm.notices
        assert "broken.zip cannot be unpacked" in farm.notices
        assert "Next, 2023: no record of its log could be kept" in farm.notices


def test_a_missing_path_is_an_error(farm):
    with pytest.raises(InputError, match="no such file or folder"):
        farm.load()


def test_a_zip_and_its_unpacked_copy_count_once(farm):
    log = farm.write()
    [once] = farm.load()
    zip_up(farm.logs / "stick.zip", {"log.csv": log})
    [twice] = farm.load()
    assert (twice.kept, twice.removed, twice.key) == (once.kept, once.removed, once.key)


def test_later_records_change_nothing_even_in_a_store_filled_later(tmp_path):
    records = harvest(20, 100, faults=["spike", "fill"], delay=4, second_gain=1.2)
    records.loc[1200:, "time"] += pd.Timedelta(days=2)
    field = boundary(size=(120, 200), crop="wheat")
    full, cut = Farm(tmp_path / "full"), Farm(tmp_path / "cut")
    full.write(records=records), cut.write(records=records[:1200])
    [finished] = full.load(field, as_of="2023-07-22")
    [early], [alone] = (farm.load(field, as_of="2023-07-21") for farm in (full, cut))
    np.testing.assert_array_equal(early.load_map(), alone.load_map())
    assert early.key == alone.key != finished.key
    assert (early.being_cut, finished.being_cut) == (True, False)
    assert early.unlogged_share == pytest.approx(1 / 3) == early.load_unlogged().sum() / 240
    assert not cut.load(field, as_of="2023-09-01")[0].being_cut
    assert full.load(field, as_of="2023-07-19") == [] and full.notices == ""


@pytest.mark.parametrize("second", ["2023-06-25", "2023-09-01"])
def test_cuts_of_grass_add_up_and_count_once_the_season_ends(farm, second):
    meadow = boundary(crop="grass")
    farm.write("first.csv", small(start="2023-05-20"), yield_t_ha=4.0)
    farm.write("second.csv", small(start=second), yield_t_ha=3.0)
    [season] = farm.load(meadow)
    assert season.mean_t_ha == pytest.approx(7) and not season.being_cut and farm.notices == ""
    assert farm.load(meadow, as_of="2023-06-20")[0].being_cut


def test_a_cut_of_half_a_meadow_adds_only_there(farm):
    farm.write("first.csv", small(start="2023-05-20"), yield_t_ha=4.0)
    farm.write("second.csv", harvest(3, 50, start="2023-06-25"), yield_t_ha=3.0)
    yields = farm.load(boundary(crop="grass"))[0].load_map()
    np.testing.assert_allclose(yields[5, :5], [7, 7, 4, 4, 4])


def test_a_second_harvest_of_one_grain_is_left_out_with_a_notice(farm):
    farm.write("first.csv", small(start="2023-07-20"), yield_t_ha=7.0)
    farm.write("second.csv", small(start="2023-10-20"), yield_t_ha=2.0, crop="wheat")
    [home] = farm.load()
    assert home.mean_t_ha == pytest.approx(7) and "2023-10-20 is left out" in farm.notices


def test_a_stray_position_ties_a_log_to_no_field_on_the_way(farm):
    records = small()
    records.loc[5, ["lon", "lat"]] += 0.5
    farm.write(records=records)
    farm.load(HOME)
    farm.load(HOME, boundary("On the way", (9000, 9000)))
    assert farm.work == {}


def test_a_rerun_redoes_only_what_changed(farm):
    farm.write("home.csv")
    farm.load(HOME, NEXT)
    assert farm.work == {"Reading": 1, "Placing": 1, "Cleaning": 1}
    farm.load(HOME, NEXT, boundary("Far", (9000, 0)), as_of="2023-07-20")
    assert farm.work == {}
    farm.write("next.csv", small(corner=(48, 0)))
    assert len(farm.load(HOME, NEXT)) == 2
    assert farm.work == {"Reading": 1, "Placing": 1, "Cleaning": 1}
    [moved] = farm.load(boundary(size=(48, 60)))
    assert len(moved.load_records()) == 240


def test_a_damaged_store_is_filled_again(farm):
    farm.write()
    expected = farm.load()[0].load_map()
    for pack in farm.store.rglob("*.pack"):
        pack.write_bytes(bytes(100) + pack.read_bytes()[100:])
    [home] = farm.load()
    np.testing.assert_array_equal(home.load_map(), expected)
    assert len(home.load_records()) == 400


@pytest.mark.parametrize(
    ("row", "scaled"),
    [
        ({"yield_t_ha": 8.0}, True),
        ({"production_t": 8 * HOME.area_ha}, True),
        ({"yield_t_ha": 8.0, "season": 2022}, False),
        ({"yield_t_ha": 8.0, "crop": "soybean"}, False),
        ({"yield_t_ha": 8.0, "set_aside": "impossible"}, False),
        ({"yield_t_ha": 80.0}, False),
    ],
)
def test_a_map_is_scaled_to_its_own_weighed_yield(farm, row, scaled):
    farm.write()
    blank = {"farm": "", "field": "home", "season": 2023, "crop": "", "set_aside": ""}
    blank |= dict.fromkeys(["area_ha", "yield_t_ha", "production_t"], np.nan)
    [plain], [home] = farm.load(), farm.load(weighed=pd.DataFrame([blank | row]))
    assert farm.work == {}
    assert np.nanmean(home.load_map()) == pytest.approx(8 if scaled else plain.mean_t_ha)
    assert home.mean_t_ha == pytest.approx(8 if scaled else plain.mean_t_ha)
    assert (home.key != plain.key) == scaled
