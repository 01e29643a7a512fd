import datetime as dt
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from support.farms import edit_csv
from support.studies import pixel_table
from yieldcast.api.opening import open_inputs
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.core.table import Table
from yieldcast.imagery.series import BANDS, Series
from yieldcast.simulate.farm import write_farm
from yieldcast.simulate.plan import TINY_FARM
from yieldcast.tasks.studies.multi_date import multi_date_features
from yieldcast.tasks.studies.project_samples import multi_date_samples, single_date_samples
from yieldcast.tasks.studies.scenes import as_20_m_pixels
from yieldcast.tasks.studies.table_samples import Columns, table_samples


def read(table, **named):
    return table_samples(Table("pixels.csv", table), Columns(**named))


def with_columns(*names):
    return pd.DataFrame({"yield": np.arange(20.0)} | dict.fromkeys(names, 0.2))


@pytest.mark.parametrize(
    ("names", "moments"),
    [
        (["B4", "b8a", "NDVI"], [""]),
        (["B04_5", "B04_80", "B04_35"], [80, 35, 5]),
        (["B04", "NDVI_peak", "B04_5", "B04_80"], [80, 5]),
        (["B04_90dbh", "B04 (DBH 20)"], [90, 20]),
        (["B4_1", "B4_10", "B4_2"], ["1", "2", "10"]),
        (["B04_dec", "B04_feb", "B04_jan", "B04_nov"], ["nov", "dec", "jan", "feb"]),
        (["2024-06-01_B4", "2024-05-01_B4"], ["2024_05_01", "2024_06_01"]),
        (["B4_mean_early", "B4_mean_late", "B4_stdDev_late"], ["early", "late"]),
    ],
)
def test_endings_are_put_in_time_order(names, moments):
    spectra = read(with_columns(*names)).spectra
    assert list(spectra) == moments
    assert all("B04" in spectrum for spectrum in spectra.values())


def test_whole_numbers_are_reflectance_times_ten_thousand_and_fill_values_are_gaps():
    table = with_columns().assign(B04=[-9999, *[500] * 19], B08=4000, NDVI=0.7)
    spectrum = read(table).spectra[""]
    np.testing.assert_allclose(spectrum.iloc[:2], [[np.nan, 0.4, 0.7], [0.05, 0.4, 0.7]])


def test_seasons_are_harvest_years_and_rows_with_no_yield_are_left_out():
    table = with_columns("B04").assign(season=["2020/21", "2,022"] * 10)
    table.loc[:1, "yield"] = np.nan
    assert list(read(table).rows["season"]) == [2021, 2022] * 9


def test_groups_go_by_the_names_that_a_forecast_takes():
    table = pixel_table(seasons=(2022, 2023))
    rows = read(table.rename(columns={"plot": "Field name", "harvest": "Harvest year"})).rows
    assert (rows["field"].nunique(), set(rows["season"])) == (24, {2022, 2023})


@pytest.mark.parametrize(
    ("table", "named", "message"),
    [
        (pixel_table().drop(columns="yield_t_ha"), {}, "--target"),
        (pixel_table(), {"target": "harvest", "season": "harvest"}, "cannot have two roles"),
        (pixel_table(), {"field": "parcel"}, "no column 'parcel'"),
        (pixel_table().head(9), {}, "9 rows to learn from"),
        (pixel_table().assign(yield_t_ha=5), {}, "every yield is the same"),
        (with_columns("B4", "B04"), {}, "'B4' and 'B04' are both B04"),
        (
            with_columns("B4").assign(season="wet"),
            {},
            "row 1, column 'season': 'wet' is not a season",
        ),
        (with_columns().assign(soil="clay"), {}, "nothing to learn from"),
    ],
)
def test_a_wrong_table_is_named(table, named, message):
    with pytest.raises(InputError, match=f"pixels.csv.*{message}"):
        read(table, **named)


def square(left, bottom, side):
    outline = shapely.box(left + 1, bottom + 1, left + side - 1, bottom + side - 1)
    return Field("square", reproject(outline, 32632, LON_LAT))


def test_20_m_pixels_lie_on_sentinel_2s_grid_and_wholly_in_the_field():
    field = square(500_010, 5_300_000, 60)
    layout = as_20_m_pixels(field)
    x, y = (layout.means(axis - axis.min() // 100 * 100) for axis in field.grid.centres())
    assert sorted(zip(x, y, strict=True)) == [(x, y) for x in (30, 50) for y in (10, 30, 50)]


def test_each_date_takes_the_nearest_clear_scene_before_harvest():
    field, harvest = square(500_000, 5_300_000, 50), dt.date(2023, 7, 20)
    before = np.array([49, 47, 36, 12, -1])
    cube = np.full((len(before), len(BANDS), *field.grid.shape), 0.05, np.float32)
    cube[:, BANDS.index("B08")] = (0.3 + before / 1000)[:, None, None]
    cube[0, :, :2] = np.nan
    series = Series(np.datetime64(harvest) - before, BANDS, cube)
    features = multi_date_features(series, field, harvest)
    assert features.shape == (25, 5 * 14)
    taken = features[[f"B08_{day}" for day in (80, 50, 35, 15, 5)]].iloc[0]
    np.testing.assert_allclose(1000 * (taken - 0.3), [np.nan, 47, 36, 12, 12], atol=0.01)
    assert multi_date_features(series, field, harvest, dbh=50).shape == (25, 2 * 14)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    plan = replace(TINY_FARM, fields=3, seasons=(2023, 2024), cloudiness=0.1)
    return write_farm(tmp_path_factory.mktemp("farm"), plan)


def test_a_project_gives_pixels_whose_canopy_follows_their_yield(farm):
    with open_inputs(farm.folder, farm.as_of, None) as inputs:
        single, multi = single_date_samples(inputs, None, None), multi_date_samples(inputs, None)
        inner = sum(
            (f.edge_m(np.flatnonzero(f.inside)) >= 10).sum() for f in inputs.fields_in(2023)
        )
        kept_by_default = sum(harvest.kept for harvest in inputs.harvests)
    assert 0.7 * inner < len(multi) <= inner
    assert 0.18 * inner < len(single) < 0.35 * inner
    assert list(multi.spectra) == [110, 95, 80, 65, 50, 35, 15, 5]
    cleaning = next(part for part in multi.story if getattr(part, "name", "") == "cleaning")
    assert cleaning.rows["kept"].sum() != kept_by_default
    for samples, spectrum in ((single, single.spectra[""]), (multi, multi.spectra[50])):
        both = samples.rows.assign(canopy=spectrum["B8A"] / spectrum["B04"])
        assert both.groupby("field")[["canopy", "observed"]].corr().iloc[::2, 1].mean() > 0.4


def test_a_partial_log_takes_its_level_from_the_fields_weighing(farm, tmp_path):
    folder = shutil.copytree(farm.folder, tmp_path / "farm")
    log = min((folder / "harvest").glob("2023 *"))
    name = log.stem.removeprefix("2023 ")
    edit_csv(log, lambda rows: rows[rows["lon"] < rows["lon"].quantile(0.4)])
    (folder / "weighed.csv").write_text(f"field,season,yield_t_ha\n{name},2023,3")
    with (folder / "yieldcast.toml").open("a") as file:
        file.write('records = ["weighed.csv"]')
    with open_inputs(folder, farm.as_of, None) as inputs:
        yields = single_date_samples(inputs, None, None).rows.groupby("field")["observed"].mean()
    assert yields[name] == pytest.approx(3, abs=0.5) and yields.drop(name).min() > 5


def test_with_only_records_and_field_means_each_field_is_a_row(tmp_path):
    names = [f"field {number}" for number in range(16)]
    outlines = [square(500_000 + 100 * n, 5_300_000, 50).geometry for n in range(16)]
    gpd.GeoDataFrame({"name": names}, geometry=outlines, crs=LON_LAT).to_file(tmp_path / "f.gpkg")
    fields = pd.DataFrame({"field": names, "season": 2023, "crop": "wheat"})
    fields.assign(yield_t_ha=4 + fields.index / 4).to_csv(tmp_path / "records.csv", index=False)
    scenes = (
        fields[["field"]].assign(date=day, B02=0.03, B04=0.04, B08=level + fields.index / 100)
        for day, level in (("2023-05-12", 0.25), ("2023-06-14", 0.3))
    )
    pd.concat(scenes).to_csv(tmp_path / "means.csv", index=False)
    (tmp_path / "yieldcast.toml").write_text(
        'fields.path = "f.gpkg"\nharvest.records = ["records.csv"]\nimagery.source = "means.csv"'
    )
    with open_inputs(tmp_path, "2024-01-01", None) as inputs:
        found = {
            0.3: single_date_samples(inputs, None, None),
            0.25: single_date_samples(inputs, "Weizen", dt.date(2023, 5, 15)),
        }
        multi = multi_date_samples(inputs, None)
    for level, samples in found.items():
        assert (len(samples), samples.noun) == (16, "field-seasons")
        np.testing.assert_allclose(
            4 + 25 * (samples.spectra[""]["B08"] - level), samples.observed, 1e-5
        )
    assert [round(float(multi.spectra[day]["B08"].min()), 2) for day in (80, 50)] == [0.25, 0.3]
    assert "16 yields have no date" in multi.story[0]


def test_nothing_harvested_by_the_as_of_date_is_an_error(farm):
    with (
        open_inputs(farm.folder, "2023-05-01", None) as inputs,
        pytest.raises(InputError, match="no field with a boundary has a harvest by 2023-05-01"),
    ):
        single_date_samples(inputs, None, None)
