"""Skill through the season, for chosen learners."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from yieldcast.api.opening import (
    Source,
    chosen,
    names_a_project,
    open_inputs,
    open_table,
    refuse_table_options,
)
from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.workers import on_processes
from yieldcast.tasks.evaluation import evaluate_project, evaluate_table
from yieldcast.tasks.tabular.rows import Roles
from yieldcast.views.exports import write_csv


def evaluate(
    source: Source,
    *,
    learners: str | Sequence[str] = (),
    hold_out: str | None = None,
    as_of: DayLike = None,
    out: str | Path | None = None,
    target: str | None = None,
    field: str | None = None,
    season: str | None = None,
) -> pd.DataFrame:
    """Held-out scores beside the baseline's, also written as `evaluation.csv` where `run` writes.

    There is a row for each learner, horizon and scale: `field` means, `pixel`s, and the `pattern`
    within fields. The parameters that are not listed here are those of `run`.

    Parameters
    ----------
    learners
        Those to compare, on the same folds. The project's own if left out.
    hold_out
        "season", "farm", "field" or "random". The strictest that the data allows if left out.
    """
    names: Sequence[str | None] = [learners] if isinstance(learners, str) else learners or [None]
    if names_a_project(source):
        refuse_table_options(target, field, season)
        with on_processes(), open_inputs(source, as_of, out) as inputs:
            options = [chosen(inputs.project.forecast, name) for name in names]
            scores = evaluate_project(inputs, options, hold_out)
            scores["simulated"] = inputs.project.simulated
            folder = inputs.project.out_folder(out) / str(inputs.as_of)
    else:
        (table, folder), day = open_table(source, out), parse_day(as_of) if as_of else None
        options = [chosen(ForecastSettings(), name) for name in names]
        roles = Roles.find(table, target, field, season)
        scores = evaluate_table(table, roles, options, hold_out, day)
    write_csv(scores.round(4), folder / "evaluation.csv")
    return scores
