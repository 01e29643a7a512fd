"""`yieldcast clean`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from yieldcast.cli.terminal import reporting
from yieldcast.core.errors import InputError

if TYPE_CHECKING:
    from yieldcast.api.clean import Cleaned


def _text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


def clean(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Files, folders or zips.")],
    out: Annotated[
        list[Path],
        Option(
            "--out",
            "-o",
            metavar="OUT",
            help="The records (.csv, .parquet, .gpkg), the 10 m map (.tif) or the before-and-after "
            "figure (.png). Repeat it for several.",
        ),
    ],
    method: Annotated[str, _text("default|published", "Which filters to apply.")] = "default",
    crop: Annotated[str | None, _text("NAME", "Sets bushel, moisture and limits.")] = None,
    unit: Annotated[str | None, _text("UNIT", "t/ha, kg/ha, dt/ha, kg/daa, lb/ac, bu/ac.")] = None,
    column: Annotated[str | None, _text("COL", "The column that holds the yield.")] = None,
    crs: Annotated[str | None, _text("CRS", "Of the positions, such as EPSG:32632.")] = None,
    moisture_basis: Annotated[str | None, _text("BASIS", "standard, wet or dry-matter.")] = None,
    flow_unit: Annotated[str | None, _text("UNIT", "Where there is flow and no yield.")] = None,
    decimal: Annotated[str | None, _text("MARK", "The decimal mark: . or ,")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 03/04/2024.")
    ] = None,
    vocabulary: Annotated[Path | None, _text("FILE", "More column names and units.")] = None,
    weighed_t: Annotated[float | None, _text("TONNES", "Scale to this weighed total.")] = None,
    weighed_t_ha: Annotated[float | None, _text("YIELD", "Scale to this weighed yield.")] = None,
) -> None:
    """Clean combine files, with a reason for every record that is removed."""
    options = dict(locals())
    from yieldcast.api.clean import clean

    with reporting():
        cleaned = clean(**options)
    _show(cleaned)
    print(f"Wrote {', '.join(map(str, out))}")
    for error in cleaned.refused:
        print(f"yieldcast: {error}", file=sys.stderr)
    if cleaned.refused:
        raise InputError(f"{len(cleaned.refused)} left out, as said above. The rest is written.")


def _show(cleaned: "Cleaned") -> None:
    for reading in cleaned.readings:
        print(reading.file)
        for topic, words in reading.describe().items():
            print(f"  {topic:<10} {words}")
    for field in cleaned.fields:
        result = f"map mean {field.mean_t_ha:.2f} t/ha" if field.area_ha else "no map"
        print(f"{field.label}: kept {field.kept:,} of {len(field.rows):,} records, {result}")
        if field.removed:
            print(f"  removed: {', '.join(f'{why} {n:,}' for why, n in field.removed.items())}")
        for line in field.corrections.describe():
            print(f"  {line}")
