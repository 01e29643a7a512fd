"""Files as people save them give the table that a clean one gives, or say why not."""

import csv
import datetime as dt
import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from yieldcast.core import tables
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.tables import parse_table, read_table

HEADER = "field,date,yield,area\n"
BODY = "Nörd,2024-03-15,4.5,3\n007,2024-04-02,5.25,4\nSüd,2024-11-22,6.125,1500\n"
CLEAN = HEADER + BODY
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)


def parse(text):
    return parse_table(text if isinstance(text, bytes) else text.encode(), "t.csv")


def assert_clean(table, copies=1):
    assert table.text(table.require("field")).tolist() == ["Nörd", "007", "Süd"] * copies
    assert table.numbers(table.require("yield")).tolist() == [4.5, 5.25, 6.125] * copies
    assert table.numbers(table.require("area")).tolist() == [3, 4, 1500] * copies
    assert table.dates(table.require("date")).dt.day_of_year.tolist() == [75, 93, 327] * copies
    assert len(table.columns) == 4


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


SHEET = [
    ["field", "date", "yield", "area"],
    ["Nörd", dt.date(2024, 3, 15), 4.5, 3],
    ["007", dt.datetime(2024, 4, 2, 9, 30), "5,25", 4],
    ["Süd", "22.11.2024", 6.125, 1500],
]
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "space after separator": CLEAN.replace(",", ", "),
    "space before quotes": CLEAN.replace(",5.25", ', "5,25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "latin-1": CLEAN.encode("latin-1"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Harvest report, 2024\n\n" + CLEAN,
    "padded title": "Harvest report,,,\n,,,\n" + CLEAN,
    "title of two lines": '"Harvest\nreport",,,\n' + CLEAN,
    "details": "Exported:,2024-12-01\nFarm,Hill\n# a comment, with, many, commas\n" + CLEAN,
    "details with numbers": "Year,2024,Rain,410\n" + CLEAN,
    "group names": "Details,Details,Values,Values\n" + CLEAN,
    "units row": HEADER + ",,t/ha,ha\n" + BODY,
    "row of dashes": HEADER + "---,---,---,---\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("3\n", "3\n\n  \n,,,\n , , , \n") + ",,,\n\n",
    "empty columns": "," + CLEAN.replace("\n", ",\n,"),
    "separator after rows only": HEADER + BODY.replace("\n", ",\n"),
    "separator after header only": HEADER.replace("\n", ",\n") + BODY,
    "total": CLEAN + "Total,,15.875,1507\n",
    "subtotals": CLEAN.replace("3\n", "3\nNörd Total,,4.5,3\n") + "Grand Total,,15.875,1507\n",
    "mean and note": CLEAN + "Average,,5.3,502\n\nSource: the weighbridge",
    "comment among rows": CLEAN.replace("3\n", "3\n# checked\n"),
    "workbook": workbook(Data=SHEET),
    "workbook with a title": workbook(Data=[["Harvest"], [], *[[None, *row] for row in SHEET]]),
    "workbook with notes first": workbook(Notes=[["Read me"], ["Made in", 2024]], Data=SHEET),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(form):
    assert_clean(parse(SAVED[form]))


def test_files_joined_end_to_end():
    assert_clean(parse(CLEAN + "\ufeff" + CLEAN), copies=2)
    assert_clean(parse((HEADER + ",,t/ha,ha\n" + BODY) * 2), copies=2)


def test_what_is_left_out_is_told():
    with collecting() as notices:
        parse(SAVED["total"])
    assert str(notices[0]) == "t.csv: Line 5 was left out as totals or notes ('Total')."


@pytest.mark.parametrize("last", ["Max,,,", "Max,2024-12-01,7,3", "Far field,,,", "#4,,,"])
def test_a_last_field_is_no_footer(last):
    assert parse(CLEAN + last + "\n").text("field").iloc[-1] == last.split(",")[0]


def test_a_row_of_units_joins_the_names():
    table = parse("field,yield,area_ha\n,(t/ha),ha\na,5,2\n")
    assert table.columns == ["field", "yield (t/ha)", "area_ha"]
    assert table.find("Yield") == table.find("yield_t_ha") == "yield (t/ha)"


def test_no_header():
    table = parse('-93.25,39.29,2.92,"F1: C1N","Soybeans"\n-93.26,39.28,3.62,"F1: C1N","Soy"\n')
    assert (table.has_header, table.columns) == (False, ["1", "2", "3", "4", "5"])
    assert table.numbers("3").tolist() == [2.92, 3.62]
    with pytest.raises(InputError, match="has no header"):
        table.require("yield")


@pytest.mark.parametrize(
    "text",
    [
        "field,2023,2024\na,5.5,6\nb,4,3\n",
        "id,1,2\n1,0.5,0.6\n2,0.4,0.3\n",
        "field,crop,farm\na,wheat,\nb,oats,Hill\n",
        "field,crop,yield\na,wheat,\nb,oats,5\n",
        "field,crop,yield\na,wheat,pending\nb,oats,5\n",
        "field,yield\nm,\nb,\n",
        "field\nNorth field\nSouth field\n",
    ],
)
def test_the_first_line_is_the_header(text):
    table = parse(text)
    assert (table.columns, len(table)) == (text.splitlines()[0].split(","), 2)


def test_header_alone():
    for text in (HEADER, HEADER.rstrip()):
        table = parse(text)
        assert len(table.columns) == 4
        assert table.numbers("yield").empty and table.dates("date").empty
        assert table.text("field").empty and table.typed("area").empty


def test_two_columns_of_one_name_are_both_kept_and_not_confused():
    table = parse("field,yield,yield,field\na,1,2,a\n")
    assert table.columns == ["field", "yield", "yield #2", "field #2"]
    assert table.find("field") == "field"
    with pytest.raises(InputError, match="two columns called 'yield'"):
        table.find("yield")


def test_short_lines_are_kept_in_place_and_told():
    with collecting() as notices:
        table = parse("a,b,c\n1,2,3\n4,5\n7,8,9\n")
    assert table.numbers("b").tolist() == [2, 5, 8]
    assert "Line 3 was short" in notices[0].message


def test_messages_count_lines_as_the_file_does():
    with pytest.raises(InputError, match=r"t.csv, line 6, column 'b': 'x' is not a number"):
        parse("Title\n\na,b\n1,2\n\n3,x\n").numbers("b")


def test_an_accent_far_into_the_file():
    text = "field,yield\n" + "North,5.25\n" * 400_000 + "Süd,1\n"
    for encoding in ("utf-8", "latin-1"):
        assert parse(text.encode(encoding)).text("field").iloc[-1] == "Süd"


def test_sheets():
    data = workbook(A=SHEET[:2], B=SHEET)
    with pytest.raises(AmbiguousError) as caught:
        parse(data)
    assert (caught.value.setting, caught.value.choices) == ("sheet", ("A", "B"))
    assert_clean(parse_table(data, "t.xlsx", sheet="b"))
    with pytest.raises(InputError, match=r"no sheet 'C'. It has: A, B"):
        parse_table(data, "t.xlsx", sheet="C")


def test_merged_names_hold_for_each_row_and_merged_amounts_count_once():
    book = openpyxl.Workbook()
    for row in (["farm", "year", "field", "tonnes"], ["Hill", 2024, "a", 50], [None, None, "b"]):
        book.active.append(row)
    for cells in ("A2:A3", "B2:B3", "D2:D3"):
        book.active.merge_cells(cells)
    book.save(data := io.BytesIO())
    table = parse(data.getvalue())
    assert table.text("farm").tolist() == ["Hill", "Hill"]
    assert (table.numbers("year").tolist(), table.numbers("tonnes").sum()) == ([2024, 2024], 50)


def test_a_cell_may_repeat_the_unit_of_its_column_but_no_other():
    table = parse("net_kg,water (%),yield_t_ha\n1200 kg,14.5%,5 ha\n900,15 %,6\n")
    assert table.typed("net_kg").tolist() == [1200, 900]
    assert table.numbers("water (%)").tolist() == [14.5, 15]
    with pytest.raises(InputError, match="'5 ha' is not a number"):
        table.numbers("yield_t_ha")


def test_parquet(tmp_path):
    frame = pd.DataFrame({"field": ["Nörd", "007", "Süd"], "yield": [4.5, 5.25, 6.125]})
    frame["date"] = [dt.date(2024, 3, 15), dt.date(2024, 4, 2), dt.date(2024, 11, 22)]
    frame.assign(area=[3, 4, 1500]).set_index("field").to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet"))


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("t.csv", data)
    return packed.getvalue()


REFUSED = {
    "empty": (b"", "is empty"),
    "sep line only": ("sep=;\n", "is empty"),
    "separators only": (",,\n \n", "is empty"),
    "binary": (bytes(range(256)) * 9, "not text"),
    "web page": ("<!DOCTYPE html>\n<p>Sign in</p>", "web page"),
    "json": ('{"type": "FeatureCollection"}', "JSON"),
    "cut line": (CLEAN[:-9], "cut short: its last line, 4,"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
    "cut workbook": (workbook(Data=SHEET)[:900], "damaged or cut short"),
    "cut parquet": (b"PAR1" + b"x" * 50, "damaged or cut short"),
    "archive": (zipped(CLEAN), "not a workbook"),
    "unquoted decimal comma": (CLEAN.replace("5.25", "5,25"), "line 3: 5 cells"),
    "unquoted decimal commas": (CLEAN.replace(".", ","), "line 2: 5 cells"),
    "open quote": (CLEAN.replace("007", '"007'), "line 3: a quote"),
    "open quote in last column": (CLEAN.replace(",3\n", ',"3\n'), "line 2: a quote"),
    "second table": (CLEAN + "date,field,yield,area\n", "line 5: a second table"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refusals_name_the_cause(form):
    data, cause = REFUSED[form]
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        parse(data)


def test_limits(monkeypatch):
    with pytest.raises(InputError, match="unpacks to more than 50 MB"):
        parse(gzip.compress(b"1,2\n" * 250_000) * 60)
    monkeypatch.setattr(tables, "MAX_BYTES", 20)
    with pytest.raises(InputError, match="is larger than"):
        parse(CLEAN)


def test_no_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")


names = st.from_regex(r'F[a-zäöé]{1,5}([ ,;|"-][a-zß]{1,5})?', fullmatch=True)


@seeded
@given(
    st.lists(st.tuples(names, st.integers(-(10**7), 10**7), names), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["Harvest 2024"]], [["Farm report"], []]]),
)
def test_any_dialect_gives_the_cells_back(rows, separator, mark, encoding, end, quoting, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([*title, ["field", "yield", "note"]])
    writer.writerows((a, f"{n / 100:.2f}".replace(".", mark), b) for a, n, b in rows)
    table = parse(text.getvalue().encode(encoding))
    read = zip(table.text("field"), table.numbers("yield"), table.text("note"), strict=True)
    assert list(read) == [(a, n / 100, b) for a, n, b in rows]


BINARY = {
    "xlsx": workbook(Harvest=SHEET),
    "parquet": pd.read_csv(io.StringIO(CLEAN)).to_parquet(),
    "gz": gzip.compress(CLEAN.encode(), mtime=0),
}
pieces = [*',;\t" \n\n\r#-.', "a", "Total", "1", "2024-01-02", "1/2/24", "é", "\0", "t/ha", "sep="]


@seeded
@given(st.lists(st.sampled_from(pieces), max_size=30).map("".join) | st.binary(max_size=40))
def test_anything_is_read_or_refused(data):
    try:
        table = parse(data)
    except InputError as error:
        assert "t.csv" in str(error)
        return
    for column in table.columns:
        numbers, dates = table.numbers(column, strict=False), table.dates(column, strict=False)
        assert len(numbers) == len(dates) == len(table.text(column)) == len(table)


@seeded
@given(
    st.sampled_from(["xlsx", "parquet", "gz"]), st.floats(0, 1), st.binary(min_size=1, max_size=4)
)
def test_a_damaged_binary_file_is_read_or_refused(kind, share, patch):
    data = bytearray(BINARY[kind])
    at = int(share * (len(data) - 1))
    data[at : at + len(patch)] = patch
    try:
        parse(bytes(data))
    except InputError as error:
        assert "t.csv" in str(error)


def test_a_far_cell_is_refused_before_loading_but_far_formatting_is_not():
    def saved(**cell):
        book, data = openpyxl.load_workbook(io.BytesIO(BINARY["xlsx"])), io.BytesIO()
        for name, value in cell.items():
            setattr(book.active["ZZ60000"], name, value)
        book.save(data)
        return data.getvalue()

    with pytest.raises(InputError, match=r"60,000 rows by 702 columns.*stray cell"):
        parse(saved(value="x"))
    assert_clean(parse(saved(number_format="0.00")))


def test_real_logs_with_both_decimal_marks(real_data):
    with zipfile.ZipFile(real_data / "bavaria" / "harvest-2018.zip") as archive:
        for name in archive.namelist():
            table = parse_table(archive.read(name), name)
            assert table.numbers(table.require("Schw.breite(m)")).max() < 10
            assert table.numbers("Latitude").between(48.3, 48.5).all()
            assert set(table.dates("Zeit").dt.year) == {2018}


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_a_comment_above_the_header_does_not_hide_the_encoding(encoding):
    table = parse_table("#x\nname,temp °C\nØst,2\n".encode(encoding), "a.csv")
    assert table.text("name").tolist() == ["Øst"]
