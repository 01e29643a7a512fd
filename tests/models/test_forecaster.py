import dataclasses

import numpy as np
import pandas as pd
import pytest

from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.features.examples import Examples
from yieldcast.features.history import same_name_links
from yieldcast.models.default import DefaultLearner
from yieldcast.models.fitting import train


def examples(observed, features, fields=20):
    season, field = np.divmod(np.arange(len(observed)), fields)
    units = pd.DataFrame(
        {
            "farm": "",
            "field": field.astype(str),
            "season": 2020 + season,
            "crop": "wheat",
            "observed": observed,
        }
    ).assign(area_ha=np.nan, expected=np.nan, lon=np.nan, lat=np.nan)
    return Examples(
        units, pd.DataFrame(features, dtype=float).add_prefix("x"), same_name_links(units)
    )


def test_a_model_that_cannot_beat_the_baseline_gives_way_to_it():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=40)
    flips = np.repeat([1, -1], 20)  # What holds in one season is reversed in the other.
    data = examples(7 + signal * flips, signal[:, None])
    data = dataclasses.replace(data, earlier=data.earlier * 0)
    forecaster = train(data, ForecastSettings())
    predicted = forecaster.predict(data, np.arange(3))
    assert forecaster.blend.level_weight == 0
    assert (predicted["predicted"] == predicted["baseline"]).all()
    assert all("baseline" in flags for flags in predicted["flags"])


def test_a_held_out_seasons_yields_reach_no_part_of_its_own_forecast():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(80, 3))
    observed = 7 + features[:, 0] + np.tile(rng.normal(size=20), 4) + rng.normal(0, 0.3, 80)
    altered = np.where(np.arange(80) // 20 == 1, rng.uniform(1, 15, 80), observed)
    one, other = (
        train(examples(y, features), ForecastSettings()).skill.units for y in (observed, altered)
    )
    held = one["season"] == 2021
    columns = ["predicted", "sd", "baseline"]
    pd.testing.assert_frame_equal(one[held][columns], other[held][columns])
    assert not np.allclose(one[~held]["predicted"], other[~held]["predicted"])


def test_the_ridge_does_not_take_a_seasons_luck_for_a_slope():
    rng = np.random.default_rng(0)
    season = np.repeat(np.arange(4), 40)
    X = pd.DataFrame({"green": rng.normal(size=160), "weather": season.astype(float)})
    y = X["green"] + np.array([-1.5, 1.5, -1.0, 2.0])[season] + rng.normal(0, 0.3, 160)
    ridge = DefaultLearner().fit(X, y, groups=season).ridge_
    assert ridge.slopes[0] / ridge.spread[0] == pytest.approx(1, abs=0.06)
    naive = DefaultLearner().fit(X, y).ridge_
    assert abs(ridge.slopes[1]) < 0.8 * abs(naive.slopes[1])
