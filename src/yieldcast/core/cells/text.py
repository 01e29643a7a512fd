"""Columns of text in Arrow's form, and what every kind of cell shares."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SAMPLE_ROWS = 1000
_ROWS_AT_ONCE = 250_000

_MISSING_WORDS = ("na", "n/a", "n.a.", "n.a", "nan", "<na>", "nat", "null", "none", "nil", "nd")
_MORE_WORDS = ("n.d.", "n/d", "s/d", "k.a.", "missing", "unknown", "no data", "nodata")
_ERRORS = ("#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!")
_MARKS = ("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "\\n")
MISSING = frozenset((*_MISSING_WORDS, *_MORE_WORDS, *_ERRORS, *_MARKS))
"""How people and programs write that there is no number or date, in lower case."""

BLANKS = " \t\r\n\0\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\ufeff"


class CellError(Exception):
    """A cell that stops its column from being read. The table adds the file, line and value."""

    def __init__(self, value: str, problem: str, setting: str | None = None) -> None:
        super().__init__(problem)
        self.value = value
        self.problem = problem
        self.setting = setting
        """None if the cell is wrong; if it is ambiguous, the option that settles it, if any."""


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim(cells, BLANKS)


def present(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed cells, null where they say that there is no value."""
    cells = trimmed(cells)
    missing = pc.is_in(pc.ascii_lower(cells), pa.array(sorted(MISSING), cells.type))
    return pc.if_else(missing, None, cells)


def may_hold(cells: pa.ChunkedArray, character: str) -> bool:
    """False if no cell holds `character`. It searches the raw bytes, which is far quicker."""
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    return any(character.encode() in buffer.to_pybytes() for buffer in buffers if buffer)


def cleaned(cells: pa.Array) -> pa.Array:
    """Trimmed text, null where empty, with plain spaces and accents joined to their letters."""
    cells = trimmed(cells)
    if pc.any(pc.invert(pc.string_is_ascii(cells))).as_py():
        coded = pc.dictionary_encode(pc.replace_substring(cells, "\N{NO-BREAK SPACE}", " "))
        names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
        cells = pa.array(names).take(coded.indices)
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.large_string())


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def cast(cells: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray | None:
    """`cells` as `kind`, or None if any is not written in the standard way."""
    try:
        # Arrow fails slowly, so a column of another kind is told by its first cells.
        values = np.empty(len(cells), cells[:20].cast(kind).to_numpy().dtype)
        for start in range(0, len(cells), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values[rows] = cells[rows].cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def by_distinct(cells: pa.ChunkedArray, read: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """Apply `read` to each different cell once, in the order in which they first appear."""
    coded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    return read(coded.dictionary)[coded.indices.to_numpy()]
