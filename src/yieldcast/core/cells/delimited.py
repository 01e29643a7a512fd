"""Delimited text: which mark separates its cells, and the cells themselves."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from yieldcast.core import journal
from yieldcast.core.cells.body import build_table, footer_rows, list_lines
from yieldcast.core.cells.header import Header, Row, find_header, is_value
from yieldcast.core.cells.text import BLANKS, matches, may_hold
from yieldcast.core.errors import InputError
from yieldcast.core.table import Table

Opener = Callable[[], IO[bytes]]

MAX_COLUMNS = 20_000
_SEPARATORS = "\t;|, "
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_BLOCK_BYTES = 1 << 22
_HEAD_LINES = 200
_UNCUT = re.compile(r"[\t;|]|,\S.*,\S")


class _Dialect(NamedTuple):
    encoding: str
    separator: str
    quoted: bool


def read_delimited(name: str, opener: Opener, limit: int) -> Table:
    """Read the text that `opener` gives afresh at each call, unless it is over `limit` bytes."""
    encoding, quoted, ends_whole = _survey(name, opener, limit)
    with _text(opener, encoding) as stream:
        lines = list(islice(io.StringIO(stream.read(_BLOCK_BYTES // 4)), _HEAD_LINES))
    _refuse_other_content(name, "".join(lines))
    if declared := re.fullmatch(r'(?ia)"?sep=([\t !#-~])"?[\t;,]*\n', "".join(lines[:1])):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = _choose_separator(lines)
    rows = list(_split(lines, separator))
    if not any(cell.strip(_SEPARATORS) for row in rows for cell in row):
        raise InputError(f"{name} is empty.")
    header = find_header(rows)
    width = _width(header, rows)
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the most that is read is {MAX_COLUMNS:,}.")

    dialect = _Dialect(encoding, separator, quoted)
    if _is_padded(lines, separator) or any("\n" in "".join(row) for row in rows[: header.body]):
        opener, dialect = _rewritten(opener, dialect, header.body)
    cells, uneven = _read_cells(opener, dialect, header.body, width)
    if uneven:
        cells = _restore(name, cells, uneven, header, ends_whole)
    if quoted:
        _refuse_open_quotes(name, cells, header, separator)
    _refuse_overflow(name, cells, header, separator)
    return build_table(name, header, cells, separator)


def _survey(name: str, opener: Opener, limit: int) -> tuple[str, bool, bool]:
    """The text's encoding, whether it has quotes, and whether its last line is ended."""
    size, quoted, sample, last = 0, False, b"", b""
    with opener() as stream:
        while block := stream.read(_BLOCK_BYTES):
            size += len(block)
            if size > limit:
                raise InputError(f"{name} unpacks to more than {limit / 1e6:,.0f} MB. Unpack it.")
            quoted = quoted or b'"' in block
            if not sample and not block.isascii():
                sample = block = block + stream.readline(_BLOCK_BYTES)
            last = block[-4:]
    # Whole lines, at an even length, cut no character of any of the encodings in two.
    sample += b"\n" * (len(sample) % 2)
    # One step of one byte, with no threshold, stops it from judging a table of codes as prose.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    if match is None:
        raise InputError(f"{name} is not text. Save it as CSV in UTF-8, or as a workbook.")
    return match.encoding, quoted, last.rstrip(b"\0").endswith((b"\n", b"\r"))


def _text(opener: Opener, encoding: str) -> IO[str]:
    return io.TextIOWrapper(opener(), "utf_8_sig" if encoding == "utf_8" else encoding)


def _refuse_other_content(name: str, head: str) -> None:
    if len(re.findall(r"[\0-\x08\x0e-\x19]", head)) > max(len(head) / 25, 3):
        raise InputError(f"{name} is not text. Save it as CSV in UTF-8, or as a workbook.")
    kinds = {"a web page or XML": r"<[?!a-zA-Z]\S*[\s>]", "JSON": r'\[?\s*\{\s*"', "a PDF": "%PDF"}
    for kind, opening in kinds.items():
        if re.match(rf"\s*{opening}", head):
            raise InputError(f"{name} is {kind}, not a table. Export the table as CSV.")


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip(BLANKS) for cell in row]


def _choose_separator(lines: list[str]) -> str:
    """The mark that cuts the lines most evenly, and into the cleanest cells."""
    lines = lines if len(lines) < 60 else lines[:30] + lines[-30:]

    def merit(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0
        rows = [row for row in _split(lines, separator) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0
        cells = [cell for row in rows for cell in row[:40] if cell]
        values = sum(map(is_value, cells)) / len(cells)
        uncut = sum(map(bool, map(_UNCUT.search, cells))) / len(cells)
        evenness = (max(widths.values()) + widths.total()) / 2 / len(rows)
        if separator == " " and (values < 0.2 or evenness < 0.6):
            return 0
        # Spaces and commas also occur inside cells, so they need the better case.
        return evenness + values / 2 - uncut - {" ": 0.3, ",": 0.05}.get(separator, 0)

    best = max(_SEPARATORS, key=merit)
    return best if merit(best) > 0 else ","


def _width(header: Header, rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows[header.body :] if any(row))
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    return max(usual, len(header.names))


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether spaces line up the columns or come before quotes, which Arrow does not expect."""
    padding = r"^ |  | $|\t" if separator == " " else rf'{re.escape(separator)} +"'
    return any(re.search(padding, line) for line in lines)


def _rewritten(opener: Opener, dialect: _Dialect, skipped: int) -> tuple[Opener, _Dialect]:
    """The same rows as strict CSV, with the first `skipped` of them emptied."""
    data = io.BytesIO()
    with _text(opener, dialect.encoding) as stream:
        strict = io.TextIOWrapper(data, "utf_8", newline="")
        writer = csv.writer(strict)
        writer.writerows(["-"] for _ in range(skipped))
        writer.writerows(islice(_split(stream, dialect.separator), skipped, None))
        strict.detach()
    return lambda: io.BytesIO(data.getvalue()), _Dialect("utf_8", ",", True)


def _read_cells(
    opener: Opener, dialect: _Dialect, skipped: int, width: int
) -> tuple[pa.Table, dict[int, Row]]:
    """The rows that have `width` cells; and the others, by their place among all."""
    names = [str(at) for at in range(width)]
    uneven: dict[int, Row] = {}

    def keep_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - skipped - 1] = next(_split([row.text], dialect.separator), [])
        return "skip"

    def read(handler: Callable[[pyarrow.csv.InvalidRow], str] | None) -> pa.Table:
        with opener() as stream:
            return pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=skipped,
                    encoding=dialect.encoding,
                    block_size=_BLOCK_BYTES,
                    use_threads=handler is None,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator,
                    newlines_in_values=dialect.quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )

    with _text(opener, dialect.encoding) as stream:
        if next(islice(stream, skipped, None), None) is None:
            return pa.table(dict.fromkeys(names, pa.array([], pa.string()))), uneven
    try:
        return read(None), uneven
    except pa.ArrowInvalid:
        # Arrow knows the numbers of uneven rows only when it reads with one thread.
        return read(keep_aside), uneven


def _restore(
    name: str, even: pa.Table, uneven: dict[int, Row], header: Header, ends_whole: bool
) -> pa.Table:
    """Put the uneven rows back in their places, filling those that are short."""
    width, total = even.num_columns, len(even) + len(uneven)
    needed = max((at + 1 for at, label in enumerate(header.names) if label), default=width)
    short, comments = [], []
    for at, row in uneven.items():
        if any(row[:1]) and row[0].startswith("# "):
            comments.append(at)
        elif any(row[width:]):
            raise _too_many_cells(name, at + header.body + 1, len(row), needed)
        elif any(row) and len(row) < needed:
            if "\n" in row[-1] or "\r" in row[-1]:
                raise _open_quote(name, at + header.body + 1)
            short.append(at)
    uneven |= dict.fromkeys(comments, ())
    padded = [[*row, *[""] * width][:width] for row in uneven.values()]
    columns = [[cell or None for cell in column] for column in zip(*padded, strict=True)]
    order = np.full(total, -1)
    order[list(uneven)] = np.arange(len(even), total)
    order[order < 0] = np.arange(len(even))
    cells = pa.concat_tables([even, pa.table(columns, schema=even.schema)])
    if min(uneven) < len(even):
        cells = cells.take(order)

    short = sorted(set(short) - set(footer_rows(cells)))
    if short == [total - 1] and not ends_whole:
        raise InputError(
            f"{name} is cut short: its last line, {total + header.body}, has "
            f"{len(uneven[total - 1])} of {needed} cells. Copy or export the file again, or "
            "complete or delete that line."
        )
    for rows, what in (
        (short, f"short of the {needed} cells expected; the last cells were taken as empty."),
        (comments, "left out as comments."),
    ):
        if rows:
            journal.notify(name, f"{list_lines([at + header.body + 1 for at in rows])} {what}")
    return cells


def _too_many_cells(name: str, line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"{name}, line {line}: {found} cells, where the table has {expected} columns. If a cell "
        'holds the separator, such as a decimal comma, put it in quotes: "5,2".'
    )


def _refuse_overflow(name: str, cells: pa.Table, header: Header, separator: str) -> None:
    """Cells beyond the last name mean that a value was cut in two, and the rest have shifted."""
    for column in cells.columns[len(header.names) :] if header.names else []:
        used = matches(column, r"\S")
        if used.any() and separator in ", ":
            line = int(used.argmax()) + header.body + 1
            raise _too_many_cells(name, line, cells.num_columns, len(header.names))


def _refuse_open_quotes(name: str, cells: pa.Table, header: Header, separator: str) -> None:
    """A quote that is never closed swallows the lines after it into one cell."""
    whole_line = rf"[\r\n]([^\r\n]*\x{{{ord(separator):x}}}){{{min(cells.num_columns - 1, 50)}}}"
    for column in cells.columns:
        if may_hold(column, "\n") or may_hold(column, "\r"):
            swallowed = matches(column, whole_line + r"[^\r\n]*[\r\n]")
            if swallowed.any():
                raise _open_quote(name, int(swallowed.argmax()) + header.body + 1)


def _open_quote(name: str, line: int) -> InputError:
    return InputError(f'{name}, line {line}: a quote (") opens and is not closed. Remove it.')
