import dataclasses
import datetime as dt
import gzip
import json
import logging
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from support.server import HURRIED, Reply, hurry
from support.weather import Frost, OpenMeteo, nasa_power, season, true_weather
from yieldcast.core.errors import InputError
from yieldcast.core.journal import collecting
from yieldcast.core.seasons import Window
from yieldcast.core.settings.weather import WeatherSettings
from yieldcast.core.store import Store
from yieldcast.weather import frost, open_meteo, service
from yieldcast.weather.archive import WeatherArchive
from yieldcast.weather.quantities import day_number

FARM = (10.02, 60.01)
SEASON = season(2020)
SECRET = "made-up-" + "key"


@pytest.fixture
def meteo(server):
    return OpenMeteo(server)


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """One run on a given day. Returns the first wanted weather, and the notices."""

    def run(wanted=((FARM, SEASON),), today="2022-01-01", as_of=None, store="store", **settings):
        monkeypatch.setattr(service, "today", lambda: day_number(today))
        settings = WeatherSettings(address=server.url, **settings)
        with Store(tmp_path / store) as opened, collecting() as notices:
            archive = WeatherArchive(settings, opened, dt.date.fromisoformat(as_of or today))
            archive.fetch(wanted)
            return archive.daily(*wanted[0]), " ".join(map(str, notices))

    return run


def expected(window=SEASON, lon=10.0):
    return true_weather(window.start, window.end, lon).assign(ground_state=np.nan)


def assert_same(found, wanted):
    assert_frame_equal(found, wanted, check_freq=False)


def spans(server):
    return sorted((r.params["start_date"], r.params["end_date"]) for r in server.log)


def test_many_fields_cost_one_request_a_cell_and_a_rerun_none(server, meteo, run):
    jitter = np.random.default_rng(0).uniform(-0.04, 0.04, (5000, 2))
    wanted = [((lon + dx, 60 + dy), SEASON) for lon in (10, 11) for dx, dy in jitter]
    for _ in range(2):
        daily, notices = run(wanted)
        assert_same(daily, expected())
        assert not notices
        places = sorted((r.params["longitude"], r.params["latitude"]) for r in server.log)
        assert places == [("10.0", "60.0"), ("11.0", "60.0")]


def test_wider_cells_take_fewer_requests(server, meteo, run):
    run([((10 + step / 10, 60), SEASON) for step in range(-2, 3)], cell_degrees=0.5)
    assert len(server.log) == 1


def test_only_missing_days_are_asked_for_across_new_year(server, meteo, run):
    run()
    longer = Window(dt.date(2019, 10, 1), dt.date(2021, 1, 10))
    daily, _ = run([(FARM, longer), (FARM, SEASON)])
    assert_same(daily, expected(longer))
    assert spans(server) == [
        ("2019-10-01", "2020-02-29"),
        ("2020-03-01", "2020-09-15"),
        ("2020-09-16", "2021-01-10"),
    ]


def test_late_and_provisional_days_are_asked_for_again_until_settled(server, meteo, run):
    meteo.newest, meteo.error = "2020-07-26", 1.0
    early, notices = run(today="2020-08-01")
    assert early.loc["2020-07-27":].isna().all(axis=None)
    assert not notices
    run(today="2020-08-01")
    meteo.newest, meteo.error = "2021-01-01", 0.0
    late, _ = run(today="2021-01-01")
    run(today="2021-06-01")
    assert spans(server) == [("2020-03-01", "2020-07-31"), ("2020-05-04", "2020-09-15")]
    assert_same(late["2020-05-04":], expected()["2020-05-04":])


def test_a_reply_of_nulls_is_not_final_and_wipes_nothing(meteo, run):
    meteo.newest = "2000-01-01"
    assert "no weather from 2020-03-01 to 2020-09-15" in run(today="2020-09-20")[1]
    meteo.newest = "2100-01-01"
    assert_same(run(today="2020-09-21")[0], expected())
    meteo.newest = "2000-01-01"
    assert_same(run(today="2020-09-22")[0], expected())


def test_a_store_filled_later_gives_nothing_after_the_as_of_date(server, meteo, run):
    fresh, _ = run(as_of="2020-06-01", store="fresh")
    assert spans(server) == [("2020-03-01", "2020-06-01")]
    run()
    assert_same(run(as_of="2020-06-01")[0], fresh)
    assert_same(fresh, expected()[:"2020-06-01"])
    assert run(as_of="2020-01-01")[0].empty


@pytest.mark.parametrize("fault", [429, 503, "html", "stall", "cut", "drop"])
def test_a_passing_fault_changes_nothing(server, meteo, run, fault):
    server.fail("archive", fault)
    daily, notices = run()
    assert_same(daily, expected())
    assert not notices


@pytest.mark.parametrize(
    "fault", [429, 503, 404, "html", "cut", Reply({"error": True}), Reply([]), Reply({"daily": 1})]
)
def test_a_lasting_fault_is_reported_never_stored_and_made_good_next_run(server, meteo, run, fault):
    wanted = [((10 + step, 60), SEASON) for step in range(20)]
    server.fail("archive", fault, forever=True)
    daily, notices = run(wanted)
    assert daily.isna().all(axis=None)
    assert "20 of 20 weather cells could not" in notices
    assert len(server.log) <= 6 * HURRIED.attempts
    server.mend()
    daily, notices = run(wanted)
    assert_same(daily, expected())
    assert not notices


def test_a_quota_for_the_minute_is_waited_out(server, meteo, run, monkeypatch):
    hurry(monkeypatch, dataclasses.replace(HURRIED, attempts=1, longest_wait=0.01))
    server.fail("archive", None, None, 429, 429, 429)
    daily, notices = run([((10 + step, 60), SEASON) for step in range(8)])
    assert_same(daily, expected())
    assert not notices
    assert [request.status for request in server.log].count(200) == 8


def test_with_the_network_down_it_runs_on_the_store_and_says_how_old_that_is(server, meteo, run):
    run(today="2020-06-02")
    server.close()
    daily, notices = run(today="2020-06-21")
    assert_same(daily[:"2020-06-01"], expected()[:"2020-06-01"])
    assert daily["2020-06-02":].isna().all(axis=None)
    assert "no connection" in notices
    assert "ends on 2020-06-01, 20 days ago" in notices


KILLED = """
import datetime as dt, sys
from yieldcast.weather.archive import Store, WeatherArchive, WeatherSettings, Window
from yieldcast.core import shelf
shelf._PACK_SECONDS = -1  # As if each reply took long enough to be worth saving.
window = Window(dt.date(2020, 3, 1), dt.date(2020, 9, 15))
with Store(sys.argv[2]) as store:
    archive = WeatherArchive(WeatherSettings(address=sys.argv[1]), store, dt.date(2022, 1, 1))
    archive.fetch([((10 + step, 60), window) for step in range(12)])
"""


def test_after_a_kill_only_the_rest_is_fetched(server, meteo, run, tmp_path):
    killed = threading.Event()

    def hang_halfway(request):
        if float(request.params["longitude"]) >= 16:
            killed.wait()
        return meteo(request)

    def cells_stored():
        with Store(tmp_path / "store") as store:
            return len(store.kept("weather/open_meteo").names())

    server.route("/v1/archive", hang_halfway)
    with subprocess.Popen([sys.executable, "-c", KILLED, server.url, tmp_path / "store"]) as child:
        while child.poll() is None and (len(server.log) < 10 or cells_stored() < 6):
            killed.wait(0.05)
        child.kill()
    killed.set()
    server.log.clear()
    daily, _ = run([((10 + step, 60), SEASON) for step in range(12)])
    assert_same(daily, expected())
    assert sorted(float(r.params["longitude"]) for r in server.log) == [*range(16, 22)]


def test_a_key_is_sent_but_never_logged_stored_or_shown(
    server, meteo, run, monkeypatch, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("OPEN_METEO_API_KEY", SECRET)
    server.fail("archive", None, 401)
    _, notices = run([(FARM, SEASON), (FARM, season(2018))])
    assert [request.params["apikey"] for request in server.log] == [SECRET] * 2
    assert "check OPEN_METEO_API_KEY" in notices
    with Store(tmp_path / "store") as store:
        shelf = store.kept("weather/open_meteo")
        stored = str({name: shelf.get(name) for name in shelf.names()})
    assert "values" in stored
    assert SECRET not in notices + caplog.text + stored


def test_terms_and_keys_follow_the_address(monkeypatch):
    """Nothing is asked here: a provider opens no connection when it is made."""
    monkeypatch.delenv("OPEN_METEO_API_KEY", raising=False)
    assert "non-commercial" in open_meteo.OpenMeteo().terms
    monkeypatch.setenv("OPEN_METEO_API_KEY", SECRET)
    paid = open_meteo.OpenMeteo()
    assert (paid.key, paid.terms, "customer" in paid.address) == (SECRET, None, True)
    assert open_meteo.OpenMeteo("https://weather.invalid").key == ""


def test_records_without_a_position_get_no_weather(server, meteo, run):
    daily, notices = run([(None, SEASON), ((np.nan, np.nan), SEASON)])
    assert daily.shape == (199, 7)
    assert daily.isna().all(axis=None)
    assert "no position" in notices
    assert not server.log


def test_nasa_power_s_fill_value_is_missing(server, run):
    server.route("/api/temporal/daily/point", nasa_power)
    daily, _ = run([(FARM, SEASON), ((10.2, 59.8), SEASON)], source="NASA POWER")
    wanted = expected().assign(sunshine_h=np.nan)
    wanted.loc["2020-09-09":, "radiation_mj_m2"] = np.nan
    assert_same(daily, wanted)
    assert len(server.log) == 1


def test_frost_takes_each_reading_from_the_nearest_station_that_has_it(server, run, monkeypatch):
    monkeypatch.setenv("FROST_CLIENT_ID", SECRET)
    Frost(server, SECRET)
    daily, notices = run([(FARM, SEASON), ((9.8, 60), SEASON)], source="frost")
    wanted = true_weather(SEASON.start, SEASON.end, 11.0)
    wanted.loc[wanted.index != Frost.GAUGE_BROKEN, "rain_mm"] *= 2
    assert_same(daily, wanted)
    assert not notices
    asked = sorted(request.params["sources"] for request in server.asked("observations"))
    assert asked == ["CLOSED", "FULL", "GAUGE"]


def test_frost_needs_its_client_id(server, run, monkeypatch):
    Frost(server, SECRET)
    with pytest.raises(InputError, match="set FROST_CLIENT_ID"):
        run(source="frost")
    monkeypatch.setenv("FROST_CLIENT_ID", "mistyped")
    assert "401 Unauthorized; check FROST_CLIENT_ID" in run(source="frost")[1]


def test_a_recorded_open_meteo_reply(server, run, real_data):
    server.route("/v1/archive", real_data / "services/open-meteo/archive-466132.json")
    window = Window(dt.date(2022, 12, 30), dt.date(2023, 1, 2))
    daily, _ = run([((-47.9, -15.8), window)], today="2024-01-01")
    assert daily["temp_max_c"].tolist() == [25.5, 25.8, 26.2, 27.0]


def test_a_recorded_frost_reply(real_data):
    packed = (real_data / "services/frost/daily-temperature-SN18700.json.gz").read_bytes()
    days = frost.read_observations(json.loads(gzip.decompress(packed))["data"])
    means = pd.Series(days.between(day_number("2010-01-01"), day_number("2019-12-31"))[:, 1])
    assert (len(means), means.count(), means[0]) == (3652, 3651, -7.7)
