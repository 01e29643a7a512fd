import numpy as np
import pandas as pd
import pytest

from support.studies import pixel_table
from yieldcast.api.study import study

ENDINGS = ("_110", "_80", "_35", "_5")
SEASONS = pixel_table(ENDINGS, "B11_35", fields=16, pixels=6, seasons=(2021, 2022, 2023))


def run(table, **options):
    return study("multi-date", table, field="plot", season="harvest", **options)


def r2(result, split):
    scores = result.tables["scores"].query("split == @split and metric == 'r2'")
    return scores.set_index(["learner", "dbh"])


@pytest.fixture(scope="module")
def planted():
    return run(SEASONS)


def test_skill_arrives_with_the_date_that_drives_yield(planted):
    held_out = r2(planted, "held out")["value"]
    assert list(held_out["xgboost"].index) == [80, 35, 5]
    for learner in ("random-forest", "xgboost"):
        assert held_out[learner, 80] < 0.1
        assert held_out[learner, 35] > 0.7
    assert planted.summary[1].startswith("At 5 days before harvest")
    assert "the last season, 2023, held out" in planted.summary[1]


def test_importance_and_correlation_point_at_the_driver(planted):
    groups = planted.tables["importance-by-group"].set_index(["learner", "dbh", "group"])["share"]
    np.testing.assert_allclose(groups.groupby(["learner", "dbh"]).sum(), 1)
    assert groups["xgboost", 35, "shortwave"] > 0.8
    r = planted.tables["correlations"].set_index(["season", "dbh", "signal"])["r"]
    last = SEASONS[SEASONS["harvest"] == 2023]
    assert r[2023, 35, "B11"] > 0.99
    assert r[2023, 110, "B02"] == pytest.approx(last["B02_110"].corr(last["yield_t_ha"]), abs=1e-5)


def test_the_last_season_moves_neither_the_tuning_nor_the_published_scores(planted):
    spoiled = SEASONS.copy()
    spoiled.loc[spoiled["harvest"] == 2023, ["yield_t_ha", "B11_35"]] *= 1.7
    result = run(spoiled)
    pd.testing.assert_frame_equal(result.tables["halving"], planted.tables["halving"])
    pd.testing.assert_frame_equal(r2(result, "published"), r2(planted, "published"))


def test_the_fit_is_in_kg_per_ha_whatever_the_tables_unit(monkeypatch):
    from yieldcast.models.boosting import XGBoostLearner

    means, fit = [], XGBoostLearner.fit
    monkeypatch.setattr(
        XGBoostLearner, "fit", lambda s, X, y: means.append(y.mean()) or fit(s, X, y)
    )
    table = SEASONS.assign(**{"Yield (dt/ha)": 10 * SEASONS["yield_t_ha"]}).drop(
        columns="yield_t_ha"
    )
    mae = run(table, learners="xgboost").tables["scores"].query("metric == 'mae'")["value"]
    np.testing.assert_allclose(means, 7000, rtol=0.1)
    assert mae.between(1, 20).all()


def test_pure_noise_shows_no_held_out_skill_where_the_published_split_does():
    result = run(pixel_table(("_80", "_35", "_5"), fields=150, pixels=4))
    published, held_out = r2(result, "published"), r2(result, "held out")
    assert held_out["value"].max() < 0.02
    assert published.loc[("random-forest", 5), "low"] > 0.4
    assert "no skill" in result.summary[1]
    assert "whole fields held out" in result.summary[1]
    assert "share a season" in result.skipped[0]


def test_each_crop_has_its_models_and_one_too_small_is_named():
    crop = np.select([SEASONS.index < 6, SEASONS["plot"] % 2 == 0], ["oats", "wheat"], "barley")
    result = run(SEASONS.assign(crop=crop), learners="decision-tree")
    assert {"scores-wheat", "scores-barley"} < set(result.tables)
    assert result.skipped == ["oats: 6 rows to learn from are too few; a study needs 15."]
