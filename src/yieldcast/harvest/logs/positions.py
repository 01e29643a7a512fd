"""Where a log's records lie, in longitude and latitude."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyproj
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.grid import LON_LAT, transformer, utm_epsg
from yieldcast.core.journal import notify
from yieldcast.core.table import Table
from yieldcast.core.workers import CORES
from yieldcast.harvest.logs.sheet import NotALogError, Sheet, question
from yieldcast.harvest.logs.vocabulary import Column

_BATCH, _SAMPLE = 250_000, 10_000
_LENGTH_UNITS_M = (1, 0.3048, 0.0254, 0.01)
_WIDEST_STEP_DEGREES = 0.05


def has_positions(sheet: Sheet, columns: dict[str, list[Column]]) -> bool:
    return sheet.x is not None or {"lon", "lat"} <= set(columns) or {"x", "y"} <= set(columns)


def read_positions(
    sheet: Sheet, columns: dict[str, list[Column]], crs: str | None
) -> tuple[NDArray, NDArray, str]:
    """Longitude and latitude, NaN where there is no fix; and the system, with how it is known."""
    name = sheet.table.name
    x, y, system, why = _coordinates(sheet, columns)
    in_degrees = _are_degrees(x, y)
    if system and parse_crs(system).is_geographic != in_degrees:
        system = None  # Exports often carry the default system whatever their numbers are in.
    if crs and parse_crs(crs).is_geographic == in_degrees:
        if system and not parse_crs(crs).equals(system):
            notify(name, f"it says it is in {parse_crs(system).name}, but `crs` was followed.")
        system, why = crs, "as set"
    elif system is None and in_degrees:
        system, why = f"EPSG:{LON_LAT}", "the positions are degrees"
    elif system is None:
        doubt = "its positions are not degrees, and it does not say what they are in"
        raise question(name, f'{doubt}, such as "EPSG:32632"', "crs")
    if in_degrees and (abs(_middle(y)) > 90 or _fits_swapped(sheet, columns, x, y)):
        x, y, why = y, x, f"{why}, latitude first"
    fixed = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    lon, lat = (x, y) if system == f"EPSG:{LON_LAT}" else reproject_points(x, y, system, LON_LAT)
    lon = np.where((lon > 180) & (lon <= 360), lon - 360, lon)
    fixed &= (np.abs(lon) <= 180) & (np.abs(lat) <= 85)
    if not fixed.any():
        raise InputError(f"{name}: no record has a usable position. Check `crs` (--crs).")
    lon, lat = np.where(fixed, lon, np.nan), np.where(fixed, lat, np.nan)
    return lon, lat, f"{parse_crs(system).name} ({why})"


@functools.lru_cache(maxsize=64)
def parse_crs(crs: str) -> pyproj.CRS:
    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(f'`crs` (--crs) {crs!r} is not known. Write it as "EPSG:32632".') from None


def reproject_points(
    x: ArrayLike, y: ArrayLike, source: int | str, target: int | str
) -> tuple[NDArray, NDArray]:
    """Many points in another system, on all cores."""
    x, y = np.array(x, np.float64), np.array(y, np.float64)
    convert = transformer(source, target).transform
    if len(x) <= _BATCH:
        return convert(x, y, inplace=True)
    batches = [slice(start, start + _BATCH) for start in range(0, len(x), _BATCH)]
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda batch: convert(x[batch], y[batch], inplace=True), batches))
    return x, y


def in_metres(records: pd.DataFrame) -> tuple[NDArray, NDArray, int]:
    """The records' x and y in the UTM zone where most of them lie, and that zone's code."""
    lon, lat = records["lon"].to_numpy(), records["lat"].to_numpy()
    epsg = utm_epsg(_middle(lon), _middle(lat))
    return *reproject_points(lon, lat, LON_LAT, epsg), epsg


def _coordinates(
    sheet: Sheet, columns: dict[str, list[Column]]
) -> tuple[NDArray, NDArray, str | None, str]:
    shaped = sheet.x is not None and sheet.y is not None and np.isfinite(sheet.x).any()
    pair = next((p for p in (("lon", "lat"), ("x", "y")) if set(p) <= set(columns)), None)
    if shaped and (sheet.crs or pair != ("lon", "lat")):
        return np.asarray(sheet.x), np.asarray(sheet.y), sheet.crs, "from the file"
    if pair is None:
        raise NotALogError(f"{sheet.table.name} has no positions.")
    x, y = (sheet.table.numbers(columns[role][0].name, False).to_numpy() for role in pair)
    if not (np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))).any():
        raise InputError(
            f"{sheet.table.name}: no record has a position. {columns[pair[0]][0].name!r} and "
            f"{columns[pair[1]][0].name!r} must hold plain numbers, such as 11.7013 and 48.4031."
        )
    return x, y, None, ""


def _fits_swapped(sheet: Sheet, columns: dict[str, list[Column]], x: NDArray, y: NDArray) -> bool:
    """Whether two unnamed columns give the logged distances only with latitude first."""
    if sheet.x is not None or "distance" not in columns or abs(_middle(x)) > 90:
        return False
    if "lon" in columns and sheet.table.has_header:
        return False
    head = Table(sheet.table.name, sheet.table.frame.head(_SAMPLE))
    logged = head.numbers(columns["distance"][0].name, strict=False).to_numpy()[1:]

    def misfit(lon: NDArray, lat: NDArray) -> float:
        metres = pyproj.Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
        moved = (metres > 0) & (logged > 0)
        ratios = metres[moved] / logged[moved]
        return min(_middle(np.abs(np.log(ratios / unit)) + 1e-9) for unit in _LENGTH_UNITS_M)

    x, y = x[:_SAMPLE], y[:_SAMPLE]
    return misfit(y, x) < 0.05 and misfit(x, y) > 0.1


def _middle(values: NDArray) -> float:
    known = values[np.isfinite(values) & (values != 0)]
    return float(np.median(known[:: len(known) // _SAMPLE + 1])) if len(known) else 0.0


def _are_degrees(x: NDArray, y: NDArray) -> bool:
    """Within the globe, and close together: metres from a field's corner are small numbers too."""
    small, large = sorted([abs(_middle(x)), abs(_middle(y))])
    step = np.hypot(np.diff(x[:_SAMPLE]), np.diff(y[:_SAMPLE]))
    return small <= 90 and large <= 360 and _middle(step) < _WIDEST_STEP_DEGREES
