"""The binary time logs of ISO 11783-10.

A log's XML header lists a time, a position and data values. An attribute that is present but empty
is stored in each binary record, in the order below; one that is filled holds for every record. A
record ends with a count and that many pairs of a value's place in the header and its number.
"""

from array import array
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

_TIME = {"A": [("ms", "<u4"), ("day", "<u2")], "B": [("stop", "V6")], "C": [("duration", "<u4")]}
_POSITION = {
    "A": [("north", "<i4")],
    "B": [("east", "<i4")],
    "C": [("up", "<i4")],
    "D": [("status", "u1")],
    "E": [("pdop", "<u2")],
    "F": [("hdop", "<u2")],
    "G": [("satellites", "u1")],
    "H": [("utc_ms", "<u4")],
    "I": [("utc_day", "<u2")],
}
_VALUE = np.dtype([("place", "u1"), ("number", "<i4")])
_NOT_AVAILABLE = 2**31 - 1


class TimeLog(NamedTuple):
    fixed: NDArray
    """A record's time and position, as named above."""
    owners: NDArray
    """For each logged value, its record."""
    values: NDArray

    def count(self, place: int) -> int:
        return int((self.values["place"] == place).sum())

    def series(self, place: int) -> NDArray:
        """One value at every record. It holds until logged again, and is NaN before the first."""
        own = self.values["place"] == place
        numbers = np.r_[np.nan, self.values["number"][own]]
        numbers[np.abs(numbers) >= _NOT_AVAILABLE] = np.nan
        return numbers[np.searchsorted(self.owners[own], np.arange(len(self.fixed)), "right")]


def logs_positions(header: Element) -> bool:
    return {"north", "east"} <= dict(_stored(header.find("PTN"), _POSITION)).keys()


def decode(header: Element, data: bytes) -> TimeLog:
    """A log that `logs_positions`. Raises ValueError, with the cause, if `data` does not fit."""
    layout = np.dtype(_stored(header, _TIME) + _stored(header.find("PTN"), _POSITION))
    starts = _record_starts(data, layout.itemsize)
    raw = np.frombuffer(data, np.uint8)
    counts = raw[starts + layout.itemsize].astype(np.int64)
    owners = np.repeat(np.arange(len(starts)), counts)
    within = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    values = _gather(raw, starts[owners] + layout.itemsize + 1 + within * _VALUE.itemsize, _VALUE)
    if (values["place"] >= len(header.findall("DLV"))).any():
        raise ValueError("it holds a value that its header does not list")
    return TimeLog(_gather(raw, starts, layout), owners, values)


def _stored(element: Element | None, fields: dict[str, list[tuple[str, str]]]) -> list:
    if element is None:
        return []
    return [field for key, own in fields.items() if element.get(key) == "" for field in own]


def _record_starts(data: bytes, fixed: int) -> NDArray[np.int64]:
    starts, at = array("q"), 0
    while at + fixed < len(data):
        starts.append(at)
        at += fixed + 1 + _VALUE.itemsize * data[at + fixed]
    if at != len(data):
        raise ValueError("it ends within a record")
    return np.array(starts, np.int64)


def _gather(raw: NDArray, starts: NDArray, layout: np.dtype) -> NDArray:
    if not len(starts):
        return np.zeros(len(starts), layout)
    windows = np.lib.stride_tricks.sliding_window_view(raw, layout.itemsize)
    return np.ascontiguousarray(windows[starts]).view(layout).ravel()
