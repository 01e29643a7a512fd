"""The compiled loops of `nearby`. Each fills `out` for the records in the cells of its `job`."""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

ROW = 1 << 31
"""A cell's key is its row times this, plus its column."""
_SAMPLES_ACROSS = 10
_SUM_OF_BYTES = np.uint64(0x0101010101010101)

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Cells(NamedTuple):
    keys: NDArray
    """Of the occupied cells, ascending."""
    edges: NDArray
    """Where each cell's records begin in the sorted arrays."""
    order: NDArray
    """Each sorted record's own index."""
    x: NDArray
    y: NDArray
    radius: float


@compiled
def _around(cell: int, keys: NDArray, edges: NDArray) -> NDArray:
    """The places in the sorted arrays of the records in `cell` and in the eight around it."""
    runs = np.empty((3, 2), np.int64)
    for row in range(3):
        middle = keys[cell] + (row - 1) * ROW
        runs[row, 0] = edges[np.searchsorted(keys, middle - 1)]
        runs[row, 1] = edges[np.searchsorted(keys, middle + 2)]
    places, count = np.empty((runs[:, 1] - runs[:, 0]).sum(), np.int64), 0
    for row in range(3):
        for place in range(runs[row, 0], runs[row, 1]):
            places[count] = place
            count += 1
    return places


@compiled
def quartiles(job: NDArray, cells: Cells, out: NDArray, values: NDArray) -> None:
    """A cell's candidates are sorted by value once; any record's neighbours are then in order."""
    _, edges, order, x, y, radius = cells
    for cell in job:
        near = _around(cell, cells.keys, edges)
        near = near[np.isfinite(values[near])]
        near = near[np.argsort(values[near])]
        near_x, near_y, ascending = x[near], y[near], values[near]
        # Flags are bytes, set without a branch and counted eight at a time.
        words = np.zeros(len(near) // 8 + 1, np.uint64)
        inside, before = words.view(np.uint8), np.zeros(len(words) + 1, np.int64)
        for i in range(edges[cell], edges[cell + 1]):
            own_x, own_y, count = x[i], y[i], 0
            for j in range(len(near)):
                inside[j] = (near_x[j] - own_x) ** 2 + (near_y[j] - own_y) ** 2 <= radius**2
            for word in range(len(words)):
                count += int((words[word] * _SUM_OF_BYTES) >> np.uint64(56))
                before[word + 1] = count
            for quarter in range(3):
                out[order[i], quarter] = _quantile(ascending, inside, before, (quarter + 1) / 4)
            out[order[i], 3] = count


@compiled
def _quantile(ascending: NDArray, inside: NDArray, before: NDArray, share: float) -> float:
    """Of the values flagged `inside`, of which `before` counts those before each eighth."""
    if before[-1] == 0:
        return np.nan
    place = share * (before[-1] - 1)
    below = int(place)
    word = np.searchsorted(before, below, side="right") - 1
    at, passed = 8 * word, before[word] + inside[8 * word]
    while passed <= below:
        at += 1
        passed += inside[at]
    low, part = ascending[at], place - below
    if part == 0:
        return low
    at += 1
    while not inside[at]:
        at += 1
    high = ascending[at]
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


@compiled
def nearest(job: NDArray, cells: Cells, out: NDArray, travelled: NDArray, index: NDArray) -> None:
    _, edges, order, x, y, radius = cells
    for cell in job:
        near = _around(cell, cells.keys, edges)
        for i in range(edges[cell], edges[cell + 1]):
            best, least = -1, radius**2
            for j in near:
                square = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2
                if square < least and abs(travelled[j] - travelled[i]) > 2 * radius:
                    best, least = index[j], square
            out[order[i]] = best


@compiled
def covered(
    job: NDArray,
    cells: Cells,
    out: NDArray,
    east: NDArray,
    north: NDArray,
    length: NDArray,
    width: NDArray,
    travelled: NDArray,
    moment: NDArray,
    clock: NDArray,
) -> None:
    hit = np.empty(_SAMPLES_ACROSS, np.bool_)
    _, edges, order, x, y, radius = cells
    for cell in job:
        near = _around(cell, cells.keys, edges)
        for i in range(edges[cell], edges[cell + 1]):
            hit[:] = False
            for j in near:
                later = moment[j] >= moment[i] and clock[j] == clock[i]
                if later or abs(travelled[j] - travelled[i]) < radius:
                    continue
                # Record i's centre, and its header as a vector, along and across record j.
                along = (x[i] - x[j]) * east[j] + (y[i] - y[j]) * north[j]
                bar_along = width[i] * (north[i] * east[j] - east[i] * north[j])
                if 2 * abs(along) > length[j] + abs(bar_along):
                    continue
                across = (x[i] - x[j]) * north[j] - (y[i] - y[j]) * east[j]
                bar_across = width[i] * (north[i] * north[j] + east[i] * east[j])
                for sample in range(_SAMPLES_ACROSS):
                    part = (sample + 0.5) / _SAMPLES_ACROSS - 0.5
                    hit[sample] |= (2 * abs(along + part * bar_along) <= length[j]) & (
                        2 * abs(across + part * bar_across) < width[j]
                    )
            out[order[i]] = hit.sum() / _SAMPLES_ACROSS
