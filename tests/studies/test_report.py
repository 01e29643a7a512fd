import re

import pandas as pd
import pytest

from support.studies import pixel_table
from yieldcast.api.study import study
from yieldcast.tasks.studies.charts import Bars, Curves, HeatMap
from yieldcast.tasks.studies.result import Section, Sheet, Study
from yieldcast.views.studies import figures
from yieldcast.views.studies.files import write_study


@pytest.fixture(autouse=True)
def small_images(monkeypatch):
    monkeypatch.setattr(figures, "PRINT_DPI", 40)


@pytest.mark.parametrize(
    ("method", "names"),
    [
        ("single-date", "predicted-held-out predicted-published shap smoter spearman"),
        ("multi-date", "correlation importance predicted skill"),
    ],
)
def test_the_command_writes_every_table_and_figure(method, names, command, tmp_path):
    table = pixel_table(("_50", "_5"), "B11_50", fields=8, pixels=6)
    table.filter(regex="plot|yield|B04|B11").to_csv(tmp_path / "pixels.csv", index=False)
    ran = command("study", method, tmp_path / "pixels.csv", "--field", "plot", "--learners", "knn")
    folder = tmp_path / "out" / "studies" / method
    assert ran.returncode == 0, ran.stderr
    assert "48 rows from 8 fields" in ran.stdout
    assert str(folder / "report.html") in ran.stdout
    assert sorted(path.stem for path in folder.glob("figures/*.pdf")) == names.split()
    page = (folder / "report.html").read_text(encoding="utf-8")
    links = set(re.findall(r'(?:href|src)="(?!data:|#)([^"]+)"', page))
    assert links == {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert page.count("data:image/png") == len(names.split())
    assert set(pd.read_csv(folder / "tables" / "scores.csv")["split"]) == {"published", "held out"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one-date", "pixels.csv"], "Choose from single-date, multi-date, farm-scale"),
        (["farm-scale", "pixels.csv"], "takes a project"),
        (["multi-date", "pixels.csv", "--scene", "50"], "are for the single-date study"),
        (["multi-date", "absent.csv"], "no such file"),
        (["multi-date", ".", "--target", "yield"], "are for a table"),
    ],
)
def test_bad_input_ends_with_a_message(arguments, message, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixel_table().to_csv("pixels.csv", index=False)
    ran = command("study", *arguments)
    assert ran.returncode == 2
    assert message in ran.stderr


@pytest.mark.parametrize("method", ["single-date", "multi-date"])
def test_the_full_search_takes_every_row(method):
    table = pixel_table(("_5",), "B11_5", fields=6, pixels=90, seasons=(2022, 2023))
    result = study(method, table, field="plot", season="harvest", search="full", learners="xgboost")
    assert "1,080 rows" in result.summary[0]
    if method == "multi-date":
        assert result.tables["halving"]["rows"].max() == 540 * 4 / 5 * 2 / 3


def one_section(*parts):
    return Study("A study", ["It found things."], [Section("A step", parts)], ["Weather: none."])


def test_a_users_text_stays_text(tmp_path):
    name = "=<b>$x^$</b>"
    rows = pd.DataFrame({"field": [name, "B"], "yield": [7.12345, -0.001]})
    parts = Sheet(f"../{name}", name, rows), Bars("bars", name, rows, x="field", y="yield")
    page = write_study(one_section(name, *parts), tmp_path).read_text(encoding="utf-8")
    assert "<b>$" not in page
    assert all(text in page for text in ("&lt;b&gt;", ">7.12<", ">0.00<", "Weather: none."))
    (written,) = tmp_path.glob("tables/*")
    assert written.read_text().splitlines()[1] == f"'{name},7.12345"


def test_a_rerun_removes_its_own_stale_files_and_no_others(tmp_path):
    rows = pd.DataFrame({"a": [1]})
    write_study(one_section(Sheet("wheat", "", rows), Sheet("oats", "", rows)), tmp_path)
    (tmp_path / "tables" / "mine.csv").write_text("mine")
    write_study(one_section(Sheet("wheat", "", rows)), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("tables/*")) == ["mine.csv", "wheat.csv"]


@pytest.mark.parametrize(
    "chart",
    [
        Curves("c", "", pd.DataFrame({"x": [1], "y": [float("nan")]}), x="x", y="y", floor=-1),
        HeatMap("h", "", pd.DataFrame([[3, 0], [1, None]]), scale="Fields"),
    ],
)
def test_gaps_can_be_drawn_and_fonts_suit_a_journal(chart):
    files = figures.chart_files(chart)
    assert files["png"].startswith(b"\x89PNG")
    assert b"/TrueType" in files["pdf"] or b"/CIDFontType2" in files["pdf"]
    assert b"/Type3" not in files["pdf"]
