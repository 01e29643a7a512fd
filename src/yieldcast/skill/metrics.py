"""The one set of scores. Each is NaN where it is undefined, never an error."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray


def r2(observed: NDArray, predicted: NDArray) -> float:
    spread = observed.var()
    return float(1 - mse(observed, predicted) / spread) if spread > 0 else np.nan


def mse(observed: NDArray, predicted: NDArray) -> float:
    return float(np.mean((predicted - observed) ** 2))


def rmse(observed: NDArray, predicted: NDArray) -> float:
    return mse(observed, predicted) ** 0.5


def mae(observed: NDArray, predicted: NDArray) -> float:
    return float(np.mean(np.abs(predicted - observed)))


def mape(observed: NDArray, predicted: NDArray) -> float:
    """In per cent, over the rows whose observed value is above zero."""
    positive = observed > 0
    if not positive.any():
        return np.nan
    return float(100 * np.mean(np.abs(predicted[positive] / observed[positive] - 1)))


def bias(observed: NDArray, predicted: NDArray) -> float:
    """Above zero where the forecasts are too high."""
    return float(np.mean(predicted - observed))


METRICS: dict[str, Callable[[NDArray, NDArray], float]] = {
    metric.__name__: metric for metric in (r2, mse, rmse, mae, mape, bias)
}


def scores(observed: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    observed, predicted = np.asarray(observed, float), np.asarray(predicted, float)
    return {
        name: metric(observed, predicted) if len(observed) else np.nan
        for name, metric in METRICS.items()
    }


def coverage(observed: ArrayLike, low: ArrayLike, high: ArrayLike) -> float:
    """The share of observed values that lie within their intervals."""
    observed = np.asarray(observed)
    within = (np.asarray(low) <= observed) & (observed <= np.asarray(high))
    return float(within.mean()) if len(observed) else np.nan
