import datetime as dt

import numpy as np
import pytest

from yieldcast.features.crop_curves import PixelSums
from yieldcast.imagery.series import BANDS, Series

FIRST, INSIDE = dt.date(2023, 4, 1), np.ones((2, 2), bool)


def scenes(count):
    """Five days apart. Thin cloud on one pixel of the third shows only once it has passed."""
    cube = np.full((count, 3, 2, 2), 0.05, np.float32)
    cube[:, 2] = 0.3
    cube[2:3, :2, 0, 0] = 0.08
    return Series(np.datetime64(FIRST) + 5 * np.arange(count), ("B02", "B04", "B08"), cube)


def curves(count, day):
    return PixelSums.of(scenes(count), INSIDE).curves(FIRST + dt.timedelta(day), weeks=2)


def test_a_later_scene_clears_a_pixel_only_from_its_own_day_on():
    np.testing.assert_array_equal(curves(6, day=14), curves(3, day=14))
    assert curves(6, day=14)[-1, BANDS.index("B02")] > 0.056
    assert curves(6, day=15)[:, BANDS.index("B02")] == pytest.approx(0.05)


def test_what_was_never_seen_is_a_gap():
    assert np.isfinite(curves(6, day=14)).all(axis=0).sum() == 3
    assert np.isnan(curves(6, day=-1)).all() and np.isnan(curves(0, day=14)).all()
