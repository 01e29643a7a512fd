"""Opening a project and its store for one of the public functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.errors import InputError
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.settings.project import read_project
from yieldcast.core.store import Store
from yieldcast.models.registry import learner_name
from yieldcast.tasks.inputs import Inputs


@contextmanager
def open_inputs(path: str | Path, as_of: DayLike, out: str | Path | None) -> Iterator[Inputs]:
    project, day = read_project(path), parse_day(as_of)
    with Store(project.store_location(out)) as store:
        yield Inputs(project, store, day)


def chosen(settings: ForecastSettings, learner: str | None) -> ForecastSettings:
    """`settings` with the learner that an option names, under its usual name."""
    return settings.model_copy(update={"learner": learner_name(learner or settings.learner)})


def refuse_table_options(*options: str | None) -> None:
    if any(options):
        raise InputError("--target, --field and --season are for a table, and this is a project.")
