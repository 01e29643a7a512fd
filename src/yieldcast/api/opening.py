"""Opening a project and its store for one of the public functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeGuard

import pandas as pd

from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.errors import InputError
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.settings.project import is_project, read_project
from yieldcast.core.store import Store
from yieldcast.core.table import Table
from yieldcast.core.tables import read_table
from yieldcast.models.registry import learner_name
from yieldcast.tasks.inputs import Inputs

Source: TypeAlias = str | Path | pd.DataFrame


@contextmanager
def open_inputs(path: str | Path, as_of: DayLike, out: str | Path | None) -> Iterator[Inputs]:
    project, day = read_project(path), parse_day(as_of)
    with Store(project.store_location(out)) as store:
        yield Inputs(project, store, day)


def open_table(source: Source, out: str | Path | None) -> tuple[Table, Path]:
    """A ready-made table, and the folder for its results."""
    if isinstance(source, pd.DataFrame):
        named = any(level is not None for level in source.index.names)
        frame = source.reset_index(drop=not named).rename(columns=str)
        return Table("the table", frame), Path(out or "out").absolute()
    path = Path(source).absolute()
    folder = Path(out).absolute() if out else path.parent / "out"
    if path.resolve() == (folder / "forecast.csv").resolve():
        raise InputError(f"{path} would be overwritten by its own forecast. Give another --out.")
    return read_table(path), folder


def names_a_project(source: Source) -> TypeGuard[str | Path]:
    return not isinstance(source, pd.DataFrame) and is_project(source)


def chosen(settings: ForecastSettings, learner: str | None) -> ForecastSettings:
    """`settings` with the learner that an option names, under its usual name."""
    return settings.model_copy(update={"learner": learner_name(learner or settings.learner)})


def refuse_table_options(*options: str | None) -> None:
    if any(options):
        raise InputError("--target, --field and --season are for a table, and this is a project.")
