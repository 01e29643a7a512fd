"""Dates and times as they are written around the world. A column has one order of its parts."""

import datetime as dt
import functools
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from yieldcast.core.cells.text import CellError, by_distinct, cast, matches, present
from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.names import fold

STAMP = "datetime64[us]"
_NAT = np.datetime64("NaT", "us")
_NOT_A_DATE = "is not a date. Write it as 2024-06-01."

_MONTHS = (
    "january januar janner janvier enero janeiro gennaio januari",
    "february februar fevrier febrero fevereiro febbraio februari",
    "march marz mrz maerz mars marzo marco maart mrt marts",
    "april avril abril aprile",
    "may mai mayo maio maggio mei maj",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august aout agosto augustus augusti",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dezembro dicembre desember",
)
_FILLERS = re.compile(
    r"st|nd|rd|th|er|de|of|at|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
)
_CLOCK = (
    r"(?i)^(?P<day>.*?)(?:[ T_,-]+(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap])?(?:\.?\s?m\.?)?\s*(?:Z|UTC|GMT)?\s*"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
_NUMBER = r"^\d+([.,]\d+)?([eE]\+?\d+)?$"
_COUNTS = (
    # The range of each count, its origin and its unit in seconds. The ranges do not meet.
    (10_000, 80_000, "1899-12-30", 86_400),
    (3e8, 7e9, "1970-01-01", 1),
    (3e11, 7e12, "1970-01-01", 0.001),
)


def read_dates(
    cells: pa.ChunkedArray, strict: bool, day_first: bool | None, assume: Callable[[str], None]
) -> np.ndarray:
    """Time stamps, NaT where missing; in UTC where a zone is given.

    Unless `strict`, what is not a date is missing too, and an order of day and month that
    nothing settles is chosen and told to `assume`.
    """
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        stamps = cast(cells, kind)
        if stamps is not None and not (_implausible(stamps) & ~np.isnat(stamps)).any():
            return stamps
    read = functools.partial(_read_any, strict=strict, day_first=day_first, assume=assume)
    return by_distinct(present(cells), read)


def _read_any(
    cells: pa.Array, strict: bool, day_first: bool | None, assume: Callable[[str], None]
) -> np.ndarray:
    stamps = np.full(len(cells), _NAT)
    counted = matches(cells, _NUMBER) & ~matches(cells, r"^(19|20)\d{6}(\d{6})?$")
    counts = pc.replace_substring(cells.filter(counted), ",", ".").cast(pa.float64())
    stamps[counted] = _from_counts(counts.to_numpy())

    spelt = matches(cells, "") & ~counted
    if spelt.any():
        written = cells.filter(spelt)
        parts = pc.extract_regex(_spelt_out(written), _CLOCK)
        days = pc.dictionary_encode(pc.struct_field(parts, "day").fill_null(""))
        codes = days.indices.to_numpy()
        try:
            known = _read_days(days.dictionary.to_pylist(), strict, day_first, assume)
        except CellError as error:
            first = (codes == days.dictionary.index(error.value).as_py()).argmax()
            raise CellError(written[int(first)].as_py(), error.problem, error.setting) from None
        stamps[spelt] = known[codes] + _time_of_day(parts)

    bad = _implausible(stamps) & matches(cells, "")
    if strict and bad.any():
        raise CellError(cells[int(bad.argmax())].as_py(), _NOT_A_DATE)
    return np.where(bad, _NAT, stamps)


def _implausible(stamps: np.ndarray) -> np.ndarray:
    first, last = np.datetime64(str(FIRST_YEAR), "us"), np.datetime64(str(LAST_YEAR + 1), "us")
    return ~((stamps >= first) & (stamps < last))


def _spelt_out(cells: pa.Array) -> pa.Array:
    compact = r"^(\d{4})(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d)Z?$"
    cells = pc.utf8_normalize(cells, "NFKC")
    return pc.replace_substring_regex(cells, compact, r"\1-\2-\3 \4:\5:\6")


def _from_counts(counts: np.ndarray) -> np.ndarray:
    """Spreadsheet day numbers, and seconds or milliseconds since 1970."""
    stamps = np.full(len(counts), _NAT)
    for low, high, origin, seconds in _COUNTS:
        within = (counts >= low) & (counts < high)
        elapsed = np.rint(counts[within] * (seconds * 1000)).astype("timedelta64[ms]")
        stamps[within] = np.datetime64(origin, "us") + elapsed
    return stamps


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.struct_field(parts, name).fill_null(""), ",", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    half, sign = pc.struct_field(parts, "half"), pc.struct_field(parts, "sign")
    hour, minute, second = number("hour"), number("minute"), number("second")
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "[pP]"), hour)
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(matches(sign, "-"), -1, 1)
    elapsed = np.rint(((hour * 60 + minute - zone) * 60 + second) * 1e6).astype("timedelta64[us]")
    return np.where(possible, elapsed, np.timedelta64("NaT", "us"))


def _read_days(
    days: list[str], strict: bool, day_first: bool | None, assume: Callable[[str], None]
) -> np.ndarray:
    readings = np.array([_readings(day) for day in days], dtype=STAMP)
    european, american = readings.T
    only_european = np.isnat(american) & ~np.isnat(european)
    only_american = np.isnat(european) & ~np.isnat(american)
    if strict and only_european.any() and only_american.any():
        one, other = days[only_european.argmax()], days[only_american.argmax()]
        fix = "Write every date as 2024-06-01."
        raise CellError(other, f"has the month first, but {one!r} has the day first. {fix}")
    if only_european.any() or only_american.any():
        return european if only_european.sum() >= only_american.sum() else american
    doubtful = np.flatnonzero((european != american) & ~np.isnat(european))
    if day_first is None and all("." in days[at] for at in doubtful):
        day_first = True
    if day_first is None:
        at = doubtful[0]
        if strict:
            either = " or ".join(f"{day:%d %B %Y}".lstrip("0") for day in readings[at].tolist())
            fix = "Write the dates as 2024-06-01."
            raise CellError(days[at], f"could be {either}. {fix}", setting="day_first")
        # A log covers days, not months, so the order that keeps its dates closer is the likelier.
        day_first = bool(np.ptp(european[doubtful]) <= np.ptp(american[doubtful]))
        assume(f"{days[at]!r} was read with the {'day' if day_first else 'month'} first.")
    return european if day_first else american


def _readings(text: str) -> tuple[dt.date | None, dt.date | None]:
    """The day that `text` names if the day comes before the month, and if it comes after."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    words = [w for w in re.findall(r"\d+|[a-z]+", fold(text)) if not _FILLERS.fullmatch(w)]
    if len(words) != 3 or any(len(word) > 4 for word in words if word.isdigit()):
        return None, None
    numbers = [word for word in words if word.isdigit()]
    if len(numbers) == 2:
        month = _month(next(word for word in words if not word.isdigit()))
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return (_day(year, month, day),) * 2
    if len(numbers) < 3:
        return None, None
    first, second, third = numbers
    if len(first) == 4:
        return (_day(first, int(second), third),) * 2
    return _day(third, int(second), first), _day(third, int(first), second)


def _month(word: str) -> int:
    """The month that `word` names or shortens; 0 if none does, or several."""
    months = [
        number
        for number, names in enumerate(_MONTHS, start=1)
        if any(name.startswith(word) for name in names.split())
    ]
    return months[0] if len(months) == 1 and len(word) >= 3 else 0


def _day(year: str, month: int, day: str) -> dt.date | None:
    century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900
    try:
        return dt.date(century + int(year), month, int(day))
    except ValueError:
        return None
