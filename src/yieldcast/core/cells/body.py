"""From the cells under a header to a table: without empty rows, totals and footers."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from yieldcast.core import journal
from yieldcast.core.cells.header import Header, Row, filled, is_value
from yieldcast.core.cells.numbers import ends_with_unit
from yieldcast.core.cells.text import BLANKS, MISSING, matches, trimmed
from yieldcast.core.errors import InputError
from yieldcast.core.table import Table

_TOTALS = r"(grand |sub-?)?total(s|e|t|es)?|totaal|gesamt(summe|ergebnis)?|(zwischen)?summe"
_SUBTOTAL = rf"(?i)^\s*(({_TOTALS}):?|.* (total|ergebnis))\s*$"
_SUMMARY = re.compile(
    rf"({_TOTALS})\b.*|(sum|summa|somme|suma|soma|i alt|mean|average|avg|mittel(wert)?"
    r"|durchschnitt|moyenne|promedio|m[eé]dia|median|min|max|count)[.:]?",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[#*`(©=-]\D.*|.*: .*|(\S+ ){3}.*", re.DOTALL)
_FOOTER_ROWS = 12


def build_table(name: str, header: Header, cells: pa.Table, separator: str) -> Table:
    """`cells` has a row of text for each line under the header, empty lines too."""
    first_line = header.body + 1
    footer = footer_rows(cells)
    dropped = _empty_rows(cells)
    dropped[_repeated_headers(name, header, cells)] = True
    left_out = sorted({*footer, *_subtotals(cells)})
    if left_out:
        lines = list_lines([row + first_line for row in left_out])
        example = next(cell for cell in row_at(cells, left_out[0]) if cell)
        journal.notify(name, f"{lines} left out as totals or notes ({example[:40]!r}).")
        dropped[left_out] = True
    kept = len(cells) - int(dropped.sum())
    numbers: np.ndarray | range
    if dropped[:kept].any():
        cells, numbers = cells.filter(~dropped), np.flatnonzero(~dropped) + first_line
    else:
        cells, numbers = cells[:kept], range(first_line, first_line + kept)
    columns, plain_names = _named_columns(header, cells)
    frame = pd.DataFrame(
        {label: pd.arrays.ArrowExtensionArray(column) for label, column in columns.items()},
        copy=False,
    )
    return Table(name, frame, bool(header.names), numbers, separator, plain_names)


def list_lines(lines: Sequence[int]) -> str:
    """The start of a sentence about `lines`: "Line 4 was", "Lines 4, 9, 12 and 7 more were"."""
    if len(lines) == 1:
        return f"Line {lines[0]} was"
    more = f" and {len(lines) - 3:,} more" if len(lines) > 3 else ""
    return f"Lines {', '.join(map(str, lines[:3]))}{more} were"


def row_at(cells: pa.Table, at: int) -> list[str]:
    return [(column[at].as_py() or "").strip(BLANKS) for column in cells.columns]


def footer_rows(cells: pa.Table) -> list[int]:
    """The totals and notes at the end."""
    start = max(len(cells) - _FOOTER_ROWS, 0)
    rows = [row_at(cells, at) for at in range(start, len(cells))]
    found = []
    for at in reversed(range(len(rows))):
        if any(rows[at]):
            if not _is_footer(rows[at], rows[:at]):
                break
            found.append(start + at)
    return found


def _is_footer(row: Row, above: Sequence[Row]) -> bool:
    first = next(cell for cell in row if cell)
    records = [other for other in above if filled(other) > 1]
    if not records:
        return False
    if _SUMMARY.fullmatch(first):
        # A field may be called Max; but then it has a crop or a farm, as the other rows do.
        words = [cell for cell in row if cell.lower() not in MISSING and not is_value(cell)]
        has_figures = any(map(is_value, row))
        return len(words) == 1 and (
            re.fullmatch(f"({_TOTALS}|sum):?", first, re.IGNORECASE) is not None
            or (has_figures and filled(row) < max(map(filled, records)))
            or _is_set_off(above)
            or any(_SUMMARY.fullmatch(other[0]) for other in records[-1:])
        )
    if filled(row) > 1 or is_value(first):
        return False
    under_values = all(is_value(other[row.index(first)]) for other in records)
    return under_values or _is_set_off(above) or _NOTE.fullmatch(first) is not None


def _is_set_off(above: Sequence[Row]) -> bool:
    """Whether an empty line parts a row from records that otherwise have none between them."""
    last = max(at for at, row in enumerate(above) if filled(row) > 1)
    return not all(map(any, above[last:])) and all(map(any, above[:last]))


def _subtotals(cells: pa.Table) -> list[int]:
    """Rows that a spreadsheet's subtotals put among the records."""
    labels = cells.column(0)
    if not len(labels) or is_value(labels[0].as_py() or ""):
        return []
    distinct = pc.unique(labels)
    totals = distinct.filter(matches(distinct, _SUBTOTAL))
    if not len(totals):
        return []
    rows = np.flatnonzero(pc.is_in(labels, totals).to_numpy())
    counts = sum(pc.is_valid(column).to_numpy().astype(np.int32) for column in cells.columns)
    return rows[np.take(counts, rows) < np.max(counts)].tolist()


def _empty_rows(cells: pa.Table) -> np.ndarray:
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        rows = np.flatnonzero(empty)
        if not len(rows):
            break
        remaining = column if len(rows) == len(cells) else column.filter(empty)
        empty[rows] = pc.equal(trimmed(remaining), "").fill_null(True).to_numpy()
    return empty


def _repeated_headers(name: str, header: Header, cells: pa.Table) -> list[int]:
    """The rows where a header comes again, as in files that were joined end to end."""
    named = [at for at, label in enumerate(header.names) if label]
    if len(named) < 2:
        return []
    spellings = [mark + header.names[at] for at in named for mark in ("", "\ufeff")]
    suspects = pc.is_in(cells.column(named[0]), pa.array(spellings, pa.string()))
    rows = np.flatnonzero(suspects.to_numpy())
    names, repeats = [header.names[at] for at in named], []
    columns = [column.to_pylist() for column in cells.select(named).filter(suspects).columns]
    for at, *row in zip(rows.tolist(), *columns, strict=True):
        again = [(cell or "").strip(BLANKS) for cell in row]
        if again == names:
            repeats.append(at)
            below = row_at(cells, at + 1) if at + 1 < len(cells) else []
            if header.units and list(filter(None, below)) == list(filter(None, header.units)):
                repeats.append(at + 1)
        elif len(set(again) & set(names)) > max(len(names) / 2, 1):
            raise InputError(
                f"{name}, line {at + header.body + 1}: a second table starts here, with other "
                "columns than the first. Save each table as its own file."
            )
    return repeats


def _named_columns(
    header: Header, cells: pa.Table
) -> tuple[dict[str, pa.ChunkedArray], dict[str, str]]:
    """Each column under a name of its own; and the names as they were before gaining a unit."""
    columns: dict[str, pa.ChunkedArray] = {}
    plain_names = {}
    labelled = zip_longest(cells.columns, header.names, header.units, fillvalue="")
    for position, (column, written, unit) in enumerate(labelled, start=1):
        if position > cells.num_columns:
            break
        last = position == cells.num_columns
        if not written and (header.names or last) and _is_empty(column):
            continue
        plain = " ".join(written.split()) or str(position)
        unit = unit.strip("()[] ")
        says_more = unit.lower() not in MISSING and not ends_with_unit(plain, unit)
        label = wanted = f"{plain} ({unit})" if says_more else plain
        copies = 1
        while label in columns:
            copies += 1
            label = f"{wanted} #{copies}"
        columns[label] = column
        if label != plain:
            plain_names[label] = plain
    return columns, plain_names


def _is_empty(column: pa.ChunkedArray) -> bool:
    return not matches(column.drop_null(), r"\S").any()
