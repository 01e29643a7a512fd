"""A table as it was read, whose columns are found by name and typed when asked for."""

from dataclasses import dataclass

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.names import fold

_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")


@dataclass(frozen=True)
class Table:
    """Cells of a text file stay text until asked for, so that the field "007" keeps its zeros."""

    name: str
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, *names: str) -> str | None:
        """The column with the first of `names` that is there, in any case or punctuation."""
        folded = {fold(column): column for column in reversed(self.columns)}
        exact = {column: column for column in self.columns}
        matches = (exact.get(name) or folded.get(fold(name)) for name in names)
        return next((column for column in matches if column), None)

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            raise InputError(
                f"{self.name} has no column {names[0]!r}. It has: {', '.join(self.columns)}."
            )
        return column

    def text(self, column: str) -> pd.Series:
        """Trimmed text, missing where empty. A whole number has no decimal point."""
        cells = self.frame[column]
        if pd.api.types.is_float_dtype(cells) and (cells.dropna() % 1 == 0).all():
            cells = cells.astype("Int64")
        text = cells.astype("str").str.strip()
        return text.mask(text == "")

    def numbers(self, column: str) -> pd.Series:
        """Floats, NaN where missing. Anything else in the column is an error."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.astype(float)
        text = self.text(column).str.replace(",", ".", regex=False)
        try:
            return (
                text.mask(text.str.lower().isin(_MISSING)).astype("float64[pyarrow]").astype(float)
            )
        except ValueError as error:
            raise InputError(f"{self.name}, column {column!r}: {error}") from None

    def dates(self, column: str) -> pd.Series:
        """Time stamps with no zone, NaT where missing."""
        cells = self.frame[column]
        if pd.api.types.is_datetime64_any_dtype(cells):
            return cells.dt.tz_localize(None)
        text = self.text(column)
        dotted = pd.to_datetime(text, format="%d.%m.%Y", errors="coerce")
        return dotted.fillna(pd.to_datetime(text, format="ISO8601", errors="coerce"))

    def typed(self, column: str) -> pd.Series:
        """Numbers if the column holds nothing else, otherwise text."""
        try:
            return self.numbers(column)
        except InputError:
            return self.text(column)
