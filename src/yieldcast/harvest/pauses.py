"""Which pauses in the records part one harvest from the next."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named

RAIN_DAYS = 10
"""Weather can stop one harvest for about this long."""
REGROWTH_DAYS = 14
"""After a longer pause, grass is being cut anew."""
MONTHS_APART_DAYS = 60
"""After a longer pause, any crop's records are of another harvest."""


def regrows(crop: str | None) -> bool:
    """Whether a season's yield is the sum of several cuts."""
    return crop_named(crop).family == "grass"


def runs_of_days(time: pd.Series, pause_days: int) -> tuple[NDArray[np.int64], NDArray]:
    """Each time's number among the runs with no longer pause, or -1; and each run's first day."""
    days = time.to_numpy().astype("datetime64[D]").view(np.int64)
    distinct = np.sort(pd.unique(days[time.notna()]))
    firsts = distinct[np.diff(distinct, prepend=-np.inf) > pause_days]
    return np.searchsorted(firsts, days, "right") - 1, firsts.astype("datetime64[D]")
