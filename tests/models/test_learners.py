"""One battery, which every learner must pass."""

import importlib.util
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from yieldcast.core.errors import InputError, StoreError
from yieldcast.core.packing import pack, unpack
from yieldcast.models.learner import BASE
from yieldcast.models.registry import LEARNERS, learner_state, make_learner, restore_learner
from yieldcast.models.sampling import sample_rows
from yieldcast.skill.metrics import r2

NAMES = [name for name in LEARNERS if name != "dense" or importlib.util.find_spec("torch")]
every_learner = pytest.mark.parametrize("name", NAMES)


def table(rows=400, seed=0):
    """Yield follows `canopy`, and less so `rain`. The other columns tell nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["canopy", "rain", "noise"])
    y = 7 + 1.5 * X["canopy"] + 0.7 * np.tanh(X["rain"]) + rng.normal(0, 0.2, rows)
    X = X.assign(rain=400 + 80 * X["rain"].mask(rng.random(rows) < 0.1), flat=1.0, empty=np.nan)
    return X, y.to_numpy()


TEST, TRUTH = table(120, seed=1)


@cache
def fitted(name):
    return make_learner(name).fit(*table())


@every_learner
def test_learns_despite_gaps_and_dead_columns(name):
    assert r2(TRUTH, fitted(name).predict(TEST)) > 0.8


@every_learner
def test_a_clone_with_the_same_seed_gives_the_same_fit(name):
    again = clone(fitted(name)).fit(*table())
    np.testing.assert_array_equal(again.predict(TEST), fitted(name).predict(TEST))


@pytest.mark.parametrize("name", ["random-forest", "mlp"])
def test_another_seed_gives_another_fit(name):
    other = make_learner(name, seed=1).fit(*table())
    assert not np.allclose(other.predict(TEST), fitted(name).predict(TEST))


@every_learner
def test_survives_saving(name):
    loaded = restore_learner(unpack(pack(learner_state(fitted(name)))))
    np.testing.assert_allclose(loaded.predict(TEST), fitted(name).predict(TEST), rtol=1e-6)
    pd.testing.assert_frame_equal(
        loaded.contributions(TEST.head(5)), fitted(name).contributions(TEST.head(5))
    )


@every_learner
def test_contributions_add_up_and_find_the_driver(name):
    values = fitted(name).contributions(TEST)
    np.testing.assert_allclose(values.sum(axis=1), fitted(name).predict(TEST), atol=1e-4)
    sizes = values.drop(columns=BASE).abs().mean().sort_values(ascending=False)
    assert list(sizes.index[:2]) == ["canopy", "rain"]
    assert sizes[["flat", "empty"]].max() < 1e-6
    assert values["canopy"].corr(TEST["canopy"]) > 0.9


@every_learner
def test_columns_are_matched_by_name(name):
    learner = fitted(name)
    np.testing.assert_array_equal(learner.predict(TEST.iloc[:, ::-1]), learner.predict(TEST))
    with pytest.raises(InputError, match=r"Missing: \['rain'\]. Unexpected: \['snow'\]"):
        learner.predict(TEST.rename(columns={"rain": "snow"}))


@every_learner
def test_a_gap_never_met_in_training_is_no_extreme(name):
    odd = pd.DataFrame([[np.nan] * 5, [np.inf] * 5, [0, 400, 0, 9, 9]], columns=TEST.columns)
    predicted = fitted(name).predict(odd)
    assert ((predicted > 5) & (predicted < 9)).all()
    assert fitted(name).predict(TEST.head(0)).shape == (0,)
    assert fitted(name).contributions(TEST.head(0)).shape == (0, 6)


@every_learner
@pytest.mark.parametrize("rows", [2, 3])
def test_a_few_equal_yields_are_learned_as_they_are(name, rows):
    X, _ = table(rows)
    predicted = make_learner(name).fit(X, np.full(rows, 6.0), np.arange(1, rows + 1)).predict(TEST)
    np.testing.assert_allclose(predicted, 6, atol=0.3)


@every_learner
def test_weights_count(name):
    X, y = table()
    false = np.arange(len(y)) % 2 == 0
    learner = make_learner(name).fit(X, y + 10 * false, np.where(false, 1e-4, 1))
    assert abs(np.median(learner.predict(TEST) - TRUTH)) < 0.5


@every_learner
def test_bad_input_is_named(name):
    X, y = table(20)
    with pytest.raises(NotFittedError):
        make_learner(name).predict(X)
    with pytest.raises(InputError, match="20 rows and 19 numbers"):
        make_learner(name).fit(X, np.append(y[1:], np.nan))
    with pytest.raises(InputError, match="clay"):
        make_learner(name).fit(X.assign(soil="clay"), y)


@pytest.mark.parametrize("name", ["xgboost", "svr", "knn"])
def test_works_in_a_pipeline_and_in_any_unit(name):
    X, y = table()
    columns = ["canopy", "rain"]
    pipeline = make_pipeline(StandardScaler(), make_learner(name)).fit(X[columns], 1000 * y)
    assert pipeline.score(TEST[columns], 1000 * TRUTH) > 0.85


@pytest.mark.parametrize(
    ("name", "limit"),
    [("svr", "most_rows"), ("knn", "most_rows"), ("random-forest", "rows_per_tree")],
)
def test_says_how_it_sampled(name, limit):
    learner = make_learner(name, **{limit: 200}).fit(*table())
    assert "200 of the 400 rows" in learner.note_
    assert learner.fit(*table(100)).note_ == ""


def test_a_weighted_sample_stands_for_the_whole():
    heavy = np.arange(20_000) < 2000
    rows, weights = sample_rows(np.where(heavy, 9.0, 1.0), 3000, seed=0)
    assert len(set(rows)) == 3000
    assert np.average(heavy[rows], weights=weights) == pytest.approx(0.5, abs=0.03)


def test_the_forest_is_scikit_learns():
    X, y = table()
    ours = make_learner("random-forest", n_estimators=20).fit(X, y)
    theirs = RandomForestRegressor(20, min_samples_leaf=3, max_features="sqrt", random_state=0)
    theirs.fit(X, y)
    for rows in (X, TEST):
        np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows))
    np.testing.assert_allclose(ours.importances(), theirs.feature_importances_, atol=0.02)


def test_xgboost_is_xgboosts():
    settings = {"n_estimators": 30, "max_depth": 4, "learning_rate": 0.2, "subsample": 0.7}
    ours = make_learner("xgboost", seed=3, **settings).fit(*table())
    theirs = XGBRegressor(random_state=3, **settings).fit(*table())
    np.testing.assert_array_equal(ours.predict(TEST), theirs.predict(TEST))


@pytest.mark.parametrize(("column", "value"), [("left", 0), ("right", 10**6), ("feature", 99)])
def test_damaged_trees_are_refused(column, value):
    state = unpack(pack(learner_state(fitted("decision-tree"))))
    state["state"]["fit"][column][0] = value
    with pytest.raises(StoreError, match="damaged"):
        restore_learner(state)


def test_names_are_forgiving_and_a_wrong_one_gets_the_list():
    assert type(make_learner("Random Forest")) is type(make_learner("random-forest"))
    with pytest.raises(InputError, match=r"'lasso' is not a learner.*xgboost, svr"):
        make_learner("lasso")


def test_the_registry_loads_no_learner():
    code = "import sys, yieldcast.models.registry; print({'sklearn', 'xgboost'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
