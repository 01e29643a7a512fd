"""Formats, archives and outputs of `yieldcast clean`, and what it refuses."""

import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

from support.logs import (
    EAST,
    EPSG,
    NORTH,
    as_shapes,
    harvest,
    logged,
    write_log,
    write_task_data,
    zip_up,
)
from yieldcast.api.clean import clean
from yieldcast.core import archives
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.harvest.logs import sources
from yieldcast.harvest.logs.reading import read_logs
from yieldcast.harvest.logs.sheet import NotALogError

RECORDS = harvest(8, 50, faults=["spike", "fill"])
T_HA = RECORDS["yield_t_ha"]


def shapefile(folder, columns=None, crs=4326):
    folder.mkdir(exist_ok=True)
    as_shapes(RECORDS, columns or {"yield_t_ha": T_HA}, crs).to_file(folder / "home.shp")
    return folder / "home.shp"


def assert_read(cleaned, factor=1.0):
    np.testing.assert_allclose(cleaned.records["raw_t_ha"], T_HA * factor, rtol=1e-4)
    np.testing.assert_allclose(cleaned.records[["lon", "lat"]], RECORDS[["lon", "lat"]], atol=2e-7)


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".fgb", ".parquet"])
def test_vector_formats_in_any_system(tmp_path, suffix):
    shapes, path = as_shapes(RECORDS, {"yield_t_ha": T_HA}, 3857), tmp_path / f"home{suffix}"
    if suffix == ".parquet":
        shapes.to_parquet(path)
    else:
        shapes.to_file(path, **({"SPATIAL_INDEX": "NO"} if suffix == ".fgb" else {}))
    assert_read(clean(path))


def test_tables_as_people_save_them_give_the_same_decisions(tmp_path):
    table = logged(RECORDS)
    expected = clean(write_log(tmp_path / "plain.csv", RECORDS)).records["removed"].tolist()
    text = table.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "excel.csv").write_text(f"Ernte Müller\n\n{text}\n;;\n", "cp1252")
    table.to_csv(tmp_path / "tabs.txt", sep="\t", index=False, encoding="utf-16")
    table.to_excel(tmp_path / "book.xlsx", index=False)
    table.to_parquet(tmp_path / "table.parquet")
    for name in ("excel.csv", "tabs.txt", "book.xlsx", "table.parquet"):
        assert clean(tmp_path / name).records["removed"].tolist() == expected


def test_swath_polygons_give_centres_and_widths(tmp_path):
    x, y = EAST + RECORDS["east"], NORTH + RECORDS["north"]
    boxes = gpd.GeoSeries.from_xy(x, y, crs=EPSG).buffer(1, cap_style="square").scale(3, 1)
    gpd.GeoDataFrame({"yield_t_ha": T_HA}, geometry=boxes).to_crs(4326).to_file(tmp_path / "a.gpkg")
    cleaned = clean(tmp_path / "a.gpkg")
    assert_read(cleaned)
    assert cleaned.records["swath_m"].median() == pytest.approx(6, abs=0.05)


def test_a_sidecar_gives_units_and_crop_inside_nested_archives_among_decoys(tmp_path):
    folder = shapefile(tmp_path / "doc", {"VRYIELDVOL": T_HA * 892.179 / 48}).parent
    facts = {"CropToken": "BARLEY", "DataAttributes": [{"Name": "VRYIELDVOL", "Unit": "bu1ac-1"}]}
    files = {f"../doc/{path.name.upper()}": path for path in folder.iterdir()}
    files |= {"../doc/home-Deere-Metadata.json": json.dumps(facts).encode()}
    files |= {"__MACOSX/._home.shp": b"\0\5", "readme.txt": b"name,note\nHome,wet corner\n"}
    inner = zip_up(tmp_path / "inner.zip", files)
    cleaned = clean(zip_up(tmp_path / "outer.zip", {"2023/inner.zip": inner}))
    assert_read(cleaned)
    assert (cleaned.readings[0].crops, cleaned.refused) == (["barley"], [])


def test_a_shapefile_in_an_unstated_encoding_is_read(tmp_path):
    columns = {"yield_t_ha": T_HA, "Feld": "Mühle", "Flächenzäh": "Ein"}
    as_shapes(RECORDS, columns).to_file(tmp_path / "home.shp", encoding="cp1252")
    (tmp_path / "home.cpg").unlink()
    assert clean(tmp_path).fields[0].name == "Mühle"


def test_a_shapefile_with_no_prj_is_read_in_degrees_and_asked_about_in_metres(tmp_path):
    for crs in (4326, EPSG):
        shapefile(tmp_path / str(crs), crs=crs).with_suffix(".prj").unlink()
    assert_read(clean(tmp_path / "4326"))
    with pytest.raises(AmbiguousError, match="--crs"):
        clean(tmp_path / str(EPSG))
    assert_read(clean(tmp_path / str(EPSG), crs=f"EPSG:{EPSG}"))


def test_isoxml_carries_values_forward_and_tells_of_a_missing_log(tmp_path):
    write_task_data(tmp_path / "TASKDATA", RECORDS, ("TLG00001", "TLG00002"))
    with collecting() as notices:
        cleaned = clean(tmp_path)
    assert_read(cleaned, 80 / 86.5)
    assert set(cleaned.records["swath_m"]) == {6}
    assert (cleaned.records["time"] == RECORDS["time"]).all()
    assert "TLG00002, which is missing" in notices[0].message


def test_a_time_log_that_is_named_twice_counts_once(tmp_path):
    assert_read(clean(write_task_data(tmp_path, RECORDS, ("TLG00001",) * 2)), 80 / 86.5)


def test_a_time_that_is_not_available_does_not_date_the_harvest(tmp_path):
    log = write_task_data(tmp_path, RECORDS) / "TLG00001.bin"
    log.write_bytes(b"\xff" * 6 + log.read_bytes()[6:])
    assert clean(tmp_path).readings[0].last_day == RECORDS["time"].max().date()


def test_a_time_log_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("yieldcast.harvest.logs.isoxml.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match=r"TLG00001\.BIN is over"):
        clean(write_task_data(tmp_path, RECORDS))


@pytest.fixture(scope="module")
def task_data(tmp_path_factory):
    folder = write_task_data(tmp_path_factory.mktemp("fuzz"), RECORDS.head(30))
    return folder, {path.name: path.read_bytes() for path in folder.iterdir()}


@settings(derandomize=True, deadline=None, max_examples=250)
@given(data=st.data())
def test_damaged_isoxml_is_read_or_refused_and_never_crashes(task_data, data):
    folder, files = task_data
    name = data.draw(st.sampled_from([*sorted(files), "TLG00001.bin", "TLG00001.bin"]))
    damaged = bytearray(files[name])
    for _ in range(data.draw(st.integers(1, 4))):
        at, patch = data.draw(st.integers(0, len(damaged))), data.draw(st.binary(max_size=4))
        damaged[at : at + data.draw(st.sampled_from([len(patch)] * 4 + [1, 9999]))] = patch
    for file, content in (files | {name: damaged}).items():
        (folder / file).write_bytes(content)
    try:
        cleaned = clean(folder)
    except InputError as error:
        assert "TASKDATA.XML" in str(error) or "too wide" in str(error)
    else:
        assert 0 < len(cleaned.records) <= len(damaged) + len(files["TLG00001.bin"])


def cut_short(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def written(path, content):
    path.write_bytes(content)
    return path


def geopackage(folder):
    as_shapes(RECORDS, {"yield_t_ha": T_HA}).to_file(folder / "a.gpkg")
    return folder / "a.gpkg"


ENTITIES = b'<!DOCTYPE a [<!ENTITY b "c">]><ISO11783_TaskData A="&b;"/>'


def relabelled_zip(folder, method):
    """Its bytes begin as LZMA's do, and are of no method."""
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("a.csv", b"\x09\x04\x05\x00\x5d\x00\x00\x01\x00" + b"\xff" * 99)
        archive.getinfo("a.csv").compress_type = method
    return folder / "a.zip"


BAD_FILES = {
    "empty": (lambda d: written(d / "a.csv", b""), "is empty"),
    "header only": (lambda d: written(d / "a.csv", b"lon,lat,yield_t_ha\n"), "no records"),
    "no positions": (lambda d: written(d / "a.csv", b"field,yield\nA,7\n"), "not a combine log"),
    "picture": (lambda d: written(d / "a.png", b"\x89PNG\r\n\x1a\n" + bytes(99)), "not text"),
    "missing": (lambda d: d / "a.csv", "no such file"),
    "empty folder": (lambda d: d, "holds no combine files"),
    "no yield": (lambda d: write_log(d / "a.csv", yield_t_ha=0), "no yield above zero"),
    "short zip": (lambda d: cut_short(zip_up(d / "a.zip", {"a.csv": b"x" * 99})), "cut short"),
    "spoiled lzma": (lambda d: relabelled_zip(d, zipfile.ZIP_LZMA), "damaged or cut short"),
    "deflate64": (lambda d: relabelled_zip(d, 9), "Deflate64.*Unpack it first"),
    "short dbf": (lambda d: cut_short(shapefile(d).with_suffix(".dbf")), "cut short"),
    "short shp": (lambda d: cut_short(shapefile(d)), "cut short"),
    "short gpkg": (lambda d: cut_short(geopackage(d)), "cut short"),
    "short json": (lambda d: written(d / "a.geojson", b'{"type": "FeatureColl'), "cut short"),
    "lone shp": (lambda d: zip_up(d / "a.zip", {"a.shp": b"x"}), r"lacks its \.shx and \.dbf"),
    "disguised": (lambda d: written(shapefile(d), b"<OGRVRTDataSource/>"), "is not a shapefile"),
    "short log": (
        lambda d: cut_short(write_task_data(d, RECORDS) / "TLG00001.bin", 0.555).parent,
        "TLG00001 is damaged or cut short",
    ),
    "entities": (lambda d: written(d / "TASKDATA.XML", ENTITIES), "damaged"),
    "closed": (lambda d: zip_up(d / "a.zip", {"JD-Data/a.jdl": b"x"}), "Operations Center"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_are_refused_with_their_cause(tmp_path, kind):
    make, cause = BAD_FILES[kind]
    with pytest.raises(InputError, match=cause):
        clean(make(tmp_path), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["a.csv", "a.geojson", "a.log"])
def test_a_file_past_the_limit_is_refused_when_it_is_listed(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sources, "MAX_BYTES", 99)
    [refusal] = sources.find_sources(written(tmp_path / name, bytes(100)))
    assert f"{name} is larger than" in str(refusal)


def test_an_archive_past_its_limit_is_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_ALWAYS_UNPACKED_BYTES", 1_000_000)
    inner = zip_up(tmp_path / "inner.zip", {"a.csv": bytes(2_000_000)})
    with pytest.raises(InputError, match="unpacks past the limit of 1 MB"):
        clean(zip_up(tmp_path / "outer.zip", {"inner.zip": inner}))
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(InputError, match="unpacks past the limit of 1 MB"):
        clean(inner)


def test_in_a_batch_the_good_files_finish_and_the_status_says_some_did_not(tmp_path, command):
    write_log(tmp_path / "in/good.csv", RECORDS)
    written(tmp_path / "in/empty.csv", b"")
    write_log(tmp_path / "in/vague.csv", RECORDS, yield_t_ha=None, Yield=T_HA)
    result = command("clean", tmp_path / "in", "-o", tmp_path / "out.csv")
    assert result.returncode == 2
    assert "empty.csv is empty" in result.stderr and "--unit" in result.stderr
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(RECORDS)


def test_the_command_says_how_it_read_and_writes_every_output(tmp_path, command):
    log = write_log(tmp_path / "log.csv", RECORDS, field="=1+1")
    outputs = {kind: tmp_path / f"out.{kind}" for kind in ("csv", "parquet", "gpkg", "tif", "png")}
    result = command("clean", log, *(part for path in outputs.values() for part in ("-o", path)))
    assert result.returncode == 0
    assert "yield_t_ha, in t/ha (from the header)" in result.stdout
    table = pd.read_csv(outputs["csv"], keep_default_na=False)
    assert list(table)[:4] == ["lon", "lat", "yield_t_ha", "removed"]
    assert set(table["field"]) == {"'=1+1"}
    np.testing.assert_allclose(table[["lon", "lat"]], RECORDS[["lon", "lat"]], atol=1e-9)
    for other in (pd.read_parquet(outputs["parquet"]), gpd.read_file(outputs["gpkg"])):
        assert other["removed"].tolist() == table["removed"].tolist()
    with rasterio.open(outputs["tif"]) as file:
        assert (file.res, file.crs.to_epsg(), file.bounds.left % 10) == ((10, 10), EPSG, 0)
        [[value]] = file.sample([(EAST + 25, NORTH + 55)])
    pixel = (RECORDS["east"] // 10 == 2) & (RECORDS["north"] // 10 == 5) & (table["removed"] == "")
    assert value == pytest.approx(table["yield_t_ha"][pixel].mean())
    assert outputs["png"].read_bytes().startswith(b"\x89PNG")


def test_an_input_is_never_written_over(tmp_path):
    log = write_log(tmp_path / "log.csv")
    before = log.read_bytes()
    with pytest.raises(InputError, match="among the inputs"):
        clean(tmp_path, log)
    assert log.read_bytes() == before


def test_fields_and_seasons_in_one_file_are_cleaned_apart(tmp_path):
    poor = harvest(8, 50, corner=(900, 0)).eval("yield_t_ha = yield_t_ha / 3")
    parts = [RECORDS, poor, harvest(8, 50, start="2024-07-20")]
    together = clean(write_log(tmp_path / "all.csv", pd.concat(parts)), method="published")
    apart = [clean(write_log(tmp_path / "one.csv", part), method="published") for part in parts]
    assert together.records["removed"].tolist() == [r for c in apart for r in c.records["removed"]]
    assert together.map()["layer"].values.tolist() == ["yield 2023-07", "yield 2024-07"]


def test_a_field_is_one_however_its_name_is_typed(tmp_path):
    names = np.resize(["North", "north.", None, " NORTH"], len(RECORDS))
    cleaned = clean(write_log(tmp_path / "log.csv", RECORDS, field=names))
    assert [field.name for field in cleaned.fields] == ["North"]


def test_a_folder_is_sorted_into_logs_questions_and_other_files(tmp_path):
    write_log(tmp_path / "a.csv", RECORDS)
    write_log(tmp_path / "b.csv", RECORDS, yield_t_ha=None, Yield=T_HA)
    write_log(tmp_path / "c.csv", RECORDS, yield_t_ha=None, AppliedRate=120)
    (tmp_path / "notes.txt").write_text("Wet corner, left standing.\nCall Jo, 12 May, on seed.\n")
    log, doubt, other, notes = read_logs(MonitorSettings(path=tmp_path))
    assert (log.reading.unit, str(log.reading.first_day)) == ("t/ha", "2023-07-20")
    assert doubt.setting == "unit"
    assert isinstance(other, NotALogError) and isinstance(notes, NotALogError)


def test_a_text_log_full_of_words_is_no_note(tmp_path):
    log = write_log(tmp_path / "log.txt", RECORDS, client="A long name " * 30)
    assert len(clean(log).records) == len(RECORDS)


def test_cuts_of_grass_are_cleaned_apart(tmp_path):
    cuts = pd.concat(harvest(8, 50, start=day) for day in ("2023-05-20", "2023-06-25"))
    fields = clean(write_log(tmp_path / "log.csv", cuts), crop="grass").fields
    assert [field.first_day for field in fields] == ["2023-05-20", "2023-06-25"]


def test_a_copy_of_a_log_is_marked_and_counts_once(tmp_path):
    logs = [write_log(tmp_path / folder / "log.csv", RECORDS) for folder in "ab"]
    twice = clean(logs)
    assert set(twice.records["removed"][len(RECORDS) :]) == {"duplicate"}
    assert twice.map().equals(clean(logs[0]).map())
