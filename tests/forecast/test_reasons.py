import datetime as dt

import pandas as pd
import pytest

from yieldcast.core.seasons import Window
from yieldcast.models.learner import BASE
from yieldcast.tasks.forecast.reasons import reasons

WHEAT = Window(dt.date(2023, 10, 1), dt.date(2024, 8, 31))


def told(**effects):
    """The reasons for a field that is above the usual in everything."""
    shares = pd.Series({name.replace("_", "@"): effect for name, effect in effects.items()})
    return reasons(shares * 0 + 1, pd.concat([shares, pd.Series({BASE: 8.0})]), WHEAT, WHEAT.end)


def test_months_that_agree_are_told_apart_the_largest_first():
    assert told(NDVI_165=0.2, NDRE_90=0.5, history=0.001) == [
        ("canopy in early June was greener than usual", 0.5),
        ("canopy in mid-March was thicker than usual", 0.2),
    ]


def test_months_that_pull_against_each_other_are_told_as_their_sum():
    ((text, effect),) = told(NDVI_165=-0.35, NDVI_135=0.55, NDVI_mean=0, SIWSI_mean=0.05)
    assert text == "canopy over the season so far was thicker than usual"
    assert effect == pytest.approx(0.25)


def test_only_the_grounds_history_is_told_with_its_recent_part():
    found = told(**{"history": 0.2, "recent history": 0.2, "manure": 0.3, "recent manure": 0.1})
    assert [reason.effect_t_ha for reason in found] == [0.4, 0.3, 0.1]
