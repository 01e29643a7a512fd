import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yieldcast.core.crops import crop_named, crops_by_alias
from yieldcast.core.grid import Grid, transformer, utm_epsg
from yieldcast.core.seasons import Calendar, Window

day = dt.date.fromisoformat


@pytest.mark.parametrize(
    ("crop", "lat", "start", "end"),
    [
        ("Winterweizen", 48, "2023-10-01", "2024-08-31"),
        ("wheat", -34, "2024-05-01", "2024-12-31"),
        ("soja", -33, "2023-10-15", "2024-05-31"),
    ],
)
def test_a_season_is_named_by_its_harvest_year(crop, lat, start, end):
    assert Calendar().window(crop, 2024, lat) == Window(day(start), day(end))


def test_a_harvest_just_after_new_year_belongs_to_the_season_it_ends():
    assert Calendar().season_harvested("wheat", day("2025-01-10"), -37) == 2024


def test_the_projects_calendar_and_a_sowing_date_move_the_window():
    calendar = Calendar({"Weizen": ("11-15", "04-30")})
    assert calendar.window("wheat", 2024, 28) == Window(day("2023-11-15"), day("2024-04-30"))
    assert calendar.window("wheat", 2024, 28, day("2023-12-01")).start == day("2023-12-01")
    assert calendar.window("wheat", 2022, 28, day("2023-12-01")).start == day("2021-11-15")


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(crops_by_alias())),
    st.dates(day("2000-01-01"), day("2040-01-01")),
    st.sampled_from([-30, 50]),
)
def test_the_season_begun_is_the_last_whose_start_has_come(crop, today, lat):
    calendar = Calendar()
    season = calendar.season_begun(crop, today, lat)
    assert (
        calendar.window(crop, season, lat).start
        <= today
        < calendar.window(crop, season + 1, lat).start
    )


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Barley - Winter", "barley"),
        ("Blé dur", "durum"),
        ("corn silage", "forage"),
        ("Teff", "teff"),
    ],
)
def test_crops_are_found_as_people_spell_them(spelling, name):
    assert crop_named(spelling).name == name


def test_a_window_has_its_corners_on_multiples_of_ten():
    assert Grid.around((1003, 2009, 1031, 2020), 32632) == Grid(32632, 1000, 2020, 4, 2)
    assert (utm_epsg(11.7, 48.4), utm_epsg(-60.1, -33)) == (32632, 32720)


def test_points_are_averaged_in_their_own_pixel():
    means = Grid(32632, 0, 20, 2, 2).average([1, 9, 15, 99], [19, 11, 5, 5], [2, 4, 7, 100])
    np.testing.assert_array_equal(means, [[3, np.nan], [np.nan, 7]])


def test_a_map_is_laid_on_a_window_in_the_next_zone():
    source = Grid(32632, 720_000, 5_360_000, 100, 100)
    x, y = transformer(32632, 32633).transform(720_500, 5_359_500)
    target = Grid.around((x - 100, y - 100, x + 100, y + 100), 32633)
    assert np.abs(target.take(source, source.centres()[0]) - target.centres(32632)[0]).max() <= 5
