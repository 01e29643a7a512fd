"""A linear model that sizes itself to its data: Bayesian ridge with an effect for each group.

Rows of one season share its luck, so five seasons of many fields say much about imagery and little
about weather. The group effect lets the fit know that. How hard to shrink and how much groups
differ are averaged over by their evidence, which needs no further split of the few rows.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

_PENALTIES = np.geomspace(0.5, 500, 13)
"""Per column: from the noise being half the signal, to there being next to no signal."""
_GROUP_SHARES = (0.0, 0.1, 0.4, 1.5)
"""The variance between groups, as a multiple of that within them."""
_FARTHEST = 4.0
"""Standard deviations beyond which a value says no more, so that one odd input cannot run away."""


class Ridge(NamedTuple):
    centre: NDArray
    spread: NDArray
    slopes: NDArray
    intercept: float

    def standardised(self, X: NDArray) -> NDArray[np.float32]:
        return _standardised(X, self.centre, self.spread)

    def predict(self, X: NDArray) -> NDArray:
        return self.standardised(X) @ self.slopes + self.intercept


def fit_ridge(X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> Ridge:
    """`weights` count independent observations."""
    centre, spread = _moments(X)
    rows = np.empty((len(X), X.shape[1] + 2), np.float32)
    rows[:, :-2], rows[:, -2], rows[:, -1] = _standardised(X, centre, spread), y - y.mean(), 1
    weighted = rows * weights[:, None].astype(np.float32)
    gram = (weighted.T @ rows).astype(float)
    sums = group_sums(weighted, groups)
    shares = _GROUP_SHARES if 1 < len(sums) < len(y) else (0.0,)
    fits = [_fits(gram, sums, share) for share in shares]
    evidence, solutions = (np.concatenate(part) for part in zip(*fits, strict=True))
    belief = np.exp(evidence - evidence.max())
    *slopes, intercept = belief @ solutions / belief.sum()
    return Ridge(centre, spread, np.array(slopes, np.float32), intercept + y.mean())


def group_sums(rows: NDArray, groups: NDArray) -> NDArray:
    members = np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))
    return (scipy.sparse.csr_array(members) @ rows).astype(float)


def _fits(gram: NDArray, sums: NDArray, share: float) -> tuple[NDArray, NDArray]:
    """Log evidence and `[*slopes, intercept]` at each penalty.

    `gram` and the groups' `sums` are of the weighted rows `[*columns, target, 1]`.
    """
    counts = sums[:, -1]
    whitened = gram - (sums.T * (share / (1 + share * counts))) @ sums
    means = whitened[-1, :-1] / whitened[-1, -1]
    centred = whitened[:-1, :-1] - np.outer(means, whitened[-1, :-1])
    scales, axes = np.linalg.eigh(centred[:-1, :-1])
    scales, reach = np.maximum(scales, 0), axes.T @ centred[:-1, -1]
    penalties = _PENALTIES[:, None] * max(len(scales), 1)
    along = reach / (scales + penalties)
    misfit = np.maximum(centred[-1, -1] - along @ reach, 1e-12)
    volume = np.log1p(scales / penalties).sum(1) + np.log1p(share * counts).sum()
    evidence = -((counts.sum() - 1) * np.log(misfit) + volume + np.log(whitened[-1, -1])) / 2
    slopes = along @ axes.T
    return evidence, np.column_stack([slopes, means[-1] - slopes @ means[:-1]])


def _moments(X: NDArray) -> tuple[NDArray, NDArray]:
    """Each column's mean and spread. A constant or empty column's spread is infinite."""
    known = np.isfinite(X)
    counts = np.maximum(known.sum(0), 1)
    centre = (np.where(known, X, 0).sum(0, dtype=float) / counts).astype(np.float32)
    departures = np.where(known, X - centre, 0)
    spread = np.sqrt(np.einsum("ij,ij->j", departures, departures) / counts)
    return centre, np.where(spread > 1e-6 * np.abs(centre), spread, np.inf).astype(np.float32)


def _standardised(X: NDArray, centre: NDArray, spread: NDArray) -> NDArray[np.float32]:
    scores = X - centre
    scores /= spread
    scores[np.isnan(scores)] = 0
    return np.clip(scores, -_FARTHEST, _FARTHEST, out=scores)
