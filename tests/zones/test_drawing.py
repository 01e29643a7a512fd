import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from support.zones import SQUARE, field_of, map_of, patchy, placed, prescription_of, thirds
from yieldcast.core.errors import InputError
from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.tasks.zones.drawing import draw_zones
from yieldcast.tasks.zones.rates import read_rates

SHAPES = {
    "square": SQUARE,
    "pond": SQUARE - shapely.Point(140, 160).buffer(45),
    "parts": shapely.union_all(
        [SQUARE, shapely.box(330, 0, 480, 200), shapely.box(0, 320, 9, 326)]
    ),
    "corner to corner": shapely.union(SQUARE, shapely.box(300, 300, 420, 420)),
    "comb": SQUARE - shapely.union_all([shapely.box(x, 40, x + 7, 300) for x in (50, 90, 200)]),
    "strip": shapely.LineString([(0, 0), (700, 400)]).buffer(8),
    "pivot": shapely.Point(0, 0).buffer(400),
    "tiny": shapely.box(1, 1, 6, 5),
}


def rank_at(zones, x, y):
    [rank] = [zone.rank for zone in zones if zone.shape.contains(placed(shapely.Point(x, y)))]
    return rank


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    shape=st.sampled_from(sorted(SHAPES)),
    seed=st.integers(0, 10_000),
    classes=st.integers(1, 7),
    min_area=st.sampled_from([0, 0.1, 0.25, 1, 50]),
    breaks=st.sampled_from(["natural", "equal-area"]),
    epsg=st.sampled_from([32632, 32720]),
)
def test_zones_cover_any_field_exactly(shape, seed, classes, min_area, breaks, epsg):
    field = field_of(SHAPES[shape], epsg=epsg)
    values = patchy(field, seed)
    values[: seed % 9] = np.nan
    zones = draw_zones(field, values, classes, min_area, breaks)

    shapes = [zone.shape for zone in zones]
    assert all(one.geom_type == "Polygon" and one.is_valid for one in shapes)
    whole = field.geometry.area
    assert shapely.union_all(shapes).symmetric_difference(field.geometry).area < 1e-8 * whole
    assert sum(shapely.area(shapes)) == pytest.approx(whole, rel=1e-8)
    assert sum(zone.area_ha for zone in zones) == pytest.approx(field.area_ha, rel=1e-3)
    for zone in zones:
        neighbours = [z for z in zones if z is not zone and (z.shape & zone.shape).length > 0]
        assert zone.area_ha >= min_area or not neighbours
        assert all(other.rank != zone.rank for other in neighbours)
        assert all(other.relative > zone.relative for other in zones if other.rank > zone.rank)


def test_a_zones_area_and_mean_are_those_of_its_polygon():
    field = field_of(SHAPES["pond"])
    values = patchy(field, 3)
    zones = draw_zones(field, values, 4, 0.25)
    assert len(zones) > 3
    for zone in zones:
        flat = reproject(zone.shape, LON_LAT, field.grid.epsg)
        held = values[shapely.contains_xy(flat, *field.grid.centres())]
        assert zone.area_ha == pytest.approx(flat.area / 10_000)
        assert zone.relative == pytest.approx(np.nanmean(held) / np.nanmean(values), abs=0.01)


def test_planted_zones_are_found_through_noise():
    field = field_of()
    noise = np.random.default_rng(0).normal(0, 1, field.grid.shape)
    zones = draw_zones(field, map_of(field, thirds) + noise, 3, 0.25)
    assert [rank_at(zones, x, 150) for x in (50, 150, 250)] == [0, 1, 2]
    assert [zone.area_ha for zone in zones] == pytest.approx([3, 3, 3], abs=0.15)
    assert [zone.relative for zone in zones] == pytest.approx([4 / 6, 1, 8 / 6], abs=0.03)


def test_a_patch_is_kept_only_above_the_minimum_size():
    field = field_of()
    values = map_of(field, lambda x, y: np.where(np.hypot(x - 150, y - 150) < 50, 4, 8))
    kept = draw_zones(field, values, 2, 0.5)
    assert kept[0].area_ha == pytest.approx(np.pi / 4, rel=0.15)
    assert len(draw_zones(field, values, 2, 1.0)) == 1


def test_smoothing_leaves_no_ribbons_too_narrow_to_drive_at_a_sharp_step():
    field = field_of()
    zones = draw_zones(field, map_of(field, lambda x, y: np.where(x < 150, 4, 8)), 7, 0.01)
    assert (zones[0].rank, zones[-1].rank) == (0, 6)
    assert min(zone.area_ha for zone in zones) * 10_000 / 300 >= 19.9


def test_equal_area_breaks_give_classes_of_like_size():
    field = field_of()
    zones = draw_zones(field, map_of(field, lambda x, y: np.exp(x / 80)), 3, 0.25, "equal-area")
    assert [zone.area_ha for zone in zones] == pytest.approx([3, 3, 3], abs=0.15)


def test_unknown_ground_counts_as_average():
    field = field_of()
    zones = draw_zones(
        field, map_of(field, lambda x, y: np.where(y < 150, thirds(x, y), np.nan)), 3, 0.25
    )
    assert [rank_at(zones, x, 50) for x in (50, 150, 250)] == [0, 1, 2]
    assert [rank_at(zones, x, 260) for x in (50, 150, 250)] == [1, 1, 1]


@pytest.mark.parametrize("value", [lambda x, y: 7 + x / 1e4, lambda x, y: np.nan, lambda x, y: 0])
def test_a_flat_map_gets_the_middle_rate_and_says_so(value):
    field = field_of()
    result = prescription_of([(field, map_of(field, value))])
    assert result.zones["rate"].tolist() == [150]
    assert "no pattern" in result.notices[0].message


@pytest.mark.parametrize(
    ("unit", "total", "of"),
    [("kg/ha", 1350, "kg"), ("lb/ac", 3336, "lb"), ("kg/daa", 13_500, "kg"), (None, 1350, "rate")],
)
def test_the_total_is_rate_times_area_in_the_users_unit(unit, total, of):
    field = field_of()
    result = prescription_of([(field, map_of(field, thirds))], (200, 150, 100), unit)
    assert result.zones.sort_values("relative")["rate"].tolist() == [200, 150, 100]
    assert result.total == pytest.approx(total, rel=0.002)
    assert result.classes["amount"].sum() == pytest.approx(result.total)
    assert result.total_unit.startswith(of)


@pytest.mark.parametrize("typed", ["0,1.5,120", " 0, 1.5, 120 ", "0 1.5 120", "0;1,5;120"])
def test_rates_as_people_type_them(typed):
    assert read_rates(typed) == (0, 1.5, 120)


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "a,b",
        "1,,2",
        "-1,2",
        "nan,1",
        "inf",
        "30,000,32,000",
        "1,5 2,5",
        "30,500;32,500",
        "1," * 21 + "1",
    ],
)
def test_wrong_or_ambiguous_rates_are_refused(typed):
    with pytest.raises(InputError, match="--rates"):
        read_rates(typed)
