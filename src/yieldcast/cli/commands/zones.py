"""`yieldcast zones`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from yieldcast.cli import options
from yieldcast.cli.checks import check_project
from yieldcast.cli.terminal import reporting

_FORMATS = "A .gpkg, .geojson, .shp or .shp.zip; for ISOXML, a folder or a .zip."


def zones(
    project: options.ProjectArgument,
    rates: Annotated[
        str, Option(metavar="A,B,C", help="A rate for each class, from the poorest to the best.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="OUT", help=_FORMATS)],
    unit: Annotated[
        str | None,
        Option("--unit", metavar="UNIT", help="Of the rates: kg/ha, l/ha, seeds/m2, lb/ac ..."),
    ] = None,
    field: Annotated[
        str | None, Option(metavar="NAME", help="Only this field. [default: all]")
    ] = None,
    farm: options.Farm = None,
    season: Annotated[
        int | None, Option(metavar="YEAR", help="The fields of this season. [default: latest]")
    ] = None,
    source: Annotated[
        Literal["auto", "forecast", "harvests"],
        Option("--from", help="What to zone by. auto: the forecast, else past harvests."),
    ] = "auto",
    min_area: Annotated[float, Option(metavar="HA", help="The smallest zone.")] = 0.25,
    breaks: Annotated[
        Literal["natural", "equal-area"], Option(help="How yields are parted into classes.")
    ] = "natural",
    as_of: options.AsOf = None,
    out: options.Out = None,
    model: options.Model = None,
) -> None:
    """Management zones, one class a rate, as a prescription for a terminal or a GIS."""
    check_project(project)
    from yieldcast.api.zones import zones
    from yieldcast.views.prescription import prescription_text

    with reporting():
        result = zones(
            project,
            rates,
            to=output,
            unit=unit,
            field=field,
            farm=farm,
            season=season,
            source=source,
            min_area_ha=min_area,
            breaks=breaks,
            as_of=as_of,
            out=out,
            model=model,
        )
    print(f"{prescription_text(result)}\nWrote {output}")
