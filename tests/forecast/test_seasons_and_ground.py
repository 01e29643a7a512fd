import dataclasses

import numpy as np
import pandas as pd
import pytest
import shapely

from support.farms import Farm, edit_csv, flags_of
from yieldcast.simulate.farm import TINY_FARM, write_farm


def with_more(shapes, **rows):
    """`shapes`, with a field of the last season for each named geometry."""
    added = shapes.query("season == 2024").head(len(rows)).assign(field=list(rows))
    return pd.concat([shapes, added.set_geometry(list(rows.values()), crs=shapes.crs)])


def test_a_boundary_with_no_season_holds_for_all_and_the_latest_with_data_is_forecast(
    finished, farm
):
    farm.set_fields(farm.fields.query("season == 2024").drop(columns="season"))
    pd.testing.assert_frame_equal(farm.forecast().fields, finished.result.fields)
    assert set(farm.forecast("2026-12-24").fields["season"]) == {2024}


def test_a_listed_season_without_a_yield_is_forecast_too(farm):
    farm.logs("2023*")[0].unlink()
    assert farm.forecast().fields["season"].value_counts().to_dict() == {2024: 6, 2023: 1}


def test_with_everything_harvested_there_is_still_a_model_and_a_report(farm):
    result = farm.run("2023-09-15")
    assert result.fields.empty
    assert (result.farms["total_t"] == result.farms["measured_t"]).tolist() == [True, True]
    assert any("nothing to forecast" in notice.message for notice in result.notices)
    assert {"forecast.csv", "model.yieldcast", "report.html"} <= {
        p.name for p in result.folder.iterdir()
    }


def test_history_follows_the_ground_through_a_rename_and_a_split(finished, farm):
    shapes = farm.fields
    last = shapes[shapes["season"] == 2024].iloc[0]
    left, bottom, right, top = last.geometry.bounds
    west = last.geometry & shapely.box(left, bottom, (left + right) / 2, top)
    farm.set_fields(
        with_more(shapes, West=west, East=last.geometry - west).query(
            "not (field == @last.field and season == 2024)"
        )
    )
    result, whole = farm.forecast(), finished.result
    expected = whole.details.at[whole.row_of(last.field), "baseline"]
    assert expected != pytest.approx(whole.details["usual"].iloc[0])
    for half in ("West", "East"):
        assert result.details.at[result.row_of(half), "baseline"] == pytest.approx(expected)


def test_two_crops_in_one_season_each_get_a_window_and_a_map(farm):
    shapes = farm.fields
    second = shapes.query("season == 2024").head(1).assign(crop="soybean", expected_yield=2.5)
    farm.set_fields(pd.concat([shapes, second]))
    result, name = farm.run(), second["field"].iloc[0]
    wheat, soybean = (result.row_of(name, crop=crop) for crop in ("wheat", "soybean"))
    assert result.units[wheat].window != result.units[soybean].window
    assert {result.map_names[wheat], result.map_names[soybean]} == {
        f"2024/{name}_wheat.tif",
        f"2024/{name}_soybean.tif",
    }
    # Wheat can teach nothing of soybean, so it is only scaled by what the user expects.
    assert result.fields.at[soybean, "yield_t_ha"] == 2.5
    assert {"unvalidated", "new_crop"} <= set(result.fields.at[soybean, "flags"].split(";"))


def test_a_field_being_cut_is_not_harvested_and_later_its_unlogged_part_is_forecast(farm):
    log = farm.logs("2023*")[0]
    name = log.stem.removeprefix("2023 ")
    edit_csv(log, lambda rows: rows[rows["lon"] < rows["lon"].median()])
    day = pd.read_csv(log)["time"].max()[:10]
    assert "being_cut" in flags_of(farm.forecast(day), name)
    later = farm.forecast("2023-09-15")
    area = farm.truth.fields.query("field == @name")["area_ha"].iloc[0]
    assert later.fields["field"].tolist() == [name]
    assert "unlogged_part" in flags_of(later, name)
    assert area / 4 < later.fields["area_ha"].iloc[0] < area / 2  # A record speaks for 10 m around.
    assert later.farms["area_ha"].sum() == pytest.approx(
        farm.truth.fields.query("season == 2023")["area_ha"].sum(), rel=0.01
    )
    assert (later.farms["low_t"] >= later.farms["measured_t"]).all()


def test_a_first_year_gives_relative_maps_scaled_by_the_expected_yield(farm):
    for log in farm.logs():
        log.unlink()
    shapes = farm.fields.query("season == 2024")
    farm.set_fields(shapes.assign(expected_yield=[8.0, *[np.nan] * 5]))
    result = farm.run()
    scaled, relative = (result.row_of(name) for name in shapes["field"][:2])
    assert (result.fields["flags"] == "unvalidated").all()
    assert np.nanmean(result.layers(scaled).bands["yield"]) == pytest.approx(8)
    assert np.isnan(result.fields.at[relative, "yield_t_ha"])
    layers = result.layers(relative)
    assert layers.relative and np.nanmean(layers.bands["yield"]) == pytest.approx(1)
    truth = farm.truth.map(shapes["field"].iloc[1], 2024, layers.grid)
    assert pd.Series(truth.ravel()).corr(pd.Series(layers.bands["yield"].ravel())) > 0.5


def test_too_little_to_train_on_is_said_and_the_few_harvests_set_the_scale(farm):
    kept = farm.logs("2023*")[:2]
    for log in set(farm.logs()) - set(kept):
        log.unlink()
    result = farm.forecast()
    assert any("too few to train" in notice.message for notice in result.notices)
    assert np.allclose(result.fields["yield_t_ha"], np.mean([u.observed for u in result.measured]))


def test_one_season_of_training_is_called_that_and_widened_for_the_next(farm):
    for log in farm.logs("2022*"):
        log.unlink()
    farm.set_fields(farm.fields.query("season > 2022"))
    result = farm.forecast()
    assert result.forecaster.skill.hold_out == "field"
    assert result.fields["flags"].str.contains("one_season").all()
    assert (result.details["sd_season"] >= 0.15 * result.details["scale"]).all()


def test_troubled_fields_get_a_flag_or_a_message_and_the_others_go_on(farm):
    shapes = farm.fields
    first = shapes.geometry.iloc[0]
    x, y = first.centroid.coords[0]
    bow_tie = shapely.Polygon([(x, y), (x + 1e-3, y + 6e-4), (x + 1e-3, y), (x, y + 6e-4)])
    farm.set_fields(
        with_more(
            shapes,
            Unseen=shapely.box(x + 0.3, y, x + 0.302, y + 0.001),
            Speck=shapely.Point(x, y).buffer(2e-5),
            Crossed=bow_tie,
            Line=shapely.LineString([(x, y), (x + 1e-3, y)]),
        )
    )
    stray = pd.read_csv(farm.logs()[0])
    stray.assign(lon=stray["lon"] + 1).to_csv(farm.folder / "harvest" / "stray.csv", index=False)
    result = farm.run()
    assert "no_clear_scene" in flags_of(result, "Unseen")
    assert "tiny_field" in flags_of(result, "Speck")
    assert {"repaired_boundary", "overlapping_boundary"} <= flags_of(result, "Crossed")
    assert {"Line", "stray.csv"} <= {notice.subject.rpartition("/")[2] for notice in result.notices}
    assert len(result.fields) == 9 and result.fields["high_t_ha"].notna().all()
    assert int(result.map("Speck")["yield"].count()) == 1


def test_a_field_long_hidden_by_cloud_is_flagged(farm):
    for scene in farm.scenes("2024-04-15", "2024-06-01"):
        scene.unlink()
    assert farm.forecast().fields["flags"].str.contains("cloudy").all()


def test_a_southern_farm_is_forecast_in_its_own_spring(tmp_path):
    plan = dataclasses.replace(TINY_FARM, lon=146.5, lat=-34.8)
    truth = write_farm(tmp_path, plan)
    farm = Farm(tmp_path)
    farm.set_fields(farm.fields.query("season == 2024").drop(columns=["season", "crop"]))
    result = farm.forecast(truth.as_of)
    assert 8 <= truth.as_of.month <= 11
    assert result.fields["season"].tolist() == [2024] * 6
    assert result.map(result.fields["field"].iloc[0]).attrs["crs"] == "EPSG:32755"
    assert result.forecaster.skill.seasons == [2022, 2023]
