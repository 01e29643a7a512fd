import itertools
import math

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from yieldcast.models import tree_shap as tree_shap_module
from yieldcast.models import tree_walks
from yieldcast.models.sampled_shap import reference_rows, sampled_shap
from yieldcast.models.tree_shap import tree_shap
from yieldcast.models.trees import LEAF, Trees


def rows_and_yields(rows, features, seed=0):
    """With gaps, and with ties, so that many values sit exactly on a threshold."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)).round(1).astype(np.float32)
    y = 5 + np.sin(2 * X[:, 0]) + X[:, 0] * X[:, -1] + rng.normal(0, 0.3, rows)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(tree_shap_module, "_FEW_VISITS", 0)


def by_definition(trees, row):
    """Shapley's formula, over every set of known features."""

    def expected(node, known):
        if trees.left[node] == LEAF:
            return trees.value[node]
        left, right, feature = trees.left[node], trees.right[node], trees.feature[node]
        if feature not in known:
            return sum(
                trees.cover[c] / trees.cover[node] * expected(c, known) for c in (left, right)
            )
        value = row[feature]
        goes_left = trees.gap_goes_left[node] if np.isnan(value) else value < trees.threshold[node]
        return expected(left if goes_left else right, known)

    count, values = len(row), np.zeros(len(row))
    for feature, size in itertools.product(range(count), range(count)):
        for known in itertools.combinations(set(range(count)) - {feature}, size):
            gain = sum(expected(r, {*known, feature}) - expected(r, known) for r in trees.roots)
            values[feature] += gain / count / math.comb(count - 1, size)
    return values


@settings(derandomize=True, max_examples=20, deadline=None)
@given(features=st.integers(1, 5), depth=st.integers(1, 9), seed=st.integers(0, 99))
def test_the_values_are_shapleys(features, depth, seed):
    X, y = rows_and_yields(80, features, seed)
    forest = RandomForestRegressor(2, max_depth=depth, random_state=seed).fit(X, y)
    trees = Trees.from_sklearn(forest.estimators_)
    values = tree_walks.shap_values(trees, X)
    np.testing.assert_allclose(values[0, :-1], by_definition(trees, X[0]), atol=1e-10)
    np.testing.assert_allclose(values.sum(axis=1), forest.predict(X), atol=1e-10)


@pytest.mark.parametrize("depth", [1, 4, 10])
def test_the_values_are_tree_explainers(depth, compiled):
    shap = pytest.importorskip("shap")
    X, y = rows_and_yields(777, 12)
    rows = xgboost.DMatrix(X, y, weight=np.linspace(0.2, 3, len(y)))
    booster = xgboost.train({"max_depth": depth, "subsample": 0.8}, rows, 12)
    values = tree_shap(booster, X)
    np.testing.assert_allclose(
        values[:, :-1], shap.TreeExplainer(booster).shap_values(X), atol=1e-5
    )
    np.testing.assert_allclose(values.sum(axis=1), booster.inplace_predict(X), atol=1e-4)


def test_a_deep_forest_has_tree_explainers_values():
    shap = pytest.importorskip("shap")
    X, y = rows_and_yields(1500, 30)
    X = np.nan_to_num(X)
    forest = RandomForestRegressor(3, max_features=2, random_state=0).fit(X, y)
    assert max(tree.get_depth() for tree in forest) > 20
    values = tree_walks.shap_values(Trees.from_sklearn(forest.estimators_), X[:20])
    theirs = shap.TreeExplainer(forest).shap_values(X[:20])
    np.testing.assert_allclose(values[:, :-1], theirs, atol=1e-7)


@pytest.mark.parametrize(("gamma", "trees"), [(1e9, 3), (30, 8), (0, 0)])
def test_pruned_trees_bare_leaves_and_no_trees(gamma, trees, compiled):
    X, y = rows_and_yields(300, 4)
    settings = {"gamma": gamma, "tree_method": "exact", "base_score": 5}
    booster = xgboost.train(settings, xgboost.DMatrix(X, y), trees)
    theirs = booster.predict(xgboost.DMatrix(X), pred_contribs=True)
    np.testing.assert_allclose(tree_shap(booster, X), theirs, atol=1e-5)


def test_too_few_columns_are_refused(compiled):
    X, y = rows_and_yields(100, 4)
    with pytest.raises(ValueError, match="4 features, not 2"):
        tree_shap(xgboost.train({}, xgboost.DMatrix(X, y), 2), X[:, :2])


def test_sampling_is_exact_for_a_line_and_splits_a_product_evenly():
    X = np.random.default_rng(0).normal(size=(50, 4))
    slopes = np.array([2, -1, 0, 0.5])
    values = sampled_shap(lambda rows: rows @ slopes, X, reference_rows(X, X @ slopes))
    np.testing.assert_allclose(values[:, :-1], (X - X.mean(axis=0)) * slopes, atol=1e-12)
    values = sampled_shap(lambda rows: rows[:, 0] * rows[:, 1], X, np.zeros((1, 4)))
    np.testing.assert_allclose(values[:, 0], X[:, 0] * X[:, 1] / 2, atol=1e-12)
