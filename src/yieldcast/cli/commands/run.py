"""`yieldcast run`."""

from typing import Annotated

from typer import Option

from yieldcast.cli import options
from yieldcast.cli.checks import check_project
from yieldcast.cli.terminal import reporting


def run(
    source: options.SourceArgument,
    as_of: options.AsOf = None,
    out: options.Out = None,
    model: options.Model = None,
    learner: Annotated[
        str | None, Option(metavar="NAME", help=f"What to train: {options.LEARNER_NAMES}.")
    ] = None,
    farm: options.Farm = None,
    units: options.Units = "t/ha",
    target: options.Target = None,
    field: options.FieldColumn = None,
    season: options.SeasonColumn = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
    ] = None,
) -> None:
    """Forecast whatever has no measured yield, with maps, intervals and a report."""
    check_project(source)
    from yieldcast.api.run import run
    from yieldcast.views.summaries import forecast_text

    with reporting():
        result = run(
            source,
            as_of=as_of,
            out=out,
            model=model,
            learner=learner,
            farm=farm,
            units=units,
            target=target,
            field=field,
            season=season,
            scheduler=scheduler,
        )
    print(forecast_text(result, units))
