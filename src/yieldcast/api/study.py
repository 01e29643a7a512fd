"""Running a published method on a project or a table."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from yieldcast.api.opening import (
    Source,
    names_a_project,
    open_inputs,
    open_table,
    refuse_table_options,
)
from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.errors import InputError
from yieldcast.core.journal import collecting
from yieldcast.core.names import fold
from yieldcast.core.table import Table
from yieldcast.core.workers import on_processes
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.multi_date import multi_date
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.project_samples import multi_date_samples, single_date_samples
from yieldcast.tasks.studies.result import Study
from yieldcast.tasks.studies.samples import Samples
from yieldcast.tasks.studies.single_date import single_date
from yieldcast.tasks.studies.table_samples import Columns, table_samples
from yieldcast.views.studies.files import write_study
from yieldcast.views.studies.multi_date import multi_date_report
from yieldcast.views.studies.single_date import single_date_report

SINGLE_DATE, MULTI_DATE, FARM_SCALE = METHODS = ("single-date", "multi-date", "farm-scale")


def study(
    method: str,
    source: Source,
    *,
    out: str | Path | None = None,
    as_of: DayLike = None,
    target: str | None = None,
    field: str | None = None,
    season: str | None = None,
    crop: str | None = None,
    search: str = "quick",
    hold_out: str | None = None,
    learners: str | Sequence[str] = (),
    scene: dt.date | str | int | None = None,
    keep: str | Sequence[str] = StudyOptions.keep,
    published_features: bool = False,
    seed: int = 0,
) -> Study:
    """Run a published method in full, with its own split beside a held-out one.

    Parameters
    ----------
    method
        "single-date", "multi-date" or "farm-scale".
    source
        A project; or a table, as a file or a data frame, whose columns are named for bands, such
        as B04, B04_dec or B04_80.
    out
        The report, tables and figures go in its folder `studies/METHOD`. By default it is `out`
        beside the source; for a data frame, nothing is written unless it is given.
    as_of
        For a project: use nothing dated after this day. By default, today.
    target, field, season
        For a table: its columns of yield, of each row's field, and of harvest years, where they
        are not called that.
    crop
        Study only this crop.
    search
        "quick" takes minutes; "long" and "full" try more settings on more rows.
    hold_out
        "season", "farm" or "field". By default, the strictest that the data allow.
    learners
        Learners to use in place of the published ones.
    scene
        Single-date: a project's day, or the ending of a table's band columns.
    keep
        Single-date: features that the pruning of correlated ones leaves alone.
    published_features
        Single-date: take the published list of features in place of pruning.
    seed
        The same seed gives the same result.

    Returns
    -------
    Study
        Its `summary` sentences, its `tables` as data frames by name, and the path of its `report`.
    """
    method = _method(method)
    options = StudyOptions(
        search=fold(search),
        seed=seed,
        crop=crop,
        hold_out=hold_out and fold(hold_out),
        learners=_names(learners),
        scene=None if scene is None else str(scene),
        keep=_names(keep),
        published_features=published_features,
    )
    _refuse_idle_options(method, options)
    columns = Columns(target, field, season)
    with on_processes(), collecting() as notices:
        if names_a_project(source):
            refuse_table_options(*columns)
            with open_inputs(source, as_of, out) as inputs:
                result = _of_project(method, inputs, options)
            folder = inputs.project.out_folder(out)
        else:
            table, folder = open_table(source, out)
            result = _of_table(method, table, columns, options, as_of)
    result = replace(result, notices=notices)
    if isinstance(source, pd.DataFrame) and out is None:
        return result
    return replace(result, report=write_study(result, folder / "studies" / method))


def _method(spelling: str) -> str:
    for method in METHODS:
        if fold(method) == fold(spelling):
            return method
    raise InputError(f"{spelling!r} is not a study. Choose from {', '.join(METHODS)}.")


def _refuse_idle_options(method: str, options: StudyOptions) -> None:
    own_features = options.published_features or options.keep != StudyOptions.keep
    if method != SINGLE_DATE and (options.scene or own_features):
        raise InputError("--scene, --keep and --published-features are for the single-date study.")
    if method == FARM_SCALE and options.learners:
        raise InputError("--learners: the farm-scale study has only its own networks.")


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    joined = given if isinstance(given, str) else ",".join(given)
    return tuple(name.strip() for name in joined.split(",") if name.strip())


def _of_project(method: str, inputs: Inputs, options: StudyOptions) -> Study:
    if method == FARM_SCALE:
        from yieldcast.tasks.studies.farm_scale import farm_scale  # It may load PyTorch.

        result = farm_scale(inputs, options)
    elif method == MULTI_DATE:
        result = _of_samples(method, multi_date_samples(inputs, options.crop), options)
    else:
        day = parse_day(options.scene, "--scene") if options.scene else None
        samples = single_date_samples(inputs, options.crop, day)
        result = _of_samples(method, samples, replace(options, scene=None))
    return replace(result, source=inputs.project.title, simulated=inputs.project.simulated)


def _of_table(
    method: str, table: Table, columns: Columns, options: StudyOptions, as_of: DayLike
) -> Study:
    if method == FARM_SCALE:
        raise InputError(
            f"{table.name}: the farm-scale study takes a project, as it joins records, weather and "
            "imagery. Name this table under [harvest] records; `yieldcast init` writes the file."
        )
    if as_of is not None:
        raise InputError(f"{table.name} is a table, whose rows have no dates for --as-of to cut.")
    samples = table_samples(table, columns, options.crop)
    return replace(_of_samples(method, samples, options), source=table.name)


def _of_samples(method: str, samples: Samples, options: StudyOptions) -> Study:
    if method == SINGLE_DATE:
        return single_date_report(single_date(samples, options), options)
    return multi_date_report(multi_date(samples, options), options)
