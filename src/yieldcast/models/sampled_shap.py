"""SHAP values for any model, by sampling the orders in which features are revealed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_MOST_REFERENCES = 16
_STEPS_A_ROW = 256
"""References times features. A row costs twice this many predictions."""


def reference_rows(X: NDArray, y: NDArray) -> NDArray:
    """A few rows that stand for `X`: spread over the range of `y`, and moved onto its mean."""
    count = int(np.clip(_STEPS_A_ROW // X.shape[1], 1, min(_MOST_REFERENCES, len(X))))
    places = ((np.arange(count) + 0.5) * len(X) / count).astype(int)
    rows = X[np.argsort(y, kind="stable")[places]]
    return rows - rows.mean(axis=0) + X.mean(axis=0)


def sampled_shap(
    predict: Callable[[NDArray], NDArray], X: NDArray, references: NDArray, seed: int = 0
) -> NDArray[np.float64]:
    """Rows by features, with the base as one more column. A row adds up to its prediction.

    From each reference, the row's features are revealed in a random order and in its reverse.
    That pair is exact for effects of one or two features; larger interactions are estimated.
    """
    rows, features = X.shape
    values, rng = np.zeros((rows, features + 1)), np.random.default_rng(seed)
    for reference, start in zip(references, predict(references), strict=True):
        order = rng.permutation(features)
        for walk in (order, order[::-1]):
            mixed, before = np.tile(reference, (rows, 1)), start
            values[:, -1] += start
            for feature in walk:
                mixed[:, feature] = X[:, feature]
                after = predict(mixed)
                values[:, feature] += after - before
                before = after
    return values / (2 * len(references))
