"""Cleaning one field's records by a method chosen by name."""

from typing import Literal

import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.harvest.cleaner.default import clean_default
from yieldcast.harvest.cleaner.published import clean_published
from yieldcast.harvest.cleaner.verdicts import Verdicts

Method = Literal["default", "published"]
METHODS = {"default": clean_default, "published": clean_published}


def clean_field(
    records: pd.DataFrame, x: NDArray, y: NDArray, crop: str | None, method: Method = "default"
) -> Verdicts:
    """Judge the records of one crop on one field, which lie at `x` and `y` in metres."""
    return METHODS[method](records, x, y, crop_named(crop))
