"""Users' own columns as numbers that a learner can take."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_CATEGORIES = 40


def numeric_columns(table: pd.DataFrame, teaching: NDArray[np.bool_]) -> pd.DataFrame:
    """Numbers as they are; text as a column "NAME = VALUE" for each of its common values.

    The values come from the `teaching` rows, or from all rows where there are none of those, as
    with a saved model. A value seen once, such as an identifier, can teach nothing.
    """
    columns: dict[str, object] = {}
    for name, cells in table.items():
        if pd.api.types.is_numeric_dtype(cells) or cells.isna().all():
            values = cells.to_numpy(np.float32, na_value=np.nan)
            columns[str(name)] = np.where(np.isinf(values), np.nan, values)
            continue
        text = cells.astype("str").str.casefold()
        counts = text[teaching].value_counts().sort_index()
        common = counts[counts > 1].nlargest(_MOST_CATEGORIES).index
        for value in sorted(common if teaching.any() else text.dropna().unique()):
            columns[f"{name} = {value}"] = (text == value).where(text.notna()).astype(np.float32)
    return pd.DataFrame(columns, table.index)
