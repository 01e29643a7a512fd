import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from support.weather import season, true_weather
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.settings.weather import WeatherSettings
from yieldcast.core.store import Store
from yieldcast.weather.archive import WeatherArchive
from yieldcast.weather.quantities import RADIATION, TEMP_MAX

SEASON = season(2020)
TRUTH = true_weather(SEASON.start, SEASON.end)
HIGH, RAIN = TRUTH.temp_max_c, TRUTH.rain_mm


@pytest.fixture
def read(tmp_path):
    def read(table, position=None, as_of=dt.date(2021, 1, 1), **settings):
        path = tmp_path / "weather.csv"
        text = table if isinstance(table, str) else table.to_csv(index=table.index.name == "day")
        path.write_text(text, encoding="utf-8")
        with Store(tmp_path / "store") as store, collecting() as notices:
            archive = WeatherArchive(WeatherSettings(source=str(path), **settings), store, as_of)
            archive.fetch([(position, SEASON)])
            return archive.daily(position, SEASON), " ".join(map(str, notices))

    return read


def assert_same(found, wanted):
    assert_frame_equal(found, wanted.reindex(columns=TRUTH.columns), check_freq=False)


def station(lon, first=SEASON.start, last=SEASON.end):
    return true_weather(first, last, lon).assign(lon=lon, lat=60.0)


def test_one_station_serves_every_position_whatever_the_order_of_rows(read):
    shuffled = pd.concat([station(0), station(0)[:9]]).sample(frac=1, random_state=0)
    for position in (None, (120.0, -30.0)):
        daily, notices = read(shuffled, position)
        assert_same(daily, TRUTH)
        assert not notices


@pytest.mark.parametrize(
    ("label", "values", "column"),
    [
        ("Max Temp (°F)", HIGH * 1.8 + 32, "temp_max_c"),
        ("temperature_2m_max (°C)", HIGH, "temp_max_c"),
        ("tmax_K", HIGH + 273.15, "temp_max_c"),
        ("T2M_MAX", HIGH, "temp_max_c"),
        ("tmax", HIGH, "temp_max_c"),
        ("tmax", HIGH * 1.8 + 32, "temp_max_c"),
        ("temp_min [C]", TRUTH.temp_min_c, "temp_min_c"),
        ("Precipitation (in)", RAIN / 25.4, "rain_mm"),
        ("rain in mm", RAIN, "rain_mm"),
        ("rain (mm/day)", RAIN, "rain_mm"),
        ("sunshine_min", TRUTH.sunshine_h * 60, "sunshine_h"),
        ("Sunshine hours", TRUTH.sunshine_h, "sunshine_h"),
        ("srad (W/m²)", TRUTH.radiation_mj_m2 / 0.0864, "radiation_mj_m2"),
        ("radiation kWh/m2/day", TRUTH.radiation_mj_m2 / 3.6, "radiation_mj_m2"),
    ],
)
def test_names_and_units_as_people_write_them(read, label, values, column):
    assert_same(read(values.to_frame(label))[0], TRUTH[[column]])


@pytest.mark.parametrize(
    ("table", "setting"),
    [
        (RAIN.to_frame("rain"), "weather.units.rain"),
        (RAIN.to_frame("rain (buckets)"), "weather.units.rain"),
        (HIGH[100:130].to_frame("tmax"), "weather.units.temperature"),
        ((HIGH + 35).to_frame("tmax"), "weather.units.temperature"),
        (pd.DataFrame({"rain_mm": RAIN, "precip_mm": RAIN + 1}), "weather.columns.rain"),
    ],
)
def test_what_the_file_does_not_settle_is_asked_for(read, table, setting):
    with pytest.raises(AmbiguousError, match=r"weather\.csv") as failure:
        read(table)
    assert failure.value.setting == setting


def test_settings_name_columns_and_units(read):
    table = pd.DataFrame({"Tag": TRUTH.index, "RSK": RAIN.to_numpy() * 10, "rain_mm": 0})
    daily, _ = read(table, columns={"date": "Tag", "rain": "RSK"}, units={"rain": "0.1mm"})
    assert_same(daily, RAIN.to_frame())


def test_a_day_may_be_split_over_columns(read):
    days, rain = TRUTH.index, {"rain_mm": RAIN.to_numpy()}
    for parts in ({"DOY": days.day_of_year}, {"MO": days.month, "DY": days.day}):
        assert_same(read(pd.DataFrame({"YEAR": days.year, **parts, **rain}))[0], RAIN.to_frame())


def test_a_midnight_with_a_zone_stays_on_its_day(read):
    assert_same(read(TRUTH.tz_localize("Europe/Oslo"))[0], TRUTH)


def test_settings_settle_dates_and_numbers_that_read_two_ways(read):
    daily, notices = read("date;rain_mm\n04/05/2020;1,250\n", day_first=True, decimal=",")
    assert daily["rain_mm"].dropna().to_dict() == {pd.Timestamp("2020-05-04"): 1.25}
    assert "no temperature was found" in notices


def test_a_row_for_each_element_with_its_unit_and_period(read):
    def rows(element, values, unit, offset):
        return values.to_frame("value").assign(elementId=element, unit=unit, timeOffset=offset)

    table = pd.concat(
        [
            rows("sum(precipitation_amount P1D)", RAIN + 1, "mm", "PT18H"),
            rows("sum(precipitation_amount P1D)", RAIN.replace(0, -1), "mm", "PT6H"),
            rows("max(air_temperature P1D)", HIGH, "degC", "PT0H"),
            rows("mean(wind_speed P1D)", RAIN, "m/s", "PT0H"),
        ]
    )
    assert_same(read(table)[0], TRUTH[["temp_max_c", "rain_mm"]])


def test_fill_values_and_impossible_ones_are_missing_not_weather(read):
    table = TRUTH.copy()
    table.loc["2020-04-01":"2020-04-05", ["temp_min_c", "rain_mm"]] = [-99.9, 9999]
    table.loc["2020-05-01", "temp_max_c"] = 215
    daily, notices = read(table)
    assert_same(daily, TRUTH.where(table == TRUTH))
    assert "215 on 2020-05-01" in notices


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,rain_mm\n2020-05-01 06:00,1\n2020-05-01 07:00,2\n", "one row a day"),
        ("date,temp_max_c\n2020-05-01,71\n2020-05-02,80\n", "Check its unit"),
        ("date,wind\n2020-05-01,3\n", "It has: date, wind"),
        ("field,rain_mm\nA,3\n", "no column 'date'"),
        ("year,month,day,rain_mm\n2020,2,31,3\n", "2020-2-31 is not a day"),
        ("date,lon,lat,rain_mm\n2020-05-01,5e5,6e6,3\n2020-05-01,6e5,6e6,3\n", "in degrees"),
    ],
)
def test_bad_tables_are_refused_by_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_nearest_station_serves_and_its_neighbour_fills_its_gaps(read):
    table = pd.concat([station(10, last="2020-06-30"), station(11), station(30)])
    wanted = pd.concat([station(10)[:"2020-06-30"], station(11)["2020-07-01":]])
    assert_same(read(table, (10.2, 60.1))[0], wanted)
    assert_same(read(table, (29.5, 60.0))[0], station(30))
    for position in (None, (60.0, 10.0)):
        daily, notices = read(table, position)
        assert daily.isna().all(axis=None)
        assert "no station within 100 km" in notices


def test_later_rows_and_later_stations_change_nothing(read):
    as_of, farm = dt.date(2020, 6, 1), (10.4, 60.0)
    table = pd.concat([station(10), station(11), station(10.6, first="2020-06-02")])
    table.loc[table.index > "2020-06-01", "rain_mm"] = 5000
    for position in (farm, (10.45, 60.0)):
        assert_same(read(table, position, as_of)[0], station(10)[:"2020-06-01"])
    assert read(table, farm, dt.date(2019, 1, 1))[0].empty


@pytest.mark.parametrize(
    "text",
    [
        "date,rain_mm,lon,lat\n2020-06-01,4,10,60\n2020-06-02,broken,east,60\n",
        "date,element,value,unit\n2020-06-01,rain,4,mm\n2020-06-02,precip,x,buckets\n",
    ],
)
def test_no_fault_in_a_later_row_moves_the_weather(read, text):
    assert read(text, as_of=dt.date(2020, 6, 1))[0].rain_mm.dropna().tolist() == [4]
    assert read(text, as_of=dt.date(2020, 5, 1))[0].rain_mm.isna().all()


def test_a_table_that_was_not_kept_up_is_reported(read):
    assert "no weather from 2020-07-01 to 2020-09-15" in read(TRUTH[:"2020-06-30"])[1]


def test_blindern_in_the_drought_of_2018(read, real_data, tmp_path):
    path = real_data / "norway" / "weather-blindern.csv"
    rows = pd.read_csv(path).query("'2018-03-01' <= date <= '2018-09-15' and unit == 'mm'")
    with Store(tmp_path) as store:
        archive = WeatherArchive(WeatherSettings(source=str(path)), store, dt.date(2021, 1, 1))
        np.testing.assert_allclose(archive.daily(None, season(2018))["rain_mm"], rows["value"])


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.floats(-69, 59), st.floats(0.01, 49))
def test_every_unit_gives_the_same_weather(celsius, megajoules):
    joules = megajoules * 1e6
    written = {
        (TEMP_MAX, celsius): {
            "°F": celsius * 1.8 + 32,
            "K": celsius + 273.15,
            "0.1C": celsius * 10,
        },
        (RADIATION, megajoules): {
            "W/m²": joules / 86_400,
            "kW-hr/m^2/day": joules / 3_600_000,
            "Wh/m2": joules / 3600,
            "J/cm2": joules / 10_000,
        },
    }
    for (quantity, ours), forms in written.items():
        for spelling, value in forms.items():
            assert quantity.convert(value, quantity.unit(spelling)) == pytest.approx(ours, abs=1e-9)
