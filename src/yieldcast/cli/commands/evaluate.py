"""`yieldcast evaluate`."""

from typing import Annotated

from typer import Option

from yieldcast.cli import options
from yieldcast.cli.checks import check_project
from yieldcast.cli.terminal import reporting


def evaluate(
    source: options.SourceArgument,
    learner: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Repeat it to compare: {options.LEARNER_NAMES}."),
    ] = None,
    hold_out: Annotated[
        str | None,
        Option(metavar="season|farm|field|random", help="[default: the strictest that can be]"),
    ] = None,
    as_of: options.AsOf = None,
    out: options.Out = None,
    target: options.Target = None,
    field: options.FieldColumn = None,
    season: options.SeasonColumn = None,
) -> None:
    """Score learners on held-out data, by date through the season, beside the baseline."""
    check_project(source)
    from yieldcast.api.evaluate import evaluate
    from yieldcast.views.summaries import evaluation_text

    with reporting():
        scores = evaluate(
            source,
            learners=[name for names in learner or () for name in names.split(",")],
            hold_out=hold_out,
            as_of=as_of,
            out=out,
            target=target,
            field=field,
            season=season,
        )
    print(evaluation_text(scores))
