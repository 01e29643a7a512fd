"""Days as users give them to options, and years as they put them in names."""

import datetime as dt
import re

from yieldcast.core.errors import InputError

FIRST_YEAR, LAST_YEAR = 1900, 2200

DayLike = str | dt.date | None


def years_in(name: str) -> list[int]:
    """The different years since 1990 that a file's or folder's name holds, in order."""
    return list(dict.fromkeys(map(int, re.findall(r"(?<!\d)(?:199|20\d)\d(?!\d)", name))))


def parse_day(day: DayLike, option: str = "--as-of") -> dt.date:
    """The day that `day` names; today if it is None."""
    if day is None:
        return dt.date.today()
    try:
        parsed = dt.datetime.fromisoformat(str(day).strip()).date()
    except ValueError:
        raise InputError(f"{option} {day!r} is not a date. Write it as 2024-06-01.") from None
    if not FIRST_YEAR <= parsed.year <= LAST_YEAR:
        raise InputError(f"{option} {parsed} is not between {FIRST_YEAR} and {LAST_YEAR}.")
    return parsed
