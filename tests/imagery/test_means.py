import datetime as dt

import numpy as np
import pytest

from support.imagery import DAY, FIELD, YEAR, field_at, load
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.imagery.recognising import Imagery, recognise


@pytest.fixture
def run(tmp_path):
    def run(text, **options):
        (tmp_path / "means.csv").write_text(text)
        return load(tmp_path / "means.csv", tmp_path / "store", **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "field,date,B04,B08,cloud\nnorth,2023-06-01,0.04,0.4,0\nnorth,2023-06-06,0.5,0.5,0.9\n",
        "Name;Date;B4;B8;Cloud %\nNorth;06.06.2023;5000;5000;90\nNorth;01.06.2023;400;4000;1\n",
        "id,date,B4_mean,B4_stdDev,nir,cloud\nnorth,2023-06-01T10:00,0.03,9,0.4,no\n"
        "north,2023-06-01T10:01,0.05,9,0.4,no\nnorth,2023-06-06,0.5,9,0.5,yes\n",
        "field,date,B04,B08\nnorth,2023-06-01,0.04,0.4\nnorth,2023-06-06,-9999,\n",
    ],
    ids=["plain", "numbers and per cent", "two rows a day", "fill values"],
)
def test_tables_as_people_have_them(run, tmp_path, text):
    loaded = run(text)
    series = loaded.series
    assert loaded.days == [DAY, dt.date(2023, 6, 6)]
    assert (series.days.tolist(), series.bands, series.per_pixel) == ([DAY], ("B04", "B08"), False)
    np.testing.assert_allclose(series.reflectance, [[[[0.04]], [[0.4]]]])
    assert recognise(tmp_path / "means.csv") == Imagery("table")


def test_farms_tell_fields_of_one_name_apart(run):
    ours, theirs = (field_at(0, 0, "7", farm=farm) for farm in ("Ours", "Theirs"))
    text = "farm,field,date,B04\nOurs,7,2023-06-01,0.1\nTheirs,7,2023-06-01,0.2\n"
    assert run(text, field=theirs, others=[ours]).series.reflectance.item() == pytest.approx(0.2)
    with pytest.raises(InputError, match="Add a `farm` column"):
        run("field,date,B04\n7,2023-06-01,0.1\n", field=theirs, others=[ours])


def test_later_rows_move_nothing(run):
    known = "field,date,B04,cloud\nnorth,2023-06-01,0.04,0.5\n"
    before = run(known, as_of=DAY)
    after = run(f"{known}north,2023-06-02,4000,90\nnorth,2023-06-03,oops,0\n", as_of=DAY)
    assert (after.key, after.notices) == (before.key, before.notices)
    assert run(known.replace("0.5", "0"), as_of=DAY).key != before.key
    assert run(known, as_of=YEAR.start).days == []


def test_a_fault_is_placed_by_its_line_whatever_rows_are_later(run):
    with pytest.raises(InputError, match="line 3"):
        run("field,date,B04\nnorth,2023-06-02,0.5\nnorth,2023-06-01,oops\n", as_of=DAY)


def test_a_field_with_no_rows_is_reported(run):
    loaded = run("field,date,B04\nsouth,2023-06-01,0.04\n")
    assert FIELD.name in loaded.notices
    assert loaded.series.reflectance.shape == (0, 1, 1, 1)


def test_an_unstated_offset_is_asked_about(run):
    rows = (f"{name},2023-06-0{day},1300,5000\n" for day in (1, 2, 3) for name in (*"abc", "north"))
    text = "field,date,B04,B08\n" + "".join(rows)
    with pytest.raises(AmbiguousError, match="offset"):
        run(text)
    np.testing.assert_allclose(run(text, offset=-0.1).series.band("B04"), 0.03, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("field,date,NDVI\nnorth,2023-06-01,0.8\n", "no column named for a Sentinel-2 band"),
        ("field,date,B4,B10\nnorth,2023-06-01,400,12\n", "Level-1C"),
        ("field,B4\nnorth,400\n", "no column 'date'"),
        ("field,date,B4\nnorth,2023-06-01,12.5\n", "Set `scale`"),
    ],
)
def test_bad_tables_are_refused(run, text, cause):
    with pytest.raises(InputError, match=cause):
        run(text)
