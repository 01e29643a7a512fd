import shutil
import subprocess
import sys

import geopandas as gpd
import pytest
import shapely

from yieldcast.core.boundaries import read_fields
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.fields import FieldSettings
from yieldcast.core.settings.project import read_project


def hectare(east=0):
    return shapely.box(690_000 + east, 5_360_000, 690_100 + east, 5_360_100)


def fields_of(folder, shapes, name="f.gpkg", settings=None, **columns):
    gpd.GeoDataFrame(columns, geometry=shapes, crs=32632).to_file(folder / name)
    return read_fields(FieldSettings(path=folder / name, **settings or {}))


@pytest.mark.parametrize("name", ["f.gpkg", "f.shp", "f.geojson", "f.fgb"])
def test_any_format_and_system_gives_the_same_field(tmp_path, name):
    (field,) = fields_of(
        tmp_path, [hectare()], name, Name=["007"], CROP=["Gerste"], Year=["2023/24"]
    )
    assert (field.name, field.crop, field.season) == ("007", "Gerste", 2024)
    assert field.area_ha == pytest.approx(1, rel=1e-4)
    assert field.inside.sum() == 100


def test_a_zip_may_hold_a_shapefile_for_each_field_in_a_subfolder(tmp_path):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for number in range(2):
        fields_of(
            tmp_path / "in" / "sub", [hectare(200 * number)], f"{number}.shp", field=[f"ø{number}"]
        )
    archive = shutil.make_archive(tmp_path / "fields", "zip", tmp_path / "in")
    assert sorted(field.name for field in read_fields(FieldSettings(path=archive))) == ["ø0", "ø1"]


def test_which_layer_holds_the_fields_is_asked(tmp_path):
    for layer in ("soil", "fields"):
        gpd.GeoDataFrame({"name": [layer]}, geometry=[hectare()], crs=32632).to_file(
            tmp_path / "f.gpkg", layer=layer
        )
    with pytest.raises(AmbiguousError, match="soil, fields"):
        read_fields(FieldSettings(path=tmp_path / "f.gpkg"))
    assert read_fields(FieldSettings(path=tmp_path / "f.gpkg", layer="fields"))[0].name == "fields"


@pytest.mark.parametrize("name", ["link.geojson", "link.gpkg", "link.kml"])
def test_a_file_that_only_points_at_another_is_not_followed(tmp_path, name):
    fields_of(tmp_path, [hectare()], field=["private"])
    source = f"<SrcDataSource>{tmp_path / 'f.gpkg'}</SrcDataSource>"
    layer = f'<OGRVRTLayer name="f">{source}</OGRVRTLayer>'
    (tmp_path / name).write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    with pytest.raises(InputError, match=name):
        read_fields(FieldSettings(path=tmp_path / name))


def test_rows_of_one_name_are_one_field_unless_their_farms_differ(tmp_path):
    shapes = [hectare(), hectare(200), hectare(400)]
    fields = fields_of(tmp_path, shapes, field=["Top"] * 3, farm=["A", "A", "B"])
    assert [(f.farm, round(f.area_ha)) for f in fields] == [("A", 2), ("B", 1)]


def test_only_a_real_overlap_in_one_season_is_flagged(tmp_path):
    shapes = [hectare(), hectare(50), hectare(149), hectare()]
    fields = fields_of(tmp_path, shapes, field=list("abcd"), season=[2024, 2024, 2024, 2023])
    assert [bool(field.flags) for field in fields] == [True, True, False, False]


def test_metres_with_no_system_are_asked_about(tmp_path):
    fields_of(tmp_path, [hectare()], "f.shp", name_=["a"])
    (tmp_path / "f.prj").unlink()
    with pytest.raises(AmbiguousError, match="`crs`"):
        read_fields(FieldSettings(path=tmp_path / "f.shp"))
    (field,) = read_fields(FieldSettings(path=tmp_path / "f.shp", crs="EPSG:32632"))
    assert field.position == pytest.approx((11.566, 48.365), abs=0.01)


@pytest.mark.parametrize(
    ("shapes", "columns", "words"),
    [
        ([hectare()], {"crop": ["wheat"], "expected_yield": [80]}, "Write it in t/ha"),
        ([hectare()], {"season": [24]}, "24' is not a season"),
        ([hectare()] * 2, {"field": ["a", "a"], "crop": ["rye", "wheat"]}, "add a `season`"),
        ([hectare(), hectare(90_000)], {"field": ["a", "a"]}, "spans more than"),
        ([shapely.Point(690_000, 5_360_000)], {}, "no field boundaries"),
    ],
)
def test_bad_boundaries_get_a_clear_message(tmp_path, shapes, columns, words):
    with pytest.raises(InputError, match=words):
        fields_of(tmp_path, shapes, **columns)


def test_paths_are_relative_to_the_project_file_however_it_was_saved(tmp_path):
    text = "[fields]\r\npath = 'maps\\f.shp'\r\n"
    text += "[harvest]\r\nmonitors = ['a', {path = 'b', unit = 'bu/ac'}]"
    (tmp_path / "yieldcast.toml").write_text(text, encoding="utf-8-sig", newline="")
    project = read_project(tmp_path)
    assert project.fields.path == [tmp_path / "maps" / "f.shp"]
    assert [monitor.path.name for monitor in project.harvest.monitors] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[fields]\npath = 'f'\nidd = 'x'", "`fields.idd` is not a setting"),
        ("[fields]", "`fields.path` is missing"),
        ('[fields]\npath = "C:\\Users"', "Windows path"),
        ("[calendar.wheat]\nstart = '31-10'\nend = '07-01'", "not a month and day"),
    ],
)
def test_a_fault_in_the_project_file_is_named(tmp_path, command, text, words):
    (tmp_path / "yieldcast.toml").write_text(text)
    ran = command("run", tmp_path)
    assert ran.returncode == 2
    assert words in ran.stderr and "yieldcast.toml" in ran.stderr


def test_help_and_project_errors_load_no_scientific_library():
    code = (
        "import sys, yieldcast.cli.main, yieldcast.core.settings.project;"
        "print({'numpy', 'pandas', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_boundary_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("yieldcast.core.vectors.MAX_BYTES", 10)
    (tmp_path / "fields.geojson").write_text("not even GeoJSON")
    with pytest.raises(InputError, match=r"fields\.geojson is larger than"):
        read_fields(FieldSettings(path=[tmp_path / "fields.geojson"]))
