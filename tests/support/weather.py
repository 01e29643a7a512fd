"""Weather whose every value is known, served in the forms of the real services."""

import base64
import datetime as dt

import numpy as np
import pandas as pd

from support.server import Reply
from yieldcast.core.seasons import Window


def season(year):
    return Window(dt.date(year, 3, 1), dt.date(year, 9, 15))


def true_weather(first, last, lon=0.0):
    """Warmer to the east, so that a value tells which place it came from."""
    days = pd.date_range(first, last, name="day", unit="s")
    count = days.day_of_year.to_numpy()
    mean = np.round(6 - 11 * np.cos(count / 58) + lon / 10 + days.year.to_numpy() % 3, 2)
    columns = {
        "temp_min_c": mean - 4,
        "temp_mean_c": mean,
        "temp_max_c": mean + 5,
        "rain_mm": (count % 4) * 2.5,
        "sunshine_h": (count % 9) * 1.5,
        "radiation_mj_m2": 5.0 + count % 17,
        "ground_state": np.where(mean < 0, 12.0, 1.0),
    }
    return pd.DataFrame(columns, days)


class OpenMeteo:
    """Days after `newest` are null, and every temperature is off by `error`."""

    def __init__(self, server):
        self.newest, self.error = "2100-01-01", 0.0
        server.route("/v1/archive", self)

    def __call__(self, request):
        asked = request.params
        days = true_weather(asked["start_date"], asked["end_date"], float(asked["longitude"]))
        days.loc[days.index > self.newest] = np.nan
        series = {
            "temperature_2m_min": (days.temp_min_c + self.error, "°C"),
            "temperature_2m_mean": (days.temp_mean_c + self.error, "°C"),
            "temperature_2m_max": (days.temp_max_c + self.error, "°C"),
            "precipitation_sum": (days.rain_mm, "mm"),
            "sunshine_duration": (days.sunshine_h * 3600, "s"),
            "shortwave_radiation_sum": (days.radiation_mj_m2, "MJ/m²"),
        }
        names = asked["daily"].split(",")
        daily = {name: [None if np.isnan(v) else v for v in series[name][0]] for name in names}
        return {
            "daily_units": {name: series[name][1] for name in names},
            "daily": {"time": list(days.index.strftime("%Y-%m-%d")), **daily},
        }


def nasa_power(request):
    """Its radiation lags by a week."""
    asked = request.params
    days = true_weather(asked["start"], asked["end"], float(asked["longitude"]))
    days.loc[days.index[-7:], "radiation_mj_m2"] = -999.0
    days.index = days.index.strftime("%Y%m%d")
    series = {
        "T2M_MIN": (days.temp_min_c, "C"),
        "T2M": (days.temp_mean_c, "C"),
        "T2M_MAX": (days.temp_max_c, "C"),
        "PRECTOTCORR": (days.rain_mm, "mm/day"),
        "ALLSKY_SFC_SW_DWN": (days.radiation_mj_m2, "MJ/m^2/day"),
    }
    names = asked["parameters"].split(",")
    return {
        "header": {"fill_value": -999.0},
        "properties": {"parameter": {name: series[name][0].to_dict() for name in names}},
        "parameters": {name: {"units": series[name][1]} for name in names},
    }


class Frost:
    """A rain gauge at 10 E, a closed station beside it, and a full station at 11 E."""

    GAUGE_BROKEN = "2020-06-10"

    def __init__(self, server, client_id):
        self.authorization = "Basic " + base64.b64encode(f"{client_id}:".encode()).decode()
        server.route("/sources/v0.jsonld", self.sources)
        server.route("/observations/v0.jsonld", self.observations)

    def sources(self, request):
        if request.headers["Authorization"] != self.authorization:
            return Reply({"@type": "ErrorResponse"}, 401)
        places = {"FULL": 11.0, "CLOSED": 10.05}
        if "precipitation" in request.params["elements"]:
            places["GAUGE"] = 10.0
        sources = [{"id": n, "geometry": {"coordinates": [lon, 60]}} for n, lon in places.items()]
        return {"data": [*sources, {"id": "SHIP"}]}

    def observations(self, request):
        name, (first, stop) = request.params["sources"], request.params["referencetime"].split("/")
        if name == "CLOSED":
            return Reply({"@type": "ErrorResponse"}, 412)
        days = true_weather(first, stop, 11.0).iloc[:-1]
        readings = self._gauge if name == "GAUGE" else self._full
        keys = ("elementId", "value", "unit", "timeOffset", "qualityCode")
        return {
            "data": [
                {
                    "referenceTime": f"{day.Index:%Y-%m-%d}T00:00:00.000Z",
                    "observations": [dict(zip(keys, r, strict=True)) for r in readings(day)],
                }
                for day in days.itertuples()
            ]
        }

    def _gauge(self, day):
        quality = 7 if day.Index == pd.Timestamp(self.GAUGE_BROKEN) else 0
        return [("sum(precipitation_amount P1D)", 2 * day.rain_mm or -1, "mm", "PT6H", quality)]

    def _full(self, day):
        flux = "mean(surface_downwelling_shortwave_flux_in_air P1D)"
        return [
            ("min(air_temperature P1D)", -20, "degC", "PT0H", 2),
            ("min(air_temperature P1D)", day.temp_min_c, "degC", "PT18H", 2),
            ("mean(air_temperature P1D)", day.temp_mean_c, "degC", "PT0H", 2),
            ("mean(air_temperature P1D)", 33, "degC", "PT6H", 2),
            ("max(air_temperature P1D)", day.temp_max_c, "degC", "PT18H", 2),
            ("sum(precipitation_amount P1D)", 77, "mm", "PT18H", 2),
            ("sum(precipitation_amount P1D)", day.rain_mm, "mm", "PT6H", 2),
            ("sum(duration_of_sunshine P1D)", day.sunshine_h, "hours", "PT0H", 2),
            (flux, day.radiation_mj_m2 / 0.0864, "W/m2", "PT0H", 2),
            ("state_of_ground", day.ground_state, "code", "PT0H", 2),
        ]
