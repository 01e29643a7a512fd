"""Columns, such as production, that are known only once the yield is. They must teach nothing."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.journal import notify

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 20, 200, 300
_ROUNDING = 0.03
"""Most rows agree to this share of the target's own spread where a column is the target retold."""


def giveaways(cells: pd.DataFrame, target: pd.Series, name: str) -> list[str]:
    """What the rows to forecast hold will be known in time. With no such rows, arithmetic tells."""
    blank = target.isna().to_numpy()
    if blank.any():
        found = [c for c in cells if cells[c][blank].isna().all() and cells[c].notna().any()]
        why = f"no row to forecast has {', '.join(found)}"
    else:
        found = _retelling(cells.select_dtypes("number"), target)
        why = f"the target can be worked out from {', '.join(found)}"
    if found:
        notify(name, f"{why}, so the model does without.")
    return found


def _retelling(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """The columns that are the target in another unit, or the target times another column."""
    rows = np.flatnonzero(target > 0)
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    if len(rows) < _FEWEST_ROWS:
        return []
    sample = numbers.iloc[rows].astype(float)
    logs = np.log(sample.where(sample > 0).dropna(axis=1, thresh=int(0.9 * len(rows))))
    logs, wanted = logs.iloc[:, :_MOST_COLUMNS], np.log(target.to_numpy(float)[rows])[:, None]
    factors = np.column_stack([np.zeros(len(rows)), logs]) + wanted
    limit = _ROUNDING * _spread(wanted)[0]
    return [name for name in logs if (_spread(logs[[name]].to_numpy() - factors) < limit).any()]


def _spread(columns: NDArray) -> NDArray:
    """How far apart three quarters of each column's neighbouring rows lie. A gap counts as far."""
    steps = np.sort(np.abs(np.diff(columns, axis=0)), axis=0)
    return steps[len(steps) * 3 // 4]
