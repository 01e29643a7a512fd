from dataclasses import replace

import geopandas as gpd
import pandas as pd
import pytest
import rasterio

from yieldcast.core.boundaries import read_fields
from yieldcast.core.crops import crop_named
from yieldcast.core.settings.project import read_project
from yieldcast.simulate.district import TINY_DISTRICT, write_district

KEYS = ["farm", "season", "crop"]


@pytest.fixture(scope="module")
def district(tmp_path_factory):
    plan = replace(TINY_DISTRICT, misdeclared_share=0.15, impossible_share=0.1)
    return write_district(tmp_path_factory.mktemp("district"), plan)


def test_boundaries_name_no_crop_and_carry_the_static_features(district):
    fields = read_fields(read_project(district.folder).fields)
    assert {field.crop for field in fields} == {None}
    assert not any(field.flags for field in fields)
    assert len({field.region for field in fields}) == 2
    assert all(set(field.traits) == {"elevation_m", "soil_quality"} for field in fields)
    assert pd.Series([field.farm for field in fields]).value_counts().between(3, 4).all()


def test_better_soil_classes_hold_more_water(district):
    classes = gpd.read_file(district.folder / "fields.geojson")[["field", "soil_quality"]]
    water = district.fields.merge(classes).groupby("soil_quality")["capacity_mm"].mean()
    assert water.index.tolist() in ([1, 2], [1, 2, 3])  # The poorest class is rare.
    assert water.is_monotonic_decreasing


def test_labels_are_true_and_used_only_when_asked(district, tmp_path):
    labels = pd.read_csv(district.folder / "labels.csv")
    assert labels.equals(district.fields[["field", *KEYS]])
    assert labels["crop"].value_counts().index[0] == "barley"
    assert read_project(district.folder).crops.labels is None
    write_district(tmp_path, replace(TINY_DISTRICT, farms=2, revisit_days=200, use_labels=True))
    assert read_project(tmp_path).crops.labels.is_file()


def test_only_the_marked_declarations_are_wrong(district):
    declared = pd.read_csv(district.folder / "declarations.csv")
    grown = declared.join(district.fields.groupby(KEYS)["area_ha"].sum().rename("true"), on=KEYS)
    right = (grown["area_ha"] / grown["true"]).between(0.92, 1.08)
    faults = district.table("declarations")["fault"]
    assert right.tolist() == (faults == "").tolist()
    assert set(faults) == {"", "area", "crop"}
    assert not declared.duplicated(KEYS).any()


def test_only_the_marked_deliveries_are_impossible_and_the_last_season_has_none(district):
    delivered = pd.read_csv(district.folder / "deliveries.csv")
    highest = delivered["crop"].map(lambda crop: crop_named(crop).highest_t_ha)
    possible = delivered["production_t"] / delivered["area_ha"] < highest
    assert possible.tolist() == (district.table("deliveries")["fault"] == "").tolist()
    assert set(delivered["season"]) == {2022, 2023}
    sound = delivered[possible].set_index(KEYS)["production_t"]
    shares = sound / district.fields.groupby(KEYS)["production_t"].sum()
    assert shares.dropna().between(0.93, 1.005).all()


def test_barley_is_sown_in_spring_as_the_project_file_says(district):
    calendar = read_project(district.folder).seasons()
    for row in district.fields.itertuples():
        window = calendar.window(row.crop, row.season, TINY_DISTRICT.lat)
        assert window.start <= row.sown.date() < row.harvested.date() <= window.end
    assert district.fields.query("crop == 'barley'")["sown"].dt.month.between(3, 5).all()


def test_each_region_has_a_station_and_twelve_bands(district):
    weather = pd.read_csv(district.folder / "weather.csv")
    temps = weather.pivot(index="date", columns="lat", values="temp_mean_c")
    assert temps.shape[1] == 2
    assert 0.9 < temps.corr().iloc[0, 1] < 1
    assert weather["sunshine_h"].between(0, 18).all()
    assert set(weather["state_of_ground"]) == {0, 1, 2, 4}
    with rasterio.open(next(district.folder.glob("imagery/tile002/*.tif"))) as file:
        assert file.descriptions == (*TINY_DISTRICT.bands, "SCL")
        assert file.count == 13
