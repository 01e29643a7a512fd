"""`yieldcast study`."""

from typing import Annotated

from typer import Argument, Option

from yieldcast.cli.options import AsOf, FieldColumn, Out, SeasonColumn, SourceArgument, Target
from yieldcast.cli.terminal import reporting

Method = Annotated[str, Argument(metavar="METHOD", help="single-date, multi-date or farm-scale.")]
Crop = Annotated[str | None, Option(metavar="NAME", help="Study only this crop.")]
Search = Annotated[
    str, Option(metavar="quick|long|full", help="How many settings and rows the tuning tries.")
]
HoldOut = Annotated[
    str | None,
    Option(metavar="season|farm|field", help="What to hold out. [default: the strictest possible]"),
]
Learners = Annotated[
    str, Option(metavar="A,B", help="Learners to use in place of the published ones.")
]
Scene = Annotated[
    str | None,
    Option(metavar="DAY|ENDING", help="Single-date: a project's day, or a table's column ending."),
]
Keep = Annotated[str, Option(metavar="A,B", help="Single-date: features never to prune.")]
PublishedFeatures = Annotated[
    bool, Option("--published-features", help="Single-date: take the published features, unpruned.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]


def study(
    method: Method,
    source: SourceArgument,
    out: Out = None,
    as_of: AsOf = None,
    target: Target = None,
    field: FieldColumn = None,
    season: SeasonColumn = None,
    crop: Crop = None,
    search: Search = "quick",
    hold_out: HoldOut = None,
    learners: Learners = "",
    scene: Scene = None,
    keep: Keep = "EVI,NDVI",
    published_features: PublishedFeatures = False,
    seed: Seed = 0,
) -> None:
    """Run a published method, with its tables and figures."""
    from yieldcast.api.study import study

    with reporting():
        result = study(
            method,
            source,
            out=out,
            as_of=as_of,
            target=target,
            field=field,
            season=season,
            crop=crop,
            search=search,
            hold_out=hold_out,
            learners=learners,
            scene=scene,
            keep=keep,
            published_features=published_features,
            seed=seed,
        )
    if result.simulated:
        print("These data are simulated: the scores test the code, and are no measure of accuracy.")
    print(*result.summary, *(f"Left out. {line}" for line in result.skipped), sep="\n")
    print(f"Report: {result.report}")
