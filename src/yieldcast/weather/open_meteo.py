"""Open-Meteo's archive of the ERA5 reanalysis."""

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.http import Client
from yieldcast.weather import quantities
from yieldcast.weather.provider import Provider, converted, reading_reply
from yieldcast.weather.quantities import Days, Position, iso

_VARIABLES = {
    "temperature_2m_min": quantities.TEMP_MIN,
    "temperature_2m_mean": quantities.TEMP_MEAN,
    "temperature_2m_max": quantities.TEMP_MAX,
    "precipitation_sum": quantities.RAIN,
    "sunshine_duration": quantities.SUNSHINE,
    "shortwave_radiation_sum": quantities.RADIATION,
}


class OpenMeteo(Provider):
    name = "Open-Meteo"
    credit = "Weather data by Open-Meteo.com (CC BY 4.0), from Copernicus ERA5 and ERA5-Land"
    home = "https://archive-api.open-meteo.com"
    cell_degrees = (0.1, 0.1)
    first_day = "1950-01-01"
    key_variable = "OPEN_METEO_API_KEY"

    def __init__(self, address: str | None = None) -> None:
        super().__init__(address)
        if self.key and not address:
            self.address = "https://customer-archive-api.open-meteo.com"

    @property
    def terms(self) -> str | None:
        if self.address != self.home:
            return None
        return (
            "its free service is for non-commercial use only. Otherwise set "
            f'{self.key_variable} to a paid key, or use `source = "nasa-power"`.'
        )

    def ask(self, client: Client, position: Position, first: int, last: int) -> NDArray[np.float64]:
        params = {
            "longitude": position[0],
            "latitude": position[1],
            "start_date": iso(first),
            "end_date": iso(last),
            "daily": ",".join(_VARIABLES),
            "timezone": "auto",
            # The default changes model along a series, which would read as a change of weather.
            "models": "era5_seamless",
            # The cell's mean height, and not that of whatever hill stands at its centre.
            "elevation": "nan",
            **({"apikey": self.key} if self.key else {}),
        }
        reply = client.get_json(f"{self.address}/v1/archive", params)
        with reading_reply():
            daily, units = reply["daily"], reply["daily_units"]
            readings = {
                quantity: converted(quantity, daily[name], units[name])
                for name, quantity in _VARIABLES.items()
                if any(value is not None for value in daily.get(name, ()))
            }
            return Days.of(daily["time"], readings).between(first, last)
