"""Every tonne is counted once, however logs, field records and farm totals overlap."""

import pandas as pd
import pytest

import yieldcast
from support.farms import edit_csv

HOME, LATE = "Simulated Farm 1", "2023-09-20"


@pytest.fixture
def plain(farm):
    """The farm up to 2023 with no imagery or weather, which have no say in who is counted."""
    farm.set_fields(farm.fields.query("season < 2024"))
    farm.home = farm.truth.fields.query("season == 2023 and farm == @HOME")

    def with_records(*rows, as_of=LATE):
        pd.DataFrame(rows).to_csv(farm.folder / "records.csv", index=False)
        (farm.folder / "yieldcast.toml").write_text(
            '[fields]\npath = "fields.geojson"\n'
            '[harvest]\nmonitors = "harvest"\nrecords = "records.csv"'
        )
        return farm.forecast(as_of)

    farm.with_records = with_records
    return farm


def home(result):
    return result.farms.query("farm == @HOME")[["area_ha", "total_t"]].sum().to_dict()


@pytest.mark.parametrize("crop", ["wheat", "Winterweizen", None])
def test_a_farm_total_never_adds_to_its_own_fields(plain, crop):
    area = plain.home["area_ha"].sum()
    total = {
        "farm": HOME.upper(),
        "season": 2023,
        "crop": crop,
        "area_ha": area,
        "production_t": 40,
    }
    awaited, delivered = (
        plain.with_records(total, as_of=day) for day in ("2023-08-25", "2023-11-01")
    )
    assert awaited.fields.empty
    assert home(awaited)["area_ha"] == pytest.approx(area, rel=0.01)
    assert home(delivered) == pytest.approx({"area_ha": area, "total_t": 40})


def test_boundaries_with_no_farm_belong_to_the_one_farm_that_delivers(plain):
    plain.set_fields(plain.fields.drop(columns="farm"))
    result = plain.with_records(
        {"farm": "Home", "season": 2023, "crop": "wheat", "production_t": 80}
    )
    assert result.regions["total_t"].tolist() == pytest.approx([80])


@pytest.mark.parametrize("crop", ["wheat", "spring wheat", None])
def test_a_record_spelled_another_way_is_still_its_logs_weighing(plain, crop):
    name = plain.home["field"].iloc[0]
    record = {"field": name.lower(), "season": 2023, "crop": crop, "yield_t_ha": 7}
    result = plain.with_records(record, as_of="2023-11-01")
    (unit,) = (u for u in result.measured if (u.field.lower(), u.season) == (name.lower(), 2023))
    assert unit.observed == pytest.approx(7, rel=1e-3)


def test_a_weighed_field_with_half_a_log_keeps_its_weighed_tonnes(plain):
    name = plain.home["field"].iloc[0]
    edit_csv(
        plain.logs(f"2023 {name}")[0], lambda rows: rows[rows["lon"] < rows["lon"].quantile(0.4)]
    )
    result = plain.with_records(
        {"field": name, "season": 2023, "production_t": 14}, as_of="2023-11-01"
    )
    assert result.fields.empty
    assert result.ledger.query("field == @name")["measured_t"].tolist() == pytest.approx([14])


def test_a_listed_crop_with_no_boundaries_is_forecast_beside_the_drawn_ones(plain):
    rows = [
        {"farm": HOME, "season": s, "crop": "barley", "area_ha": 100, "production_t": t}
        for s, t in ((2022, 500), (2023, None))
    ]
    fields = plain.with_records(*rows, as_of="2023-06-01").fields
    assert fields.groupby("crop")["area_ha"].count().to_dict() == {"barley": 1, "wheat": 6}


def test_a_record_dated_later_changes_nothing(plain):
    name = plain.home["field"].iloc[0]
    past = {"field": name, "season": 2022, "area_ha": 2.0, "yield_t_ha": 6, "date": "2022-08-01"}
    later = past | {"season": 2023, "area_ha": 1.0, "date": "2023-08-01"}
    one, other = (
        plain.with_records(*rows, as_of="2023-06-01").fields for rows in ([past], [past, later])
    )
    pd.testing.assert_frame_equal(one, other)


def test_a_farm_that_changes_crop_each_season_still_trains(plain):
    shapes = plain.fields
    plain.set_fields(shapes.assign(crop=shapes["season"].map({2022: "potato", 2023: "wheat"})))
    result = plain.with_records(
        {"field": "elsewhere", "season": 2021, "crop": "rice", "yield_t_ha": 6}
    )
    assert result.forecaster.skill.hold_out != "season"


def records_only(folder, rows, as_of):
    rows.to_csv(folder / "records.csv", index=False)
    (folder / "yieldcast.toml").write_text('[harvest]\nrecords = "records.csv"')
    return yieldcast.run(folder, as_of=as_of)


@pytest.fixture
def ten_farms():
    return pd.DataFrame(
        {
            "farm": f"F{farm}",
            "season": season,
            "crop": "barley",
            "area_ha": 20.0,
            "yield_t_ha": 4 + (farm * season) % 7 / 5,
        }
        for farm in range(10)
        for season in range(2018, 2022)
    )


def test_one_blank_or_early_row_does_not_cancel_the_other_farms(tmp_path, ten_farms):
    ten_farms.loc[0, "yield_t_ha"] = None
    early = ten_farms.tail(1).assign(season=2022, date="2022-07-10")
    result = records_only(tmp_path, pd.concat([ten_farms, early]), "2022-07-15")
    assert result.fields["season"].value_counts().to_dict() == {2022: 9, 2018: 1}
    assert result.regions.query("season == 2022")["area_ha"].tolist() == [200]


def test_field_rows_and_their_farms_total_are_carried_on_once(tmp_path, ten_farms):
    parts = [ten_farms.assign(field=name, area_ha=10.0) for name in "ab"]
    assert records_only(tmp_path, pd.concat([ten_farms, *parts]), "2022-06-01").regions[
        "area_ha"
    ].tolist() == [200]


def test_a_farm_with_no_area_is_left_out_of_the_total_which_says_so(tmp_path, ten_farms):
    ten_farms.loc[ten_farms["farm"] == "F3", "area_ha"] = None
    (region,) = records_only(tmp_path, ten_farms, "2022-06-01").regions.itertuples()
    assert region.area_ha == 180 and region.low_t < region.total_t < region.high_t
    assert "incomplete_total" in region.flags


def test_deliveries_with_no_area_leave_the_regions_total_marked_incomplete(tmp_path, ten_farms):
    rows = ten_farms.assign(production_t=ten_farms.pop("yield_t_ha") * 20)
    rows.loc[rows["farm"] == "F3", "area_ha"] = None
    (region,) = records_only(tmp_path, rows, "2021-09-01").regions.itertuples()
    assert (region.area_ha, region.flags) == (180, "incomplete_total")


def test_a_date_before_every_record_gives_an_empty_forecast(tmp_path, ten_farms):
    assert records_only(tmp_path, ten_farms, "2010-06-01").fields.empty
