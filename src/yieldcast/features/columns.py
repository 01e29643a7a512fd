"""Users' own columns as numbers that a learner can take."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_CATEGORIES = 40
_THE_MODELS_OWN = ("history", "recent history", "trend", "neighbours", "(base)")


def feature_name(column: str, taken: Collection[str] = ()) -> str:
    """A name for a user's column that cannot be mistaken for a feature of yieldcast's own."""
    name = column.replace(" = ", "=").replace("@", " at ")
    return f"{name} (column)" if name in _THE_MODELS_OWN or name in taken else name


def numeric_columns(
    table: pd.DataFrame, teaching: NDArray[np.bool_], learned: Sequence[str] | None = None
) -> pd.DataFrame:
    """Numbers as they are; text as a column "NAME = VALUE" for each of its common values.

    The values come from the `teaching` rows, or from the columns that a saved model `learned`.
    A value seen once, such as an identifier, can teach nothing.
    """
    columns: dict[str, object] = {}
    for name, cells in table.items():
        prefix = f"{name} = "
        saved = [c.removeprefix(prefix) for c in learned or () if c.startswith(prefix)]
        if not saved and (pd.api.types.is_numeric_dtype(cells) or cells.isna().all()):
            values = cells.to_numpy(np.float32, na_value=np.nan)
            columns[str(name)] = np.where(np.isinf(values), np.nan, values)
            continue
        text = cells.astype("str").str.casefold()
        for value in _common(text[teaching]) if learned is None else saved:
            columns[prefix + value] = (text == value).where(text.notna()).astype(np.float32)
    return pd.DataFrame(columns, table.index)


def _common(text: pd.Series) -> list[str]:
    counts = text.value_counts().sort_index()
    return sorted(counts[counts > 1].nlargest(_MOST_CATEGORIES).index)
