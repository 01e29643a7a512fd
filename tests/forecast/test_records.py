import numpy as np
import pandas as pd
import pytest

import yieldcast
from support.farms import Farm
from yieldcast.simulate.district import TINY_DISTRICT, write_district


@pytest.fixture(scope="module")
def district(tmp_path_factory):
    truth = write_district(tmp_path_factory.mktemp("district"), TINY_DISTRICT)
    farm = Farm(truth.folder)
    farm.result = farm.run("2024-07-15")
    return farm


def test_farm_totals_alone_give_field_forecasts_and_maps_flagged_as_unverified(district):
    result = district.result
    truth = district.truth.fields.query("season == 2024")
    assert sorted(result.fields["field"]) == sorted(truth["field"])
    assert result.fields["flags"].str.contains("unverified_scale").all()
    assert result.fields["flags"].str.contains("classified_crop").all()
    assert result.map(truth["field"].iloc[0])["yield"].std() > 0
    true_tonnes = (truth["yield_t_ha"] * truth["area_ha"]).sum()
    assert result.regions["total_t"].sum() == pytest.approx(true_tonnes, rel=0.3)
    assert result.regions["region"].nunique() == 2
    assert result.farms["total_t"].sum() == pytest.approx(result.fields["production_t"].sum())


def test_doubt_about_the_crop_widens_the_intervals(district):
    details = district.result.details
    doubtful = details[details["chance"] < 0.8]
    assert len(doubtful)
    assert (doubtful["below"] + doubtful["above"] > 2 * 1.6448 * doubtful["sd"]).all()
    ledger = district.result.ledger.query("counts and forecast_t > 0")
    by_field = ledger.set_index("field").loc[doubtful["field"]]
    assert (by_field["sd_field"] > 0.4 * by_field["forecast_t"]).all()


def records_project(folder, rows):
    rows.to_csv(folder / "records.csv", index=False)
    (folder / "yieldcast.toml").write_text('[harvest]\nrecords = ["records.csv"]\n')


@pytest.fixture
def deliveries():
    """Thirty farms, each with a lasting level of its own."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"farm": f"F{farm:02}", "season": season, "crop": "Barley", "area_ha": 20.0, "level": level}
        for farm, level in enumerate(rng.uniform(3, 7, 30))
        for season in range(2015, 2022)
    )
    rows["production_t"] = (rows["level"] + rng.normal(0, 0.2, len(rows))) * 20
    return rows


def test_records_need_no_boundaries_and_a_farm_is_forecast_by_its_history(tmp_path, deliveries):
    deliveries.loc[deliveries["season"] == 2021, "production_t"] = np.nan
    deliveries.loc[0, "production_t"] = 9000
    records_project(tmp_path, deliveries.drop(columns="level"))
    result = yieldcast.run(tmp_path, as_of="2021-06-01")
    levels = deliveries.query("season == 2021")["level"].to_numpy()
    assert np.abs(result.fields["yield_t_ha"] - levels).mean() < 0.2
    assert set(result.fields["crop"]) == {"Barley"}
    assert len(result.measured) == 30 * 6 - 1
    assert any("set aside" in notice.message.lower() for notice in result.notices)


def test_a_season_that_nothing_lists_is_forecast_on_the_last_areas(tmp_path, deliveries):
    records_project(tmp_path, deliveries.drop(columns="level"))
    result = yieldcast.forecast(tmp_path, as_of="2022-06-01")
    assert result.fields["season"].tolist() == [2022] * 30
    assert yieldcast.run(tmp_path, as_of="2025-06-01").fields.empty


def test_field_records_teach_beside_logs(finished, farm):
    truth = farm.truth.fields.query("season == 2022")
    for log in farm.logs("2022*"):
        log.unlink()
    tonnes = truth.assign(production_t=truth["yield_t_ha"] * truth["area_ha"])
    tonnes[["field", "season", "production_t"]].to_csv(farm.folder / "weighed.csv", index=False)
    toml = farm.folder / "yieldcast.toml"
    toml.write_text(toml.read_text().replace("[harvest]\n", '[harvest]\nrecords = "weighed.csv"\n'))
    result = farm.forecast()
    weighed = {unit.field: unit.observed for unit in result.measured if unit.season == 2022}
    assert weighed == pytest.approx(truth.set_index("field")["yield_t_ha"].to_dict(), rel=0.01)
    assert result.forecaster.skill.hold_out == "season"
    assert set(result.fields["season"]) == {2024}


def test_numbered_farms_are_listed_in_the_order_of_their_numbers(tmp_path, deliveries):
    deliveries["farm"] = deliveries["farm"].str.replace("F0", "F")
    deliveries.loc[deliveries["season"] == 2021, "production_t"] = np.nan
    records_project(tmp_path, deliveries.drop(columns="level"))
    result = yieldcast.run(tmp_path, as_of="2021-06-01")
    in_order = [f"F{number}" for number in range(30)]
    assert result.fields["farm"].tolist() == result.farms["farm"].tolist() == in_order
