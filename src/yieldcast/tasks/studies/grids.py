"""The settings that the two pixel studies search, and how much of them each `--search` tries."""

from typing import NamedTuple

from yieldcast.models.learner import Settings
from yieldcast.models.search import Grid

PUBLISHED_GRIDS: dict[str, Grid] = {
    "random-forest": {
        "n_estimators": [200, 400, 600, 800, 1000],
        "max_depth": [None, 4, 6, 8, 10, 12],
        "min_samples_split": [2, 3, 5, 8, 10],
        "min_samples_leaf": [1, 2, 3, 4, 5],
        "max_features": ["sqrt", "log2", 0.3, 0.5, 0.7],
        "bootstrap": [True, False],
    },
    "xgboost": {
        "n_estimators": [300, 500, 700, 900, 1200],
        "learning_rate": [0.01, 0.03, 0.05, 0.08, 0.1, 0.15],
        "max_depth": [3, 4, 5, 6, 7, 8, 9, 10],
        "subsample": [0.6, 0.7, 0.8, 0.9, 1.0],
        "colsample_bytree": [0.6, 0.7, 0.8, 0.9, 1.0],
        "gamma": [0, 0.05, 0.1, 0.2, 0.3],
        "reg_alpha": [0, 0.1, 0.3, 0.5, 0.8],
        "reg_lambda": [0.1, 0.3, 0.5, 1, 2],
    },
}
"""The multi-date study's. Gamma and alpha are for yield in kg/ha."""

_BEST_FOREST = {"max_depth": None, "min_samples_leaf": 5, "rows_per_tree": None}
_BEST_XGBOOST = {
    "n_estimators": 900,
    "learning_rate": 0.15,
    "max_depth": 10,
    "subsample": 1.0,
    "colsample_bytree": 0.9,
    "gamma": 0.2,
    "reg_alpha": 0.1,
    "reg_lambda": 0.5,
}
PUBLISHED_BEST: dict[tuple[str, str], Settings] = {
    ("random-forest", "wheat"): _BEST_FOREST
    | {"n_estimators": 600, "min_samples_split": 8, "max_features": 0.3, "bootstrap": False},
    ("random-forest", "barley"): _BEST_FOREST
    | {"n_estimators": 1000, "min_samples_split": 10, "max_features": 0.5, "bootstrap": True},
    ("xgboost", "wheat"): _BEST_XGBOOST,
    ("xgboost", "barley"): _BEST_XGBOOST,
}
"""What the multi-date study's authors found best, by learner and crop, for `make_learner`."""

# The single-date study's own grids were not published.
_QUICK_GRIDS: dict[str, Grid] = {
    "decision-tree": {"max_depth": [3, 5, 8, 12], "min_samples_leaf": [5, 20]},
    "random-forest": {"n_estimators": [60], "min_samples_leaf": [3, 10, 30]},
    "xgboost": {"n_estimators": [25, 50, 100, 200], "max_depth": [2, 4, 6], "subsample": [0.8]},
    "svr": {"C": [0.3, 3], "gamma": [0.1, 1]},
    "knn": {"n_neighbors": [5, 15, 45], "weights": ["uniform", "distance"]},
    "mlp": {"alpha": [0.1, 1, 5]},
}
_LONG_GRIDS: dict[str, Grid] = {
    "decision-tree": {"max_depth": [3, 4, 6, 8, 12, None], "min_samples_leaf": [2, 5, 20, 50]},
    "random-forest": {
        "n_estimators": [100, 300],
        "min_samples_leaf": [1, 3, 10, 30],
        "max_features": ["sqrt", 0.7],
        "rows_per_tree": [None],
    },
    "xgboost": {
        "n_estimators": [50, 100, 200, 400, 800],
        "learning_rate": [0.03, 0.1],
        "max_depth": [2, 4, 6, 8],
        "min_child_weight": [1, 10],
        "subsample": [0.8],
    },
    "svr": {"C": [0.1, 1, 10], "gamma": [0.1, 0.5, 2], "epsilon": [0.1, 0.3], "most_rows": [8000]},
    "knn": {
        "n_neighbors": [3, 5, 9, 15, 25, 45, 90],
        "weights": ["uniform", "distance"],
        "most_rows": [None],
    },
    "mlp": {
        "hidden_layer_sizes": [(32,), (64, 32), (128, 64)],
        "alpha": [0.01, 0.1, 1, 5],
        "steps": [2000],
    },
}


class Effort(NamedTuple):
    rows: int | None
    """The most rows to learn from."""
    grids: dict[str, Grid]
    folds: int
    """Single-date: of a search inside a held-out fold. Multi-date: of the held-out groups."""
    sample: int | None = None
    """How many points of each grid to try."""


def _published(forest: Settings, xgboost: Settings) -> dict[str, Grid]:
    forest = {"rows_per_tree": [None]} | forest
    changes = {"random-forest": forest, "xgboost": xgboost}
    return {name: {**grid, **changes[name]} for name, grid in PUBLISHED_GRIDS.items()}


SINGLE_DATE_EFFORTS = {
    "quick": Effort(2500, _QUICK_GRIDS, 3),
    "long": Effort(10_000, _LONG_GRIDS, 3),
    "full": Effort(None, _LONG_GRIDS, 5),
}
MULTI_DATE_EFFORTS = {
    "quick": Effort(
        3000,
        _published({"n_estimators": [40]}, {"n_estimators": [50, 100, 150], "max_bin": [32]}),
        folds=4,
        sample=9,
    ),
    "long": Effort(20_000, _published({"n_estimators": [200]}, {}), folds=5, sample=27),
    "full": Effort(None, _published({}, {}), folds=5, sample=243),
}
