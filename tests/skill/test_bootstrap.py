import numpy as np
import pandas as pd
import pytest

from yieldcast.skill.bootstrap import bootstrap_scores
from yieldcast.skill.metrics import scores


def test_the_intervals_are_those_of_scoring_each_resampling():
    rng = np.random.default_rng(1)
    observed = np.append(rng.uniform(2, 9, 59), 0)
    predicted = observed + rng.normal(0.3, 1, 60)
    draws = np.random.default_rng(0).integers(60, size=(200, 60))
    slow = pd.DataFrame([scores(observed[rows], predicted[rows]) for rows in draws])
    found = bootstrap_scores(observed, predicted, samples=200)
    np.testing.assert_allclose(found[["low", "high"]].T, slow.quantile([0.025, 0.975]))
    assert found["value"].to_dict() == scores(observed, predicted)


def test_only_resampling_fields_covers_when_fields_share_errors():
    rng, field = np.random.default_rng(0), np.repeat(np.arange(30), 40)
    covered = {"rows": 0, "fields": 0}
    for _ in range(40):
        observed = rng.normal(7, 1, len(field))
        predicted = observed + rng.normal(size=30)[field] + rng.normal(0, 0.2, len(field))
        for name, groups in (("rows", None), ("fields", field)):
            bias = bootstrap_scores(observed, predicted, groups, samples=200).loc["bias"]
            covered[name] += bias["low"] < 0 < bias["high"]
    assert covered["fields"] >= 35
    assert covered["rows"] <= 20


@pytest.mark.filterwarnings("error")
def test_one_group_gives_a_score_and_no_interval():
    found = bootstrap_scores([1, 2, 3], [1, 2, 6], ["a"] * 3)
    assert found.loc["mae", "value"] == 1
    assert found[["low", "high"]].isna().all(axis=None)
