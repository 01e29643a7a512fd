"""Columns, units, moisture, positions and dates: settled by the file, or asked for."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.logs import EAST, EPSG, NORTH, harvest
from yieldcast.api.clean import clean
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting

RECORDS = harvest(6, 40)
T_HA = RECORDS["yield_t_ha"]
LB_AC = T_HA * 892.179
FEET = {"Distance": 2 / 0.3048, "Swath": 6 / 0.3048}


@pytest.fixture
def read(tmp_path):
    def run(columns, positions=("lon", "lat"), header=True, **options):
        table = pd.DataFrame({name: RECORDS[name] for name in positions} | columns)
        table.to_csv(tmp_path / "log.csv", index=False, header=header)
        return clean(tmp_path / "log.csv", **options)

    return run


def assert_yield(cleaned, expected=T_HA):
    np.testing.assert_allclose(cleaned.records["raw_t_ha"], expected, rtol=1e-3)


def asks(setting):
    option = setting.replace("_", "-")
    return pytest.raises(AmbiguousError, match=rf"log\.csv.*`{setting}` \(--{option}\)")


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        ("Ertr.masse (Tr.)(tonne/ha)", 1),
        ("Rendement sec (q/ha)", 10),
        ("Rendimiento seco [kg/ha]", 1000),
        ("Produtividade (sc/ha)", 1 / 0.06),
        ("avling_kg_daa", 100),
        ("DryYieldBuAc", 892.179 / 60),
        ("Yld Mass(Dry)(lb/ac)", 892.179),
        ("YIELD_2023_DT_HA", 10),
        ("Yield t/ha (dry)", 1),
        ("Final yield map (t/ha)", 1),
        ("bu/ac", 892.179 / 60),
    ],
)
def test_a_header_gives_the_unit(read, name, factor):
    assert_yield(read({name: T_HA * factor}, crop="wheat"))


@pytest.mark.parametrize("name", ["Yield", "Yield (t/ac)", "Yld Vol(Dry)(L/ha)", "Yld_Mass_D"])
def test_a_unit_that_nothing_settles_is_asked_for(read, name):
    with asks("unit") as caught:
        read({name: T_HA}, crop="wheat")
    assert str(caught.value).startswith("log.csv") and caught.value.choices[0] == "t/ha"
    assert_yield(read({name: T_HA * 10}, unit="dt/ha"))


def test_bushels_weigh_what_each_records_crop_weighs(read):
    crops = np.where(RECORDS["east"] < 18, "Oats", "Soybeans")
    cleaned = read({"Yield (bu/ac)": LB_AC / np.where(crops == "Oats", 32, 60), "Crop": crops})
    assert_yield(cleaned)
    assert [field.crop for field in cleaned.fields] == ["Oats", "Soybeans"]
    with asks("crop"):
        read({"Yield (bu/ac)": LB_AC / 32, "Product": "DKC61-54"})


def test_mass_over_volume_settles_pounds(read):
    cleaned = read({"yld_vl_d": LB_AC / 32, "yld_mss_d": LB_AC})
    assert_yield(cleaned)
    assert "32 lb" in cleaned.readings[0].unit_why


@pytest.mark.parametrize(
    "columns",
    [
        {"VRYIELDMAS": T_HA, "DISTANCE": 2.0},
        {"VRYIELDMAS": T_HA * 1000, "DISTANCE": 2.0},
        {"VRYIELDMAS": LB_AC, **FEET},
        {"VRYIELDVOL": LB_AC / 56, "Crop": 173, **FEET},
    ],
)
def test_an_exports_system_shows_in_its_distances(read, columns):
    assert_yield(read(columns))


def test_flow_settles_the_unit_of_a_yield_beside_it(read):
    motion = {"Distance (m)": 2, "Width (m)": 6, "Duration (s)": 1, "Flow (kg/s)": T_HA * 1.2}
    assert_yield(read({"Yield": T_HA * 10, **motion}, crop="maize"))


@pytest.mark.parametrize(
    "motion",
    [
        {"Distance (m)": 2, "Duration (s)": 1, "Swath (m)": 6},
        {"Speed (km/h)": 7.2, "Swath (cm)": 600},
        {"Duration": 1, **FEET},
        {"Duration (s)": 1, "Swath": 600},
    ],
)
def test_yield_comes_from_flow_where_there_is_none(read, motion):
    raw = read({"Flow (t/h)": T_HA * 1.2 * 3.6, **motion}).records["raw_t_ha"]
    assert (raw / T_HA).median() == pytest.approx(1, abs=0.002)


def test_a_flow_with_no_unit_is_asked_about(read):
    columns = {"Flow": T_HA * 1.2, "Speed (m/s)": 2, "Swath (m)": 6}
    with asks("flow_unit"):
        read(columns)
    assert_yield(read(columns, flow_unit="kg/s"))


@pytest.mark.parametrize(("down", "up"), [(1, 0), (33, 32), (0, 1), ("Down", "Up")])
def test_ag_leader_text_needs_no_header(read, down, up):
    cells = [T_HA * 1.2 / 0.45359237, 971213672 + RECORDS.index, 1, 78.74, 236.22, 12.0]
    cells += [np.where(RECORDS.index == 60, up, down), 1, 2136, "F1: Home", "L1:", "Wheat"]
    cleaned = read(dict(enumerate(cells)), header=False)
    assert_yield(cleaned)
    assert np.flatnonzero(cleaned.records["removed"] == "header up").tolist() == [60]


@pytest.mark.parametrize(
    ("columns", "options", "factor"),
    [
        ({"Wet yield (t/ha)": T_HA, "Moisture": 20}, {}, 80 / 86.5),
        ({"Wet yield (t/ha)": T_HA, "Moisture": 0.2}, {}, 80 / 86.5),
        ({"Wet yield (t/ha)": T_HA, "Moisture": 10}, {}, 1),
        ({"Dry yield (t/ha)": T_HA, "Moisture": 20}, {}, 1),
        ({"Yield (t/ha)": T_HA, "Moisture": 20}, {}, 1),
        ({"Yield (t/ha)": T_HA, "Moisture": 20}, {"moisture_basis": "wet"}, 80 / 86.5),
        ({"Yield DM (t/ha)": T_HA}, {}, 100 / 86.5),
        ({"Wet t/ha": T_HA, "Dry t/ha": T_HA * 0.94, "Moisture": 20}, {}, 0.94),
        ({"Wet t/ha": T_HA, "Dry t/ha": T_HA * 0.8, "Moisture": 20}, {}, 80 / 86.5),
    ],
)
def test_yield_comes_to_standard_moisture_once(read, columns, options, factor):
    assert_yield(read(columns, crop="wheat", **options), T_HA * factor)


def test_the_header_is_down_where_the_grain_is_however_long_it_was_up(read):
    driving = RECORDS.index >= 80
    cleaned = read({"t/ha": T_HA.mask(driving, 0.2), "Work state": np.where(driving, "Aus", "Ein")})
    assert (cleaned.records["header_down"] != driving).all()


def test_rival_yield_columns_are_asked_about(read):
    columns = {"Yield A (t/ha)": T_HA * 1.1, "Yield B (t/ha)": T_HA}
    with asks("column") as caught:
        read(columns)
    assert caught.value.choices == tuple(columns)
    assert_yield(read(columns, column="yield b (t/ha)"))
    assert_yield(read({"yield_kg_ha": T_HA * 1000, "yield_t_ha": T_HA, "yield_goal": 9}))


def test_a_header_that_cannot_be_true_stops_and_can_be_overruled(read):
    with asks("unit"):
        read({"yield_t_ha": T_HA * 1000})
    assert_yield(read({"yield_t_ha": T_HA * 1000}, unit="kg/ha", column="yield_t_ha"))


def test_a_unit_for_the_batch_yields_to_a_files_own_and_says_so(read):
    with collecting() as notices:
        assert_yield(read({"yield_t_ha": T_HA}, unit="kg/ha"))
    assert "not in kg/ha" in notices[0].message


def test_a_users_vocabulary_adds_names_and_units(read, tmp_path):
    words = tmp_path / "words.csv"
    words.write_text("meaning,unit,factor,spellings\nyield,,,uroda\nyield unit,@/ha,0.015,arr/ha\n")
    assert_yield(read({"Úroda (arr/ha)": T_HA / 0.015}, vocabulary=words))
    words.write_text("meaning,spellings\nyeild,uroda\n")
    with pytest.raises(InputError, match=r"words\.csv, line 2: 'yeild'"):
        read({"Úroda": T_HA}, vocabulary=words)


@pytest.mark.parametrize("origin", [(EAST, NORTH), (0, 0)])
def test_metres_with_no_system_are_asked_about(read, origin):
    columns = {"X": origin[0] + RECORDS["east"], "Y": origin[1] + RECORDS["north"], "t/ha": T_HA}
    with asks("crs"):
        read(columns, ())


def test_crs_places_metres_and_leaves_degrees_alone(read):
    columns = {"X": EAST + RECORDS["east"], "Y": NORTH + RECORDS["north"], "t/ha": T_HA}
    for cleaned in (read(columns, (), crs=f"EPSG:{EPSG}"), read({"t/ha": T_HA}, crs="EPSG:32720")):
        np.testing.assert_allclose(cleaned.records[["lon", "lat"]], RECORDS[["lon", "lat"]])


def test_latitude_first_is_seen_from_names_range_or_distances(read):
    assert read({"t/ha": T_HA}, ("lat", "lon")).records["lon"].equals(RECORDS["lon"])
    far_east = {"a": -RECORDS["lat"], "b": RECORDS["lon"] + 130, "c": T_HA}
    assert read(far_east, (), header=False, unit="t/ha").records["lon"].min() > 140
    swapped = {"X": RECORDS["lat"], "Y": RECORDS["lon"] + 40, "t/ha": T_HA, "Distance (m)": 2}
    assert read(swapped, ()).records["lat"].equals(RECORDS["lat"])


@pytest.mark.parametrize(
    "columns",
    [
        {"Time": RECORDS["time"].dt.strftime("%m/%d/%Y %I:%M:%S %p")},
        {"Datum": "20.07.2023", "Zeit": RECORDS["time"].dt.strftime("%H:%M:%S")},
        {"GPS Time": (RECORDS["time"] - pd.Timestamp("1970-01-01")).dt.total_seconds()},
        {"Time": (RECORDS["time"] - pd.Timestamp(0)).dt.total_seconds().map("{:,.0f}".format)},
        {"Time": "2023-07-20", "IsoTime": RECORDS["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")},
    ],
)
def test_times_are_read_however_they_are_spelled(read, columns):
    assert (read({"t/ha": T_HA, **columns}).records["time"] == RECORDS["time"]).all()


def test_seconds_of_the_day_and_an_unset_clock_are_not_dates(read):
    for time in (43_000 + RECORDS.index, "1980-01-06"):
        assert read({"t/ha": T_HA, "Time": time}).readings[0].first_day is None


PER_T_HA = {"t/ha": 1, "kg/ha": 1000, "dt/ha": 10, "kg/daa": 100, "lb/ac": 892.179}


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(st.sampled_from(sorted(PER_T_HA)), st.floats(0.3, 1.3), st.integers(0, 99))
def test_unit_level_and_row_order_change_no_verdict(tmp_path_factory, unit, level, seed):
    log = RECORDS[["lon", "lat", "time"]].copy()
    t_ha = T_HA.mask(np.random.default_rng(seed).random(len(log)) < 0.03, T_HA / 4)
    path = tmp_path_factory.mktemp("units") / "log.csv"
    log.assign(yield_t_ha=t_ha).to_csv(path, index=False)
    plain = clean(path).records
    other = log.assign(**{f"Yield ({unit})": t_ha * level * PER_T_HA[unit]})
    other.sample(frac=1, random_state=seed).to_csv(path, index=False)
    found = clean(path).records.sort_values("time")
    np.testing.assert_allclose(found["raw_t_ha"], t_ha * level, rtol=1e-5)
    assert found["removed"].astype(str).tolist() == plain["removed"].astype(str).tolist()
