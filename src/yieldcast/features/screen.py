"""The screen over time for the cloud and shadow that masks miss."""

import numpy as np
from numpy.typing import NDArray

from yieldcast.imagery.series import Series

NEVER = np.iinfo(np.int32).max
_BRIGHTEST_CLEAR_BLUE = 0.2


def doubted_from(series: Series, inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    """For each day, row and column: from which day on that observation is not to be trusted.

    Days count from 1970, and NEVER marks a sound observation. A verdict rests only on scenes up
    to its own day, so one screen serves every horizon without looking past it.
    """
    own_day = series.days.astype(np.int32)[:, None, None]
    return np.where(series.band("B02") > _BRIGHTEST_CLEAR_BLUE, own_day, NEVER).astype(np.int32)
