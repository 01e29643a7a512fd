"""Gradient-boosted trees, by XGBoost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from yieldcast.models.learner import (
    Features,
    Learner,
    Settings,
    filled,
    float_matrix,
    stand_ins_for,
)
from yieldcast.models.staging import by_stages
from yieldcast.models.tree_shap import tree_shap


@dataclass(eq=False, repr=False)
class XGBoostLearner(Learner):
    """Takes XGBoost's own settings, and with the same ones grows the trees of `XGBRegressor`."""

    seed: int = 0
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 5
    min_child_weight: float = 1
    subsample: float = 1
    colsample_bytree: float = 1
    gamma: float = 0
    reg_alpha: float = 0
    reg_lambda: float = 1
    max_bin: int = 256
    threads: int | None = None

    def sweep(
        self, candidates: Sequence[Settings], X: Features, y: NDArray, test: Features
    ) -> Iterator[NDArray]:
        """Bin the rows once, and read every number of trees from the fit with the most."""
        train = float_matrix(X)
        held = np.ascontiguousarray(filled(float_matrix(test), stand_ins_for(train)))
        binned: dict[int, xgboost.DMatrix] = {}

        def stages(settings: Settings, counts: list[int]) -> Iterator[NDArray]:
            learner = replace(self, **settings, n_estimators=counts[-1])
            if learner.max_bin not in binned:
                binned[learner.max_bin] = learner._binned(train, y)
            booster, margin = learner._boosted(binned[learner.max_bin]), None
            for added in zip([0, *counts], counts, strict=False):
                margin = booster.inplace_predict(
                    held, iteration_range=added, predict_type="margin", base_margin=margin
                )
                yield margin

        return by_stages(candidates, self.n_estimators, stages)

    def importances(self) -> NDArray[np.float64]:
        """Each feature's share of the training error that the splits removed."""
        gains = self.booster_.get_score(importance_type="total_gain")
        totals = np.array([gains.get(f"f{place}", 0.0) for place in range(len(self.columns_))])
        return totals / (totals.sum() or 1)

    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None:
        # `min_child_weight` and the penalties count in rows, whatever the weights' scale.
        relative = weights / weights.mean() if np.ptp(weights) else None
        self.booster_ = self._boosted(self._binned(X, y, relative)).reset()
        self.stand_ins_ = stand_ins_for(X)

    def _binned(self, X: NDArray, y: NDArray, weights: NDArray | None = None) -> xgboost.DMatrix:
        return xgboost.QuantileDMatrix(
            X, y, weight=weights, max_bin=self.max_bin, nthread=self.threads
        )

    def _boosted(self, rows: xgboost.DMatrix) -> xgboost.Booster:
        settings = self.get_params()
        trees, threads = settings.pop("n_estimators"), settings.pop("threads")
        booster = xgboost.Booster({**settings, "nthread": threads or 0}, [rows])
        for tree in range(trees):  # `xgboost.train` would also score an empty list at each.
            booster.update(rows, tree)
        return booster

    def _predict(self, X: NDArray) -> NDArray:
        return self.booster_.inplace_predict(filled(X, self.stand_ins_))

    def _contributions(self, X: NDArray) -> NDArray:
        return tree_shap(self.booster_, filled(X, self.stand_ins_))

    def _state(self) -> dict[str, Any]:
        return {"booster": bytes(self.booster_.save_raw("ubj")), "stand_ins": self.stand_ins_}

    def _restore(self, state: dict[str, Any]) -> None:
        self.booster_ = xgboost.Booster(model_file=bytearray(state["booster"]))
        self.stand_ins_ = state["stand_ins"]
