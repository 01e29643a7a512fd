import datetime as dt
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy import ndimage

from yieldcast.core.boundaries import read_fields
from yieldcast.core.crops import crop_named
from yieldcast.core.errors import InputError
from yieldcast.core.grid import Grid
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.project import read_project
from yieldcast.simulate.cultivars import CULTIVARS
from yieldcast.simulate.farm import TINY_FARM, FarmPlan, write_farm
from yieldcast.simulate.landscape import field_names
from yieldcast.simulate.world import DRIVERS

BRIEF = replace(TINY_FARM, fields=2, seasons=(2023, 2024), revisit_days=60)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def fields_of(truth):
    return read_fields(read_project(truth.folder).fields)


def scene(truth, date):
    with rasterio.open(truth.folder / "imagery" / f"{date:%Y-%m-%d}.tif") as file:
        values = file.read() * np.array(file.scales)[:, None, None]
        grid = Grid.around(file.bounds, file.crs.to_epsg())
        return grid, dict(zip(file.descriptions, values, strict=True))


def test_a_plan_gives_the_same_bytes_and_another_seed_does_not(tmp_path):
    plans = {"a": BRIEF, "b": BRIEF, "c": replace(BRIEF, seed=1)}
    a, b, c = (contents(write_farm(tmp_path / name, plan).folder) for name, plan in plans.items())
    assert a == b
    assert a != c


def test_the_project_says_that_it_is_simulated(small_farm):
    assert read_project(small_farm.folder).simulated
    assert "SIMULATED" in (small_farm.folder / "README.txt").read_text()
    assert small_farm.fields["farm"].str.startswith("Simulated").all()


def test_boundaries_are_sound_and_of_the_planned_size(small_farm):
    fields = fields_of(small_farm)
    assert len(fields) == 6 * 3
    assert not any(field.flags for field in fields)
    assert all(2.4 < field.area_ha < 7.2 for field in fields)


def test_names_stay_unique_on_a_huge_farm():
    assert len(set(field_names(np.random.default_rng(0), 5000))) == 5000


def test_maps_average_to_the_field_means_and_drivers_add_up_to_yield(small_farm):
    means = small_farm.fields.set_index(["field", "season"])["yield_t_ha"]
    for field in fields_of(small_farm)[::4]:
        where = field.name, field.season, field.grid
        yields = small_farm.map(*where)
        assert (np.isfinite(yields) != field.inside).mean() < 0.005
        assert np.nanmean(yields) == pytest.approx(means[field.name, field.season], abs=1e-3)
        potential = yields / np.exp(sum(small_farm.map(*where, driver) for driver in DRIVERS))
        assert np.nanmedian(potential) == pytest.approx(CULTIVARS[field.crop].potential_t_ha, 1e-4)


def test_driver_shares_sum_to_one_and_leave_some_yield_unseen(small_farm):
    shares = small_farm.drivers
    assert shares.drop(columns="visible").sum().tolist() == pytest.approx([1, 1, 1], abs=1e-3)
    assert shares.loc["management", "within_fields"] == 0
    assert 0.05 < shares.loc["unseen", "within_fields"] < 0.5
    assert shares["between_seasons"].idxmax() == "water"


def test_the_dry_season_has_least_rain_and_most_stress(small_farm):
    weather = pd.read_csv(small_farm.folder / "weather.csv", parse_dates=["date"])
    spring = weather[weather["date"].dt.month.between(3, 7)]
    assert spring.groupby(spring["date"].dt.year)["rain_mm"].sum().idxmin() == 2022
    assert small_farm.fields.groupby("season")["water"].mean().idxmin() == 2022
    assert (weather["temp_min_c"] < weather["temp_max_c"]).all()
    assert weather["date"].diff().max() == pd.Timedelta(days=1)


@pytest.mark.parametrize(("lon", "lat"), [(1.9, 48.2), (117.3, -31.6), (-97.0, 38.0), (11, 60)])
def test_every_crop_grows_inside_its_season(tmp_path, lon, lat):
    crops = tuple(CULTIVARS)
    plan = replace(BRIEF, lon=lon, lat=lat, crops=crops, fields=len(crops), logged_seasons=())
    for row in write_farm(tmp_path, plan).fields.itertuples():
        window = Calendar().window(row.crop, row.season, lat)
        assert window.start <= row.sown.date() < row.harvested.date() <= window.end
        assert 0.5 < row.yield_t_ha < crop_named(row.crop).highest_t_ha


def test_the_south_is_green_in_its_own_spring(tmp_path):
    plan = replace(BRIEF, lon=117.3, lat=-31.6, revisit_days=20, cloudiness=0)
    truth = write_farm(tmp_path, plan)
    field = fields_of(truth)[0]

    def infrared(date):
        grid, bands = scene(truth, date)
        return field.grid.take(grid, bands["B08"])[field.inside].mean()

    assert field.grid.epsg == 32750
    assert max(truth.scenes["date"], key=infrared).month in (8, 9, 10)
    assert truth.as_of.month == 10


def test_the_last_season_is_growing_on_the_as_of_day_and_has_no_logs(small_farm):
    last = small_farm.fields.query("season == 2024")
    as_of = pd.Timestamp(small_farm.as_of)
    assert ((last["sown"] < as_of) & (as_of + dt.timedelta(days=25) < last["harvested"])).all()
    logged = [path.name[:4] for path in (small_farm.folder / "harvest").iterdir()]
    assert sorted(logged) == ["2022"] * 6 + ["2023"] * 6
    assert small_farm.scenes["date"].max() > as_of + dt.timedelta(days=50)


def test_imagery_shows_much_of_the_yield_but_not_all(small_farm):
    clear = small_farm.scenes.query("spoilt_share == 0 and date > '2022-05-15'")
    grid, bands = scene(small_farm, clear["date"].iloc[0])
    ndre = (bands["B08"] - bands["B05"]) / (bands["B08"] + bands["B05"])
    links = []
    for field in (field for field in fields_of(small_farm) if field.season == 2022):
        inner = ndimage.binary_erosion(field.inside, iterations=3)
        yields = small_farm.map(field.name, 2022, field.grid)
        links.append(np.corrcoef(field.grid.take(grid, ndre)[inner], yields[inner])[0, 1])
    assert 0.6 < np.median(links) < 0.98


def test_coarse_bands_repeat_and_scl_misses_some_cloud(small_farm):
    scenes = small_farm.scenes
    worst = scenes.loc[scenes["missed_share"].idxmax()]
    assert worst["missed_share"] > 0.2
    _, bands = scene(small_farm, scenes.query("spoilt_share - missed_share > 0.3")["date"].iloc[0])
    assert bands["B02"][bands["SCL"] == 9].mean() > 0.35
    assert (bands["B11"][::2, ::2] == bands["B11"][1::2, 1::2]).all()
    assert (bands["B08"][::2, ::2] != bands["B08"][1::2, 1::2]).mean() > 0.9


def test_tiling_changes_no_yield_and_splits_no_field(tmp_path):
    plan = replace(BRIEF, fields=8, logged_seasons=())
    whole = write_farm(tmp_path / "whole", plan)
    tiled = write_farm(tmp_path / "tiled", replace(plan, tile_m=200))
    assert tiled.fields["tile"].nunique() > 2
    assert tiled.fields["yield_t_ha"].tolist() == pytest.approx(whole.fields["yield_t_ha"], 1e-4)
    homes = tiled.fields.groupby("field")["tile"].first()
    for field in fields_of(tiled):
        with rasterio.open(next((tiled.folder / "imagery" / homes[field.name]).iterdir())) as file:
            assert Grid.around(file.bounds, field.grid.epsg).cells(*field.grid.centres()).min() >= 0


def test_writing_again_keeps_edits_and_a_broken_off_write_is_finished(tmp_path):
    before = contents(write_farm(tmp_path, BRIEF).folder)
    (tmp_path / "truth" / "truth.json").unlink()
    (tmp_path / "weather.csv").unlink()
    assert contents(write_farm(tmp_path, BRIEF).folder) == before
    (tmp_path / "yieldcast.toml").write_text("edited")
    write_farm(tmp_path, BRIEF)
    assert (tmp_path / "yieldcast.toml").read_text() == "edited"


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "fields.geojson").write_text("mine")
    with pytest.raises(InputError, match=r"fields\.geojson is already there"):
        write_farm(tmp_path, BRIEF)
    assert list(contents(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    "wrong",
    [{"crops": ("kale",)}, {"fields": 1}, {"seasons": (2024, 2020)}, {"logged_seasons": (1999,)}],
)
def test_an_impossible_plan_names_its_setting(wrong):
    with pytest.raises(InputError, match=f"`{next(iter(wrong))}`"):
        FarmPlan(**wrong)


@pytest.mark.parametrize(("size", "seed"), list(itertools.product([0.3, 60], range(2))))
def test_extreme_field_sizes_are_logged(tmp_path, size, seed):
    plan = replace(BRIEF, field_ha=(size, size), seed=seed, revisit_days=200, record_s=5)
    truth = write_farm(tmp_path, plan)
    assert truth.fields["area_ha"].tolist() == pytest.approx([size] * 4, rel=0.25)
    assert np.isfinite(truth.records(truth.fields["field"][0], 2023)["yield_t_ha"]).all()
