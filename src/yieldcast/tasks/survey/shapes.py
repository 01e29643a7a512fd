"""A vector file as field boundaries, or else as a log."""

import dataclasses
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely

from yieldcast.core.boundaries import ID_COLUMNS, read_fields
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import Field
from yieldcast.core.names import fold
from yieldcast.core.settings.fields import FieldSettings
from yieldcast.core.table import Table
from yieldcast.core.vectors import read_layers
from yieldcast.harvest.logs.sheet import FEWEST_SWATHS
from yieldcast.tasks.survey.candidate import Candidate, counted, listed
from yieldcast.tasks.survey.findings import Finding, Kind, Question
from yieldcast.tasks.survey.logs import as_logs

_SAMPLED_SHAPES = 500
_LARGEST_SWATH_M2 = 400
"""A 15 m header at 10 km/h covers about half of this in five seconds."""
_SQUARE_DEGREE_M2 = 111_320**2
_SAME_GROUND = 0.5


def as_shapes(candidate: Candidate) -> tuple[Finding, list[Field]]:
    sample = _sample(candidate)
    if sample is None or not _are_areas(sample):
        return as_logs(candidate), []
    if any({"rate", "rx"} & set(fold(column).split("_")) for column in sample.columns):
        return Finding(candidate.file, Kind.SKIPPED, problem="It is a map of rates."), []
    fields: list[Field] = []

    def read(settings: FieldSettings) -> dict[str, str]:
        fields.extend(read_fields(settings))
        return _described(fields)

    found = candidate.read(Kind.BOUNDARIES, FieldSettings, read)
    table = Table(candidate.file, sample.drop(columns=sample.geometry.name))
    if fields and table.columns and not (found.settings.get("id") or table.find(*ID_COLUMNS)):
        text = "Which column names the fields? Until then they are numbered."
        names = Question(candidate.file, "id", text, tuple(table.columns), required=False)
        found = dataclasses.replace(found, questions=(names,))
    return found, fields


def repeats(fields: Sequence[Field], taken: Sequence[Field]) -> bool:
    """Whether most of `fields` lie on ground that `taken` already has in the same season."""
    points = shapely.point_on_surface([field.geometry for field in fields])
    pairs = shapely.STRtree([field.geometry for field in taken]).query(points, "within").T
    twice = {one for one, other in pairs if fields[one].season == taken[other].season}
    return len(twice) > _SAME_GROUND * len(fields)


def _sample(candidate: Candidate, layer: str | None = None) -> gpd.GeoDataFrame | None:
    """None for whatever cannot be opened so. The log reader then says why."""
    try:
        return next(
            (shapes for _, shapes in read_layers(candidate.path, layer, _SAMPLED_SHAPES)), None
        )
    except AmbiguousError as question:
        return _sample(candidate, question.choices[0])
    except InputError:
        return None


def _are_areas(sample: gpd.GeoDataFrame) -> bool:
    """Size tells a field from a combine's swath, whichever columns either has."""
    shapes = sample.geometry.to_numpy()
    polygons = shapes[shapely.get_dimensions(shapes) == 2]
    if len(shapes) < FEWEST_SWATHS or len(polygons) < len(shapes) / 2:
        return len(polygons) > 0 and len(shapes) < FEWEST_SWATHS
    area, bounds = np.median(shapely.area(polygons)), shapely.total_bounds(polygons)
    if np.abs(bounds).max() <= 180:
        area *= _SQUARE_DEGREE_M2 * np.cos(np.radians(bounds[1]))
    return bool(area > _LARGEST_SWATH_M2)


def _described(fields: list[Field]) -> dict[str, str]:
    names = {(field.farm, field.name) for field in fields}
    area = sum({field.ground: field.area_ha for field in fields}.values())
    how = {
        "layout": f"{counted(len(names), 'field')}, {area:,.1f} ha",
        "names": listed((name for _, name in names), 5),
        "farms": listed((field.farm for field in fields), 5),
        "seasons": listed(field.season or "" for field in fields),
        "crops": listed(field.crop or "" for field in fields),
    }
    return {topic: text for topic, text in how.items() if text}
