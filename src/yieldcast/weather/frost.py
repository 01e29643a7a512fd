"""MET Norway's Frost: each day's reading from the nearest station that made one."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import HttpError
from yieldcast.core.http import Client
from yieldcast.weather import quantities
from yieldcast.weather.elements import NO_RAIN, RAIN_ELEMENT, usual_offset
from yieldcast.weather.provider import Provider, converted, reading_reply
from yieldcast.weather.quantities import QUANTITIES, Days, Position, blank, iso, year_parts
from yieldcast.weather.stations import Stations, fill

_ELEMENTS = {
    "min(air_temperature P1D)": quantities.TEMP_MIN,
    "mean(air_temperature P1D)": quantities.TEMP_MEAN,
    "max(air_temperature P1D)": quantities.TEMP_MAX,
    RAIN_ELEMENT: quantities.RAIN,
    "sum(duration_of_sunshine P1D)": quantities.SUNSHINE,
    "mean(surface_downwelling_shortwave_flux_in_air P1D)": quantities.RADIATION,
    "state_of_ground": quantities.GROUND,
}
_NO_DATA = (404, 412)
_ERRONEOUS = 7


class Frost(Provider):
    name = "Frost"
    credit = "Weather data from MET Norway (CC BY)"
    home = "https://frost.met.no"
    cell_degrees = (0.2, 0.1)
    first_day = "1950-01-01"
    provisional_days = 30
    connections = 1  # Neighbouring cells share stations, and each is asked only once.
    key_variable = "FROST_CLIENT_ID"
    key_refusals = (401,)  # Its 403 means that too much was asked for.

    def __init__(self, address: str | None = None) -> None:
        super().__init__(address)
        self._networks: dict[tuple[str, int], tuple[list[str], Stations]] = {}
        self._readings: dict[tuple[str, int, int], NDArray[np.float64]] = {}

    @property
    def lacks(self) -> str | None:
        if self.key:
            return None
        return (
            f"set {self.key_variable} to a client id, which is free at "
            f"{self.home}/auth/requestCredentials.html and is sent to no other host"
        )

    def ask(self, client: Client, position: Position, first: int, last: int) -> NDArray[np.float64]:
        values = blank(first, last)
        for year, start, end in year_parts(first, last):
            for element, quantity in _ELEMENTS.items():
                column = QUANTITIES.index(quantity)
                names, stations = self._network(client, element, year)
                readings = (
                    self._station(client, names[index], start, end)[:, column]
                    for index in stations.near(position)
                )
                fill(values[start - first : end - first + 1, column], readings)
        return values

    def _network(self, client: Client, element: str, year: int) -> tuple[list[str], Stations]:
        """The stations that measured `element` in `year`: one list serves every cell."""
        if (element, year) not in self._networks:
            period = f"{year}-01-01/{year + 1}-01-01"
            params = {"types": "SensorSystem", "elements": element, "validtime": period}
            sources = self._get(client, "sources", params)
            with reading_reply():
                placed = (source for source in sources if source.get("geometry"))
                places = {s["id"]: s["geometry"]["coordinates"][:2] for s in placed}
                self._networks[element, year] = list(places), Stations(list(places.values()))
        return self._networks[element, year]

    def _station(self, client: Client, name: str, first: int, last: int) -> NDArray[np.float64]:
        if (name, first, last) not in self._readings:
            period = f"{iso(first)}/{iso(last + 1)}"  # The end is excluded.
            params = {"sources": name, "elements": ",".join(_ELEMENTS), "referencetime": period}
            records = self._get(client, "observations", params)
            with reading_reply():
                self._readings[name, first, last] = read_observations(records).between(first, last)
        return self._readings[name, first, last]

    def _get(self, client: Client, what: str, params: dict[str, str]) -> list[dict[str, Any]]:
        try:
            reply = client.get_json(f"{self.address}/{what}/v0.jsonld", params, auth=(self.key, ""))
        except HttpError as error:
            if error.status in _NO_DATA:
                return []
            raise
        with reading_reply():
            return list(reply["data"])


def read_observations(records: list[dict[str, Any]]) -> Days:
    """One value for each day and element, from the usual period, height and sensor if given."""
    readings = [
        (
            record["referenceTime"][:10],
            _rank(reading),
            element,
            reading["value"],
            reading.get("unit") or "code",
        )
        for record in records
        for reading in record["observations"]
        if (element := reading["elementId"].replace("mean_k(", "mean(")) in _ELEMENTS
        and reading.get("qualityCode") != _ERRONEOUS
    ]
    rows = pd.DataFrame(readings, columns=["day", "rank", "element", "value", "unit"])
    rows = rows.sort_values(["day", "rank"]).drop_duplicates(["day", "element"])
    days, at = np.unique(quantities.day_numbers(rows["day"].tolist()), return_inverse=True)
    values = np.full((len(days), len(QUANTITIES)), np.nan)
    series = rows.groupby(["element", "unit"]).indices
    for (element, unit), chosen in series.items():
        quantity, given = _ELEMENTS[element], rows["value"].iloc[chosen]
        given = given.replace(NO_RAIN, 0) if quantity is quantities.RAIN else given
        values[at[chosen], QUANTITIES.index(quantity)] = converted(quantity, given, unit)
    return Days(days, values)


def _rank(reading: dict[str, Any]) -> tuple[bool, bool, int]:
    other_period = reading.get("timeOffset") != usual_offset(reading["elementId"])
    other_height = reading.get("level", {}).get("value", 2) != 2
    return other_height, other_period, reading.get("timeSeriesId", 0)
