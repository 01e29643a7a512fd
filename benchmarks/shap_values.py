"""Exact SHAP values for the same boosted trees, against `shap.TreeExplainer`.

The peer hands XGBoost's trees to XGBoost's own explainer, which uses every core, as ours does. Its
check that the values add up is off. Reading the trees is timed on both sides.
"""

from collections.abc import Iterator

import numpy as np
import shap
import xgboost

from benchmarks.harness import Comparison, print_table, time_call
from yieldcast.models.tree_shap import tree_shap

FEATURES = 70
CASES = [(100, 200, 4), (200_000, 200, 3), (200_000, 200, 4), (200_000, 50, 6), (5000, 50, 10)]
"""Rows, trees and depth."""


def pixels(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated features with gaps, and a yield that bends and mixes a few hidden causes."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(rows, 6))
    mixing = np.random.default_rng(0).normal(size=(6, FEATURES))
    X = (causes @ mixing + rng.normal(size=(rows, FEATURES))).astype(np.float32)
    X[rng.random(X.shape) < 0.02] = np.nan
    a, b, c, d = causes.T[:4]
    return X, 7 + np.tanh(a) + 0.5 * b * c + 0.4 * np.abs(d) + rng.normal(0, 0.4, rows)


def compare(rows: int, trees: int, depth: int) -> Comparison:
    settings = {"max_depth": depth, "learning_rate": 0.1}
    booster = xgboost.train(settings, xgboost.DMatrix(*pixels(20_000, seed=1)), trees)
    X, found = pixels(rows, seed=2)[0], {}

    def ours() -> None:
        found["ours"] = tree_shap(booster, X)[:, :-1]

    def theirs() -> None:
        found["theirs"] = shap.TreeExplainer(booster).shap_values(X, check_additivity=False)

    mine, peer = time_call(ours, repeats=3), time_call(theirs, repeats=3 if rows < 1000 else 1)
    gap = np.abs(found["ours"] - found["theirs"]).max()
    work = f"SHAP: {rows:,} rows, {trees} trees of depth {depth}"
    return Comparison(work, mine, "shap.TreeExplainer", peer, f"values differ by at most {gap:.0e}")


def run() -> Iterator[Comparison]:
    for case in CASES:
        yield compare(*case)


if __name__ == "__main__":
    print_table(run())
