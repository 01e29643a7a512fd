"""`yieldcast extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from yieldcast.cli.options import ProjectArgument
from yieldcast.cli.terminal import reporting

Output = Annotated[Path, Option("--out", "-o", metavar="FILE", help="A .parquet or .csv file.")]
Start = Annotated[
    str | None,
    Option(
        "--from",
        metavar="YYYY-MM-DD",
        help="The first day. [default: the first local scene, or a year back in a catalogue]",
    ),
]
End = Annotated[
    str | None, Option("--to", metavar="YYYY-MM-DD", help="The last day. [default: today]")
]
Screen = Annotated[
    bool, Option(help="Also leave out cloud and shadow that show only against other dates.")
]


def extract(
    project: ProjectArgument,
    out: Output,
    start: Start = None,
    end: End = None,
    screen: Screen = True,
) -> None:
    """Write the fields' clear-sky pixel series."""
    from yieldcast.api.extract import extract_to

    with reporting():
        done = extract_to(project, out, start, end, screen=screen)
    print(f"{done.path}: {done.rows:,} rows; fields: {done.fields:,}; dates: {done.dates:,}")
