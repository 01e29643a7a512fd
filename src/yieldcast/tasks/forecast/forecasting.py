"""The forecast of a project, from start to finish."""

import datetime as dt
from pathlib import Path

from yieldcast.core.errors import InputError
from yieldcast.core.journal import collecting, notify
from yieldcast.core.names import name_meant
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.workers import start_early
from yieldcast.tasks.forecast import outlook
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.prediction import predict
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.roster import measured_units, targets
from yieldcast.tasks.forecast.summary import field_table, option_table
from yieldcast.tasks.forecast.totals import ledger, with_set_aside
from yieldcast.tasks.forecast.training import ladder, train_model
from yieldcast.tasks.inputs import Inputs

_MANY_BOUNDARIES = 200


def forecast(
    inputs: Inputs,
    settings: ForecastSettings,
    model: Model | None = None,
    out: str | Path | None = None,
    farm: str | None = None,
) -> Forecast:
    """Train on what is measured, unless `model` is given, and forecast the rest."""
    project = inputs.project
    if model and model.columns:
        raise InputError("This model was trained on a table, so it cannot forecast a project.")
    if not (project.fields or project.harvest.records):
        raise InputError(f"{project.file} needs a [fields] section, or `records` under [harvest].")
    if model:
        model.check_known_by(inputs.as_of)
    with collecting() as notices:
        if inputs.as_of > dt.date.today():
            notify("As-of date", f"{inputs.as_of} is in the future, so all that is known is used.")
        if len(inputs.boundaries) >= _MANY_BOUNDARIES:
            start_early(outlook.__name__)
        measured = measured_units(inputs)
        if farm is not None:
            farms = [field.farm for field in inputs.fields]
            farms += [unit.farm for unit in (*measured.units, *measured.awaited)]
            farm = name_meant(farm, farms, "farm")
        teachers, wanted = measured.teachers, targets(inputs, measured)
        units = [unit for options in wanted for unit in options]
        evidence = Evidence(inputs, teachers, units, model.features if model else None)
        likeliest = [options[0] for options in wanted]
        model = model or train_model(
            evidence, ladder(evidence, settings.learner, likeliest), settings
        )
        if not model.rungs:
            notify("Model", _too_little(len(teachers)))
        predictions = predict(evidence, model)
    options = option_table(wanted, predictions.table)
    result = Forecast(
        title=project.title,
        as_of=inputs.as_of,
        folder=project.out_folder(out) / str(inputs.as_of),
        simulated=project.simulated or model.simulated,
        model=model,
        units=dict(zip(options.index, units, strict=True)),
        details=field_table(options, model.interval),
        ledger=with_set_aside(ledger(options, units, measured.units), inputs.records),
        measured=measured.units,
        predictions=predictions,
        notices=notices,
        credits=_credits(inputs),
    )
    return result if farm is None else result.for_farm(farm)


def _credits(inputs: Inputs) -> tuple[str, ...]:
    sentinel = inputs.imagery and not inputs.project.simulated
    lines = [
        sentinel and "Contains modified Copernicus Sentinel data.",
        inputs.weather and inputs.weather.credit,
    ]
    return tuple(line for line in lines if isinstance(line, str) and line)


def _too_little(count: int) -> str:
    known = f"{count} harvests are too few to train and test on" if count else "no harvest is known"
    return (
        f"{known}: it takes three, of one crop or its relatives. The maps show relative canopy. "
        "An `expected_yield` for a field, or any harvest of its crop, puts its map in t/ha."
    )
