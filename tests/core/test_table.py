"""Typing a column: numbers, dates and text."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.table import Table
from yieldcast.core.tables import parse_table

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)


def column(*cells, beside="7", separator="\t"):
    lines = [f"n{separator}x", *(f'"{beside}"{separator}"{cell}"' for cell in cells)]
    return parse_table("\n".join(lines).encode(), "t.csv")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2 ", "-3e2", "+.5"], [1.5, 2, -300, 0.5]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1,5", "1.234"], [1.5, 1234]),
        (["1.5", "1,234"], [1.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1.234,5", "1,234.5", "1\u00a0234,5", "1'234.5", "1 234,500"], [1234.5] * 5),
        (["0,998", "0.569", "1,302", "1.302"], [0.998, 0.569, 1.302, 1.302]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["\u22125", "(5)", "5-", "\uff15"], [-5, -5, -5, 5]),
        (["1", "", "NA", "n/a", "-", "#DIV/0!", "NULL", "inf"], [1, *[np.nan] * 7]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(column(*cells).numbers("x"), values)


@pytest.mark.parametrize(
    ("cell", "beside", "value"),
    [("1,234", "0,5", 1.234), ("1,234", "0.5", 1234), ("1.234", "0,5", 1234)],
)
def test_other_columns_settle_a_mark(cell, beside, value):
    assert column(cell, "12", beside=beside).numbers("x")[0] == value


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1,234", ","), ("1.234", ";")])
def test_a_mark_that_nothing_settles_is_asked_for(cell, separator):
    table = column("12", cell, separator=separator)
    with pytest.raises(AmbiguousError, match=r"line 3.*could be 1234 or 1\.234") as caught:
        table.typed("x")
    assert caught.value.setting == "decimal"
    assert table.numbers("x", strict=False)[1] == 1.234
    assert table.numbers("x", decimal=cell[1])[1] == 1.234
    assert table.numbers("x", decimal=",."[cell[1] == ","])[1] == 1234


@pytest.mark.parametrize("cell", ["about 5", "5 t/ha", "1.2.3", "12,34,5", "5 6", "0x10"])
def test_what_is_no_number(cell):
    table = column("1.5", cell)
    with pytest.raises(InputError, match=f"line 3, column 'x': '{cell}' is not a number"):
        table.numbers("x")
    np.testing.assert_array_equal(table.numbers("x", strict=False), [1.5, np.nan])
    assert table.typed("x").tolist() == ["1.5", cell]


@pytest.mark.parametrize("code", ["007", "0280001017700000008", "9280001017700000008"])
def test_identifiers_stay_text(code):
    assert column("12", code).typed("x").tolist() == ["12", code]


def test_a_field_may_be_called_na():
    assert column("NA", " b ").text("x").tolist() == ["NA", "b"]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-07-31", "2024/7/31", "20240731", "31.07.2024", "31.7.24", "31/07/2024", "7/31/24"),
        *("31-Jul-24", "31 July 2024", "Wednesday, July 31st, 2024", "31. Juli 2024", "45504"),
        *("31 juil. 2024", "31 de julio de 2024", "2024年7月31日"),
    ],
)
def test_days(cell):
    assert column(cell, "n/a").dates("x").tolist() == [pd.Timestamp("2024-07-31"), pd.NaT]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-07-31 18:00", "2024-07-31T18:00:00.000Z", "2024-07-31T23:30:00+05:30"),
        *("7/31/2024 6:00:00 PM", "31.07.2024, 18:00", "31 Jul 2024 14:00:00 -0400", "45504,75"),
        *("20240731T180000", "20240731180000", "1722448800", "1722448800000", "1.7224488E+12"),
    ],
)
def test_times(cell):
    assert column(cell).dates("x")[0] == pd.Timestamp("2024-07-31 18:00")


def test_one_date_settles_the_order_of_all():
    assert column("01/02/2024", "13/02/2024").dates("x")[0].month == 2
    assert column("01/02/2024", "01/13/2024").dates("x", day_first=True)[0].month == 1
    with pytest.raises(InputError, match=r"line 3.*month first, but '13/02/2024'"):
        column("13/02/2024", "02/13/2024").dates("x")


def test_an_order_that_nothing_settles_is_asked_for():
    table = column("03/03/2024", "08/02/2024 10:00", "08/03/2024")
    with pytest.raises(AmbiguousError, match=r"line 3.*8 February 2024 or 2 August 2024"):
        table.dates("x")
    assert table.dates("x", day_first=True)[1].month == 2
    with collecting() as notices:
        assert table.dates("x", strict=False)[1].month == 8
    assert "month first" in notices[0].message


@pytest.mark.parametrize("cell", ["2024", "soon", "2024-02-30", "0001-01-01", "31.07.2024 25:00"])
def test_what_is_no_date(cell):
    table = column("2024-01-01", cell)
    with pytest.raises(InputError, match=f"line 3, column 'x': '{cell}' is not a date"):
        table.dates("x")
    assert table.dates("x", strict=False).isna().tolist() == [False, True]


def test_any_frame_can_be_typed():
    frame = pd.DataFrame({"id": [7.0, None], "x": [1.5, "2,5"], "day": [45504, None]}, [5, 9])
    frame["zoned"] = pd.Timestamp("2024-07-31 20:00+02:00")
    table = Table("frame", frame)
    assert table.text("id").fillna("").tolist() == ["7", ""]
    assert table.numbers("x").to_dict() == {5: 1.5, 9: 2.5}
    assert table.dates("day")[5] == pd.Timestamp("2024-07-31")
    assert table.dates("zoned")[9] == pd.Timestamp("2024-07-31 18:00")


@seeded
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from([1, 2, 4]),
)
def test_grouped_numbers_come_back(counts, marks, places):
    values = [count / 10**places for count in counts]
    cells = [f"{value:,.{places}f}".translate(str.maketrans(",.", marks)) for value in values]
    assert column(*cells).numbers("x").tolist() == values


@seeded
@given(
    st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%d %b %Y", "%Y%m%d"]),
)
def test_dates_come_back_or_are_asked_for(days, spelling):
    table = column(*(day.strftime(spelling) for day in days))
    try:
        read = table.dates("x")
    except AmbiguousError:
        assert all(day.day <= 12 for day in days)
        read = table.dates("x", day_first=spelling.startswith("%d"))
    assert read.dt.date.tolist() == days
