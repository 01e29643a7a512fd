import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.tables import parse_table
from yieldcast.harvest.records import RECORD_COLUMNS, is_records_table, load_records

LOADS = """field,crop,date,net_kg,area_ha
North,wheat,2024-07-30,12000,5
north,Wheat,2024-07-30,12000,5
North,wheat,2024-08-02,6000,5
"""


def load_file(path, as_of="2025-01-01", **options):
    entries = [RecordSettings(path=path, **options)]
    return load_records(entries, Calendar(), dt.date.fromisoformat(as_of))


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, as_of="2025-01-01", **options):
        (tmp_path / "r.csv").write_text(text, encoding="utf-8")
        return load_file(tmp_path / "r.csv", as_of, **options)

    return write_and_load


@pytest.mark.parametrize(
    ("header", "cells", "t_ha"),
    [
        ("yield_t_ha", "6", 6),
        ("Yield (bu/ac)", "100", 6.7251),
        ("Ertrag [dt/ha]", "60", 6),
        ("YieldKgHa", "6000", 6),
        ("yield_kg_daa", "600", 6),
        ("Rendement q/ha", "60", 6),
        ("t ha-1", "6", 6),
        ("production_kg,area_daa", "12000,20", 6),
        ("Yield (tonnes),Hectares", "12,2", 6),
        ("Bushels,Harvested acres", "1000,10", 6.7251),
        ("yield_t_ha,Yield goal (t/ha),price_per_t", "6,9,200", 6),
        ("yield_t_ha,moisture", "6,20", 6 * 80 / 86.5),
        ("yield_t_ha,Moisture (%)", "6,20%", 6 * 80 / 86.5),
        ("yield_t_ha,moisture", "6,0.2", 6 * 80 / 86.5),
        ("yield_t_ha,moisture", "6,10", 6),
        ("wet_yield_t_ha,dry_yield_t_ha,moisture", "7,6,20", 6),
        ("yield_t_ha,production_t,area_ha,moisture", "6,12,2,20", 6 * 80 / 86.5),
    ],
)
def test_units_and_moisture(load, header, cells, t_ha):
    records = load(f"field,season,crop,{header}\n007,2024,wheat,{cells}\n")
    assert records["yield_t_ha"].tolist() == pytest.approx([t_ha], rel=1e-4)
    assert records[["field", "farm", "set_aside"]].to_numpy().tolist() == [["007", "", ""]]
    assert records.dtypes.astype(str).to_dict() == RECORD_COLUMNS


@pytest.mark.parametrize(
    ("header", "setting"),
    [
        ("season,yield,note", "unit"),
        ("season,Yield (tons/ac),note", "unit"),
        ("season,yield_bu_ac,note", "crop"),
        ("season,production_t,area", "area_unit"),
        ("season,yield_t_ha,Ertrag t/ha", "columns.yield"),
        ("n,yield_t_ha,note", "season"),
    ],
)
def test_nothing_is_guessed(load, header, setting):
    with pytest.raises(AmbiguousError, match=f"r.csv.*`{setting.partition('.')[0]}`") as caught:
        load(f"field,{header}\na,2024,6,2\n")
    assert caught.value.setting == setting


@pytest.mark.parametrize("header", ["Member", "Farmer"])
def test_a_co_ops_word_for_a_farm(load, header):
    records = load(f"{header},Year,Crop,Hectares,Tonnes\nHill,2023,wheat,10,70\n")
    assert records[["farm", "yield_t_ha"]].to_numpy().tolist() == [["Hill", 7]]


def test_options_say_what_the_file_does_not(load):
    options = {"unit": "bu", "area_unit": "ac", "crop": "corn", "season": 2024, "farm": "Hill"}
    columns = {"field": "Block", "production": "Scale"}
    text = "Block,Scale,Size,moisture\nA,2000,10,25\n"
    record = load(text, columns=columns, dry=True, **options).iloc[0]
    assert record[["farm", "field", "season", "crop"]].tolist() == ["Hill", "A", 2024, "corn"]
    assert record["yield_t_ha"] == pytest.approx(12.553, rel=1e-4)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("a,last,6,1,1", {}, "line 3, column 'season': 'last' is not a season"),
        ("a,,6,1,1", {}, "line 3: there is no season or date"),
        (",2024,6,1,1", {}, "line 3: neither a field nor a farm"),
        ("a,2024,6,5400000,1", {}, "line 3, column 'lat': '5400000' is not in degrees"),
        ("a,2024,6,1,140", {}, "line 3, column 'moisture': '140' is not a moisture"),
        ("a,2024,6,1,1", {"unit": "bu/ac"}, "`unit` is 'bu/ac', but the header says"),
        ("a,2024,6,1,1", {"unit": "sacks"}, "'sacks' is not known"),
    ],
)
def test_bad_rows_are_named(load, row, options, message):
    with pytest.raises(InputError, match=message):
        load(f"field,season,yield_t_ha,lat,moisture\nz,2024,5,1,12\n{row}\n", **options)


@pytest.mark.parametrize(
    "season", ["2024", "2024.0", "2.024", "2023/24", "2023-2024", "Harvest 2024"]
)
def test_a_season_is_its_harvest_year(load, season):
    assert load(f"farm,year,yield_t_ha\na,{season},6\n")["season"].tolist() == [2024]


def test_loads_add_up_once_they_have_stopped_coming(load):
    (record,) = load(LOADS, "2024-08-05").itertuples()
    assert (record.season, record.area_ha, record.known_on) == (2024, 5, pd.Timestamp("2024-08-02"))
    assert (record.production_t, record.yield_t_ha) == (30, 6)


@pytest.mark.parametrize(("whose", "as_of"), [("field", "2024-08-01"), ("farm", "2024-08-30")])
def test_a_crop_still_being_delivered_is_only_declared(load, whose, as_of):
    (record,) = load(LOADS.replace("field", whose), as_of).itertuples()
    assert record.area_ha == 5
    assert pd.isna([record.yield_t_ha, record.production_t, record.known_on]).all()


def test_a_row_dated_later_declares_nothing(load):
    assert load(LOADS, "2024-06-01").empty


@pytest.mark.parametrize(("lat", "end"), [(48, "2024-08-31"), (-34, "2024-12-31")])
def test_an_undated_yield_is_known_when_its_season_ends(load, lat, end):
    text = "field,season,crop,yield_t_ha\na,2024,wheat,6\n"
    eve = str(dt.date.fromisoformat(end) - dt.timedelta(days=1))
    assert load(text, end, lat=lat)["yield_t_ha"].tolist() == [6]
    assert load(text, eve, lat=lat)["yield_t_ha"].isna().tolist() == [True]


def test_a_southern_harvest_after_new_year(load):
    text = "field,crop,date,lat,yield_t_ha\na,wheat,2024-01-05,-34.125,3\n"
    assert load(text)[["season", "lat"]].to_numpy().tolist() == [[2023, -34.125]]


def test_parts_are_weighted_by_area(load):
    text = "farm,season,crop,area_ha,yield_t_ha\na,2024,oats,1,3\na,2024,oats,1,3\n"
    (record,) = load(text + "a,2024,Hafer,4,6\n").itertuples()
    assert (record.area_ha, record.yield_t_ha, record.production_t) == (6, 5, 30)


def test_parts_may_give_a_yield_a_production_or_neither(load):
    text = "farm,area_ha,yield_t_ha,production_t\na,2,,10\na,3,10,\na,4,,\n"
    (record,) = load(text, season=2024).itertuples()
    assert (record.area_ha, record.production_t, record.yield_t_ha) == (9, 40, 8)


def test_cuts_of_grass_add_up(load):
    text = "field,crop,date,yield_t_ha\na,grass,2024-05-20,4\na,grass,2024-07-20,3\n"
    assert load(text)["yield_t_ha"].tolist() == [7]


def test_a_cut_that_takes_two_days_is_one_cut(load):
    days = {"05-20": 4, "07-01": 2, "05-21": 5}
    rows = "".join(f"a,grass,2024-{day},{t_ha}\n" for day, t_ha in days.items())
    assert load(f"field,crop,date,yield_t_ha\n{rows}")["yield_t_ha"].tolist() == [4.5 + 2]


def test_a_name_and_a_year_are_the_same_however_a_spreadsheet_wrote_them(load):
    text = "field,season,production_t\nLong Acre,2024,4\nLong\N{NO-BREAK SPACE}Acre,2.024E+03,3\n"
    assert load(text)[["season", "production_t"]].to_numpy().tolist() == [[2024, 7]]


def test_a_first_cut_is_not_the_seasons_yield(tmp_path):
    (tmp_path / "t.csv").write_text("field,crop,date,yield_t_ha\na,grass,2024-05-20,4\n")
    assert load_file(tmp_path / "t.csv", "2024-06-15")["yield_t_ha"].isna().tolist() == [True]


def test_production_with_no_area_has_no_yield(load):
    (record,) = load("farm,season,production_t\na,2024,40\n").itertuples()
    assert (record.production_t, record.crop) == (40, "") and np.isnan(record.yield_t_ha)


def test_a_folder_counts_a_copy_once_and_passes_over_other_tables(tmp_path):
    for name, text in {"a.csv": LOADS, "b.csv": LOADS, "rain.csv": "date,rain\n"}.items():
        (tmp_path / name).write_text(text)
    with collecting() as notices:
        assert load_file(tmp_path)[["production_t", "area_ha"]].to_numpy().tolist() == [[30, 5]]
    assert {"rain.csv", "b.csv"} <= {notice.subject for notice in notices}


def test_impossible_yields_are_kept_with_a_reason(load):
    rows = ["a,6,2,", "b,60,2,", "c,-1,2,", "d,0,2,", "e,6,0,", "f,6,2,120", "g,,2,0.012"]
    text = "\n".join(["field,yield_t_ha,area_ha,production_t", *rows])
    with collecting() as notices:
        records = load(text, crop="wheat", season=2024, lat=48)
    assert records["set_aside"].tolist() == [
        "",
        "more than the crop can yield",
        "negative yield",
        "nothing harvested or delivered",
        "area is not above zero",
        "yield, production and area disagree",
        "too little for a harvest; check the unit",
    ]
    assert [notice.message[:16] for notice in notices] == ["Set aside 6 of 7"]


def test_with_no_crop_a_yield_is_judged_by_its_own_season(load):
    rows = [f"f{n},{year},{usual}" for n in range(40) for year, usual in ((2023, 4), (2024, 30))]
    records = load("\n".join(["farm,season,yield_t_ha", *rows, "x,2023,30"]))
    assert records.loc[records["set_aside"] != "", "farm"].tolist() == ["x"]


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 28), st.integers(1, 99)), min_size=1),
    st.integers(1, 28),
)
def test_only_loads_weighed_by_then_count(tmp_path_factory, loads, today):
    path = tmp_path_factory.mktemp("loads") / "r.csv"
    lines = [f"{field},2024-08-{day:02d},{tonnes}" for field, day, tonnes in loads]
    path.write_text("\n".join(["field,date,production_t", *lines]))
    expected = {}
    for field in "ab":
        own = [(day, tonnes) for name, day, tonnes in loads if name == field and day <= today]
        if len(own) == 1 or (own and today - max(own)[0] >= 3):
            expected[field] = sum(tonnes for _, tonnes in own)
    records = load_file(path, f"2024-08-{today:02d}", crop="wheat")
    assert records.set_index("field")["production_t"].dropna().to_dict() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LOADS, True),
        ("name,season,yield\na,2018,63\n", True),
        ("orgnr;komnr;bygg_for_kg\n1;529;500\n", True),
        ("farm,season,crop,area_ha\na,2018,oats,3\n", False),
        ("lon,lat,yield_t_ha\n11,48,5\n", False),
        ("field,lat,yield_t_ha\n" + "".join(f"a,48.{n},5\n" for n in range(30)), False),
        (f"field,yield,{','.join('bcdefghijk')}\na,5{',0.5' * 10}\n", False),
    ],
)
def test_telling_records_from_other_tables(text, expected):
    assert is_records_table(parse_table(text.encode(), "t.csv")) is expected


@pytest.fixture
def agency(tmp_path):
    files = {
        "deliveries-2018.csv": "\ufefforgnr;navn;komnr;bygg_for_kg;bygg_saakorn_kg;rug_mat_kg;"
        "rughvete_for_kg\n1;;529;30000;5000;1000;2000\n1;;529;-5000;0;0;0\n3;;426;900;0;0;0\n",
        "2024-2025/dataset.csv": "orgnr;komnr;hvete_mat;hvete_for;bygg\n1;3443;8000;2000;0\n"
        "4;3443;0;0;700\n",
        "subsidies-2018.csv": "soeknads_aar,orgnr,kommunenr,p238,p242\n2018,1,529,10,100\n"
        "2018,2,426,,50\n",
        "subsidies-2024.csv": "soeknads_aar,orgnr,kommunenr,p240,p247\n2024,1,3443,5,15\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def test_agency_files_join_across_layouts(agency):
    records = (
        load_file(agency).round({"yield_t_ha": 9, "production_t": 9}).fillna({"yield_t_ha": -1})
    )
    shown = ["farm", "season", "crop", "region", "yield_t_ha", "production_t", "set_aside"]
    assert records[shown].to_numpy().tolist() == [
        ["1", 2018, "barley", "0529", 3, 30, ""],
        ["1", 2018, "rye", "0529", 3, 3, ""],
        ["1", 2024, "wheat", "3443", 5, 10, ""],
        ["2", 2018, "barley", "0426", 0, 0, "nothing harvested or delivered"],
        ["3", 2018, "barley", "0426", -1, 0.9, ""],
        ["4", 2024, "barley", "3443", -1, 0.7, ""],
    ]


def test_later_deliveries_do_not_show_in_june(agency):
    before = load_file(agency, "2024-06-01")
    (agency / "2024-2025" / "dataset.csv").unlink()
    pd.testing.assert_frame_equal(before, load_file(agency, "2024-06-01"))
    assert before.loc[before["season"] == 2024, "area_ha"].tolist() == [2]


def test_deliveries_need_a_year_and_come_once(agency):
    text = (agency / "deliveries-2018.csv").read_bytes()
    (agency / "again-2018.csv").write_bytes(text)
    with pytest.raises(InputError, match="both list farm 1 for 2018"):
        load_file(agency)
    (agency / "dataset.csv").write_bytes(text)
    with pytest.raises(AmbiguousError, match="which harvest"):
        load_file(agency / "dataset.csv")
    assert set(load_file(agency / "dataset.csv", season=2019)["season"]) == {2019}


def test_real_agency_files_give_the_known_medians(real_data):
    records = load_file(real_data / "norway")
    grain = records["crop"].isin(["barley", "oats", "wheat", "rye"]) & (records["set_aside"] == "")
    kg_daa = (records[grain].groupby("season")["yield_t_ha"].median() * 100).round()
    assert (kg_daa[2017], kg_daa[2018]) == (456, 270)
    assert kg_daa.index.tolist() == list(range(2017, 2025))
    assert (records["crop"] == "").sum() == 23_435


@pytest.mark.parametrize("year", ["2016", "20180", ""])
def test_subsidies_need_a_year_of_the_present_codes(load, year):
    with pytest.raises(InputError, match="line 2: the year must be 2017"):
        load(f"soeknads_aar,orgnr,p242\n{year},1,5\n")
