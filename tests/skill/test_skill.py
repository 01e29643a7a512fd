import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from yieldcast.skill.applicability import Domain, far_from
from yieldcast.skill.intervals import Allowance, Errors, normal_reach, total_sd
from yieldcast.skill.metrics import scores
from yieldcast.skill.splits import fold_numbers, splits, strictest_hold_out


def test_scores_agree_with_scikit_learn():
    observed, predicted = np.random.default_rng(0).uniform(1, 9, (2, 50))
    found = scores(observed, predicted)
    assert found["r2"] == pytest.approx(metrics.r2_score(observed, predicted))
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(observed, predicted))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(observed, predicted))
    assert found["mape"] == pytest.approx(
        100 * metrics.mean_absolute_percentage_error(observed, predicted)
    )
    assert scores([1, 2], [2, 4])["bias"] == 1.5


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1), st.integers(0, 5))
def test_no_group_stands_on_both_sides_and_row_order_does_not_matter(groups, seed):
    groups = np.array(groups)
    folds = fold_numbers(groups, seed=seed)
    assert len(set(folds)) == min(5, len(set(groups)))
    assert all(not set(groups[train]) & set(groups[test]) for train, test in splits(folds))
    assert (fold_numbers(groups[::-1], seed=seed) == folds[::-1]).all()


@pytest.mark.parametrize(
    ("seasons", "farms", "fields", "expected"),
    [
        ("112", "aaa", "xyz", "season"),
        ("111", "abc", "xxx", "farm"),
        ("111", "aab", "xyx", "field"),
        ("11", "ab", "xy", None),
    ],
)
def test_the_strictest_split_that_the_data_allows_is_taken(seasons, farms, fields, expected):
    units = pd.DataFrame({"season": list(seasons), "farm": list(farms), "field": list(fields)})
    assert strictest_hold_out(units) == expected


def planted_errors(rng, seasons, season_sd=0.1, farm_sd=0.05, field_sd=0.1):
    season, farm = np.divmod(np.arange(seasons * 50) // 5, 10)
    error = rng.normal(0, season_sd, seasons)[season] + rng.normal(0, field_sd, len(season))
    error += rng.normal(0, farm_sd, (seasons, 10))[season, farm]
    return pd.DataFrame({"season": season, "group": season, "farm": farm, "error": error})


def test_the_parts_of_the_error_are_recovered():
    units = planted_errors(np.random.default_rng(0), 300)
    errors = Errors.calibrated(units["error"].to_numpy(), units, None, 0.9)
    assert np.sqrt([errors.season, errors.farm, errors.field]) == pytest.approx(
        [0.1, 0.05, 0.1], abs=0.012
    )


def test_intervals_hold_for_fields_and_for_totals_in_a_new_season():
    rng, fields, totals = np.random.default_rng(0), [], []
    for _ in range(80):
        seen, new = planted_errors(rng, 6), planted_errors(rng, 20)
        errors = Errors.calibrated(seen["error"].to_numpy(), seen, None, 0.9)
        parts = new.assign(
            sd_season=errors.season**0.5, sd_farm=errors.farm**0.5, sd_field=errors.field**0.5
        )
        fields.append((new["error"].abs() < normal_reach(0.9) * errors.unit**0.5).mean())
        summed = new.groupby("season")["error"].sum().abs()
        totals.append((summed < normal_reach(0.9) * total_sd(parts, ["season"])).mean())
    assert 0.87 < np.mean(fields) < 0.94
    assert 0.85 < np.mean(totals) < 0.95


def test_few_groups_widen_by_the_stated_allowance():
    units = planted_errors(np.random.default_rng(0), 2, 0, 0, 1e-6)
    errors = Errors.calibrated(units["error"].to_numpy(), units, None, 0.9)
    assert errors.unit == pytest.approx(Allowance.SEASON**2 * 3 / 5)


def test_a_unit_far_off_in_features_or_in_place_is_unlike_the_training_data():
    features = np.random.default_rng(0).normal(size=(100, 4))
    domain = Domain.of(features, np.arange(100) % 5)
    asked = np.array([[0, 0, 0, 0], [0, 9, 0, 0], [0, np.nan, 0, 0]])
    assert domain.unlike(asked).tolist() == [False, True, False]
    places = np.array([[12.0, 48.0], [2.0, 48.0], [np.nan, np.nan]])
    assert far_from(np.array([[11.5, 48.5]]), places).tolist() == [False, True, False]
