"""`yieldcast crops`."""

from typing import Annotated

from typer import Option

from yieldcast.cli.options import AsOf, Farm, Out, ProjectArgument
from yieldcast.cli.terminal import reporting

LearnFrom = Annotated[
    str | None,
    Option(metavar="all|labels|areas|sets", help="What teaches. Labels that do not, only score."),
]
Classifier = Annotated[
    str | None,
    Option(metavar="auto|discriminant|mil", help="[default: MIL for crop sets, else discriminant]"),
]
MatchAreas = Annotated[
    bool | None, Option(help="Move each farm's crops toward its declaration.", show_default=False)
]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same result.")]


def crops(
    project: ProjectArgument,
    as_of: AsOf = None,
    out: Out = None,
    farm: Farm = None,
    learn_from: LearnFrom = None,
    classifier: Classifier = None,
    match_areas: MatchAreas = None,
    seed: Seed = None,
) -> None:
    """Tell which crop stands on each field."""
    from yieldcast.api.crops import crops as map_crops

    with reporting():
        result = map_crops(
            project,
            as_of,
            out,
            farm=farm,
            learn_from=learn_from,
            classifier=classifier,
            match_areas=match_areas,
            seed=seed,
        )
    print(*result.summary(), f"Written to {result.folder}", sep="\n")
