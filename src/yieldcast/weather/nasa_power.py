"""NASA POWER's daily weather for agriculture."""

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.http import Client
from yieldcast.weather import quantities
from yieldcast.weather.provider import Provider, converted, reading_reply
from yieldcast.weather.quantities import Days, Position

_PARAMETERS = {
    "T2M_MIN": quantities.TEMP_MIN,
    "T2M": quantities.TEMP_MEAN,
    "T2M_MAX": quantities.TEMP_MAX,
    "PRECTOTCORR": quantities.RAIN,
    "ALLSKY_SFC_SW_DWN": quantities.RADIATION,
}


class NasaPower(Provider):
    name = "NASA POWER"
    credit = "Weather data from NASA Langley Research Center's POWER project"
    home = "https://power.larc.nasa.gov"
    cell_degrees = (0.625, 0.5)
    first_day = "1981-01-01"
    provisional_days = 120

    def ask(self, client: Client, position: Position, first: int, last: int) -> NDArray[np.float64]:
        days = np.arange(first, last + 1).astype("datetime64[D]")
        stamps = [day.replace("-", "") for day in days.astype(str).tolist()]
        params = {
            "longitude": position[0],
            "latitude": position[1],
            "start": stamps[0],
            "end": stamps[-1],
            "parameters": ",".join(_PARAMETERS),
            "community": "AG",
            "time-standard": "LST",
            "format": "JSON",
        }
        reply = client.get_json(f"{self.address}/api/temporal/daily/point", params)
        with reading_reply():
            series, facts = reply["properties"]["parameter"], reply["parameters"]
            # The fill value, -999, is no possible weather, so converting drops it.
            readings = {
                quantity: converted(
                    quantity, [*map(series[name].get, stamps)], facts[name]["units"]
                )
                for name, quantity in _PARAMETERS.items()
                if name in series
            }
        return Days.of(days, readings).values
