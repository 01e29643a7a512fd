"""Cleaning one field's records by a method chosen by name."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.settings.harvest import Method
from yieldcast.harvest.cleaner.default import clean_default
from yieldcast.harvest.cleaner.published import clean_published
from yieldcast.harvest.cleaner.verdicts import Verdicts

_METHODS = {"default": clean_default, "published": clean_published}


def clean_field(
    records: pd.DataFrame, x: NDArray, y: NDArray, crop: str | None, method: Method = "default"
) -> Verdicts:
    """Judge the `raw_t_ha` of one crop on one field, whose records lie at `x` and `y` in metres."""
    return _METHODS[method](records, x, y, crop_named(crop))


def repeated(records: pd.DataFrame) -> NDArray[np.bool_]:
    """The records that an earlier file holds too, to within the rounding of an export."""
    files = pd.factorize(records["file"])[0]
    if not files.any():
        return np.zeros(len(records), np.bool_)
    facts = records[["lon", "lat", "raw_t_ha"]].round({"lon": 6, "lat": 6, "raw_t_ha": 2})
    if "time" in records and not records["time"].hasnans:
        facts["day"] = records["time"].dt.normalize()
    same = pd.factorize(pd.util.hash_pandas_object(facts, index=False))[0]
    again = files != pd.Series(files).groupby(same).transform("min").to_numpy()
    # A copy repeats records in a row. One alone is two harvests that happen to agree.
    return again & (np.r_[again[1:], False] | np.r_[False, again[:-1]])
