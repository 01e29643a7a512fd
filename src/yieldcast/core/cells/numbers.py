"""Numbers as they are written around the world.

Only a value such as 1,234 or 1.234 can be read in two ways. The rest of its column decides, and
failing that the rest of its table.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from yieldcast.core.cells.text import (
    SAMPLE_ROWS,
    CellError,
    by_distinct,
    cast,
    matches,
    may_hold,
    present,
)
from yieldcast.core.names import fold

_ROWS_FOR_A_UNIT = 20
_OTHER = {".": ",", ",": "."}
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_RESPELLINGS = (
    ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
    (r"^\(([\d.,' ]+)\)$", r"-\1"),
    (r"^([\d.,' ]+)-$", r"-\1"),
)
_SPACED_GROUPS = "^[+-]?\\d{1,3}([ '\N{RIGHT SINGLE QUOTATION MARK}]\\d{3})+([.,]\\d*)?$"


class Habits(NamedTuple):
    """How the rest of a table writes its numbers."""

    decimal_marks: frozenset[str]
    continental: bool
    """The cells are separated by semicolons, as spreadsheets do where the comma is decimal."""


def decimal_marks(cells: pa.Array) -> frozenset[str]:
    """The marks that some cell can only be using as its decimal mark."""
    return frozenset(mark for mark in _OTHER if _shows_decimal(cells, mark))


def read_numbers(
    cells: pa.ChunkedArray, habits: Callable[[], Habits], strict: bool, decimal: str | None
) -> np.ndarray:
    """Floats, NaN where missing. Unless `strict`, what is not a number is missing too."""
    values = _read_uniform(cells, habits, decimal)
    if values is None:
        read = functools.partial(_read_any, habits=habits, strict=strict, decimal=decimal)
        return by_distinct(present(cells), read)
    values[np.isinf(values)] = np.nan
    return values


def without_unit(cells: pa.ChunkedArray, heading: str) -> pa.ChunkedArray:
    """Drop the unit from cells such as "5.2 t/ha", if it is the one that `heading` ends with."""
    for cell in cells[:_ROWS_FOR_A_UNIT].drop_null().to_pylist():
        unit = re.fullmatch(r"[-+]?[\d.,\s]*\d\s*([^\d\s.,].*)", cell.strip())
        if unit and ends_with_unit(heading, unit[1]):
            return pc.replace_substring(cells, unit[1], "")
    return cells


def ends_with_unit(heading: str, unit: str) -> bool:
    if not fold(unit):
        return heading.rstrip(")] ").endswith(unit)
    # The "ha" of "t/ha" is no unit of its own.
    before = f"_{fold(heading)}".removesuffix(f"_{fold(unit)}")
    return before != f"_{fold(heading)}" and not re.search(r"_(t|kg|dt|bu|lb|per)$", before)


def opens_with_numbers(cells: pa.ChunkedArray) -> bool:
    """Whether the first cells could be numbers. It spares a long column of text the full trial."""
    first = _respelt(present(cells[:SAMPLE_ROWS]).drop_null())
    return bool(matches(first, r"(?i)^[+-]?([\d.,]+(e[+-]?\d+)?|inf(inity)?)$").all())


def _read_uniform(
    cells: pa.ChunkedArray, habits: Callable[[], Habits], decimal: str | None
) -> np.ndarray | None:
    """A column with one mark, which is plainly decimal; None for any other."""
    mark = "," if may_hold(cells, ",") else "."
    if mark == "," and may_hold(cells, "."):
        return None
    if decimal not in (None, mark):
        return None
    if decimal is None and may_hold(cells, mark) and not _plainly_decimal(cells, mark, habits):
        return None
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    numbers = cast(cells, pa.float64())
    return cast(present(cells), pa.float64()) if numbers is None else numbers


def _plainly_decimal(cells: pa.ChunkedArray, mark: str, habits: Callable[[], Habits]) -> bool:
    return _shows_decimal(cells[:SAMPLE_ROWS], mark) or _usual_mark(habits()) == mark


def _usual_mark(habits: Habits) -> str | None:
    if habits.decimal_marks:
        return min(habits.decimal_marks) if len(habits.decimal_marks) == 1 else None
    return None if habits.continental else "."


def _read_any(
    cells: pa.Array, habits: Callable[[], Habits], strict: bool, decimal: str | None
) -> np.ndarray:
    written, cells = cells, _respelt(cells)
    grouping = {}
    for mark in _OTHER:
        doubtful = matches(cells, _doubtful(mark))
        grouping[mark] = matches(cells, _grouped(mark)) & ~doubtful
        if not doubtful.any():
            continue
        is_decimal = decimal == mark if decimal else _is_decimal(cells, mark, habits())
        if is_decimal is None and strict:
            raise _ambiguity(written[int(doubtful.argmax())].as_py(), mark)
        if is_decimal is False:
            grouping[mark] |= doubtful
    for mark, grouped in grouping.items():
        cells = pc.if_else(grouped, pc.replace_substring(cells, mark, ""), cells)
    cells = pc.replace_substring(cells, ",", ".")
    good = matches(cells, _PLAIN)
    bad = ~good & matches(cells, "") & ~matches(cells, r"(?i)^[+-]?(inf(inity)?|nan)$")
    if strict and bad.any():
        problem = "is not a number. Write the number alone, or leave the cell empty."
        raise CellError(written[int(bad.argmax())].as_py(), problem)
    values = pc.if_else(good, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(values), np.nan, values)


def _is_decimal(cells: pa.Array, mark: str, habits: Habits) -> bool | None:
    """Whether `mark` before exactly three digits is decimal here; None if nothing tells."""
    if _shows_decimal(cells, mark):
        return True
    if (matches(cells, _grouped(mark)) & ~matches(cells, _doubtful(mark))).any():
        return False
    marks = habits.decimal_marks | decimal_marks(cells)
    if len(marks) == 1:
        return mark in marks
    if not marks:
        return True if mark == "." and not habits.continental else None
    # Logs that went through a spreadsheet mix both marks. Their decimals are padded, so a
    # column of them has no bare whole numbers, as one with thousands would.
    return None if matches(cells, r"^[+-]?[1-9]\d*$").any() else True


def _ambiguity(value: str, mark: str) -> CellError:
    small, large = value.replace(mark, "."), value.replace(mark, "")
    fix = f"Write it as {large} or as {value}0."
    return CellError(value, f"could be {large} or {small}. {fix}", setting="decimal")


def _respelt(cells: pa.Array) -> pa.Array:
    """Cells in ASCII digits, with the sign in front and no spaces between thousands."""
    if not matches(cells, r"[^\d.,+-]|\d-$").any():
        return cells
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    joined = pc.replace_substring_regex(cells, r"[^\d.,+-]", "")
    return pc.if_else(matches(cells, _SPACED_GROUPS), joined, cells)


def _doubtful(mark: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _grouped(mark: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_OTHER[mark]}]\d*)?$"


def _shows_decimal(cells: pa.Array, mark: str) -> bool:
    """Whether some cell is a number in which `mark` cannot be parting thousands."""
    grouped = rf"\d{{1,3}}([{_OTHER[mark]}]\d{{3}})+"
    by_its_start = rf"(0\d*|\d{{4,}}|{grouped})?[{mark}]\d+"
    by_its_end = rf"(\d*|{grouped})[{mark}](\d\d?|\d{{4,}}|\d+[eE][+-]?\d+)"
    pattern = rf"^\s*[+-]?({by_its_start}|{by_its_end})\s*$"
    # The first few nearly always tell, and Arrow would compile the pattern anew.
    if any(re.match(pattern, cell or "", re.ASCII) for cell in cells[:10].to_pylist()):
        return True
    return bool(matches(cells, pattern).any())
