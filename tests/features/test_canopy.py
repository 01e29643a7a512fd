import datetime as dt

import numpy as np
import pytest

from yieldcast.core.seasons import Window
from yieldcast.features.canopy import level_features, level_names, pattern_features, pattern_names
from yieldcast.features.gaps import fill_gaps
from yieldcast.features.profile import profile
from yieldcast.imagery.series import Series

WINDOW = Window(dt.date(2023, 10, 1), dt.date(2024, 8, 31))


def filled(until, cut):
    values = np.array([[[1], [9], [3]]], np.float32)
    days, wanted = np.array([10, 20, 30]), np.array([0, 15, 25, 40])
    return fill_gaps(values, np.array([until]), days, wanted, cut)[0, 0].tolist()


def test_gaps_are_filled_between_scenes_and_held_level_beyond_them():
    assert filled([99, 99, 99], cut=50) == [1, 5, 6, 3]


def test_nothing_past_the_cut_is_used_not_even_a_later_verdict():
    assert filled([99, 30, 99], cut=29) == [1, 5, 9, 9]
    assert filled([99, 30, 99], cut=30) == [1, 1.5, 2.5, 3]
    assert np.isnan(filled([99, 99, 99], cut=9)).all()


def test_a_poor_patch_shows_in_the_pattern_and_the_surroundings_stay_out():
    inside = np.pad(np.ones((10, 10), bool), 3)
    nir = np.where(inside, 0.45, 0.9)
    nir[6:9, 6:9] = 0.2
    cube = np.stack([np.full_like(nir, 0.05), nir])[None].astype(np.float32)
    series = Series(np.array(["2024-05-20"], "datetime64[D]"), ("B04", "B08"), cube)
    seen = profile(series, inside, np.flatnonzero(inside))
    day = dt.date(2024, 6, 2)
    level = dict(zip(level_names(90), level_features(seen, WINDOW, 90, day), strict=True))
    assert 0.75 < level["NDVI@90"] < 0.8
    assert np.isnan(level["NDRE@90"])  # The source has no red edge.
    pattern = pattern_features(seen, np.full(100, 30, np.float32), WINDOW, 90, day)
    alone, smoothed = (
        pattern[:, pattern_names(90).index(n)].reshape(10, 10) for n in ("NDVI@90", "NDVI~@90")
    )
    assert alone[9, 9] - alone[4, 4] == pytest.approx(0.8 - 0.6, abs=1e-3)
    assert smoothed[9, 9] == pytest.approx(smoothed[9, 0], abs=1e-3)
    assert smoothed[9, 9] == pytest.approx(alone[9, 9], abs=0.005)
    assert alone[4, 4] < smoothed[4, 4] < 0
