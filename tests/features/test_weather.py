import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from support.weather import season, true_weather
from yieldcast.core.seasons import Window
from yieldcast.features.weather import WEATHER_WORDS, weather_features, weather_steps

SEASON = season(2021)  # Mid-season begins on 4 May, late season on 3 July; 26 August is the last.


def steady(window=SEASON):
    values = {
        "temp_min_c": 8.0,
        "temp_mean_c": 15.0,
        "temp_max_c": 22.0,
        "rain_mm": 2.0,
        "sunshine_h": 6.0,
        "radiation_mj_m2": 18.0,
        "ground_state": 1.0,
    }
    return pd.DataFrame(values, pd.date_range(window.start, window.end))


def on(day, daily):
    horizon = SEASON.horizon_on(dt.date.fromisoformat(day))
    return weather_features(daily, SEASON, [horizon]).loc[horizon]


def test_planted_weather_is_recovered():
    daily = steady()
    daily.loc[:"2021-03-20", ["temp_min_c", "temp_mean_c", "ground_state"]] = [-5, 0, 12]
    daily.loc["2021-03-05":"2021-03-08", "temp_mean_c"] = 7  # A thaw too short to count.
    daily.loc["2021-04-10":"2021-04-11", "temp_min_c"] = -2
    daily.loc["2021-06-01":"2021-06-15", "rain_mm"] = 0
    daily.loc["2021-07-10":"2021-07-12", "temp_max_c"] = 31
    daily.loc["2021-07-03":, ["temp_mean_c", "rain_mm"]] = [20, 4]
    assert on("2021-07-22", daily).to_dict() == pytest.approx(
        {
            "degree_days": 4 * 2 + 104 * 10 + 20 * 15,
            "growth_start": (dt.date(2021, 3, 25) - SEASON.end).days,
            "rain_early": 2,
            "rain_mid": 2 * 45 / 60,
            "rain_late": 4,
            "rain_last_month": (10 * 2 + 20 * 4) / 30,
            "temp_mid": 15,
            "temp_late": 20,
            "radiation": 18,
            "sunshine": 6,
            "heat_days": 3,
            "dry_spell": 15,
            "frost_days": 2,
            "frozen_days": 20,
        }
    )


@pytest.mark.parametrize("gap", [slice("2021-07-26", None), slice("2021-05-10", "2021-05-20")])
def test_a_lag_or_a_gap_is_neither_drought_nor_cold(gap):
    daily = steady()
    daily.loc[gap] = np.nan
    for holed in (daily, daily.dropna()):
        pd.testing.assert_series_equal(on("2021-07-31", holed), on("2021-07-31", steady()))


def test_too_little_is_blank_and_not_zero():
    assert weather_features(steady()[:0], SEASON, [0, 100, 400]).isna().all(axis=None)
    late_start = on("2021-07-31", steady()["2021-05-01":])
    assert late_start[["degree_days", "growth_start", "rain_early", "frost_days"]].isna().all()
    assert late_start["rain_mid"] == 2
    assert on("2021-05-01", steady())[["rain_mid", "temp_late", "dry_spell"]].isna().all()


def test_min_and_max_stand_in_for_the_mean():
    assert on("2021-03-31", steady()[["temp_min_c", "temp_max_c"]])["degree_days"] == 310


def test_a_warm_autumn_is_not_the_start_of_spring_growth():
    winter = Window(dt.date(2020, 10, 1), dt.date(2021, 8, 31))
    daily = steady(winter)
    daily.loc["2020-11-15":"2021-03-31", "temp_mean_c"] = 1
    start = weather_features(daily, winter, [200, 60])["growth_start"]
    assert start.tolist() == [-200, (dt.date(2021, 4, 5) - winter.end).days]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 400), st.integers(0, 365), st.floats(0, 0.5), st.integers(0, 99))
def test_days_after_the_horizon_change_nothing(horizon, length, gaps, seed):
    rng = np.random.default_rng(seed)
    window = Window(SEASON.end - dt.timedelta(days=length), SEASON.end)
    daily = true_weather(window.start, window.end)
    daily += rng.normal(0, 3, daily.shape).round()
    daily = daily.mask(rng.random(daily.shape) < gaps)
    known = daily[: str(window.day_at(horizon))]
    whole = weather_features(daily, window, [horizon, 401])
    assert list(whole.columns) == list(WEATHER_WORDS)
    assert_frame_equal(whole.loc[[horizon]], weather_features(known, window, [horizon]))


def test_the_study_s_days_and_weeks():
    daily = steady()
    daily.loc["2021-03-08":"2021-03-10", "rain_mm"] = [np.nan, 8, 2]
    days = weather_steps(daily, SEASON.start, 214)
    weeks = weather_steps(daily, SEASON.start, 30, 7)
    assert (days.shape, weeks.shape) == ((214, 7), (30, 7))
    assert weeks.loc["2021-03-08"].tolist() == [8, 15, 22, 3, 6, 10, 1]
    assert days.loc["2021-09-16":].isna().all(axis=None)
