import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from yieldcast.core.errors import InputError
from yieldcast.models.recipe import Recipe
from yieldcast.models.resamplers import IqrRemoval, Smoter
from yieldcast.models.transformers import SpearmanPruner, SpectralIndices


def test_iqr_removal_keeps_its_fences_and_gaps():
    # The quartiles of `a` are 2 and 6, so its fences are -4 and 12.
    X = pd.DataFrame({"a": [-4, 1, 2, 3, 4, 5, 6, 7, 12.1, np.nan], "flag": [1] + [0] * 9})
    y = np.array([5, 6, 5, 6, 50, 6, 5, 6, 5, 6])
    removal = IqrRemoval()
    kept, target = removal.fit_resample(X, y)
    assert list(kept.index) == [0, 1, 2, 3, 5, 6, 7, 9]
    assert list(target) == list(y[kept.index])
    assert list(removal.fences_.loc["a"]) == [-4, 12]
    assert len(IqrRemoval(judge_features=False).fit_resample(X, y)[0]) == 9


def test_iqr_removal_never_leaves_nothing():
    X = pd.DataFrame(np.arange(8)[:, None] + 100 * np.eye(8))
    assert len(IqrRemoval().fit_resample(X, np.arange(8))[0]) == 8


@pytest.fixture
def correlated():
    rng = np.random.default_rng(0)
    canopy, water = rng.normal(size=(2, 500))
    noisy = lambda values: values + rng.normal(0, 0.3, 500)  # noqa: E731
    X = {"B8A": canopy, "NDVI": noisy(canopy), "B11": noisy(water), "B12": -water, "flat": 1.0}
    return pd.DataFrame(X), canopy + water


def test_pruning_prefers_an_index_and_then_the_better_correlated(correlated):
    pruner = SpearmanPruner().fit(*correlated)
    assert list(pruner.transform(correlated[0])) == ["NDVI", "B12"]
    assert pruner.decisions_["dropped_for"].dropna().to_dict() == {"B8A": "NDVI", "B11": "B12"}
    expected = correlated[0].corr("spearman")
    pd.testing.assert_frame_equal(
        pruner.correlations_, expected, check_index_type=False, check_column_type=False
    )


def test_the_keep_list_overrides_pruning(correlated):
    assert SpearmanPruner(keep=["B11"]).fit(*correlated).columns_ == ["NDVI", "B11"]
    assert SpearmanPruner(keep=["B11", "B12"]).fit(*correlated).columns_ == ["NDVI", "B11", "B12"]


def test_ndvi_sr_and_wdrvi_rank_alike_so_the_rule_keeps_one():
    bands = pd.DataFrame(
        np.random.default_rng(0).uniform(0.02, 0.5, (99, 2)), columns=["B08", "B04"]
    )
    steps = make_pipeline(SpectralIndices(["NDVI", "SR", "WDRVI"]), SpearmanPruner(0.999))
    assert list(steps.fit_transform(bands, bands["B08"])) == ["B08", "B04", "NDVI"]


def test_indices_name_the_band_that_is_missing():
    bands = pd.DataFrame({"B8A": [0.4], "B04": [0.1]})
    assert SpectralIndices(nir="B8A").fit_transform(bands)["NDVI"].item() == pytest.approx(0.6)
    with pytest.raises(InputError, match="EVI needs B02"):
        SpectralIndices(["EVI"], "B8A").fit(bands)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(rows=st.integers(2, 400), seed=st.integers(0, 99))
def test_a_synthetic_row_lies_between_its_parents(rows, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 3)), rng.lognormal(size=rows)
    smoter = Smoter(seed=seed)
    table, target = smoter.fit_resample(X, y)
    np.testing.assert_array_equal(table[:rows], X)
    new, parents = table[rows:].to_numpy(), X[smoter.parents_]
    assert ((new >= parents.min(axis=1)) & (new <= parents.max(axis=1))).all()
    weights = 1 / np.linalg.norm(parents - new[:, None], axis=2)
    expected = (weights * y[smoter.parents_]).sum(axis=1) / weights.sum(axis=1)
    np.testing.assert_allclose(target, np.append(y, expected))


def test_smoter_fills_only_rare_ranges_from_near_neighbours():
    y = np.concatenate([np.linspace(0, 0.9, 470), np.linspace(9.1, 10, 30)])
    side = np.arange(500) % 2 * 100.0
    table, target = Smoter().fit_resample(pd.DataFrame({"side": side, "gap": np.nan}), y)
    assert ((target < 1).sum(), (target > 9).sum(), len(target)) == (470, 50, 520)
    assert set(table["side"]) == {0, 100}


def test_a_recipe_resamples_only_what_it_learns_from():
    rng = np.random.default_rng(0)
    bands = pd.DataFrame(rng.uniform(0.1, 0.5, (200, 2)), columns=["B08", "B04"])
    truth = 5 + 4 * (bands["B08"] - bands["B04"]) / (bands["B08"] + bands["B04"])
    spoiled = truth.mask(np.arange(200) % 40 == 0, 500)
    recipe = Recipe([IqrRemoval(), StandardScaler(), Smoter()], LinearRegression())
    predicted = cross_val_predict(make_pipeline(SpectralIndices(["NDVI"]), recipe), bands, spoiled)
    np.testing.assert_allclose(predicted, truth, atol=0.05)
