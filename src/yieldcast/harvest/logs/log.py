"""A combine log in yieldcast's own columns, and how it was read."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.settings.harvest import Basis

_PATCH_DEGREES = 0.01
_BASES = {
    "standard": "at standard moisture already",
    "wet": "wet, and shrunk to standard moisture where the crop and its moisture are known",
    "dry-matter": "dry matter, brought to standard moisture",
}


@dataclass(frozen=True)
class Reading:
    """How a file was understood, as plain values."""

    file: str
    layout: str
    records: int
    column: str
    unit: str
    unit_why: str
    basis: Basis
    basis_why: str
    crs: str
    crops: list[str] = field(default_factory=list)
    first_day: dt.date | None = None
    last_day: dt.date | None = None
    date_doubt: str | None = None
    """Why day and month may be the wrong way round."""
    other_columns: dict[str, str] = field(default_factory=dict)
    """By role, the other columns that were used."""

    def describe(self) -> dict[str, str]:
        """The same in plain words, by topic."""
        days = " to ".join(dict.fromkeys(str(day) for day in (self.first_day, self.last_day)))
        return {
            "layout": f"{self.layout}, {self.records:,} records",
            "yield": f"{self.column}, in {self.unit} ({self.unit_why})",
            "moisture": f"{_BASES[self.basis]} ({self.basis_why})",
            "positions": self.crs,
            "crop": ", ".join(self.crops) or "not named",
            "dates": days if self.first_day else "none",
            "also read": ", ".join(f"{k} from {v}" for k, v in self.other_columns.items())
            or "none",
        }


@dataclass(frozen=True, eq=False)
class Log:
    """`records` has `lon`, `lat` and `logged`, in the file's order, and what else the file has.

    `logged` is in t/ha, or in bu/ac where that is the file's unit, at the file's moisture basis.
    The crop settles both, and in a project it may come from the boundary.
    """

    reading: Reading
    records: pd.DataFrame

    def patches(self) -> NDArray[np.float64]:
        """Rows of left, bottom, right and top that hold every record, and little other ground.

        One box round all would take in every field on the way to a stray position.
        """
        points = np.column_stack([self.records["lon"], self.records["lat"]])
        points = points[~np.isnan(points[:, 0])]
        cells = np.floor(points / _PATCH_DEGREES) @ [1, 1e6]
        order = np.argsort(cells, kind="stable")
        points, starts = points[order], np.flatnonzero(np.diff(cells[order], prepend=np.inf))
        return np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
