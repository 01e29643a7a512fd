"""Whatever a service sends, it is read as possible weather or counted as the service's failure."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

from support import weather
from support.damage import with_one_fault
from yieldcast.core.errors import ServiceError
from yieldcast.weather.frost import Frost
from yieldcast.weather.nasa_power import NasaPower
from yieldcast.weather.open_meteo import OpenMeteo
from yieldcast.weather.quantities import QUANTITIES, RAIN, day_number

FIRST = day_number("2020-06-01")
OPEN_METEO = {
    "daily": {"time": ["2020-06-01", "2020-06-02"], "precipitation_sum": [3.5, 0]},
    "daily_units": {"precipitation_sum": "mm"},
}
POWER = weather.nasa_power(
    SimpleNamespace(
        params={"start": "20200601", "end": "20200602", "longitude": 0, "parameters": "PRECTOTCORR"}
    )
)
READING = {"elementId": "sum(precipitation_amount P1D)", "value": 3.5, "unit": "mm"}
RECORD = {"referenceTime": "2020-06-01T00:00:00Z", "observations": [READING]}
# One reply serves as both the list of stations and their readings.
FROST = {"data": [{"id": "SN1", "geometry": {"coordinates": [11, 60, 90]}, **RECORD}]}


def rain(provider, reply):
    client = SimpleNamespace(get_json=lambda *_, **__: reply)
    return provider().ask(client, (11, 60), FIRST, FIRST + 1)[:, QUANTITIES.index(RAIN)]


@pytest.mark.parametrize(
    ("provider", "reply", "first"),
    [(OpenMeteo, OPEN_METEO, 3.5), (NasaPower, POWER, 2.5), (Frost, FROST, 3.5)],
)
def test_a_reply_with_any_one_fault(provider, reply, first):
    assert rain(provider, reply)[0] == first
    for damaged in with_one_fault(reply):
        with contextlib.suppress(ServiceError):
            values = rain(provider, damaged)
            assert values.shape == (2,)
            assert (np.isnan(values) | (values >= 0)).all()


def test_readings_are_never_shifted_to_other_days():
    shorter = OPEN_METEO["daily"] | {"time": ["2020-06-02"]}
    with pytest.raises(ServiceError):
        rain(OpenMeteo, OPEN_METEO | {"daily": shorter})
