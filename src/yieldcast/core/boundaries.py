"""Reading boundary files into fields, repairing and flagging what needs it."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any

import geopandas as gpd
import pandas as pd
import pyproj
import shapely

from yieldcast.core.cells.seasons import read_seasons
from yieldcast.core.crops import crop_named
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import Field
from yieldcast.core.flags import Flag
from yieldcast.core.grid import LON_LAT, PIXEL_M
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.fields import FieldSettings
from yieldcast.core.table import Table
from yieldcast.core.vectors import read_layers

ID_COLUMNS = ("field", "field_name", "name", "field_id", "schlag", "feld", "parcel", "id")
LARGEST_SPAN_KM = 30
_OTHER_NAMES = {
    "farm": ("farm_name",),
    "crop": ("crop_name",),
    "season": ("harvest_year", "year", "erntejahr", "jahr", "campagne", "safra"),
}
_SHAPEFILE_NAME_LENGTH = 10
_SECOND_CROP_DAYS = 190
"""The usual seasons of two crops that follow each other overlap by less than this."""
_OVERLAP_SHARE = 0.02  # Less is only the slack of drawing two neighbours by hand.


def read_fields(settings: FieldSettings) -> list[Field]:
    fields = [field for path in settings.path for field in _read_file(path, settings)]
    if not fields:
        raise InputError(f"{settings.path[0]} holds no field boundaries (polygons).")
    return _flag_overlaps([_checked(field) for field in _merge_parts(fields)])


def _read_file(path: Path, settings: FieldSettings) -> Iterator[Field]:
    for name, shapes in read_layers(path, settings.layer):
        yield from _read_layer(shapes, PurePath(name), settings)


def _read_layer(shapes: gpd.GeoDataFrame, path: PurePath, settings: FieldSettings) -> list[Field]:
    shapes = _in_lon_lat(shapes, path, settings.crs)
    table = Table(path.name, pd.DataFrame(shapes.drop(columns=shapes.geometry.name)))
    facts = _facts(table, settings)
    traits = {name: table.typed(table.require(name)) for name in settings.features}
    fields = []
    for row, (geometry, known) in enumerate(zip(shapes.geometry, facts, strict=True)):
        known.setdefault("name", f"{path.stem} {row + 1}")
        area = _polygons(geometry)
        if area is None:
            notify(known["name"], f"its shape in {path.name} encloses no area, so it is left out.")
            continue
        values = {name: _plain(column.iloc[row]) for name, column in traits.items()}
        flags = () if geometry.is_valid else (Flag.REPAIRED.value,)
        if flags:
            notify(known["name"], "its boundary crossed itself and was repaired.")
        fields.append(Field(geometry=area, traits=values, flags=flags, **known))
    return fields


def _in_lon_lat(shapes: gpd.GeoDataFrame, path: PurePath, crs: str | None) -> gpd.GeoDataFrame:
    try:
        shapes = shapes.set_crs(crs or shapes.crs or LON_LAT, allow_override=True)
    except pyproj.exceptions.CRSError:
        message = f'{crs!r} is not a coordinate system. Give `crs` as a code, such as "EPSG:25832".'
        raise AmbiguousError(message, "crs") from None
    left, bottom, right, top = shapes.total_bounds
    beyond_the_globe = max(abs(left), abs(right)) > 180 or max(abs(bottom), abs(top)) > 90
    if shapes.crs.is_geographic and beyond_the_globe:
        raise AmbiguousError(
            f"{path.name} is not in longitude and latitude, and does not say what it is in. "
            'Set `crs` under [fields], such as crs = "EPSG:25832".',
            "crs",
        )
    return shapes.to_crs(LON_LAT)


def _facts(table: Table, settings: FieldSettings) -> list[dict[str, Any]]:
    """For each row, the arguments of its Field that the file gives."""
    names = _id_column(table, settings)
    columns = {"name": table.text(names)} if names else {}
    readers: dict[str, Callable[[str], pd.Series]] = {
        "farm": table.text,
        "region": table.text,
        "crop": table.text,
        "season": lambda column: read_seasons(table, column).astype("Int64"),
        "sown": lambda column: table.dates(column).dt.date,
        "expected_yield": table.numbers,
    }
    for fact, read in readers.items():
        if column := table.find(fact, fact[:_SHAPEFILE_NAME_LENGTH], *_OTHER_NAMES.get(fact, ())):
            columns[fact] = read(column)
    cells = {fact: column.tolist() for fact, column in columns.items()}
    return [
        {fact: values[row] for fact, values in cells.items() if pd.notna(values[row])}
        for row in range(len(table))
    ]


def _id_column(table: Table, settings: FieldSettings) -> str | None:
    column = table.require(settings.id) if settings.id else table.find(*ID_COLUMNS)
    if column is None:
        notify(table.name, "no column names the fields, so they are numbered. Set `id` to choose.")
    return column


def _plain(value: Any) -> float | str | None:
    if pd.isna(value):
        return None
    return value if isinstance(value, str) else float(value)


def _polygons(geometry: shapely.Geometry | None) -> shapely.Geometry | None:
    """The area that a shape encloses, valid and flat."""
    if geometry is None:
        return None
    valid = shapely.make_valid(shapely.force_2d(geometry), method="structure", keep_collapsed=False)
    if valid.geom_type == "GeometryCollection":
        valid = shapely.union_all([part for part in valid.geoms if part.area > 0])
    return valid if valid.area > 0 else None


def _merge_parts(fields: list[Field]) -> list[Field]:
    """Rows of one farm, name, season and crop are the parts of one field."""
    parts: dict[tuple[str, str, int | None, str], list[Field]] = defaultdict(list)
    for field in fields:
        crop = crop_named(field.crop).name
        parts[field.farm, field.name, field.season, crop].append(field)
    return [group[0] if len(group) == 1 else _joined(group) for group in parts.values()]


def _joined(parts: list[Field]) -> Field:
    notify(parts[0].label, f"{len(parts)} boundaries have this name, and count as one field.")
    return dataclasses.replace(
        parts[0],
        geometry=shapely.union_all([part.geometry for part in parts]),
        flags=tuple(flag for part in parts for flag in part.flags),
    )


def _checked(field: Field) -> Field:
    highest = crop_named(field.crop).highest_t_ha or math.inf
    if field.expected_yield is not None and not 0 < field.expected_yield <= highest:
        raise InputError(
            f"The field {field.label!r} has an `expected_yield` of {field.expected_yield:g}, which "
            "its crop cannot give. Write it in t/ha, or leave it empty."
        )
    if max(field.grid.shape) * PIXEL_M > LARGEST_SPAN_KM * 1000:
        raise InputError(
            f"The field {field.label!r} spans more than {LARGEST_SPAN_KM} km. If several fields "
            "share that name, give each its own, or add a `farm` column."
        )
    holds_a_pixel = not field.outline.buffer(-PIXEL_M / 2, quad_segs=1).is_empty
    return field if holds_a_pixel else _flagged(field, Flag.TINY)


def _flag_overlaps(fields: list[Field]) -> list[Field]:
    shapes = [field.geometry for field in fields]
    overlapping = set()
    for one, other in shapely.STRtree(shapes).query(shapes, predicate="intersects").T:
        if one < other and _overlap(fields[one], fields[other]):
            overlapping |= {one, other}
            notify(fields[one].label, f"its boundary overlaps that of {fields[other].label}.")
    return [_flagged(f, Flag.OVERLAP) if i in overlapping else f for i, f in enumerate(fields)]


def _overlap(one: Field, other: Field) -> bool:
    if one.season and other.season and one.season != other.season:
        return False
    same_field = (one.farm, one.name) == (other.farm, other.name)
    if same_field and (one.season != other.season or _may_follow(one, other)):
        return False
    smaller = min(one.geometry.area, other.geometry.area)
    overlaps = one.geometry.intersection(other.geometry).area > _OVERLAP_SHARE * smaller
    if overlaps and same_field and one.season is None:
        raise InputError(
            f"The field {one.label!r} has both {one.crop} and {other.crop} "
            "on the same ground. If they are of different years, add a `season` column."
        )
    return overlaps


def _may_follow(one: Field, other: Field) -> bool:
    first, second = (
        Calendar().window(f.crop, f.season or 2000, f.position[1], f.sown) for f in (one, other)
    )
    return (min(first.end, second.end) - max(first.start, second.start)).days < _SECOND_CROP_DAYS


def _flagged(field: Field, flag: Flag) -> Field:
    return dataclasses.replace(field, flags=(*field.flags, flag.value))
