import numpy as np
import pandas as pd
import pytest

from support.imagery import (
    EPSG,
    FAR_FIELD,
    FIELD,
    LEFT,
    TOLERANCE,
    field_at,
    truth,
    write_export,
    write_project,
)  # fmt: skip
from yieldcast.api.extract import extract
from yieldcast.core.journal import collecting
from yieldcast.imagery.series import BANDS


@pytest.fixture
def project(tmp_path):
    """Three dates with no mask. On the second, the south field is under cloud."""
    for day, cloud in ((1, None), (6, lambda east, south: south > 700), (11, None)):
        write_export(tmp_path / "scenes" / f"2023-06-{day:02d}.tif", cloud=cloud)
    return write_project(tmp_path, (FIELD, FAR_FIELD), source="scenes")


@pytest.mark.parametrize("name", ["pixels.parquet", "pixels.csv"])
def test_the_command_writes_every_clear_pixel(project, command, name):
    result = command("extract", project, "-o", project / name)
    assert (result.returncode, result.stdout.split(": ", 1)[1]) == (
        0,
        "720 rows; fields: 2; dates: 3\n",
    )
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(project / name)
    assert list(table) == ["field", "date", "x", "y", "epsg", *BANDS]
    assert table.groupby("field").size().to_dict() == {"north": 3 * 144, "south": 2 * 144}
    assert (set(table["epsg"]), set(table["x"] % 10), str(table["date"][0])) == (
        {EPSG},
        {5},
        "2023-06-01",
    )
    for band in BANDS:
        np.testing.assert_allclose(table[band], truth(band, table["x"], table["y"]), atol=TOLERANCE)
    assert not (project / "out").exists()


def test_dates_and_the_screen_can_be_chosen(project):
    table = extract(project, "2023-06-06", "2023-06-06", screen=False)
    assert table["date"].unique().tolist() == [pd.Timestamp("2023-06-06")]
    assert len(table) == 2 * 144


def test_names_stay_text_and_farms_tell_them_apart(project, command):
    fields = [field_at(east, 100, "=1+1", farm=farm) for east, farm in ((100, "a"), (400, "b, c"))]
    write_project(project, fields, source="scenes")
    command("extract", project, "-o", project / "x.csv")
    table = pd.read_csv(project / "x.csv")
    assert (set(table["field"]), set(table["farm"])) == ({"'=1+1"}, {"a", "b, c"})


def test_each_seasons_boundary_serves_its_own_days(project):
    write_export(project / "scenes" / "2022-06-01.tif")
    fields = [field_at(100, 100, season=2022), field_at(400, 100, season=2023)]
    table = extract(write_project(project, fields, source="scenes"))
    assert table.groupby(table["date"].dt.year)["x"].min().to_dict() == {
        2022: LEFT + 105,
        2023: LEFT + 405,
    }


def test_a_table_gives_a_row_at_each_fields_centre(tmp_path):
    (tmp_path / "means.csv").write_text("field,date,B04\nnorth,2023-06-01,0.04\n")
    table = extract(write_project(tmp_path, source="means.csv"))
    assert table[["x", "B04"]].to_numpy().tolist() == [pytest.approx([LEFT + 260, 0.04])]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "x.xlsx"], ".parquet or .csv"),
        (["-o", "x.csv", "--from", "June"], "--from 'June' is not a date"),
        (["-o", "x.csv", "--from", "2023-07-01", "--to", "2023-06-01"], "is after --to"),
        (["-o", "x.csv", "--to", "2023-05-01"], "no scene up to 2023-05-01"),
    ],
)
def test_bad_input_is_named(project, command, monkeypatch, options, cause):
    monkeypatch.chdir(project)
    result = command("extract", project, *options)
    assert result.returncode == 2
    assert cause in result.stderr
    assert not list(project.glob("x.*"))


def test_scenes_after_the_last_day_move_nothing(project):
    before = extract(project, end="2023-06-06")
    write_export(project / "scenes" / "2023-06-11.tif", cloud=lambda east, south: south > 0)
    (project / "scenes" / "2023-06-07.tif").write_bytes(b"damaged")
    pd.testing.assert_frame_equal(extract(project, end="2023-06-06"), before)
    assert before["date"].max() == pd.Timestamp("2023-06-06")


def test_a_tables_rows_that_match_no_boundary_are_reported(tmp_path):
    rows = ["North,2023-06-01", "nroth,2023-06-02", "nroth,2023-06-03", "later,2023-07-01"]
    (tmp_path / "means.csv").write_text("field,date,B04\n" + "".join(f"{r},0.1\n" for r in rows))
    with collecting() as notices:
        table = extract(write_project(tmp_path, source="means.csv"), end="2023-06-30", screen=False)
    assert len(table) == 1
    assert "1 of its fields, such as nroth, so" in notices[0].message
