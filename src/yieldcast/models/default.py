"""The default learner: a self-sizing ridge, and shallow boosted trees on what it leaves.

Pixels are many but fields and seasons are few, so small and regularised wins on held-out data.
The trees join only when there are enough independent rows to grow them on.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from yieldcast.models.learner import Learner, filled, stand_ins_for
from yieldcast.models.ridge import Ridge, fit_ridge, group_sums

if TYPE_CHECKING:
    import xgboost

_FEWEST_ROWS_FOR_TREES = 200
_CELLS_FOR_THREADS = 1_000_000
_MOSTLY_BETWEEN = 0.8


class DefaultLearner(Learner):
    """Weights count independent observations. `trees=False` keeps to the linear part."""

    def __init__(self, seed: int = 0, trees: bool = True) -> None:
        self.seed = seed
        self.trees = trees

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        self.ridge_ = fit_ridge(X, y, weights, groups)
        self.stand_ins_ = np.empty(0, np.float32)
        self.booster_: xgboost.Booster | None = None
        if self.trees and X.shape[1] and weights.sum() >= _FEWEST_ROWS_FOR_TREES:
            self.stand_ins_ = stand_ins_for(X)
            left = y - self.ridge_.predict(X)
            self.booster_ = self._boost(self._without_group_marks(X, groups), left, weights)

    def _without_group_marks(self, X: NDArray, groups: NDArray) -> NDArray:
        """Blank the columns that hardly vary within a group: trees would learn its luck by them."""
        sizes = np.bincount(groups)
        if len(sizes) == len(X):
            return X
        sums = group_sums(self.ridge_.standardised(X), groups, np.ones(len(X), np.float32))
        between = (sums**2).T @ (1 / sizes) / len(X)
        return np.where(between > _MOSTLY_BETWEEN, np.nan, X)

    def _boost(self, X: NDArray, left: NDArray, weights: NDArray) -> "xgboost.Booster":
        import xgboost

        rows, threads = weights.sum(), 0 if X.size > _CELLS_FOR_THREADS else 1
        settings = {
            "max_depth": int(np.clip(max(np.log2(rows) - 8, np.log2(len(X)) - 9), 2, 6)),
            "learning_rate": 0.1,
            "min_child_weight": 20,
            "subsample": 0.7,
            "colsample_bytree": 0.5,
            "max_bin": 32,
            "base_score": 0,
            "seed": self.seed,
            "nthread": threads,
        }
        data = xgboost.QuantileDMatrix(X, left, weight=weights, max_bin=32, nthread=threads)
        return xgboost.train(settings, data, int(np.clip(np.sqrt(rows), 15, 100)))

    def _predict(self, X: NDArray) -> NDArray:
        linear = self.ridge_.predict(X)
        if self.booster_ is None or not len(X):
            return linear
        return linear + self.booster_.inplace_predict(filled(X, self.stand_ins_))

    def _contributions(self, X: NDArray) -> NDArray:
        ridge = self.ridge_
        values = np.column_stack(
            [ridge.standardised(X) * ridge.slopes, np.full(len(X), ridge.intercept)]
        )
        if self.booster_ is None or not len(X):
            return values
        from yieldcast.models.tree_shap import tree_shap

        return values + tree_shap(self.booster_, filled(X, self.stand_ins_))

    def _state(self) -> dict[str, Any]:
        trees = None if self.booster_ is None else bytes(self.booster_.save_raw())
        return {"ridge": self.ridge_._asdict(), "trees": trees, "stand_ins": self.stand_ins_}

    def _restore(self, state: dict[str, Any]) -> None:
        self.ridge_, self.booster_ = Ridge(**state["ridge"]), None
        self.stand_ins_ = state["stand_ins"]
        if state["trees"] is not None:
            import xgboost

            self.booster_ = xgboost.Booster(model_file=bytearray(state["trees"]))
