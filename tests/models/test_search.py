import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from yieldcast.core.errors import InputError
from yieldcast.models.recipe import Recipe
from yieldcast.models.registry import make_learner
from yieldcast.models.resamplers import IqrRemoval, Smoter
from yieldcast.models.search import GridSearch, HalvingSearch
from yieldcast.skill.splits import fold_numbers, splits
from yieldcast.tasks.studies.grids import (
    MULTI_DATE_EFFORTS,
    PUBLISHED_BEST,
    PUBLISHED_GRIDS,
    SINGLE_DATE_EFFORTS,
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(450, 4))).add_prefix("f")
Y = (2 * X["f0"] + X["f1"] * X["f2"] + rng.normal(0, 0.5, len(X))).to_numpy()
RECIPE = Recipe([IqrRemoval(), StandardScaler(), Smoter()], make_learner("xgboost", max_depth=2))


@pytest.mark.parametrize(
    ("ours", "theirs", "grid"),
    [
        (
            make_learner("xgboost"),
            xgboost.XGBRegressor(learning_rate=0.1, random_state=0),
            {"n_estimators": [30, 5, 12], "max_depth": [1, 4], "subsample": [0.7]},
        ),
        (
            make_learner("random-forest"),
            RandomForestRegressor(max_features="sqrt", random_state=0),
            {"n_estimators": [2, 7], "min_samples_leaf": [2, 30]},
        ),
        (Ridge(), Ridge(), {"alpha": [1000, 1, 100]}),
        (RECIPE, RECIPE, {"learner__n_estimators": [4, 20]}),
        (Recipe([], Ridge()), Recipe([], Ridge()), {"steps": [[], [IqrRemoval(0.2)]]}),
    ],
)
def test_every_score_is_grid_search_cvs(ours, theirs, grid):
    folds = list(splits(fold_numbers(np.arange(len(X)), 3)))
    expected = GridSearchCV(theirs, grid, scoring="neg_mean_squared_error", cv=folds).fit(X, Y)
    search = GridSearch(ours, grid, folds=3, threads=2).fit(X, Y)
    np.testing.assert_allclose(
        search.results_["mse"], -expected.cv_results_["mean_test_score"], 1e-5
    )
    assert search.best_params_ == expected.best_params_
    np.testing.assert_allclose(search.predict(X), expected.predict(X), atol=1e-5)


def test_xgboost_bins_once_a_fold_and_fits_once_for_all_numbers_of_trees(monkeypatch):
    trees, update = [], xgboost.Booster.update
    monkeypatch.setattr(xgboost.Booster, "update", lambda *a: trees.append(a[1]) or update(*a))
    grid = {"n_estimators": [2, 4, 6], "max_depth": [1, 2]}
    GridSearch(make_learner("xgboost"), grid, folds=3, refit=False, threads=1).fit(X, Y)
    assert len(trees) == 3 * 2 * 6
    assert len(set(map(id, trees))) == 3


def test_groups_stop_a_search_from_rewarding_memory():
    field = np.repeat(np.arange(45), 10)
    pixels, yields = X.to_numpy()[field] + rng.normal(0, 0.01, X.shape), rng.normal(size=45)[field]
    search = GridSearch(make_learner("knn"), {"n_neighbors": [1, 200]})
    assert search.fit(pixels, yields).best_params_ == {"n_neighbors": 1}
    assert search.fit(pixels, yields, groups=field).best_params_ == {"n_neighbors": 200}
    with pytest.raises(InputError, match="two folds"):
        search.fit(pixels, yields, groups=np.zeros(len(field)))


def test_halving_gives_fewer_candidates_more_rows():
    search = HalvingSearch(Ridge(), {"alpha": list(np.logspace(6, 0, 20))})
    make_pipeline(StandardScaler(), search).fit(X, Y)
    rounds = search.results_.groupby("round")["rows"].agg(["size", "first"])
    assert rounds.to_numpy().tolist() == [[20, 50], [7, 100], [3, 300]]
    assert search.best_params_["alpha"] < 20


def test_a_huge_grid_is_sampled_with_every_number_of_trees():
    assert len(ParameterGrid(dict(PUBLISHED_GRIDS["xgboost"]))) == 750_000
    grid = {**PUBLISHED_GRIDS["xgboost"], "n_estimators": [2, 5]}
    first, again = (HalvingSearch(make_learner("xgboost"), grid, sample=4).fit(X, Y) for _ in "12")
    assert first.results_["round"].value_counts().to_dict() == {1: 8, 2: 4}
    assert first.best_params_ == again.best_params_
    assert first.best_params_["n_estimators"] == 5


def test_every_setting_that_a_study_may_try_is_one_that_its_learner_has():
    efforts = (*SINGLE_DATE_EFFORTS.values(), *MULTI_DATE_EFFORTS.values())
    named = [pair for effort in efforts for pair in effort.grids.items()]
    named += [(name, settings) for (name, _), settings in PUBLISHED_BEST.items()]
    for name, settings in named:
        assert set(settings) <= set(make_learner(name).get_params())
