"""A table as it was read, whose columns are found by name and typed when asked for."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from yieldcast.core import journal
from yieldcast.core.cells.dates import STAMP, read_dates
from yieldcast.core.cells.numbers import (
    Habits,
    decimal_marks,
    opens_with_numbers,
    read_numbers,
    without_unit,
)
from yieldcast.core.cells.text import SAMPLE_ROWS, CellError, cleaned, matches, may_hold, trimmed
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold

_CHOICES = {"decimal": (".", ","), "day_first": ("true", "false")}
_IDENTIFIER = r"^\s*(0\d+|\d{16,})\s*$"
_LISTED_COLUMNS = 40
_TEXT = pd.ArrowDtype(pa.string())


@dataclass(frozen=True, eq=False)
class Table:
    """Cells of a text file stay text until asked for, so that the field "007" keeps its zeros.

    `Table(name, frame)` gives any data frame the same ways of finding and typing columns.
    """

    name: str
    frame: pd.DataFrame
    has_header: bool = True
    """If False, the file names no columns, and they are called "1", "2" and so on."""
    lines: Sequence[int] | np.ndarray | None = None
    """Where each row is in the file, counted as a spreadsheet would show it."""
    separator: str | None = None
    """The mark between cells; empty for a workbook."""
    plain_names: Mapping[str, str] = field(default_factory=dict)
    """The names as written, of columns renamed for a row of units or for sharing a name."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def only(self, chosen: pd.Series) -> "Table":
        """The rows for which `chosen` is true. Messages still give their places in the file."""
        lines = None if self.lines is None else np.asarray(self.lines)[chosen.to_numpy(bool)]
        return replace(self, frame=self.frame[chosen], lines=lines)

    def where(self, row: int) -> str:
        """The start of a message about the row at position `row`: "yields.csv, line 7"."""
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.name}, {place}"

    def refuse(self, wrong: pd.Series, problem: str, column: str | None = None) -> None:
        """Raise `problem` for the first row that is `wrong`, quoting its cell in `column`."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = f", column {column!r}: {self.text(column).iloc[row]!r}" if column else ":"
            raise InputError(f"{self.where(row)}{cell} {problem}")

    def find(self, *names: str) -> str | None:
        """The column with the first of `names` that is there, in any case or punctuation."""
        for name in names:
            column = name if name in self.frame.columns else self._folded.get(fold(name) or name)
            if column is not None:
                self._refuse_twin(column)
                return column
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is not None:
            return column
        if not self.has_header:
            raise InputError(
                f"{self.name} has no header, so its column {names[0]!r} cannot be found. "
                "Add a first line that names the columns."
            )
        listed = ", ".join(map(str, self.columns[:_LISTED_COLUMNS]))
        more = " and more" if len(self.columns) > _LISTED_COLUMNS else ""
        raise InputError(f"{self.name} has no column {names[0]!r}. It has: {listed}{more}.")

    def text(self, column: str) -> pd.Series:
        """Trimmed text, missing where empty. A whole number has no decimal point."""
        chunks = [cleaned(chunk) for chunk in _as_text(self.frame[column]).chunks]
        return self._series(pd.array(pa.chunked_array(chunks, pa.large_string()), "str"), column)

    def numbers(self, column: str, strict: bool = True, decimal: str | None = None) -> pd.Series:
        """Floats, NaN where missing or infinite.

        Anything else is an error, and so is a value such as 1,234 whose mark neither the table
        nor `decimal` settles. Unless `strict`, the first is NaN and the second a decimal.
        """
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan)
            return self._series(np.where(np.isinf(values), np.nan, values), column)
        written = without_unit(_as_text(cells), str(column))
        try:
            values = read_numbers(written, lambda: self._habits, strict, decimal)
        except CellError as error:
            raise self._located(error, column, written) from None
        return self._series(values, column)

    def dates(self, column: str, strict: bool = True, day_first: bool | None = None) -> pd.Series:
        """Time stamps with no zone, NaT where missing. Those given with a zone become UTC.

        Anything else is an error, and so is 01/02/2024 where neither the column nor `day_first`
        settles the order. Unless `strict`, the first is NaT, and the second takes the order
        that keeps the dates closer together, with a notice.
        """
        cells = self.frame[column]
        if pd.api.types.is_datetime64_any_dtype(cells):
            return pd.to_datetime(cells, utc=True).dt.tz_localize(None).astype(STAMP)
        assume = functools.partial(journal.notify, self.name)
        try:
            stamps = read_dates(_as_text(cells), strict, day_first, assume)
        except CellError as error:
            raise self._located(error, column, _as_text(cells)) from None
        return self._series(stamps, column)

    def typed(self, column: str) -> pd.Series:
        """Numbers if the column holds nothing else, otherwise text.

        Digits that a number would lose, as in 007 or a 19-digit parcel code, make it text.
        """
        given = self.frame[column]
        if pd.api.types.is_integer_dtype(given) and (given.abs() > 2**53).any():
            return self.text(column)
        if pd.api.types.is_numeric_dtype(given):
            return self.numbers(column)
        cells = _as_text(given)
        opening = without_unit(cells[:SAMPLE_ROWS], str(column))
        if not opens_with_numbers(opening) or _holds_identifiers(cells):
            return self.text(column)
        try:
            return self.numbers(column)
        except AmbiguousError:
            raise
        except InputError:
            return self.text(column)

    @functools.cached_property
    def _folded(self) -> dict[str, str]:
        spellings = [(column, column) for column in self.columns]
        spellings += [(plain, column) for column, plain in self.plain_names.items()]
        return {fold(spelling) or spelling: column for spelling, column in reversed(spellings)}

    @functools.cached_property
    def _habits(self) -> Habits:
        step = max(len(self) * len(self.columns) // (20 * SAMPLE_ROWS), 1)
        columns = (
            _as_text(series).cast(pa.string())
            for _, series in self.frame.iloc[::step].items()
            if not pd.api.types.is_numeric_dtype(series)
        )
        cells = pa.chunked_array([c for column in columns for c in column.chunks], pa.string())
        marks = decimal_marks(pc.unique(cells))
        # A workbook's own numbers reach us with a point, whatever its text cells use.
        return Habits(marks | {"."} if self.separator == "" else marks, self.separator == ";")

    def _refuse_twin(self, column: str) -> None:
        twin = f"{column} #2"
        if twin in self.plain_names and not self.frame[twin].equals(self.frame[column]):
            raise InputError(f"{self.name} has two columns called {column!r}. Rename one.")

    def _series(self, values: object, column: str) -> pd.Series:
        return pd.Series(values, self.frame.index, name=column, copy=False)

    def _located(self, error: CellError, column: str, cells: pa.ChunkedArray) -> InputError:
        row = pc.index(trimmed(cells), error.value).as_py()
        message = f"{self.where(row)}, column {column!r}: {error.value[:60]!r} {error.problem}"
        if error.setting is None:
            return InputError(message)
        return AmbiguousError(message, error.setting, _CHOICES[error.setting])


def _as_text(series: pd.Series) -> pa.ChunkedArray:
    if series.dtype != _TEXT:
        if pd.api.types.is_float_dtype(series):
            known = series.dropna()
            if ((known % 1 == 0) & (known.abs() < 2**63)).all():
                series = series.astype("Int64")
        series = series.astype("str")
    cells = pa.array(series.array)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _holds_identifiers(cells: pa.ChunkedArray) -> bool:
    if may_hold(cells, ".") or may_hold(cells, ","):
        cells = cells[:SAMPLE_ROWS]
    else:
        cells = pc.unique(cells)
    return bool(matches(cells, _IDENTIFIER).any())
