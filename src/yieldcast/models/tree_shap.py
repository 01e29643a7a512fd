"""Exact SHAP values for XGBoost's trees."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from yieldcast.models.trees import Trees

_FEW_VISITS = 10_000_000
"""Rows times nodes. Up to here, XGBoost's own explainer has finished before Numba has loaded."""


def tree_shap(booster: xgboost.Booster, X: NDArray[np.float32]) -> NDArray[np.float64]:
    """Path-dependent TreeSHAP: rows by features, with the base as one more column.

    A row adds up to the booster's prediction. The booster has one output and numeric splits.
    """
    trees = Trees.from_booster(booster) if booster.num_boosted_rounds() else None
    if trees is None or len(X) * len(trees.left) <= _FEW_VISITS:
        return _by_xgboost(booster, X)
    from yieldcast.models.tree_walks import shap_values

    base = _by_xgboost(booster, X[:1])[0, -1]
    values = shap_values(trees, X)
    values[:, -1] = base
    return values


def _by_xgboost(booster: xgboost.Booster, X: NDArray[np.float32]) -> NDArray[np.float64]:
    if X.shape[1] != booster.num_features():
        raise ValueError(f"the booster has {booster.num_features()} features, not {X.shape[1]}")
    values = booster.predict(xgboost.DMatrix(X), pred_contribs=True, validate_features=False)
    return values.reshape(len(X), X.shape[1] + 1).astype(float)
