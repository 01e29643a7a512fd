"""Workbooks: which sheet holds the table, and its cells as text."""

import io
import re
import zipfile
from collections.abc import Iterator

import pyarrow as pa
import python_calamine as calamine

from yieldcast.core import journal
from yieldcast.core.cells.body import build_table
from yieldcast.core.cells.header import find_header, is_value
from yieldcast.core.cells.text import BLANKS
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.table import Table

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
"""From A1 to the last row and column with a value. A sheet is loaded as that whole rectangle."""
_HEAD_ROWS = 200
_STATED_END = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*><[^/]')
_YEAR_OR_DATE = re.compile(r"(19[89]|20[0-4])\d([-/].+)?")

Rows = list[list[str]]


def read_workbook(name: str, data: bytes, sheet: str | None) -> Table:
    """The sheet called `sheet`, or else the visible one with the most data."""
    _refuse_oversize(name, data)
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheets = dict(_sheets(name, workbook, sheet))
    except calamine.PasswordError:
        raise InputError(f"{name} has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        raise InputError(f"{name} is damaged or not a workbook ({error}). Save it again.") from None
    if not sheets:
        raise InputError(f"{name} is empty." if sheet is None else f"{name}: {sheet!r} is empty.")
    chosen = _choose(name, sheets)
    rows = sheets[chosen]
    header = find_header(rows[:_HEAD_ROWS])
    body = rows[header.body :]
    cells = {str(at): [row[at] or None for row in body] for at in range(len(rows[0]))}
    schema = pa.schema(dict.fromkeys(cells, pa.string()))
    return build_table(name, header, pa.table(cells, schema), separator="")


def _refuse_oversize(name: str, data: bytes) -> None:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB"
                raise InputError(f"{name} unpacks to more than {limit}. Save it as CSV.")
            for member in archive.namelist():
                if member.startswith("xl/worksheets/"):
                    _refuse_far_cells(name, *_last_cell(archive, member))


def _last_cell(archive: zipfile.ZipFile, member: str) -> tuple[int, int]:
    """An .xlsx sheet's stated end counts cells that are only formatted, so a far one is checked."""
    with archive.open(member) as stream:
        opening = stream.read(4096)
        rows, columns = _extent(_STATED_END.finditer(opening))
        if rows * columns <= MAX_CELLS:
            return rows, columns
        return _extent(_FILLED_CELL.finditer(opening + stream.read()))


def _extent(cells: Iterator[re.Match[bytes]]) -> tuple[int, int]:
    rows, letters = 0, b""
    for cell in cells:
        rows, letters = max(rows, int(cell[2])), max(letters, cell[1].rjust(3, b"@"))
    return rows, sum((letter - ord("@")) * 26**at for at, letter in enumerate(letters[::-1]))


def _refuse_far_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has a sheet of {rows:,} rows by {columns:,} columns, which is over "
            f"{MAX_CELLS:,} cells. Delete any stray cell far from the table (Ctrl+End finds it), "
            "or save the sheet as CSV."
        )


def _sheets(
    name: str, workbook: calamine.CalamineWorkbook, wanted: str | None
) -> Iterator[tuple[str, Rows]]:
    sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is None:
        titles = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    else:
        titles = [s.name for s in sheets if fold(s.name) == fold(wanted)]
        if not titles:
            known = ", ".join(s.name for s in sheets)
            raise InputError(f"{name} has no sheet {wanted!r}. It has: {known}.")
    for title in titles:
        try:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
        except calamine.MergedCellsNotSupported:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
        _refuse_far_cells(name, *(last + 1 for last in sheet.end or (0, 0)))
        rows = [
            [""] * len(row) if row.count("") == len(row) else list(map(_as_text, row))
            for row in sheet.to_python(skip_empty_area=False)
        ]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
            _fill_down(rows[top : bottom + 1], left)
        if any(map(any, rows[:_HEAD_ROWS])):
            yield title, rows


def _fill_down(rows: Rows, column: int) -> None:
    """A name or year merged over several rows holds for each. An amount would count twice."""
    label = rows[0][column] if rows and column < len(rows[0]) else ""
    if label and (not is_value(label) or _YEAR_OR_DATE.fullmatch(label)):
        for row in rows[1:]:
            row[column] = label


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        # Fifteen digits are all that a spreadsheet shows, and hide the noise of its sums.
        return f"{cell:.15g}"
    return str(cell).strip(BLANKS)


def _choose(name: str, sheets: dict[str, Rows]) -> str:
    def size(title: str) -> tuple[int, int]:
        rows = sheets[title]
        values = sum(is_value(cell) for row in rows[:_HEAD_ROWS] for cell in row)
        return values * max(len(rows) // _HEAD_ROWS, 1), sum(map(any, rows))

    chosen = max(sheets, key=size)
    names = {title: find_header(rows[:_HEAD_ROWS]).names for title, rows in sheets.items()}
    alike = tuple(title for title in sheets if names[title] == names[chosen])
    if len(alike) > 1 and names[chosen]:
        raise AmbiguousError(
            f"{name} has the same columns on several sheets: {', '.join(alike)}. Put the rows on "
            "one sheet, or save each sheet as its own file.",
            "sheet",
            alike,
        )
    if others := [title for title in sheets if title != chosen]:
        journal.notify(name, f"The sheet {chosen!r} was read, and not {', '.join(others)}.")
    return chosen
