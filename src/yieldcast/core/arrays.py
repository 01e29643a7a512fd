"""A table as plain arrays, for inner loops that are so brief that pandas would be most of them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Arrays(dict[str, NDArray]):
    """Columns of one length, by name."""

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        return cls({str(name): column.to_numpy() for name, column in table.items()})

    @classmethod
    def stacked(cls, parts: Sequence["Arrays"]) -> Self:
        return cls({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    @property
    def rows(self) -> int:
        return len(next(iter(self.values()), ()))

    def at(self, rows: NDArray) -> Self:
        """The rows at these positions, or where this mask is true."""
        return type(self)({name: column[rows] for name, column in self.items()})

    def assign(self, **columns: NDArray) -> Self:
        return type(self)({**self, **columns})
