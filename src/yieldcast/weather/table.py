"""The user's own table of daily weather, from one station or several."""

import dataclasses
import datetime as dt
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.journal import notify
from yieldcast.core.settings.weather import SERVICES, WeatherSettings
from yieldcast.core.table import Table
from yieldcast.core.tables import read_table
from yieldcast.weather.columns import read_quantities
from yieldcast.weather.quantities import COLUMNS, Days, Position, blank, day_numbers
from yieldcast.weather.stations import REACH_KM, Stations, fill

_DATE_NAMES = ("date", "referenceTime", "datetime", "timestamp", "datum", "dato", "fecha", "data")
_ZONE = r"(:\d\d(?:\.\d+)?)\s*(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?\s*$"
_KEYS = ["lon", "lat", "day"]


class TableWeather:
    """A cell is a station. One that opened after `until` is unknown, so it displaces no other."""

    credit = None

    def __init__(self, settings: WeatherSettings, until: dt.date) -> None:
        path = Path(settings.source)
        if not path.exists():
            raise InputError(
                f"{path}: no such file. The weather's `source` is a table, or one of "
                f"{', '.join(SERVICES)}."
            )
        self.name = path.name
        by_station = _read(read_table(path), settings, until).groupby(level=["lon", "lat"])
        self._positions: list[Position] = [position for position, _ in by_station]
        self._days = [
            Days(day_numbers(rows.index.get_level_values("day")), rows.to_numpy())
            for _, rows in by_station
        ]
        self._stations = Stations(self._positions)

    def cell(self, position: Position | None) -> int | None:
        if len(self._days) == 1:
            return 0
        return next(iter(self._stations.near(position)), None) if position else None

    def fetch(self, spans: Iterable[tuple[int | None, int, int]]) -> None:
        if self._days and any(station is None for station, _, _ in spans):
            notify(
                self.name,
                f"some fields or records have no position, or no station within {REACH_KM} km, "
                "and so no weather.",
            )

    def between(self, station: int, first: int, last: int) -> NDArray[np.float64]:
        values = blank(first, last)
        near = self._stations.near(self._positions[station])
        fill(values, (self._days[other].between(first, last) for other in [station, *near]))
        return values


def _read(table: Table, settings: WeatherSettings, until: dt.date) -> pd.DataFrame:
    """A row for each station and day."""
    days = _days(table, settings)
    if days.isna().all():
        raise InputError(f"{table.name} has no row with a date. Write dates as 2024-06-01.")
    # Later rows go before any number is read, so that a fault in one of them stops nothing.
    known = days <= pd.Timestamp(until)
    table, days = table.only(known), days[known]
    rows = read_quantities(table, days, settings).reindex(columns=COLUMNS).dropna(how="all")
    keys = _positions(table, rows.index, settings).assign(day=days)
    same_day = pd.concat([keys, rows], axis=1, join="inner").groupby(_KEYS)
    lowest, highest = same_day.min(), same_day.max()
    # The ground is looked at several times a day; anything else has one value.
    clashes = (highest > lowest).drop(columns="ground_state").stack()
    if clashes.any():
        *_, day, column = clashes.idxmax()
        raise InputError(
            f"{table.name} has different values of {column} for {day:%Y-%m-%d}. It needs one row "
            "a day: sum up hourly readings, and give each of several stations its lon and lat."
        )
    return highest


def _days(table: Table, settings: WeatherSettings) -> pd.Series:
    if "date" in settings.columns:
        return _local_days(table, table.require(settings.columns["date"]), settings)
    year, month = table.find("year", "yyyy"), table.find("month", "mo")
    day, of_year = table.find("day", "dy"), table.find("doy", "yday", "day_of_year")
    if table.find(*_DATE_NAMES) or not (year and (of_year or (month and day))):
        return _local_days(table, table.require(*_DATE_NAMES, "time", "day"), settings)
    columns = [year, month, day] if month and day else [year, of_year]
    first, *rest = (table.text(str(column)) for column in columns)
    text = first.str.cat(rest, sep="-")
    days = pd.to_datetime(text, format="%Y-%m-%d" if month and day else "%Y-%j", errors="coerce")
    if len(wrong := text[days.isna()].dropna()):
        raise InputError(f"{table.name}: {wrong.iloc[0]} is not a day of the calendar.")
    return days


def _local_days(table: Table, column: str, settings: WeatherSettings) -> pd.Series:
    """The day as written: in UTC, a midnight east of Greenwich would be the day before."""
    cells = table.frame[column]
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_localize(None)
    elif pd.api.types.is_string_dtype(cells):
        cells = cells.str.replace(_ZONE, r"\1", regex=True)
    local = dataclasses.replace(table, frame=table.frame.assign(**{column: cells}))
    return local.dates(column, day_first=settings.day_first).dt.normalize()


def _positions(table: Table, rows: pd.Index, settings: WeatherSettings) -> pd.DataFrame:
    names = {"lon": ("lon", "longitude", "lng", "long"), "lat": ("lat", "latitude")}
    chosen: dict[str, str] = dict(settings.columns.items())
    anywhere = pd.DataFrame({"lon": 0.0, "lat": 0.0}, index=rows)
    if not any(axis in chosen or table.find(*usual) for axis, usual in names.items()):
        return anywhere
    columns = {
        axis: table.require(chosen[axis]) if axis in chosen else table.require(*usual)
        for axis, usual in names.items()
    }
    positions = pd.DataFrame(
        {axis: table.numbers(c, decimal=settings.decimal) for axis, c in columns.items()}
    ).loc[rows]
    if len(positions.dropna().drop_duplicates()) <= 1:
        return anywhere
    if not (positions.abs() <= [360, 90]).all(axis=None):
        raise InputError(f"{table.name}: every row needs its station's lon and lat, in degrees.")
    return positions
