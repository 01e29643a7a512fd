import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from support.logs import FAULTS, POOR_PATCH, harvest, lon_lat, map_error, write_log
from yieldcast.api.clean import clean
from yieldcast.core.errors import InputError
from yieldcast.harvest.cleaner.nearby import local_quartiles
from yieldcast.harvest.cleaner.reasons import Reason


@pytest.fixture
def cleaned(tmp_path):
    def run(records, columns=None, **options):
        log = write_log(tmp_path / "log.csv", records, **(columns or {}))
        return clean(log, **{"crop": "wheat"} | options)

    return run


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("header up", Reason.HEADER_UP),
        ("fill", Reason.PASS_START),
        ("empty", Reason.PASS_END),
        ("stop", Reason.SPEED),
        ("spike", Reason.NEIGHBOURS),
        ("stray", Reason.STRAY),
        ("overlap", Reason.OVERLAP),
    ],
)
def test_each_planted_fault_goes_for_its_own_reason(cleaned, fault, reason):
    records = harvest(faults=[fault])
    removed = cleaned(records).records["removed"]
    planted = removed[records["fault"] == fault]
    assert (planted != "").mean() >= 0.95
    assert planted.mode()[0] in (reason, Reason.LIMITS if fault == "stop" else reason)
    assert (removed[records["fault"] == ""] != "").mean() < 0.08


def test_a_crawl_a_jolt_and_a_narrow_swath_are_removed_though_their_yields_look_sound(cleaned):
    records = harvest()
    records.loc[250:255, "distance_m"] = 0.4
    records.loc[450:499, "distance_m"] = 2.8
    records.loc[630:650, "swath_m"] = 2.0
    removed = cleaned(records).records["removed"]
    assert set(removed[250:256]) == {Reason.SPEED}
    assert removed[450:453].tolist() == [Reason.JOLT, "", ""]
    assert set(removed[630:651]) == {Reason.NARROW_SWATH}


def test_a_swath_set_too_wide_does_not_blind_the_other_filters(cleaned):
    records = harvest(faults=["spike"])
    removed = cleaned(records, {"swath_m": 8.0}).records["removed"] != ""
    assert removed[records["fault"] == "spike"].mean() > 0.85
    assert removed.mean() < 0.15


def test_a_rounded_clock_makes_no_jolts(cleaned):
    records = harvest()
    records["time"] = records["time"].dt.round("864ms")  # Spreadsheet days, to five decimals.
    assert Reason.JOLT not in cleaned(records).fields[0].removed


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_default_map_has_under_half_the_error_of_the_published_one(cleaned, seed):
    records = harvest(28, 130, FAULTS, delay=5, second_gain=1.12, seed=seed)
    ours, theirs = (cleaned(records, method=m).fields[0] for m in ("default", "published"))
    assert map_error(records, ours) < map_error(records, theirs) / 2


def test_a_real_poor_patch_stays_where_the_published_filters_erase_it(cleaned):
    records = harvest(faults=["spike", "fill"])
    east, north, radius = POOR_PATCH
    poor = np.hypot(records["east"] - east, records["north"] - north) < radius - 4
    kept = {
        m: cleaned(records, method=m).records["removed"][poor] == ""
        for m in ("default", "published")
    }
    assert kept["default"].mean() > 0.95
    assert kept["published"].mean() < 0.05


@pytest.mark.parametrize("delay", [0, 4, 11])
def test_flow_delay_is_found_and_undone(cleaned, delay):
    records = harvest(delay=delay, noise=0.01)
    result = cleaned(records)
    assert result.fields[0].corrections.delay_s == (delay or None)
    kept = result.records["removed"] == ""
    assert (result.records["yield_t_ha"] / records["true"] - 1)[kept].abs().max() < 0.05
    assert result.records["raw_t_ha"].equals(records["yield_t_ha"].rename("raw_t_ha"))


def test_combines_are_levelled_and_the_mean_is_kept(cleaned):
    result = cleaned(harvest(second_gain=1.2))
    levels = result.fields[0].corrections.levels
    assert levels["A"] / levels["B"] == pytest.approx(1.2, abs=0.02)
    kept = result.records[result.records["removed"] == ""]
    assert kept["yield_t_ha"].mean() == pytest.approx(kept["raw_t_ha"].mean(), rel=0.005)


def test_a_combine_that_cut_the_better_ground_is_not_levelled_down(cleaned):
    records = harvest()
    records["yield_t_ha"] *= 1 + records["east"] / 300
    records["machine"] = np.where(records["east"] < 60, "A", "B")
    assert cleaned(records).fields[0].corrections.levels == {}


def test_shuffled_rows_are_put_back_in_order_by_their_clock(cleaned):
    records = harvest(faults=FAULTS, delay=4)
    shuffled = records.sample(frac=1, random_state=0)
    straight, mixed = (cleaned(r).records["removed"].astype(str) for r in (records, shuffled))
    assert mixed.tolist() == straight[shuffled.index].tolist()


def test_filters_without_their_columns_are_skipped_and_say_so(cleaned):
    records = harvest(faults=["spike"]).sample(frac=1, random_state=0).reset_index(drop=True)
    result = cleaned(records, dict.fromkeys(["time", "distance_m", "swath_m", "header"]))
    assert set(result.fields[0].removed) == {Reason.NEIGHBOURS}
    assert {Reason.HEADER_UP, Reason.SPEED, Reason.OVERLAP} <= set(
        result.fields[0].corrections.skipped
    )
    assert (result.records["removed"][records["fault"] == "spike"] != "").mean() > 0.9


def test_limits_are_the_crops_own(cleaned):
    records = harvest()
    records["yield_t_ha"] *= 6
    assert Reason.LIMITS not in cleaned(records, crop="forage").fields[0].removed
    assert Reason.LIMITS not in cleaned(records, crop=None).fields[0].removed


def test_lost_and_far_positions_keep_their_rows_and_do_not_stretch_the_map(cleaned):
    records = harvest()
    records.loc[[5, 6, 7, 8], ["lon", "lat"]] = [(0, 0), (np.nan, 48), (-171, 1), (11, 47)]
    result = cleaned(records)
    assert result.records["removed"][5:9].tolist() == [Reason.NO_POSITION] * 2 + [Reason.STRAY] * 2
    assert result.fields[0].grid.shape == (20, 12)


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("method", ["default", "published"])
def test_a_log_of_a_few_records_is_kept(cleaned, count, method):
    records = harvest(noise=0).head(count).assign(yield_t_ha=7.0)
    assert cleaned(records, method=method).fields[0].kept == count


def test_a_map_is_scaled_to_a_weighed_yield_or_total(cleaned):
    records = harvest()
    assert cleaned(records, weighed_t_ha=8.0).fields[0].mean_t_ha == pytest.approx(8.0)
    tonnes = (records["yield_t_ha"] * 12 / 10_000).sum()
    assert cleaned(records, weighed_t=1.1 * tonnes).fields[0].corrections.scale == pytest.approx(
        1.1
    )
    with pytest.raises(InputError, match="No monitor is that far out"):
        cleaned(records, weighed_t_ha=80)


def test_published_filters_decide_as_the_method_is_written(cleaned):
    rng = np.random.default_rng(4)
    east, north = rng.uniform(0, 300, (2, 1500))
    yields = (6 + 2 * np.sin(east / 40) + 0.2 * rng.standard_t(1.5, 1500)).round(1)
    expected = np.where((yields > 0) & (yields <= 20), "", "limits").astype(object)

    def outside(value, among, iqrs):
        low, median, high = np.percentile(among, [25, 50, 75])
        return (value < median - iqrs * (high - low)) | (value > median + iqrs * (high - low))

    expected[(expected == "") & outside(yields, yields[expected == ""], 1)] = "field outlier"
    alive = expected == ""
    for at in np.flatnonzero(alive):
        near = alive & (np.hypot(east - east[at], north - north[at]) <= 40)
        expected[at] = "neighbours" if outside(yields[at], yields[near], 2.5) else ""
    lon, lat = lon_lat(east, north)
    records = pd.DataFrame({"lon": lon, "lat": lat, "yield_t_ha": yields})
    records[["east", "north", "true", "fault"]] = 0
    assert cleaned(records, method="published").records["removed"].tolist() == expected.tolist()
    assert set(expected) == {"", "limits", "field outlier", "neighbours"}


def test_published_filters_drop_the_later_of_two_passes_over_one_ground(cleaned):
    first = harvest(6, 60)
    again = first[60:120].assign(time=first["time"][60:120] + pd.Timedelta(hours=1))
    removed = cleaned(pd.concat([again, first]), method="published").records["removed"]
    assert set(removed[:60]) == {Reason.OVERLAP}
    assert Reason.OVERLAP not in set(removed[60:])


def test_a_search_split_among_threads_has_no_seams():
    x, y, values = np.random.default_rng(0).uniform(0, 800, (3, 70_000))
    counts = local_quartiles(x, y, values, 9.0)[:, 3]
    points = np.column_stack([x, y])
    assert (counts == KDTree(points).query_ball_point(points, 9.000001, return_length=True)).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(*[st.integers(0, 12)] * 3), min_size=1, max_size=60))
def test_local_quartiles_equal_numpys_even_on_the_radius(points):
    x, y, values = np.array(points, float).T * [[10], [10], [0.7]]
    values[values == 0] = np.nan
    for at, found in enumerate(local_quartiles(x, y, values, 50.0)):
        near = values[(np.hypot(x - x[at], y - y[at]) <= 50) & np.isfinite(values)]
        expected = np.percentile(near, [25, 50, 75]) if len(near) else [np.nan] * 3
        np.testing.assert_array_equal(found, [*expected, len(near)])
