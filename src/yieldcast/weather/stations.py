"""Finding weather stations, and filling one's gaps from its neighbours."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yieldcast.weather.quantities import Position

REACH_KM = 100
"""A station farther off than this says little of a field's weather."""
_EARTH_RADIUS_KM = 6371
_MOST_STATIONS = 4


class Stations:
    def __init__(self, positions: ArrayLike) -> None:
        self._directions = _directions(np.reshape(positions, (-1, 2)))

    def near(self, position: Position) -> list[int]:
        """The few stations within reach of `position`, nearest first."""
        closeness = self._directions @ _directions(np.array(position))
        within = np.flatnonzero(closeness >= np.cos(REACH_KM / _EARTH_RADIUS_KM))
        return within[np.argsort(-closeness[within], kind="stable")[:_MOST_STATIONS]].tolist()


def fill(values: NDArray[np.float64], others: Iterable[NDArray[np.float64]]) -> None:
    """Fill the gaps in `values` from each of `others` in turn, taking no more than is needed."""
    for other in others:
        np.copyto(values, other, where=np.isnan(values))
        if not np.isnan(values).any():
            return


def _directions(positions: NDArray) -> NDArray[np.float64]:
    lon, lat = np.radians(positions).T
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]).T
