"""Gap filling that never looks past a cut."""

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(cache=True, nogil=True)
def fill_gaps(values: NDArray, until: NDArray, days: NDArray, wanted: NDArray, cut: int) -> NDArray:
    """Pixels by signals by `wanted` days, from `values` of pixels by `days` by signals.

    Only days up to `cut` count, and only where `until` (pixels by days) lies beyond it. Between two
    of them the value is linear; before the first and after the last it stays level.
    """
    pixels, _, signals = values.shape
    filled = np.full((pixels, signals, len(wanted)), np.nan, np.float32)
    usable = np.empty(len(days), np.intp)
    for pixel in range(pixels):
        count = 0
        for day in range(len(days)):
            if days[day] <= cut < until[pixel, day]:
                usable[count] = day
                count += 1
        after = 0
        for step in range(len(wanted) if count else 0):
            while after < count - 1 and days[usable[after]] < wanted[step]:
                after += 1
            late, early = usable[after], usable[max(after - 1, 0)]
            share = min((wanted[step] - days[early]) / max(days[late] - days[early], 1), 1.0)
            for signal in range(signals):
                first, last = values[pixel, early, signal], values[pixel, late, signal]
                if np.isnan(first) or np.isnan(last):
                    filled[pixel, signal, step] = last if np.isnan(first) else first
                else:
                    filled[pixel, signal, step] = first + share * (last - first)
    return filled
