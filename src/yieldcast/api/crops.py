"""Which crop stands on each field."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from yieldcast.api.opening import open_inputs
from yieldcast.core.dates import DayLike
from yieldcast.core.errors import InputError
from yieldcast.core.settings.section import Section
from yieldcast.core.workers import on_processes
from yieldcast.tasks.crops.lessons import crop_settings
from yieldcast.tasks.crops.mapping import map_crops
from yieldcast.tasks.crops.result import CropMap
from yieldcast.views.crops import write_crop_map
from yieldcast.views.publishing import move_whole_run_aside


def crops(
    project: str | Path,
    as_of: DayLike = None,
    out: str | Path | None = None,
    *,
    farm: str | None = None,
    learn_from: str | None = None,
    classifier: str | None = None,
    match_areas: bool | None = None,
    seed: int | None = None,
) -> CropMap:
    """Classify every field's crop, score the classifier on held-out farms, and write the map.

    Parameters
    ----------
    project
        A folder with ``yieldcast.toml``, or that file.
    as_of
        Use nothing dated after this day. By default, today.
    out
        The files go in ``out/AS-OF``. By default, ``out`` beside the project file.
    farm
        Limit the outputs to this farm. Every farm still teaches.
    learn_from, classifier, match_areas
        In place of the settings of those names under ``[crops]``.
    seed
        In place of ``seed`` under ``[forecast]``. It deals the folds and starts the networks.

    Returns
    -------
    CropMap
        The fields as a GeoDataFrame, with the scores and the doubtful declarations.
    """
    choices = {"learn_from": learn_from, "classifier": classifier, "match_areas": match_areas}
    with on_processes(), open_inputs(project, as_of, out) as inputs:
        sections = {
            "crops": _chosen(crop_settings(inputs), choices),
            "forecast": _chosen(inputs.project.forecast, {"seed": seed}),
        }
        inputs.project = inputs.project.model_copy(update=sections)
        crop_map = map_crops(inputs)
    folder = inputs.project.out_folder(out) / str(inputs.as_of)
    if farm:
        crop_map = crop_map.for_farm(farm)
        move_whole_run_aside(folder)
    crop_map = replace(crop_map, folder=folder)
    write_crop_map(crop_map, folder)
    return crop_map


def _chosen(settings: Section, choices: Mapping[str, object]) -> Section:
    given = {name: value for name, value in choices.items() if value is not None}
    try:
        checked = settings.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        option = str(fault["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} {fault['input']!r}: {fault['msg']}.") from None
    return settings.model_copy(update=checked.model_dump(include=set(given)))
