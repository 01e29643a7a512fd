"""Searches among nearby records, compiled and threaded.

Records are sorted into square cells, row by row. The cells around any one are then a few runs of
the sorted arrays, and only occupied cells take memory, however far a stray position lies.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.workers import CORES

_RECORDS_A_JOB, _MOST_JOBS = 20_000, 64
_SLACK_M = 1e-6  # So that a record exactly on the radius stays inside after reprojection.


def local_quartiles(x: NDArray, y: NDArray, values: NDArray, radius: float) -> NDArray:
    """For each record, the three quartiles and the count of the values within `radius`.

    A record is its own neighbour. NaN values are left out, though their records get an answer.
    Quartiles are interpolated linearly, to the last bit as NumPy does it.
    """
    radius += _SLACK_M
    return _search("quartiles", np.empty((len(x), 4)), x, y, (values,), radius)


def nearest_across(x: NDArray, y: NDArray, travelled: NDArray, radius: float) -> NDArray[np.int32]:
    """The index of the nearest record on another pass within `radius`, or -1."""
    columns = travelled, np.arange(len(x), dtype=np.int32)
    return _search("nearest", np.empty(len(x), np.int32), x, y, columns, radius)


def covered_share(
    x: NDArray,
    y: NDArray,
    heading: tuple[NDArray, NDArray],
    size: tuple[NDArray, NDArray],
    travelled: NDArray,
    moment: NDArray,
    clock: NDArray,
    among: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """The share of each record's width in the footprint of an earlier one, `among` some.

    A footprint is a rectangle of `size` (length, width) along the unit vector `heading`. Moments
    are compared only on one `clock`: a record on another may be earlier, and counts as such.
    """
    reach = float(
        np.hypot(np.percentile(size[0][among], 99) / 2, np.percentile(size[1][among], 99))
    )
    columns = *heading, *size, travelled, moment, clock
    return _search("covered", np.zeros(len(x), np.float32), x, y, columns, max(reach, 1), among)


def _search(
    kernel: Literal["quartiles", "nearest", "covered"],
    out: NDArray,
    x: NDArray,
    y: NDArray,
    columns: tuple[NDArray, ...],
    radius: float,
    among: NDArray[np.bool_] | None = None,
) -> NDArray:
    """Run `kernel` on every cell, of side `radius`. It fills `out` in the records' own order."""
    from yieldcast.harvest.cleaner import kernels  # Numba is slow to load, and a rerun needs none.

    if not len(x):
        return out
    row = kernels.ROW
    cells = ((y - y.min()) / radius).astype(np.int64) * row
    cells += ((x - x.min()) / radius).astype(np.int64)
    order = np.argsort(cells, kind="stable")
    order = order if among is None else order[among[order]]
    cells = cells[order]
    edges = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1], True])
    keys = cells[edges[:-1]]
    del cells

    def run(job: NDArray) -> None:
        """Only the rows of cells that the job reaches are copied, which keeps memory low."""
        first, stop = np.searchsorted(keys, [keys[job[0]] - row - 1, keys[job[-1]] + row + 2])
        rows, own_edges = order[edges[first] : edges[stop]], edges[first : stop + 1] - edges[first]
        near = kernels.Cells(keys[first:stop], own_edges, rows, x[rows], y[rows], float(radius))
        getattr(kernels, kernel)(job - first, near, out, *(column[rows] for column in columns))

    jobs = min(len(x) // _RECORDS_A_JOB + 1, _MOST_JOBS, len(keys))
    if jobs == 1:
        run(np.arange(len(keys)))
        return out
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run, np.array_split(np.arange(len(keys)), jobs)))
    return out
