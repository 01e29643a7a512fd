"""Opening a project and its store for one of the public functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.settings.project import read_project
from yieldcast.core.store import Store
from yieldcast.tasks.inputs import Inputs


@contextmanager
def open_inputs(path: str | Path, as_of: DayLike, out: str | Path | None) -> Iterator[Inputs]:
    project, day = read_project(path), parse_day(as_of)
    with Store(project.store_location(out)) as store:
        yield Inputs(project, store, day)
