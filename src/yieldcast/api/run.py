"""The main job: ingest, train, validate, forecast, explain, report."""

from pathlib import Path

from yieldcast.api.opening import (
    Source,
    chosen,
    names_a_project,
    open_inputs,
    open_table,
    refuse_table_options,
)
from yieldcast.core.cluster import on_cluster
from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.errors import InputError
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.units import yield_unit
from yieldcast.core.workers import on_processes
from yieldcast.tasks.forecast import forecasting
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.tabular.forecasting import TableForecast, forecast_table
from yieldcast.tasks.tabular.rows import Roles
from yieldcast.views.outputs import write_forecast, write_table_forecast

PathLike = str | Path


def run(
    source: Source,
    *,
    as_of: DayLike = None,
    out: PathLike | None = None,
    model: PathLike | None = None,
    learner: str | None = None,
    farm: str | None = None,
    units: str = "t/ha",
    target: str | None = None,
    field: str | None = None,
    season: str | None = None,
    scheduler: str | None = None,
) -> Forecast | TableForecast:
    """Forecast whatever has no measured yield, and write the results. Only what changed is redone.

    Parameters
    ----------
    source
        A project's folder or file; or a CSV, Excel or Parquet table, or a DataFrame.
    as_of
        Nothing dated later is used. Today if left out.
    out
        Where to write; `out/` beside the source if left out. A project's files go in a folder
        named for the as-of date.
    model
        A saved `model.yieldcast` to forecast with. Nothing is trained.
    learner
        The learner to train, in place of the project's.
    farm
        Limits the results to one farm. The model still learns from all of them.
    units
        The report's unit of yield. Tables and maps are always in t/ha.
    target, field, season
        For a table: the column to forecast, and those that name each unit and its harvest year.
    scheduler
        The address of a Dask scheduler, whose workers then do a project's cleaning, imagery,
        training and mapping. They must see the project's files at the same paths.
    """
    if not names_a_project(source):
        if farm is not None or scheduler is not None:
            raise InputError("--farm and --scheduler are for a project, and this is a table.")
        return _run_table(source, as_of, out, model, learner, (target, field, season))
    refuse_table_options(target, field, season)
    units = yield_unit(units)
    with on_cluster(scheduler):
        result = forecast(source, as_of=as_of, out=out, model=model, learner=learner, farm=farm)
        write_forecast(result, result.folder, units)
    return result


def forecast(
    project: PathLike,
    *,
    as_of: DayLike = None,
    out: PathLike | None = None,
    model: PathLike | None = None,
    learner: str | None = None,
    farm: str | None = None,
) -> Forecast:
    """A project's forecast, as `run` makes it, with nothing written but the store."""
    if not names_a_project(project):
        raise InputError("`forecast` is for a project. For a table, give it to `run`.")
    saved = _saved(model, learner)
    with on_processes(), open_inputs(project, as_of, out) as inputs:
        settings = chosen(inputs.project.forecast, learner)
        return forecasting.forecast(inputs, settings, saved, out, farm)


def _run_table(
    source: Source,
    as_of: DayLike,
    out: PathLike | None,
    model: PathLike | None,
    learner: str | None,
    columns: tuple[str | None, str | None, str | None],
) -> TableForecast:
    (table, folder), saved = open_table(source, out), _saved(model, learner)
    if saved and not saved.columns:
        raise InputError("This model was trained on a project, so it cannot forecast a table.")
    roles = Roles(**saved.columns) if saved and saved.columns else Roles.find(table, *columns)
    settings, day = chosen(ForecastSettings(), learner), parse_day(as_of) if as_of else None
    result = forecast_table(table, roles, settings, folder, day, saved)
    write_table_forecast(result, folder)
    return result


def _saved(model: PathLike | None, learner: str | None) -> Model | None:
    if model and learner:
        raise InputError("--model forecasts with a saved learner, so --learner cannot go with it.")
    return Model.read(Path(model)) if model else None
