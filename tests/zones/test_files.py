"""ISOXML is read back with the `isoxml` package, which shares no code with the writer."""

import io
import shutil
import zipfile

import geopandas as gpd
import numpy as np
import pytest
import shapely
from isoxml.converter.np_grid import to_numpy_array
from isoxml.converter.shapely_geom import ShapelyConverterV4
from isoxml.models.ddi_entities import DDEntity
from isoxml.util.isoxml_io import isoxml_from_path

from support.zones import SQUARE, field_of, map_of, patchy, placed, prescription_of, thirds
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.views.prescription import FORMATS, download, write_prescription

ODD_NAME = '../<Größe> & "x"\n' + "é" * 40


@pytest.fixture(scope="module")
def two_fields():
    pond = field_of(SQUARE - shapely.Point(140, 160).buffer(45), ODD_NAME, farm="Hill")
    south = field_of(SQUARE | shapely.box(330, 0, 480, 200), "South", epsg=32720)
    return prescription_of([(pond, patchy(pond, 1)), (south, patchy(south, 2))])


def rates_at(task, files, points):
    """In the standard's own unit."""
    [grid] = task.grids
    [template] = [zone for zone in task.treatment_zones if zone.code == grid.treatment_zone_code]
    entity = DDEntity.from_bytes(template.process_data_variables[0].process_data_ddi)
    cells = to_numpy_array(files[grid.filename], grid, [entity])[..., 0]
    lon, lat = shapely.get_coordinates(points).T
    rows = (lat - float(grid.minimum_north_position)) // grid.cell_north_size
    columns = (lon - float(grid.minimum_east_position)) // grid.cell_east_size
    return cells[rows.astype(int), columns.astype(int)], entity.unit


@pytest.mark.parametrize("name", ["stick", "TASKDATA", "TASKDATA/TASKDATA.XML", "rx.zip"])
def test_an_independent_reader_finds_the_same_rates_in_the_same_places(two_fields, tmp_path, name):
    write_prescription(two_fields, tmp_path / name)
    if name.endswith(".zip"):
        shutil.unpack_archive(tmp_path / name, tmp_path)
    [folder] = tmp_path.rglob("TASKDATA")
    data, files = isoxml_from_path(folder)

    assert [farm.designator for farm in data.farms] == ["Hill", "Farm"]
    for task, partfield, (field, rows) in zip(
        data.tasks, data.partfields, two_fields.boundaries, strict=True
    ):
        assert task.partfield_id_ref == partfield.id
        assert len(partfield.designator.encode()) <= 32
        outline = ShapelyConverterV4().to_shapely_multi_polygon(partfield.polygons)
        assert outline.symmetric_difference(field.geometry).area < 1e-5 * field.geometry.area
        zones = two_fields.zones.iloc[rows].to_crs(field.grid.epsg)
        for rate, points in zip(
            zones["rate"], zones.buffer(-1.5).sample_points(300, rng=0).to_crs(4326), strict=True
        ):
            found, unit = rates_at(task, files, points)
            assert unit == "mg/m²"
            assert set(found) == {rate * 100}
        rim = shapely.segmentize(field.geometry.buffer(-1e-7), 1e-5)
        assert rates_at(task, files, rim)[0].min() > 0
    assert data.partfields[0].designator.startswith('../<Größe> & "x" é')
    assert rates_at(data.tasks[0], files, placed(shapely.Point(140, 160)))[0] == [0]


@pytest.mark.parametrize(
    ("unit", "rate", "standard", "standard_unit"),
    [
        ("t/ha", 2.5, 250_000, "mg/m²"),
        ("lb/ac", 100, 11_208.5, "mg/m²"),
        ("kg/daa", 30, 30_000, "mg/m²"),
        ("L/HA", 200, 20_000, "mm³/m²"),
        ("m³/ha", 30, 3_000_000, "mm³/m²"),
        ("gal/ac", 10, 9354, "mm³/m²"),
        ("seeds/m2", 350, 350, "/m²"),
        ("seeds/ac", 34_000, 8.4016, "/m²"),
    ],
)
def test_each_unit_becomes_the_standards_own(tmp_path, unit, rate, standard, standard_unit):
    field = field_of()
    write_prescription(prescription_of([(field, map_of(field, thirds))], (rate,), unit), tmp_path)
    data, files = isoxml_from_path(tmp_path / "TASKDATA")
    found, found_unit = rates_at(data.tasks[0], files, field.geometry.centroid)
    assert (found[0], found_unit) == (pytest.approx(standard, rel=1e-4), standard_unit)
    lost = data.tasks[0].treatment_zones[data.tasks[0].position_lost_treatment_zone_code]
    shown = lost.process_data_variables[0].process_data_value * data.value_presentations[0].scale
    assert float(shown) == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(
    ("rate", "unit", "error"),
    [(100, None, AmbiguousError), (0.004, "kg/ha", InputError), (500, "m3/ha", InputError)],
)
def test_isoxml_never_holds_a_guessed_or_bent_rate(tmp_path, rate, unit, error):
    field = field_of()
    result = prescription_of([(field, map_of(field, thirds))], (rate,), unit)
    with pytest.raises(error, match="ISOXML"):
        write_prescription(result, tmp_path / "rx.zip")
    assert not list(tmp_path.iterdir())


def test_a_terminals_own_task_data_is_never_replaced(two_fields, tmp_path):
    write_prescription(two_fields, tmp_path)
    field = field_of()
    write_prescription(prescription_of([(field, map_of(field, thirds))]), tmp_path)
    task_file = tmp_path / "TASKDATA" / "TASKDATA.XML"
    assert {f.name for f in task_file.parent.iterdir()} == {"TASKDATA.XML", "GRD00001.bin"}

    returned = task_file.read_bytes().replace(b'DataTransferOrigin="1"', b'DataTransferOrigin="2"')
    task_file.write_bytes(returned)
    with pytest.raises(InputError, match="would be lost"):
        write_prescription(two_fields, tmp_path)
    assert task_file.read_bytes() == returned


@pytest.mark.parametrize("name", ["z.gpkg", "z.geojson", "z.2024.shp", "z.shp.zip"])
def test_vector_files_hold_the_zones_and_their_rates(two_fields, tmp_path, name):
    write_prescription(two_fields, tmp_path / name)
    read = gpd.read_file(tmp_path / name)
    assert read.crs == 4326
    for column in ("rate", "class", "unit", "field"):
        assert read[column].tolist() == two_fields.zones[column].tolist()
    assert np.allclose(
        shapely.area(read.geometry.array), shapely.area(two_fields.zones.geometry.array), 1e-6, 0
    )


def test_an_unknown_ending_is_refused(two_fields, tmp_path):
    with pytest.raises(InputError, match=r"\.gpkg"):
        write_prescription(two_fields, tmp_path / "zones.xlsx")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_downloads_names_stay_plain(kind):
    field = field_of(name=ODD_NAME)
    name, content = download(prescription_of([(field, map_of(field, thirds))]), kind)
    inner = zipfile.ZipFile(io.BytesIO(content)).namelist() if name.endswith(".zip") else []
    assert content
    assert not any(set(one.removeprefix("TASKDATA/")) & set('/<"\n') for one in (name, *inner))
