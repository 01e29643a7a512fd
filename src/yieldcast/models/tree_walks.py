"""Compiled walks through trees: predictions, and exact path-dependent SHAP values.

Say that a share `z` of the training rows meets a path's conditions on one feature, and that `o` is
1 if the row to explain meets them and 0 if not. With F(t) = z (1 - t) + o t, the path's leaf gives
that feature

    value * (o - z) * the integral over 0 < t < 1 of the product of the other features' F(t),

because Shapley's weights are values of the beta function. The integrand is a polynomial, so a few
Gauss-Legendre points give the integral exactly. Products run down the tree and sums run back up,
which visits each node once, and has no branch on the row: a block of rows goes through together in
the processor's vector lanes.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numpy.typing import NDArray

from yieldcast.core.workers import CORES
from yieldcast.models.trees import LEAF, Trees

_BLOCK_ROWS = 256
# Fused multiply-adds only: the other fast-math liberties would lose NaN.
_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")


def predict(trees: Trees, X: NDArray[np.float32], threads: int | None = None) -> NDArray:
    return _in_parts(lambda part: _predict(trees, part), X, threads)


def shap_values(trees: Trees, X: NDArray[np.float32], threads: int | None = None) -> NDArray:
    """Rows by features, with the trees' expected value as one more column."""
    depth, expected = _depth_and_expectation(trees)
    degree = min(depth, X.shape[1])
    points, weights = np.polynomial.legendre.leggauss(max((degree + 1) // 2, 1))
    values = _in_parts(
        lambda part: _shap_values(trees, part, depth, (points + 1) / 2, weights / 2), X, threads
    )
    values[:, -1] = expected
    return values


def _in_parts(work: Callable[[NDArray], NDArray], X: NDArray, threads: int | None) -> NDArray:
    count = max(min(threads or CORES, len(X) // _BLOCK_ROWS), 1)
    parts = np.array_split(np.require(X, np.float32, ["C", "W"]), count)
    with ThreadPoolExecutor(count) as pool:
        return np.concatenate(list(pool.map(work, parts)))


@_compiled
def _goes_left(value: float, threshold: float, gap_goes_left: bool) -> bool:
    return (value < threshold) | (gap_goes_left & np.isnan(value))


@_compiled
def _predict(trees: Trees, X: NDArray) -> NDArray:
    totals = np.zeros(len(X))
    for root in trees.roots:
        for row in range(len(X)):
            node = root
            while trees.left[node] != LEAF:
                value = X[row, trees.feature[node]]
                left = _goes_left(value, trees.threshold[node], trees.gap_goes_left[node])
                node = trees.left[node] if left else trees.right[node]
            totals[row] += trees.value[node]
    return totals


@_compiled
def _depth_and_expectation(trees: Trees) -> tuple[int, float]:
    deepest, expected = 0, 0.0
    waiting = [(root, 0, 1.0) for root in trees.roots]
    while waiting:
        node, depth, share = waiting.pop()
        if trees.left[node] == LEAF:
            deepest, expected = max(deepest, depth), expected + share * trees.value[node]
        else:
            for child in (trees.left[node], trees.right[node]):
                waiting.append((child, depth + 1, share * trees.cover[child] / trees.cover[node]))
    return deepest, expected


@_compiled
def _shap_values(trees: Trees, X: NDArray, depth: int, t: NDArray, weight: NDArray) -> NDArray:
    values = np.zeros((len(X), X.shape[1] + 1))
    for start in range(0, len(X), _BLOCK_ROWS):
        block = np.ascontiguousarray(X[start : start + _BLOCK_ROWS].T)
        values[start : start + _BLOCK_ROWS, :-1] = _shap_block(trees, block, depth, t, weight).T
    return values


@_compiled
def _shap_block(trees: Trees, X: NDArray, depth: int, t: NDArray, weight: NDArray) -> NDArray:
    """SHAP values for `X`, both features by rows. Each array below has an entry a level."""
    levels, rows = depth + 1, X.shape[1]
    path, children_done = np.zeros(levels, np.int32), np.zeros(levels, np.int32)
    earlier = np.zeros(levels, np.int32)  # The last level above that the same feature led to, or 0.
    z, o = np.ones(levels), np.ones((levels, rows))
    product, below = np.ones((levels, len(t), rows)), np.zeros((levels, len(t), rows))
    values = np.zeros(X.shape)
    for root in trees.roots:
        level, path[0], children_done[0] = 0, root, 0
        while True:
            node = path[level]
            if trees.left[node] != LEAF and children_done[level] < 2:
                left = children_done[level] == 0
                children_done[level] += 1
                level += 1
                child = trees.left[node] if left else trees.right[node]
                feature, before = trees.feature[node], level - 1
                while before and trees.feature[path[before - 1]] != feature:
                    before -= 1
                path[level], children_done[level], earlier[level] = child, 0, before
                share = trees.cover[child] / trees.cover[node]
                z[level] = z[before] * share
                threshold, gap_goes_left = trees.threshold[node], trees.gap_goes_left[node]
                for row in range(rows):
                    met = _goes_left(X[feature, row], threshold, gap_goes_left) == left
                    o[level, row] = o[before, row] * met
                value = trees.value[child] if trees.left[child] == LEAF else 0.0
                _descend(product, below, z, o, level, before, share, value, t)
            elif level:
                feature = trees.feature[path[level - 1]]
                _ascend(values, feature, below, z, o, level, earlier[level], t, weight)
                level -= 1
            else:
                break
    return values


@_compiled
def _descend(
    product: NDArray,
    below: NDArray,
    z: NDArray,
    o: NDArray,
    level: int,
    before: int,
    share: float,
    value: float,
    t: NDArray,
) -> None:
    """Swap the feature's earlier F for its new one in the product, and start the sum below."""
    for point in range(len(t)):
        earlier = z[before] * (1 - t[point]) + t[point]
        # The new F over the old is `share` for a row that had already left the path.
        if_on_path = z[level] * (1 - t[point]) / earlier - share
        if_still = t[point] / earlier
        for row in range(o.shape[1]):
            ratio = share + o[before, row] * if_on_path + o[level, row] * if_still
            updated = product[level - 1, point, row] * ratio
            product[level, point, row] = updated
            below[level, point, row] = updated * value


@_compiled
def _ascend(
    values: NDArray,
    feature: int,
    below: NDArray,
    z: NDArray,
    o: NDArray,
    level: int,
    before: int,
    t: NDArray,
    weight: NDArray,
) -> None:
    """Credit the feature with the change in (o - z) / F at this level, for all leaves below."""
    for point in range(len(t)):
        missed = -1 / (1 - t[point])
        earlier = (1 - z[before]) / (z[before] * (1 - t[point]) + t[point])
        met = (1 - z[level]) / (z[level] * (1 - t[point]) + t[point])
        if_on_path, if_still = weight[point] * (missed - earlier), weight[point] * (met - missed)
        for row in range(o.shape[1]):
            total = below[level, point, row]
            values[feature, row] += total * (o[before, row] * if_on_path + o[level, row] * if_still)
            below[level - 1, point, row] += total
