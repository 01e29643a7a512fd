"""When a log's records were made, from whichever columns hold a date, a time or both."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.table import Table
from yieldcast.harvest.logs.vocabulary import Column

_FIRST_MONITORS = pd.Timestamp("1990-01-01")
"""Earlier dates come from a clock that was never set."""
_SAMPLE = 2000
_FIRST_EPOCH_SECONDS = 3e8
_NUMBER = r"\d+([^\d:/-]\d{3})*([.,]\d+)?([eE]\+?\d+)?( ?s)?"


class Clock(NamedTuple):
    time: pd.Series | None = None
    counter: pd.Series | None = None
    """Seconds from no known day. They only put the records in order."""
    doubt: str | None = None
    """Why day and month may be the wrong way round."""


def read_clock(table: Table, columns: list[Column], day_first: bool | None) -> Clock:
    head = Table(table.name, table.frame.head(_SAMPLE))
    days = time_of_day = count = doubt = None
    for name in (column.name for column in columns):
        written = head.text(name)
        if written.str.match(r"\d\d?:\d\d").any():
            time_of_day = _time_of_day(table, name)
            continue
        source = table
        if written.str.fullmatch(_NUMBER).any():
            numbers = head.numbers(name, strict=False)
            if _counts_seconds(numbers):
                count = table.numbers(name, strict=False)
                continue
            if numbers.median() > _FIRST_EPOCH_SECONDS:  # A spreadsheet may group the digits.
                source = Table(table.name, table.numbers(name, strict=False).to_frame())
        stamps, own_doubt = _stamps(source, name, day_first)
        known = stamps.dropna().to_numpy()
        if (known != known.astype("datetime64[D]")).any():
            return Clock(stamps, None, own_doubt)
        if days is None and len(known):
            days, doubt = stamps, own_doubt
    if time_of_day is None:
        return Clock(days, count, doubt)
    if days is None:
        return Clock(None, time_of_day.dt.total_seconds())
    return Clock((days + time_of_day).fillna(days), None, doubt)


def _stamps(table: Table, name: str, day_first: bool | None) -> tuple[pd.Series, str | None]:
    doubt = None
    try:
        stamps = table.dates(name, day_first=day_first)
    except InputError as error:
        stamps = table.dates(name, strict=False, day_first=day_first)
        # Several days settle their order by lying close together. One day cannot.
        if isinstance(error, AmbiguousError) and stamps.dt.normalize().nunique() == 1:
            doubt = f"its date {table.text(name).dropna().iloc[0]!r} may have day or month first"
    return stamps.where(stamps >= _FIRST_MONITORS), doubt


def _time_of_day(table: Table, name: str) -> pd.Series:
    stamps = Table(table.name, ("2000-01-01 " + table.text(name)).to_frame()).dates(name, False)
    return stamps - pd.Timestamp("2000-01-01")


def _counts_seconds(numbers: pd.Series) -> bool:
    """Seconds of the day or the GPS week, which would otherwise pass for spreadsheet days."""
    steps = np.abs(np.diff(numbers.to_numpy()))
    return bool(numbers.max() < _FIRST_EPOCH_SECONDS and (steps >= 0.05).sum() > 0.15 * len(steps))
