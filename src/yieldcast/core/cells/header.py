"""Finding the column names among a table's first rows."""

import re
import statistics
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from yieldcast.core.cells.text import MISSING

Row = Sequence[str]

_MOST_DETAILS = 30
_VALUE = re.compile(
    r"[-+(\N{MINUS SIGN}]?[.,]?\d[\d.,:/'\s+TZ-]*([eE][+-]?\d+|[AaPp][Mm]|%|\))?"
    r"|\d\d?[ .-]+[^\W\d]{3,9}[ .,-]+\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\W\d]{1,7}\d?\s?/\s?[^\W\d]{1,8}\d?|.*[%°].*|[ymd]{1,4}([-./][ymd]{1,4}){2}"
    r"|(t|kg|dt|q|lbs?|bu|ha|daa|ac|acres?|[mck]?m|m2|m²|ft|in|s|sec|h|deg|degrees|degc|mph|pct"
    r"|tonnes?|tons|hectares?|bushels?|percent|year|days?)( ha-1)?",
    re.IGNORECASE,
)


class Header(NamedTuple):
    names: list[str]
    """Empty if the table has no header."""
    units: list[str]
    """The row under the names, if it holds units."""
    body: int
    """The index of the first row after both."""


def is_value(cell: str) -> bool:
    """Whether `cell` looks like a number or a date."""
    return _VALUE.fullmatch(cell) is not None


def filled(row: Row) -> int:
    return sum(map(bool, row))


def find_header(rows: Sequence[Row]) -> Header:
    """The header among `rows`, the trimmed cells of a table's first lines, not all empty."""
    used = [row for row in rows if any(row)]
    usual = statistics.median_low(filled(row) for row in used[len(used) // 2 :])
    usual = max(usual, min(2, max(map(filled, used))))
    full = [at for at, row in enumerate(rows) if filled(row) >= usual and not _is_remark(row)]
    full = full or [at for at, row in enumerate(rows) if filled(row) >= usual]
    data = next((at for at in full if any(map(is_value, rows[at]))), full[0] + 1)
    candidates = [at for at in range(data) if _could_name(rows[at], usual)]
    if data < len(rows) and not candidates:
        candidates = _header_among_values(rows, data, usual)
    if not candidates:
        return Header([], [], _first_record(rows, data))

    def merit(at: int) -> tuple[int, int, bool]:
        # A title is set off from its table by an empty line.
        labels = {cell for cell in rows[at] if _is_label(cell) and not _UNIT.fullmatch(cell)}
        return len(labels), sum(not any(row) for row in rows[:at]), not _is_remark(rows[at])

    at = max(candidates, key=merit)
    names = [rows[at][0].removeprefix("# "), *rows[at][1:]]
    if at + 1 < len(rows) and _holds_units(rows[at + 1], rows[at + 2 :]):
        return Header(names, list(rows[at + 1]), at + 2)
    return Header(names, [], at + 1)


def _is_remark(row: Row) -> bool:
    """A comment, or a detail such as `Exported:,2024-06-01`."""
    return row[0].startswith("# ") or row[0].endswith(":")


def _is_label(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell) and not cell.endswith(":")


def _could_name(row: Row, usual: int) -> bool:
    return not any(map(is_value, row)) and filled(row) > usual / 2


def _header_among_values(rows: Sequence[Row], data: int, usual: int) -> list[int]:
    """A header under details such as `Year,2024`, or one that holds numbers itself."""
    for at in range(data + 1, min(data + _MOST_DETAILS, len(rows))):
        row = rows[at]
        if _could_name(row, usual) and filled(row) >= usual and _labels_values(row, rows[at + 1 :]):
            if not _holds_units(row, rows[at + 1 :]):
                return [at]
            break
    return [data] if _names_with_numbers(rows[data], rows[data + 1 :]) else []


def _labels_values(row: Row, below: Sequence[Row]) -> bool:
    return any(_is_label(row[at]) for at in _value_columns(below) if at < len(row))


def _first_record(rows: Sequence[Row], data: int) -> int:
    """With no header, the table starts at the first line that holds a value."""
    starts = (at for at, row in enumerate(rows[:data]) if any(map(is_value, row)))
    return next((at for at in starts if not _is_remark(rows[at])), data)


def _value_columns(rows: Sequence[Row]) -> set[int]:
    columns = enumerate(zip_longest(*rows[:30], fillvalue=""))
    return {at for at, cells in columns if sum(map(is_value, cells)) > sum(map(_is_label, cells))}


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` names columns though it holds values, as `field,2023,2024` does."""
    values = [cell for cell in row if is_value(cell)]
    if len(set(values)) < len(values):
        return False
    years = len(values) > 1 and all(re.match(r"(19|20)\d\d(-|$)", cell) for cell in values)
    if years and any(map(_is_label, row)) and all(a < b for a, b in pairwise(values)):
        return True
    return _labels_values(row, below)


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    if not any(row) or any(map(is_value, row)):
        return False
    said = {at: cell for at, cell in enumerate(row) if cell.lower() not in MISSING}
    measures = _value_columns(below)
    return not said or any(_UNIT.fullmatch(cell) for at, cell in said.items() if at in measures)
