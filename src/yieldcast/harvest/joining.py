"""Several logs as one table of records."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.harvest.logs.attributes import constant

_LABELS = ("file", "crop", "field", "machine", "load", "section")
_FIRST = ("lon", "lat", "yield_t_ha", "removed", "raw_t_ha", "file", "time", "crop", "field")


def standardised(records: pd.DataFrame, raw_t_ha: NDArray, file: str) -> pd.DataFrame:
    """A log's records with their yield in t/ha in place of what was logged."""
    records = records.drop(columns="logged")
    records["raw_t_ha"] = pd.Series(raw_t_ha, records.index, copy=False)
    return records.assign(file=constant(file, len(records)))


def join(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if len(parts) == 1:
        return parts[0].reset_index(drop=True)
    records = pd.concat(parts, ignore_index=True)
    return records.astype({label: "category" for label in _LABELS if label in records})


def with_verdicts(records: pd.DataFrame, yields: NDArray, removed: pd.Categorical) -> pd.DataFrame:
    records = records.assign(
        yield_t_ha=pd.Series(yields, copy=False), removed=removed.remove_unused_categories()
    )
    return records[[*(c for c in _FIRST if c in records), *sorted(set(records) - set(_FIRST))]]


def count_removed(removed: pd.Series | pd.Categorical) -> dict[str, int]:
    """How many records went for each reason, the commonest first."""
    reasons = pd.Categorical(removed)
    counts = zip(reasons.categories.tolist(), np.bincount(reasons.codes).tolist(), strict=False)
    return {why: count for why, count in Counter(dict(counts)).most_common() if why and count}
