import sys
import tomllib
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from support.zones import EAST, EPSG, NORTH, SQUARE, placed
from yieldcast.api.init import init, project_text, survey
from yieldcast.api.opening import open_inputs
from yieldcast.core.errors import InputError
from yieldcast.core.settings.project import read_project
from yieldcast.imagery import recognising
from yieldcast.simulate.district import write_district
from yieldcast.simulate.farm import write_farm
from yieldcast.simulate.plan import TINY_DISTRICT, TINY_FARM
from yieldcast.tasks.survey.findings import Kind
from yieldcast.views.project_file import survey_text

RECORDS = "field,season,crop,yield_t_ha\nHome,2023,wheat,7.5\n"
WEATHER = "date,temp_max_c,rain_mm\n2023-05-01,18,0\n2023-05-02,21,4\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def write_fields(path, shapes=(SQUARE,), **columns):
    columns = columns or {"name": "Home", "crop": "wheat"}
    gpd.GeoDataFrame(geometry=[placed(s) for s in shapes], crs=4326).assign(**columns).to_file(path)


def log_text(column="yield_t_ha", level=7, dated=True):
    x, y = np.meshgrid(np.arange(5, 300, 5), np.arange(5, 300, 20))
    lon, lat = shapely.get_coordinates(placed(shapely.multipoints(np.c_[x.ravel(), y.ravel()]))).T
    log = pd.DataFrame({"lon": lon, "lat": lat, column: level + np.sin(x.ravel() / 50)})
    times = {"time": pd.date_range("2023-07-25 10:00", periods=len(log), freq="2s")}
    return log.assign(**times if dated else {}).to_csv(index=False)


def write_raster(path, names=(None,) * 4):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": EPSG, "transform": rasterio.Affine(10, 0, EAST, 0, -10, NORTH + 300)}
    with rasterio.open(path, "w", "GTiff", 30, 30, len(names), dtype="float32", **place) as file:
        file.write(np.full((len(names), 30, 30), 0.1, np.float32))
        file.descriptions = names


def kinds(found):
    return {one.file: one.kind for one in found.files}


def asked(found):
    return {(q.file, q.setting) for q in found.questions if q.required}


def settings(found):
    return tomllib.loads(project_text(found))


@pytest.fixture
def folder(tmp_path):
    write_fields(tmp_path / "fields.geojson")
    return tmp_path


def test_each_file_of_a_mixed_folder_is_told_by_its_content(tmp_path):
    (tmp_path / "gis").mkdir()
    write_fields(tmp_path / "gis/a.shp")
    swaths = [shapely.box(x, y, x + 3, y + 9) for x in range(0, 60, 3) for y in range(0, 90, 9)]
    write_fields(tmp_path / "gis/b.gpkg", swaths, yield_t_ha=7.0, date="2023-07-25")
    write_fields(tmp_path / "gis/rx.geojson", field="Home", rate=120)
    write(tmp_path / "c.csv", log_text())
    write(tmp_path / "d.csv", RECORDS)
    write(tmp_path / "e.csv", "field;crop\nHome;wheat\n")
    write(tmp_path / "f.csv", "farm,season,crop,area_ha\nHill,2023,wheat,9\n")
    write(tmp_path / "g.csv", WEATHER)
    write(tmp_path / "h.csv", "invoice,date,euro\n1,2023-01-01,40\n")
    write(tmp_path / "soil.csv", log_text("ph"))
    write(tmp_path / "broken.zip", "PK")
    write(tmp_path / "plan.pdf", "%PDF")
    write(tmp_path / "out/2023-06-01/forecast.csv", RECORDS)
    write(tmp_path / "__MACOSX/._d.csv", RECORDS)
    write_raster(tmp_path / "sat/2023/2023-05-01.tif", ("B02", "B03", "B04", "B08"))
    write_raster(tmp_path / "dem.tif", (None,))

    found = init(tmp_path)
    assert {one.file: one.kind for one in found.files if not one.problem} == {
        "gis/a.shp": Kind.BOUNDARIES,
        "gis/b.gpkg": Kind.LOGS,
        "c.csv": Kind.LOGS,
        "d.csv": Kind.RECORDS,
        "e.csv": Kind.LABELS,
        "f.csv": Kind.DECLARATIONS,
        "g.csv": Kind.WEATHER,
        "sat/2023": Kind.IMAGERY,
    }
    left_out = {"gis/rx.geojson", "h.csv", "soil.csv", "broken.zip", "plan.pdf", "out", "dem.tif"}
    assert {one.file for one in found.files if one.problem} == left_out
    assert not asked(found)
    with open_inputs(tmp_path, "2023-12-01", None) as inputs:
        assert [h.mean_t_ha for h in inputs.harvests] == [pytest.approx(7.5, abs=0.01)]
        assert len(inputs.declarations) == 1
        assert inputs.weather and inputs.imagery


def test_many_boundaries_with_yields_are_not_swaths(tmp_path):
    plots = [shapely.box(x, 0, x + 90, 100) for x in range(0, 6000, 100)]
    write_fields(tmp_path / "plots.gpkg", plots, name=range(60), yield_t_ha=7.0)
    assert kinds(survey(tmp_path)) == {"plots.gpkg": Kind.BOUNDARIES}


@pytest.mark.parametrize(
    ("simulate", "plan"), [(write_farm, TINY_FARM), (write_district, TINY_DISTRICT)]
)
def test_a_simulated_project_is_found_again_without_its_truth(tmp_path, simulate, plan):
    simulate(tmp_path, plan)
    written = read_project(tmp_path)
    written.file.unlink()
    assert kinds(init(tmp_path))["truth"] is Kind.SKIPPED
    project = read_project(tmp_path)
    assert project.simulated
    assert (project.harvest, project.weather) == (written.harvest, written.weather)
    assert (project.fields.path, project.imagery.source) == (
        written.fields.path,
        written.imagery.source,
    )


def test_a_unit_is_asked_for_and_one_answer_brings_the_next_question(tmp_path):
    write_fields(tmp_path / "fields.geojson", name="Home")
    write(tmp_path / "logs/old.csv", log_text("yield", 60, dated=False))
    write(tmp_path / "logs/new.csv", log_text())
    found = survey(tmp_path)
    assert asked(found) == {("logs/old.csv", "unit")}
    assert "bu/ac" in found.questions[0].choices
    assert "# QUESTION: old.csv" in project_text(found)
    assert settings(found)["harvest"]["monitors"] == ["logs/new.csv", "logs/old.csv"]

    answers = {"unit": "bu/ac"}
    assert {s for _, s in asked(survey(tmp_path, {"logs/old.csv": answers}))} == {"crop", "season"}
    found = init(tmp_path, {"logs/old.csv": answers | {"crop": "wheat", "season": "2022"}})
    assert not asked(found)
    with open_inputs(tmp_path, "2022-12-01", None) as inputs:
        assert inputs.harvests[0].mean_t_ha == pytest.approx(60 * 0.06725, rel=0.01)


def test_unnamed_bands_are_a_question(folder):
    write_raster(folder / "scenes/2023-05-01.tif")
    found = survey(folder)
    assert asked(found) == {("scenes", "bands")}
    assert settings(found)["imagery"] == {"source": "scenes"}
    assert asked(survey(folder, {"scenes": {"bands": "B02 B03 B04 B08 SCL"}}))
    found = survey(folder, {"scenes": {"bands": "B02, B03, B04, B08"}})
    assert settings(found)["imagery"]["bands"] == ["B02", "B03", "B04", "B08"]
    assert not asked(found)


@pytest.mark.parametrize(
    ("text", "setting", "answer"),
    [
        ("field,season,yield\nHome,2023,75\n", "unit", "dt/ha"),
        ("field,yield_t_ha\nHome,7.5\n", "season", "2023"),
        ("field,season,yield_t_ha,ertrag t/ha\nHome,2023,7,8\n", "columns.yield", "yield_t_ha"),
        ("date,rain\n2023-05-01,0.4\n2023-05-02,0.1\n", "units.rain", "mm"),
        ("date,rain_mm\n01/05/2023,4\n03/02/2023,1\n", "day_first", "true"),
    ],
)
def test_a_tables_question_is_settled_by_its_answer(folder, text, setting, answer):
    write(folder / "t.csv", text)
    assert asked(survey(folder)) == {("t.csv", setting)}
    assert asked(survey(folder, {"t.csv": {setting: "nonsense"}})) == {("t.csv", setting)}
    assert not asked(init(folder, {"t.csv": {setting: answer}}))
    with open_inputs(folder, "2023-12-01", None) as inputs:
        assert len(inputs.records) or inputs.weather


@pytest.mark.parametrize(
    ("header", "used"),
    [
        ("field,date,product,amount kg", False),
        ("field,date,note,amount kg", False),
        ("field,date,crop,net weight kg", True),
        ("field,date,product,harvested kg", True),
    ],
)
def test_a_diary_of_inputs_is_not_taken_for_harvests(folder, header, used):
    write(folder / "t.csv", f"{header}\nHome,2023-07-20,wheat,50000\n")
    assert bool(survey(folder).used(Kind.RECORDS)) is used
    assert survey(folder, {"t.csv": {"use": True}}).used(Kind.RECORDS)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (WEATHER.replace("18", "about 18"), Kind.WEATHER),
        (RECORDS.replace("7.5", "about 7"), Kind.RECORDS),
        ("field,season,crop\nHome,23,wheat\n", Kind.LABELS),
    ],
)
def test_a_fault_that_no_setting_mends_is_named_by_its_line(folder, text, kind):
    write(folder / "t.csv", text)
    faulty = survey(folder).files[-1]
    assert (faulty.kind, faulty.questions) == (kind, ())
    assert "line 2" in faulty.problem


def test_notes_are_documents_and_a_table_in_a_text_file_is_not(folder):
    write(folder / "notes.txt", "Rain, then hail, on 12 May.\nThe east corner lodged.\n")
    write(folder / "crops.txt", "field,crop\nHome,wheat\n")
    found = kinds(survey(folder))
    assert (found["notes.txt"], found["crops.txt"]) == (Kind.DOCUMENT, Kind.LABELS)


def test_a_geojson_that_is_no_catalogue_is_not_parsed_as_one(folder, monkeypatch):
    monkeypatch.setattr(recognising, "items_in", None)
    write(folder / "log.geojson", '{"type": "FeatureCollection", "features": []}')
    assert kinds(survey(folder))["log.geojson"] is Kind.LOGS


def test_a_log_outside_every_field_is_pointed_out(folder):
    write(folder / "logs/home.csv", log_text())
    write(folder / "logs/swapped.csv", log_text().replace("lon,lat", "lat,lon"))
    found = survey(folder)
    for text in (survey_text(found), project_text(found)):
        assert text.count("outside the fields:") == 1 and "fields: swapped.csv." in text


def test_an_answer_cannot_name_another_file(folder):
    write(folder / "log.csv", log_text())
    found = survey(folder, {"log.csv": {"vocabulary": "../elsewhere.csv"}})
    assert "monitors" not in settings(found)["harvest"]


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_boundaries_are_asked_for_their_system_and_names(tmp_path):
    shape = shapely.affinity.translate(SQUARE, EAST, NORTH)
    gpd.GeoDataFrame({"FLIK": ["A1"]}, geometry=[shape]).to_file(tmp_path / "f.shp")
    assert asked(survey(tmp_path)) == {("f.shp", "crs")}
    [question] = survey(tmp_path, {"f.shp": {"crs": "EPSG:32632"}}).questions
    assert (question.setting, question.choices, question.required) == ("id", ("FLIK",), False)
    assert asked(survey(tmp_path, {"f.shp": {"crs": "UTM"}})) == {("f.shp", "crs")}


def test_rival_files_are_not_both_used_and_the_user_can_choose(folder):
    write_fields(folder / "copy.gpkg", name="H")
    write_fields(folder / "more.gpkg", [shapely.box(400, 0, 600, 200)], name="Far")
    write(folder / "a.csv", WEATHER)
    write(folder / "b.csv", WEATHER)
    chosen = settings(survey(folder))
    assert chosen["fields"]["path"] == ["fields.geojson", "more.gpkg"]
    assert chosen["weather"]["source"] == "a.csv"
    answers = {"b.csv": {"use": True}, "copy.gpkg": {"use": "true"}, "more.gpkg": {"use": False}}
    chosen = settings(survey(folder, answers))
    assert (chosen["fields"]["path"], chosen["weather"]["source"]) == ("copy.gpkg", "b.csv")


def test_a_folder_is_named_whole_only_if_it_holds_nothing_else(folder):
    for name in ("pure/a.csv", "pure/b.csv", "mixed/a.csv"):
        write(folder / name, RECORDS)
    write(folder / "pure/README.md", "Weighed.")
    write(folder / "mixed/results/skill.json", "{}")
    assert settings(survey(folder))["harvest"]["records"] == ["mixed/a.csv", "pure"]


def test_a_zip_with_one_damaged_log_keeps_the_others(folder):
    with zipfile.ZipFile(folder / "stick.zip", "w") as archive:
        archive.writestr("a.csv", log_text())
        archive.writestr("b.shp", "")
    [logs] = survey(folder).used(Kind.LOGS)
    assert "b.shp" in logs.how["left out"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
@pytest.mark.parametrize(
    "name", ['a "b" c', "it's #1", "Größe 田", "a\\n", "~2023", "a\n[weather]"]
)
def test_any_file_name_comes_back_from_the_project_file(folder, name):
    write(folder / f"{name}.csv", RECORDS)
    write(folder / f"{name}.xyz", "")
    init(folder)
    project = read_project(folder)
    assert project.harvest.records[0].path == folder / f"{name}.csv"
    assert project.weather is None


def test_a_folder_with_a_services_name_stays_a_folder(folder):
    write_raster(folder / "cdse/2023-05-01.tif", ("B04", "B08"))
    assert not init(folder).online
    assert read_project(folder).imagery.source == str(folder / "cdse")


def test_the_command_tells_of_the_online_source_and_never_overwrites(folder, command):
    done = command("init", folder)
    text = (folder / "yieldcast.toml").read_text("utf-8")
    assert tomllib.loads(text)["imagery"] == {"source": "earth-search"}
    assert "weather" not in tomllib.loads(text)
    assert "non-commercial" in text
    assert "where the fields are" in done.stdout

    write(folder / "d.csv", RECORDS)
    assert command("init", folder).returncode == 2
    assert (folder / "yieldcast.toml").read_text("utf-8") == text


def test_an_empty_folder_says_what_it_lacks_and_a_missing_one_is_refused(tmp_path):
    assert "No field boundaries" in init(tmp_path).lacking
    assert read_project(tmp_path).imagery is None
    with pytest.raises(InputError, match="no such folder"):
        init(tmp_path / "absent")


def test_real_folders(real_data):
    bavaria = survey(real_data / "bavaria")
    assert asked(bavaria) == {("imagery", "bands")}
    assert settings(bavaria)["harvest"] == {
        "monitors": ["harvest-2018.zip"],
        "records": ["reported-yields.csv"],
    }
    assert set(settings(survey(real_data / "crops"))["crops"]) == {"labels", "declarations"}
