"""A linear model that sizes itself to its data: Bayesian ridge with an effect for each group.

Rows of one season share its luck, so five seasons of many fields say much about imagery and little
about weather. The group effect lets the fit know that. How hard to shrink and how much groups
differ are averaged over by their evidence, which needs no further split of the few rows.
"""

from typing import NamedTuple

import numba
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

_PENALTIES = np.geomspace(0.5, 500, 13)
"""Per column: from the noise being half the signal, to there being next to no signal."""
_GROUP_SHARES = (0.0, 0.1, 0.4, 1.5)
"""The variance between groups, as a multiple of that within them."""
_FARTHEST = np.float32(4)
"""Standard deviations beyond which a value says no more, so that one odd input cannot run away."""


class Ridge(NamedTuple):
    centre: NDArray
    spread: NDArray
    slopes: NDArray
    intercept: float

    def standardised(self, X: NDArray) -> NDArray[np.float32]:
        scores = np.empty(X.shape, np.float32)
        _standardise(_row_major(X), self.centre, self.spread, scores)
        return scores

    def predict(self, X: NDArray) -> NDArray:
        return self.standardised(X) @ self.slopes + self.intercept


def fit_ridge(X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> Ridge:
    """`weights` count independent observations."""
    X = _row_major(X)
    centre, spread = _moments(X)
    roots = np.sqrt(weights).astype(np.float32)
    rows = np.empty((len(X), X.shape[1] + 2), np.float32)
    _standardise(X, centre, spread, rows)
    rows[:, -2], rows[:, -1] = y - y.mean(), 1
    rows *= roots[:, None]
    if len(X) < X.shape[1]:  # The slopes lie in the span of the few rows, which is quick to search.
        axes, along = np.linalg.qr(rows[:, :-2].T)
        rows = np.column_stack([along.T, rows[:, -2:]])
    else:
        axes = np.eye(X.shape[1])
    gram, sums = (rows.T @ rows).astype(float), group_sums(rows, groups, roots)
    groups_differ = (
        1 < len(sums) < len(y) and np.abs(sums[:, -2] / sums[:, -1]).max() > y.std() / 1e3
    )
    penalties = _PENALTIES[:, None] * max(X.shape[1], 1)
    fits = [_fits(gram, sums, s, penalties) for s in (_GROUP_SHARES if groups_differ else (0.0,))]
    evidence, solutions = (np.concatenate(part) for part in zip(*fits, strict=True))
    belief = np.exp(evidence - evidence.max())
    solution = belief @ solutions / belief.sum()
    return Ridge(centre, spread, (axes @ solution[:-1]).astype(np.float32), solution[-1] + y.mean())


def group_sums(rows: NDArray, groups: NDArray, weights: NDArray) -> NDArray:
    members = scipy.sparse.csc_array((weights, groups, np.arange(len(groups) + 1)))
    return (members @ rows).astype(float)


def _fits(
    gram: NDArray, sums: NDArray, share: float, penalties: NDArray
) -> tuple[NDArray, NDArray]:
    """Log evidence and `[*slopes, intercept]` at each penalty.

    `gram` and the groups' `sums` are of the weighted rows `[*columns, target, 1]`.
    """
    counts = sums[:, -1]
    whitened = gram - (sums.T * (share / (1 + share * counts))) @ sums
    means = whitened[-1, :-1] / whitened[-1, -1]
    centred = whitened[:-1, :-1] - np.outer(means, whitened[-1, :-1])
    scales, axes = np.linalg.eigh(centred[:-1, :-1])
    scales, reach = np.maximum(scales, 0), axes.T @ centred[:-1, -1]
    along = reach / (scales + penalties)
    misfit = np.maximum(centred[-1, -1] - along @ reach, 1e-12)
    volume = np.log1p(scales / penalties).sum(1) + np.log1p(share * counts).sum()
    evidence = -((counts.sum() - 1) * np.log(misfit) + volume + np.log(whitened[-1, -1])) / 2
    slopes = along @ axes.T
    return evidence, np.column_stack([slopes, means[-1] - slopes @ means[:-1]])


def _row_major(X: NDArray) -> NDArray:
    """The one kind of array that the kernels see, so that each is compiled once."""
    view = np.ascontiguousarray(X).view()
    view.flags.writeable = False
    return view


@numba.njit(cache=True, nogil=True)
def _moments(X: NDArray) -> tuple[NDArray, NDArray]:
    """Each column's mean and spread, past its gaps. A constant one's spread is infinite."""
    counts, sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value = X[row, column]
            known = np.float64(value) if value == value else 0.0
            counts[column] += value == value
            sums[column] += known
            squares[column] += known * known
    centre = sums / np.maximum(counts, 1)
    spread = np.sqrt(np.maximum(squares / np.maximum(counts, 1) - centre**2, 0))
    spread[spread <= 1e-6 * np.abs(centre)] = np.inf
    return centre.astype(np.float32), spread.astype(np.float32)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _standardise(X: NDArray, centre: NDArray, spread: NDArray, out: NDArray) -> None:
    """Standard scores into the first columns of `out`. A gap scores as usual."""
    for row in range(len(X)):
        for column in range(len(centre)):
            score = (X[row, column] - centre[column]) / spread[column]
            out[row, column] = max(min(score, _FARTHEST), -_FARTHEST) if score == score else 0
