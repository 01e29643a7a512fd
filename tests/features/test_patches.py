import datetime as dt
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.core.store import Store
from yieldcast.features.patches import STEP, Cut, Subject, store_patches
from yieldcast.imagery.series import Series

SPRING = dt.date(2023, 3, 1)


def square(name, east, side=80):
    outline = shapely.box(east + 1, 5_400_001, east + side - 1, 5_400_000 + side - 1)
    return Field(name, reproject(outline, 32632, LON_LAT))


class Views:
    """An archive with scenes in weeks 11, 12 (all cloud) and 14, and an NDVI for each field."""

    def __init__(self, **ndvi):
        self.ndvi, self.opened = ndvi, 0

    def fetch(self, wanted):
        pass

    def key(self, field, window):
        return field.name

    def stack(self, field, window):
        self.opened += 1
        days = np.datetime64(SPRING) + np.array([8, 15, 30])
        cube = np.empty((3, 2, *field.grid.shape), np.float32)
        ndvi = self.ndvi[field.name] + np.array([0, 0, 0.125])
        cube[:, 0], cube[:, 1] = 0.05, (0.05 * (1 + ndvi) / (1 - ndvi))[:, None, None]
        cube[1], cube[2, :, 0] = np.nan, np.nan
        known = days <= np.datetime64(window.end)
        return SimpleNamespace(open=lambda: Series(days[known], ("B04", "B08"), cube[known]))


@pytest.fixture
def shelf(tmp_path):
    with Store(tmp_path) as store:
        yield store.cache("patches")


def ndvi(frames):
    return frames[..., 0] * STEP / 4 + 0.5


def test_a_field_lies_in_the_middle_and_cloudy_weeks_repeat_the_last_view(shelf):
    cut = Cut(signals=("NDVI",), weeks=range(10, 16))
    patch = store_patches(Views(a=0.75), shelf, [Subject((square("a", 600_000),), SPRING)], cut)[0]
    assert patch.shown.tolist() == [-1, 0, 0, 0, 1, 1]
    expected = np.full((2, 16, 16), 0.5)
    expected[:, 4:12, 4:12], expected[1, 5:12, 4:12] = 0.75, 0.875
    assert ndvi(patch.frames) == pytest.approx(expected)


def test_a_farm_is_coarsened_until_its_fields_fit(shelf):
    farm = Subject((square("west", 600_000), square("east", 600_560)), SPRING)
    cut = Cut(16, whole=True, signals=("NDVI",), weeks=range(10, 13))
    (frame,) = ndvi(store_patches(Views(west=0.25, east=0.75), shelf, [farm], cut)[0].frames)
    assert frame[7].tolist() == [0.25] * 2 + [0.5] * 12 + [0.75] * 2


def test_the_mask_blanks_what_lies_outside(shelf):
    corners = [(600_001, 5_400_001), (600_079, 5_400_001), (600_001, 5_400_079)]
    field = Field("a", reproject(shapely.Polygon(corners), 32632, LON_LAT))
    cuts = (Cut(masked=masked, signals=("NDVI",)) for masked in (True, False))
    patches = [store_patches(Views(a=0.75), shelf, [Subject((field,), SPRING)], c)[0] for c in cuts]
    assert [np.count_nonzero(patch.frames[0]) for patch in patches] == [field.inside.sum(), 64]


def test_a_patch_is_cut_once_and_may_be_empty(shelf):
    views, scenes = Views(a=0.75), [Subject((square("a", 600_000),), SPRING)]
    for _ in range(2):
        patch = store_patches(views, shelf, scenes, Cut(weeks=range(10, 11)))[0]
    assert views.opened == 1 and patch.frames.shape == (0, 16, 16, 12) and patch.shown == [-1]


def test_a_damaged_patch_is_cut_again(tmp_path):
    views, subjects, frames = Views(a=0.75), [Subject((square("a", 600_000),), SPRING)], []
    for _ in range(2):
        with Store(tmp_path) as store:
            frames.append(store_patches(views, store.cache("patches"), subjects, Cut())[0].frames)
        for file in tmp_path.rglob("*.pack"):
            file.write_bytes(file.read_bytes()[::-1])
    assert views.opened == 2 and np.array_equal(*frames)
