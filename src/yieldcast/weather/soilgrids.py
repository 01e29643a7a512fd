"""Topsoil from SoilGrids' own maps. Its query service allows only five places a minute."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from yieldcast.core.errors import ServiceError
from yieldcast.core.grid import LON_LAT, transformer
from yieldcast.core.http import bare
from yieldcast.core.journal import notify, track
from yieldcast.core.settings.weather import SoilSettings
from yieldcast.core.shelf import Shelf
from yieldcast.imagery.access import online
from yieldcast.weather.quantities import Position

_HOME = "https://files.isric.org"
_HOMOLOSINE = "+proj=igh +datum=WGS84"
_FEATURES = {"clay": "soil_clay", "sand": "soil_sand", "soc": "soil_carbon", "phh2o": "soil_ph"}
_THICKNESS_CM = {"0-5cm": 5, "5-15cm": 10, "15-30cm": 15}
_DIVISOR = 10
"""The maps of these properties hold tenths of a per cent, of a g/kg, or of a pH."""
_PLACE_DEGREES = 0.0025  # About its 250 m.
_PLACES_A_BATCH = 2000
_CONNECTIONS = 6


def topsoil(
    settings: SoilSettings, positions: Iterable[Position], shelf: Shelf
) -> dict[Position, dict[str, float]]:
    """The top 30 cm at each position, as far as it is known."""
    places = {position: _place(position) for position in positions}
    known = {place: shelf.get(place) for place in places.values()}
    missing = sorted(place for place, soil in known.items() if soil is None)
    cause = _fetch(settings, missing, shelf)
    known |= {place: shelf.get(place) for place in missing}
    if cause:
        left = sum(soil is None for soil in known.values())
        notify(
            "SoilGrids",
            f"{left} of {len(known)} places have no soil data yet ({cause}). The next run asks "
            "again.",
        )
    return {position: known[place] for position, place in places.items() if known[place]}


def _place(position: Position) -> str:
    return " ".join(f"{round(axis / _PLACE_DEGREES) * _PLACE_DEGREES:.4f}" for axis in position)


def _fetch(settings: SoilSettings, places: list[str], shelf: Shelf) -> str | None:
    """Put each place's soil on the shelf. Returns why any is not there."""
    deadline = time.monotonic() + settings.wait_minutes * 60
    for start in track(range(0, len(places), _PLACES_A_BATCH), "Fetching soil"):
        if start and time.monotonic() >= deadline:
            return "`wait_minutes` ran out"
        batch = places[start : start + _PLACES_A_BATCH]
        try:
            soils = _read_topsoil(settings.address or _HOME, batch)
        except ServiceError as error:
            return str(error)
        for place, soil in zip(batch, soils, strict=True):
            shelf.put(place, soil)
        shelf.save()
    return None


def _read_topsoil(address: str, places: Sequence[str]) -> list[dict[str, float]]:
    """Each property's mean over the depths, weighted by thickness. Towns and lakes have none."""
    urls = [
        f"{address}/soilgrids/latest/data/{name}/{name}_{depth}_mean.vrt"
        for name in _FEATURES
        for depth in _THICKNESS_CM
    ]
    positions = (map(float, place.split()) for place in places)
    points = list(transformer(LON_LAT, _HOMOLOSINE).itransform(map(tuple, positions)))
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        maps = np.array(list(pool.map(partial(_sample, points=points), urls)))
    by_depth = maps.reshape(len(_FEATURES), len(_THICKNESS_CM), -1)
    means = np.average(by_depth, axis=1, weights=list(_THICKNESS_CM.values())) / _DIVISOR
    return [
        {name: mean for name, mean in zip(_FEATURES.values(), soil, strict=True) if mean >= 0}
        for soil in means.T.tolist()
    ]


def _sample(url: str, points: Sequence[Iterable[float]]) -> NDArray[np.float64]:
    """A map's value under each point, or NaN."""
    try:
        with online(), rasterio.open(f"/vsicurl/{url}", driver="VRT", sharing=False) as raster:
            pixels = list(raster.sample(points, 1, masked=True))
    except RasterioError:
        raise ServiceError(f"{bare(url)} could not be read") from None
    return np.ma.concatenate(pixels).astype(float).filled(np.nan)
