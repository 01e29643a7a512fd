"""The crop map of a whole project, with its held-out scores and its doubtful declarations."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.grid import LON_LAT
from yieldcast.core.journal import collecting, notify
from yieldcast.models.crop_evidence import UNKNOWN
from yieldcast.tasks.crops.checks import disagreements, held_out_skill
from yieldcast.tasks.crops.classify import Course
from yieldcast.tasks.crops.lessons import Lessons, crop_settings, gather_lessons
from yieldcast.tasks.crops.result import CropMap
from yieldcast.tasks.inputs import Inputs

_OWN_COLUMNS = ("field", "season", "crop", "probability", "farm", "source", "area_ha", "geometry")


def map_crops(inputs: Inputs) -> CropMap:
    with collecting() as notices:
        lessons = _lessons(inputs)
        seasons = lessons.units["season"].to_numpy()
        courses = {int(season): Course(inputs, lessons, season) for season in np.unique(seasons)}
        latest = courses[max(courses)]
        probabilities, sources, unaided = _classify(lessons, courses)
        return CropMap(
            title=inputs.project.title,
            as_of=inputs.as_of,
            simulated=inputs.project.simulated,
            crops=lessons.crops,
            fields=_fields(lessons, probabilities, sources),
            method=_method(latest),
            skill=held_out_skill(latest),
            disagreements=disagreements(lessons, unaided, sources != "not_seen"),
            attention=_attention(latest),
            has_declarations=bool((lessons.stated.bags != UNKNOWN).any()),
            notices=notices,
        )


def _lessons(inputs: Inputs) -> Lessons:
    file, learn_from = inputs.project.file, crop_settings(inputs).learn_from
    for section in ("fields", "imagery"):
        if getattr(inputs.project, section) is None:
            raise InputError(f"{file} has no [{section}] section, which a crop map needs.")
    lessons = gather_lessons(inputs)
    if lessons is not None and not lessons.fields:
        raise InputError(
            f"{file}: the imagery has no scene of these fields in a season that has begun by "
            f"{inputs.as_of}. Check `source` under [imagery], and the as-of date."
        )
    if lessons is None or not lessons.evidence(learn_from).teaches.any():
        needed = {"all": "`labels` or `declarations`", "labels": "`labels`"}
        raise InputError(
            f"{file}: by {inputs.as_of}, no field with imagery has a known crop to learn from. "
            f"Give {needed.get(learn_from, '`declarations`')} under [crops], or a later as-of date."
        )
    if len(lessons.crops) < 2:
        raise InputError(
            f"{file}: {lessons.crops[0]!r} is the only crop known by {inputs.as_of}. A crop map "
            "needs examples of at least two."
        )
    return lessons


def _classify(lessons: Lessons, courses: dict[int, Course]) -> tuple[NDArray, NDArray, NDArray]:
    """Each unit's probabilities, their source, and what imagery alone says of a declared farm."""
    unaided = np.full((len(lessons.fields), len(lessons.crops)), np.nan)
    probabilities, sources = unaided.copy(), np.full(len(unaided), "imagery", object)
    for season, course in courses.items():
        labels, in_season = course.evidence.labels, lessons.units["season"].to_numpy() == season
        labelled = in_season & (labels != UNKNOWN)
        rows = np.flatnonzero(in_season & (~labelled | (lessons.stated.bags != UNKNOWN)))
        if wanted := lessons.take(rows):
            unaided[rows] = course.probabilities(wanted, matched=False)
            probabilities[rows] = course.probabilities(wanted)
            if course.matches:
                sources[rows[course.evidence.bags[rows] != UNKNOWN]] = "imagery_and_declaration"
            sources[rows[~course.seen(wanted)]] = "not_seen"
        probabilities[labelled] = np.eye(len(lessons.crops))[labels[labelled]]
        sources[labelled] = "label"
    if unseen := (sources == "not_seen").sum():
        notify(
            "cloud", f"{unseen} fields have no clear scene, so imagery plays no part in their crop."
        )
    return probabilities, sources, unaided


def _fields(lessons: Lessons, probabilities: NDArray, sources: NDArray) -> gpd.GeoDataFrame:
    taken = (*_OWN_COLUMNS, "fid", "geom")  # A GeoPackage keeps these two for itself.
    headers = [f"{crop} (crop)" if crop.lower() in taken else crop for crop in lessons.crops]
    columns = {
        "field": lessons.units["field"],
        "season": lessons.units["season"],
        "crop": np.array(lessons.crops)[probabilities.argmax(axis=1)],
        "probability": probabilities.max(axis=1),
        **dict(zip(headers, probabilities.T, strict=True)),
        "farm": lessons.units["farm"],
        "area_ha": lessons.stated.areas.round(4),
        "source": sources.astype(str),
    }
    return gpd.GeoDataFrame(columns, geometry=[f.geometry for f in lessons.fields], crs=LON_LAT)


def _method(course: Course) -> dict[str, Any]:
    taught = course.evidence.take(course.rows)
    has_areas = (taught.declared[taught.bags[taught.bags != UNKNOWN]] > 0).any(axis=1)
    kinds = {
        "field labels": (taught.labels != UNKNOWN).any(),
        "declared areas": has_areas.any(),
        "crop sets": (~has_areas).any(),
    }
    return {
        "classifier": course.classifier,
        "learned_from": [kind for kind, used in kinds.items() if used],
        "teaching_fields": len(course.rows),
        "imagery_until": str(course.lessons.imagery.window(course.season).day_at(course.horizon)),
        "matched_to_declarations": course.matches,
    }


def _attention(course: Course) -> pd.DataFrame | None:
    weights = course.attention()
    bagged = course.evidence.bags[course.rows] != UNKNOWN
    if weights is None or not bagged.any():
        return None
    rows, crops = course.rows[bagged], course.lessons.crops
    units = course.lessons.units.iloc[rows.repeat(len(crops))][["farm", "field", "season"]]
    return units.reset_index(drop=True).assign(
        crop=np.tile(crops, len(rows)),
        declared=(course.evidence.declared[course.evidence.bags[rows]] != 0).ravel(),
        attention=weights[bagged].ravel(),
    )
