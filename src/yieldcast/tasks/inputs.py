"""A project's inputs as they were known on one day. Each is read when a task first asks."""

import datetime as dt
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from yieldcast.core.boundaries import read_fields
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Calendar, Window
from yieldcast.core.settings.project import Project
from yieldcast.core.store import Store
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.labelling import label_fields, load_declarations
from yieldcast.harvest.project import load_harvests
from yieldcast.harvest.records import load_records
from yieldcast.imagery.archive import Archive
from yieldcast.weather.archive import WeatherArchive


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
    def boundaries(self) -> list[Field]:
        return read_fields(self.project.fields) if self.project.fields else []

    @cached_property
    def folds(self) -> dict[Field, str | None]:
        """Each field, with the fold in which its label asks for it to be held out."""
        labels = self.project.crops.labels if self.project.crops else None
        named_by = self.project.fields.id if self.project.fields else None
        lat = self.lat or 0
        return label_fields(labels, self.boundaries, self.calendar, self.as_of, lat, named_by)

    @cached_property
    def fields(self) -> list[Field]:
        """The boundaries, with the farms and crops that labels give them."""
        return list(self.folds)

    @cached_property
    def declarations(self) -> pd.DataFrame:
        path = self.project.crops.declarations if self.project.crops else None
        return load_declarations(path, self.calendar, self.as_of, self.lat or 0)

    def fields_in(self, season: int) -> list[Field]:
        """The boundaries of that season, and those with no season that none of them replaces."""
        dated = {(field.farm, field.name) for field in self.fields if field.season == season}
        return [
            field
            for field in self.fields
            if field.season == season or not (field.season or (field.farm, field.name) in dated)
        ]

    def window(self, field: Field, season: int) -> Window:
        return self.calendar.window(field.crop, season, field.position[1], field.sown)

    @cached_property
    def lat(self) -> float | None:
        """The project's latitude, which picks the hemisphere for rows with no position."""
        return (
            statistics.median(f.position[1] for f in self.boundaries) if self.boundaries else None
        )

    @cached_property
    def records(self) -> pd.DataFrame:
        return load_records(self.project.harvest.records, self.calendar, self.as_of, self.lat)

    @cached_property
    def harvests(self) -> list[Harvest]:
        return load_harvests(
            self.project.harvest, self.fields, self.calendar, self.store, self.as_of, self.records
        )

    @cached_property
    def imagery(self) -> Archive | None:
        settings = self.project.imagery
        return Archive(settings, self.store, self.as_of, self.fields) if settings else None

    @cached_property
    def weather(self) -> WeatherArchive | None:
        settings = self.project.weather
        return WeatherArchive(settings, self.store, self.as_of) if settings else None

    @cached_property
    def soil(self) -> dict[str, dict[str, Any]]:
        """By `Field.ground`, each layer as one number or as a map on the field's grid."""
        if self.project.soil is None:
            return {}
        from yieldcast.weather.soil import load_soil

        return load_soil(self.project.soil, self.fields, self.store)
