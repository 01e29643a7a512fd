"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from yieldcast.models.registry import LEARNERS

LEARNER_NAMES = ", ".join(LEARNERS)

ProjectArgument = Annotated[
    Path, Argument(metavar="PROJECT", help="A folder with yieldcast.toml, or that file.")
]
SourceArgument = Annotated[
    Path, Argument(metavar="PROJECT|TABLE", help="A project, or a CSV, Excel or Parquet table.")
]
AsOf = Annotated[
    str | None,
    Option(metavar="YYYY-MM-DD", help="Use nothing dated after this day. [default: today]"),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to write. [default: out/ beside the input]")
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="Forecast with a saved model, and train nothing.")
]
Farm = Annotated[str | None, Option(metavar="NAME", help="Limit the outputs to this farm.")]
Units = Annotated[
    str, Option(metavar="UNIT", help="The unit to show: t/ha, dt/ha, kg/ha, kg/daa, lb/ac, bu/ac.")
]
Target = Annotated[str | None, Option(metavar="COL", help="For a table: the column to forecast.")]
FieldColumn = Annotated[
    str | None, Option("--field", metavar="COL", help="For a table: the column naming each unit.")
]
SeasonColumn = Annotated[
    str | None, Option("--season", metavar="COL", help="For a table: the column of harvest years.")
]
