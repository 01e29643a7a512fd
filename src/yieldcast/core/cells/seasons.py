"""A column of seasons, as harvest years."""

import re

import numpy as np
import pandas as pd

from yieldcast.core.cells.text import MISSING
from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.table import Table

_SEASON = re.compile(r"(?:[^\d]*\s)?(\d{4})(?:[.,]0+|\s*[-/\N{EN DASH}]\s*(\d{4}|\d\d))?")
_AS_A_NUMBER = r"^([12])[.,\s](\d{3})(?:0*[eE]\+0*3)?$"
"""As a spreadsheet may format a year: 2,024 or 2.024E+03."""


def read_seasons(table: Table, column: str) -> pd.Series:
    """NaN where a cell gives none."""
    written = table.text(column)
    written = written.mask(written.str.lower().isin(MISSING))
    years = written.map({text: _harvest_year(text) for text in written.dropna().unique()})
    years = years.astype(float)
    wrong = written.notna() & ~years.between(FIRST_YEAR, LAST_YEAR)
    table.refuse(wrong, "is not a season. Write its harvest year, such as 2024.", column)
    return years


def _harvest_year(text: str) -> float:
    """2024 for "2024", "Harvest 2024" and "2023/24"."""
    match = _SEASON.fullmatch(re.sub(_AS_A_NUMBER, r"\1\2", text))
    if match is None:
        return np.nan
    if match[2] is None:
        return int(match[1])
    following = int(match[1]) + 1
    return following if str(following).endswith(match[2]) else np.nan
