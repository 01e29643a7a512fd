"""A prescription as ISO 11783-10 task data: a task for each field, with a grid of rates.

The grid is of type 2: a 32-bit rate a cell, in rows from the south-west corner.
"""

import math
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from affine import Affine
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.tasks.zones.prescription import Prescription
from yieldcast.tasks.zones.rates import RateUnit, needed

FOLDER, TASK_FILE = "TASKDATA", "TASKDATA.XML"
CELL_M = 2.0
MOST_CELLS = 500_000
"""A larger field gets larger cells, since a terminal has little memory."""

_MAKER = "yieldcast"
_SETPOINTS = {"volume": ("0001", 10_000), "mass": ("0006", 100), "count": ("000B", 0.1)}
"""ISO 11783-11's identifier of each rate, and its steps in a litre, kilogram or seed a hectare."""
_WORST_ROUNDING = 0.005
_METRES_A_DEGREE = 111_320
_LONGEST_NAME_BYTES = 32
_PLANNED = _BOUNDARY = _EXTERIOR = _FROM_OFFICE = 1
_INTERIOR = _OTHER_POINT = _GRID_OF_VALUES = 2
_GRID_ZONE, _DEFAULT_ZONE, _POSITION_LOST_ZONE, _OUTSIDE_ZONE = range(4)


def task_files(prescription: Prescription) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content; last of all the task file, which names the others."""
    unit = needed(prescription.unit)
    steps = setpoints(prescription.rates, unit)
    root = _root(unit, [field for field, _ in prescription.boundaries])
    farms = _add_farms(root, [field.farm for field, _ in prescription.boundaries])
    zones = prescription.zones
    shapes, areas = zones.geometry.to_numpy(), zones["area_ha"].to_numpy()
    values = steps[zones["class"].to_numpy() - 1]
    for number, (field, rows) in enumerate(prescription.boundaries, start=1):
        customer, farm = f"CTR{farms[field.farm]}", f"FRM{farms[field.farm]}"
        _add_field(root, field, A=f"PFD{number}", E=customer, F=farm)
        name = _name(f"SIMULATED {field.name}" if prescription.simulated else field.name)
        task = _add(root, "TSK", A=f"TSK{number}", B=name, C=customer, D=farm, E=f"PFD{number}")
        _add_rates(task, unit, round(np.average(values[rows], weights=areas[rows])))
        cells = _add_grid(task, f"GRD{number:05}", field, shapes[rows], values[rows])
        yield f"GRD{number:05}.bin", cells
    ET.indent(root)
    yield TASK_FILE, ET.tostring(root, "UTF-8", xml_declaration=True)


def setpoints(rates: Sequence[float], unit: RateUnit) -> NDArray[np.int32]:
    """The rates as the whole numbers that a terminal takes."""
    exact = np.array(rates) * _steps(unit)
    whole = exact.round()
    unfit = (whole > np.iinfo(np.int32).max) | (np.abs(whole - exact) > _WORST_ROUNDING * exact)
    if unfit.any():
        raise InputError(
            f"ISOXML cannot hold the rate {rates[unfit.argmax()]:g} {unit.name}: it counts in "
            f"steps of {1 / _steps(unit):.3g} {unit.name}, up to 2 billion. Check the unit."
        )
    return whole.astype(np.int32)


def is_own_plan(task_file: Path) -> bool:
    """Whether yieldcast wrote it, and no terminal has since added its logs."""
    with task_file.open("rb") as file:
        opening = file.read(1000)
    marks = (f'Manufacturer="{_MAKER}"', f'DataTransferOrigin="{_FROM_OFFICE}"')
    return all(mark.encode() in opening for mark in marks)


def _steps(unit: RateUnit) -> float:
    return _SETPOINTS[unit.quantity][1] * unit.size / unit.area_ha


def _add(parent: ET.Element, tag: str, **attributes: object) -> ET.Element:
    return ET.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def _name(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")


def _root(unit: RateUnit, fields: list[Field]) -> ET.Element:
    """Version 3 suits the most terminals, but only version 4 gives a field several polygons."""
    in_parts = any(shapely.get_num_geometries(field.geometry) > 1 for field in fields)
    root = ET.Element(
        "ISO11783_TaskData",
        VersionMajor="4" if in_parts else "3",
        VersionMinor="3",
        ManagementSoftwareManufacturer=_MAKER,
        ManagementSoftwareVersion=_name(version("yieldcast")),
        DataTransferOrigin=str(_FROM_OFFICE),
    )
    scale = np.format_float_positional(1 / _steps(unit), 9, trim="-")
    _add(root, "VPN", A="VPN1", B=0, C=scale, D=2, E=unit.name)
    return root


def _add_farms(root: ET.Element, names: list[str]) -> dict[str, int]:
    """Some terminals list a task only under a customer and a farm, so every field gets both."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names), start=1)}
    for name, number in numbers.items():
        _add(root, "CTR", A=f"CTR{number}", B=_name(name or "Farm"))
        _add(root, "FRM", A=f"FRM{number}", B=_name(name or "Farm"), I=f"CTR{number}")
    return numbers


def _add_field(root: ET.Element, field: Field, **links: str) -> None:
    partfield = _add(root, "PFD", **links, C=_name(field.name), D=round(field.area_ha * 10_000))
    for part in shapely.get_parts(field.geometry):
        polygon = _add(partfield, "PLN", A=_BOUNDARY)
        for place, ring in enumerate(shapely.get_rings(part)):
            line = _add(polygon, "LSG", A=_INTERIOR if place else _EXTERIOR)
            for lon, lat in shapely.get_coordinates(ring).tolist():
                _add(line, "PNT", A=_OTHER_POINT, C=f"{lat:.9f}", D=f"{lon:.9f}")


def _add_rates(task: ET.Element, unit: RateUnit, mean: int) -> None:
    """With no position the machine applies the field's mean rate; outside the field, nothing."""
    codes = {"G": _PLANNED, "H": _DEFAULT_ZONE, "I": _POSITION_LOST_ZONE, "J": _OUTSIDE_ZONE}
    task.attrib.update({key: str(code) for key, code in codes.items()})
    for code, name, value in (
        (_GRID_ZONE, "Zones", 0),
        (_DEFAULT_ZONE, "Default", mean),
        (_POSITION_LOST_ZONE, "Position lost", mean),
        (_OUTSIDE_ZONE, "Outside the field", 0),
    ):
        zone = _add(task, "TZN", A=code, B=name)
        _add(zone, "PDV", A=_SETPOINTS[unit.quantity][0], B=value, E="VPN1")


def _add_grid(task: ET.Element, name: str, field: Field, shapes: NDArray, values: NDArray) -> bytes:
    west, south, east, north = field.geometry.bounds
    west, south = (math.floor(edge * 1e9) / 1e9 for edge in (west, south))
    squeeze = math.cos(math.radians(field.position[1]))
    even = math.sqrt((east - west) * squeeze * (north - south) / MOST_CELLS)
    tall = round(max(CELL_M / _METRES_A_DEGREE, even), 9)
    wide = round(tall / squeeze, 9)
    rows, columns = math.ceil((north - south) / tall), math.ceil((east - west) / wide)
    cells = np.zeros((rows, columns), np.int32)
    burnt = [(shape.__geo_interface__, value) for shape, value in zip(shapes, values, strict=True)]
    # First every cell that a zone touches, so that the field's rim is not left without product.
    for touched in (True, False):
        rasterio.features.rasterize(
            burnt, out=cells, transform=Affine(wide, 0, west, 0, tall, south), all_touched=touched
        )
    degrees = zip("ABCD", (south, west, tall, wide), strict=True)
    place = {key: f"{value:.9f}" for key, value in degrees}
    _add(
        task,
        "GRD",
        **place,
        E=columns,
        F=rows,
        G=name,
        H=cells.nbytes,
        I=_GRID_OF_VALUES,
        J=_GRID_ZONE,
    )
    return cells.astype("<i4").tobytes()
