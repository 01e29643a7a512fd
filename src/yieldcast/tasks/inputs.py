"""A project's inputs as they were known on one day. Each is read when a task first asks."""

import datetime as dt
import statistics
from dataclasses import dataclass
from functools import cached_property

from yieldcast.core.boundaries import read_fields
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.project import Project
from yieldcast.core.store import Store
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.project import load_harvests
from yieldcast.imagery.archive import Archive


@dataclass(eq=False)
class Inputs:
    """What every task starts from. Nothing in it is dated after `as_of`."""

    project: Project
    store: Store
    as_of: dt.date

    @cached_property
    def calendar(self) -> Calendar:
        return self.project.seasons()

    @cached_property
    def fields(self) -> list[Field]:
        return read_fields(self.project.fields) if self.project.fields else []

    @cached_property
    def lat(self) -> float | None:
        """The project's latitude, which picks the hemisphere for rows with no position."""
        return statistics.median(f.position[1] for f in self.fields) if self.fields else None

    @cached_property
    def harvests(self) -> list[Harvest]:
        return load_harvests(
            self.project.harvest, self.fields, self.calendar, self.store, self.as_of
        )

    @cached_property
    def imagery(self) -> Archive | None:
        settings = self.project.imagery
        return Archive(settings, self.store, self.as_of) if settings else None
