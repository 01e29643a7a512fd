import shutil

import numpy as np
import pandas as pd

from support.farms import edit_csv, wilt

MID_2023 = "2023-06-10"


def fingerprint(result):
    """The 2023 forecast: its table, its maps and its scores."""
    maps = [
        np.array(list(result.layers(row).bands.values())).ravel() for row in result.fields.index
    ]
    return result.fields.to_csv(), np.concatenate(maps).tobytes(), result.skill.to_csv()


def test_altering_or_deleting_what_came_later_moves_nothing(farm):
    # The copied store was filled a year later, so it holds all that must not be seen.
    before = fingerprint(farm.forecast(MID_2023))
    for scene in farm.scenes("2023-06-11"):
        wilt(scene)
    for log in farm.logs("2023*"):
        edit_csv(log, lambda records: records.assign(yield_t_ha=records["yield_t_ha"] / 2))
    weather = farm.folder / "weather.csv"
    edit_csv(
        weather, lambda days: days.assign(rain_mm=days["rain_mm"].mask(days["date"] > MID_2023, 40))
    )
    assert fingerprint(farm.forecast(MID_2023)) == before

    for later in (*farm.scenes("2023-06-11"), *farm.logs("2023*")):
        later.unlink()
    edit_csv(weather, lambda days: days[days["date"] <= MID_2023])
    farm.set_fields(farm.fields.query("season <= 2023"))
    shutil.rmtree(farm.folder / "out")
    assert fingerprint(farm.forecast(MID_2023)) == before


def test_altering_an_earlier_scene_moves_the_forecast(finished, farm):
    wilt(farm.clear_scene_before("2024-06-01"))
    assert not np.allclose(
        farm.forecast().fields["yield_t_ha"], finished.result.fields["yield_t_ha"]
    )


def test_training_fields_are_cut_at_the_forecasts_own_horizon(finished, farm):
    for scene in farm.scenes("2023-06-02", "2023-08-31"):
        wilt(scene)
    result = farm.forecast()
    pd.testing.assert_frame_equal(result.fields, finished.result.fields)
    assert not result.skill.equals(finished.result.skill)  # Later horizons do see those scenes.


def test_the_true_harvest_date_is_no_feature(finished, farm):
    log = farm.logs("2023*")[0]
    edit_csv(
        log, lambda rows: rows.assign(time=pd.to_datetime(rows["time"]) + pd.Timedelta(days=9))
    )
    pd.testing.assert_frame_equal(farm.forecast().fields, finished.result.fields)
