"""A grid search of XGBoost's settings, against scikit-learn's `GridSearchCV`.

Both have the same grid, folds and measure, use every core with one thread to a fit, and stop at
the winning settings. The peer's worker processes are started before its clock is.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import GridSearchCV
from xgboost import XGBRegressor

from benchmarks.harness import Comparison, print_table, time_call
from benchmarks.shap_values import pixels
from yieldcast.core.workers import CORES
from yieldcast.models.boosting import XGBoostLearner
from yieldcast.models.search import Grid, GridSearch
from yieldcast.skill.splits import fold_numbers, splits

FOLDS = 3
CASES: list[tuple[int, int, Grid]] = [
    (
        500,
        22,
        {"n_estimators": [50, 100, 150, 200, 250, 300], "max_depth": [2, 4, 6]}
        | {"learning_rate": [0.03, 0.1]},
    ),
    (
        5000,
        14,
        {"n_estimators": [300, 500, 700, 900, 1200], "max_depth": [3, 5]}
        | {"learning_rate": [0.01, 0.05]},
    ),
    (
        60_000,
        28,
        {"n_estimators": [50, 100, 150, 200, 250], "max_depth": [4, 6], "learning_rate": [0.1]},
    ),
]
"""Rows, features and grid. The second has the multi-date study's published numbers of trees."""


def peer_search(X: np.ndarray, y: np.ndarray, grid: Grid) -> GridSearchCV:
    folds = list(splits(fold_numbers(np.arange(len(y)), FOLDS)))
    search = GridSearchCV(
        XGBRegressor(n_jobs=1, random_state=0),
        grid,
        scoring="neg_mean_squared_error",
        n_jobs=CORES,
        refit=False,
        cv=folds,
    )
    return search.fit(X, y)


def compare(rows: int, features: int, grid: Grid) -> Comparison:
    X, y = pixels(rows, seed=3)
    X, y, found = np.ascontiguousarray(X[:, :features]), 1000 * y, {}
    ours = GridSearch(XGBoostLearner(), grid, FOLDS, refit=False)
    mine = time_call(lambda: ours.fit(X, y))
    peer = time_call(lambda: found.update(theirs=peer_search(X, y, grid)))
    same = found["theirs"].best_params_ == ours.best_params_
    gap = np.abs(ours.results_["mse"] / -found["theirs"].cv_results_["mean_test_score"] - 1).max()
    note = f"{'the same' if same else 'ANOTHER'} winner; scores differ by at most {gap:.0e}"
    trees = f"{grid['n_estimators'][0]} to {grid['n_estimators'][-1]:,} trees"
    work = f"Grid search: {rows:,} rows, {len(ours.results_)} candidates of {trees}"
    return Comparison(work, mine, "GridSearchCV", peer, note)


def run() -> Iterator[Comparison]:
    peer_search(*pixels(200, seed=0), {"n_estimators": [10] * 4 * CORES})
    for case in CASES:
        yield compare(*case)


if __name__ == "__main__":
    print_table(run())
