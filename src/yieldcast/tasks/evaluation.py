"""Held-out skill of chosen learners, side by side on the same folds."""

import datetime as dt
from collections.abc import Sequence

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.table import Table
from yieldcast.models.forecaster import Forecaster
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.roster import measured_units
from yieldcast.tasks.forecast.training import ladder, train_model
from yieldcast.tasks.forecast.unit import commonest_window
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.tabular.forecasting import train_on
from yieldcast.tasks.tabular.grouping import Grouping
from yieldcast.tasks.tabular.rows import Roles, read_rows


def evaluate_project(
    inputs: Inputs, options: Sequence[ForecastSettings], hold_out: str | None
) -> pd.DataFrame:
    """Only the horizon moves: every fit knows the same harvests, those of the as-of date."""
    teachers = measured_units(inputs).teachers
    evidence = Evidence(inputs, teachers)
    tables = []
    for settings in options:
        model = train_model(evidence, ladder(evidence, settings.learner), settings, hold_out)
        if not model.rungs:
            raise InputError(
                f"{len(teachers)} harvests are known by {inputs.as_of}, too few to train and test "
                "on: it takes three, of one crop or its relatives."
            )
        usual = commonest_window(teachers)
        tables += [
            _scores(forecaster, settings).assign(horizon=horizon, date=usual.day_at(horizon))
            for horizon, forecaster in model.rungs.items()
            if usual.day_at(horizon) <= inputs.as_of  # Later ones would only repeat the last.
        ]
    return _side_by_side(tables, ["horizon", "date"])


def evaluate_table(
    table: Table,
    roles: Roles,
    options: Sequence[ForecastSettings],
    hold_out: str | None,
    as_of: dt.date | None,
) -> pd.DataFrame:
    grouping = Grouping.of(read_rows(table, roles, as_of))
    if grouping.as_pixels and hold_out == "random":
        grouping = Grouping.of(grouping.rows, as_pixels=False)
    tables = [_scores(train_on(grouping, settings, hold_out), settings) for settings in options]
    return _side_by_side(tables, [])


def _scores(forecaster: Forecaster, settings: ForecastSettings) -> pd.DataFrame:
    skill = forecaster.skill
    learner = skill.scores["forecast"].replace("model", settings.learner)
    return skill.scores.drop(columns="forecast").assign(
        learner=learner, hold_out=skill.hold_out, same_season=skill.same_season
    )


def _side_by_side(tables: list[pd.DataFrame], when: list[str]) -> pd.DataFrame:
    """The baseline is the same beside every learner, and stands once."""
    keys = ["learner", *when, "scale"]
    table = pd.concat(tables).drop_duplicates(keys)
    return table[[*keys, *table.columns.drop(keys)]].reset_index(drop=True)
