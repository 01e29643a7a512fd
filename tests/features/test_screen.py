import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yieldcast.features.screen import NEVER, doubted_from
from yieldcast.imagery.series import Series

BANDS = ("B02", "B04", "B08", "B11")
SOIL, WET_SOIL, SAND = (0.07, 0.12, 0.2, 0.28), (0.04, 0.06, 0.1, 0.14), (0.2, 0.38, 0.45, 0.55)
GREEN, FLOWERING = (0.025, 0.025, 0.45, 0.15), (0.04, 0.11, 0.52, 0.15)
RIPE, STUBBLE, MOWN = (0.05, 0.1, 0.25, 0.2), (0.11, 0.21, 0.33, 0.42), (0.05, 0.08, 0.27, 0.27)
INSIDE = np.ones((4, 4), bool)


def veiled(ground, share):
    return np.array(ground) * (1 - share) + 0.55 * share


def shaded(ground, light):
    return np.array(ground) * light


def series_of(*colours, bands=BANDS, shape=INSIDE.shape):
    cube = np.array(colours, "float32")[:, [BANDS.index(band) for band in bands], None, None]
    days = np.datetime64("2023-04-01") + 5 * np.arange(len(colours))
    return Series(days, bands, np.tile(cube, shape), per_pixel=shape != (1, 1))


def verdict_scenes(series, pixel=(0, 0), shadows=True):
    """For each scene, the number of the scene that put it in doubt, or None."""
    days = series.days.astype(int).tolist()
    verdicts = doubted_from(series, INSIDE, shadows)[:, *pixel]
    return [None if day == NEVER else days.index(day) for day in verdicts]


@pytest.mark.parametrize("bands", [BANDS, ("B04", "B08"), ("B02", "B04", "B08")], ids=str)
@pytest.mark.parametrize(
    "season",
    [
        (SOIL, GREEN, GREEN, RIPE, STUBBLE, STUBBLE, SOIL),
        (GREEN, FLOWERING, GREEN),
        (GREEN, MOWN, GREEN, STUBBLE, GREEN),
        (WET_SOIL, WET_SOIL, SOIL, SOIL),
        (SAND, SAND, GREEN),
    ],
    ids=["cereal", "rapeseed", "mowing", "drying", "desert"],
)
def test_real_change_is_trusted(season, bands):
    assert verdict_scenes(series_of(*season, bands=bands)) == [None] * len(season)


@pytest.mark.parametrize("shape", [INSIDE.shape, (1, 1)])
@pytest.mark.parametrize(
    ("season", "expected"),
    [
        ((veiled(GREEN, 0.9), GREEN), [0, None]),
        ((GREEN, veiled(GREEN, 0.15), veiled(GREEN, 0.2), GREEN), [None, 1, 2, None]),
        ((GREEN, veiled(GREEN, 0.06), GREEN), [None, 2, None]),
        ((veiled(GREEN, 0.15), GREEN), [1, None]),
        ((GREEN, shaded(GREEN, 0.3), GREEN), [None, 1, None]),
        ((GREEN, shaded(GREEN, 0.7), GREEN), [None, 2, None]),
    ],
    ids=["thick", "thin twice", "haze", "thin at first", "deep shadow", "light shadow"],
)
def test_cloud_and_shadow_are_doubted_as_soon_as_they_can_be(season, expected, shape):
    assert verdict_scenes(series_of(*season, shape=shape)) == expected


def test_red_and_near_infrared_are_enough():
    season = GREEN, veiled(GREEN, 0.4), GREEN, shaded(GREEN, 0.4), GREEN
    assert verdict_scenes(series_of(*season, bands=("B04", "B08"))) == [None, 1, None, 4, None]


def test_shadow_can_be_let_through():
    season = GREEN, shaded(GREEN, 0.3), GREEN, veiled(GREEN, 0.2), GREEN
    assert verdict_scenes(series_of(*season), shadows=False) == [None, None, None, 3, None]


def test_ground_that_stays_dark_is_trusted_again():
    assert verdict_scenes(series_of(STUBBLE, WET_SOIL, WET_SOIL, WET_SOIL))[2:] == [None, None]


def test_doubt_spreads_only_from_most_of_a_field():
    for rows, corner in ((1, None), (3, 1)):
        series = series_of(GREEN, GREEN, GREEN)
        series.reflectance[1, :, :rows] = 0.6
        assert verdict_scenes(series) == [None, 1, None]
        assert verdict_scenes(series, (3, 3)) == [None, corner, None]


def test_no_scenes():
    empty = Series(np.array([], "datetime64[D]"), (), np.empty((0, 0, 4, 4), "float32"))
    assert doubted_from(empty, INSIDE).shape == (0, 4, 4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10_000), st.integers(1, 11))
def test_later_scenes_never_change_what_was_known(seed, known):
    random = np.random.default_rng(seed)
    grounds = random.choice([SOIL, GREEN, GREEN, RIPE], 12)
    series = series_of(*grounds)
    veil = random.choice([0, 0, 0.06, 0.2], (12, 1, 1, 1)) * random.uniform(0, 2, (12, 1, 4, 4))
    light = random.choice([1, 1, 1, 0.7, 0.4, np.nan], (12, 1, 4, 4))
    series.reflectance[:] = (series.reflectance + veil / 2) * light
    whole = doubted_from(series, INSIDE)[:known]
    early = doubted_from(Series(series.days[:known], BANDS, series.reflectance[:known]), INSIDE)
    today = series.days[known - 1].astype(int)
    np.testing.assert_array_equal(early, np.where(whole <= today, whole, NEVER))
