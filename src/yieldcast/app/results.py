"""A finished run's forecasts. They come from the store, where the run left all the work done."""

import datetime as dt
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import geopandas as gpd
import pandas as pd

from yieldcast.api.opening import open_inputs
from yieldcast.api.run import forecast
from yieldcast.app.moments import Moment, unit_id
from yieldcast.core.errors import InputError
from yieldcast.imagery.archive import Archive
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inspection import Inspection, inspect
from yieldcast.views.panels.crop_map import CropCard, crop_card
from yieldcast.views.panels.fields import field_table, natural_order, noun_for
from yieldcast.views.panels.measures import Measures

_KEPT = 8
"""How many forecasts, and how many views of them, stay in memory."""


@dataclass(frozen=True, eq=False)
class View:
    """The forecast of one day, for one farm or all, in one unit."""

    forecast: Forecast
    measures: Measures

    @cached_property
    def table(self) -> pd.DataFrame:
        table = field_table(self.forecast, self.measures)
        return table.assign(id=[unit_id(self.forecast.units[row]) for row in table.index])

    @cached_property
    def units(self) -> dict[str, Unit]:
        """Everything that has a page, measured or forecast, by its id."""
        forecast = self.forecast
        units = [*forecast.measured, *(forecast.units[row] for row in forecast.details.index)]
        return {unit_id(unit): unit for unit in units}


class Results:
    def __init__(self, project: Path, out: Path | None, latest: Moment) -> None:
        self._project, self._out, self.as_of = project, out, latest.day
        self.moments = [latest]
        """In order of day."""
        self.crop_columns: list[str] = []
        """The crop map's probabilities; none until this run has written one."""
        self._lock = threading.RLock()
        self._forecast = lru_cache(_KEPT)(self._load)
        self._view = lru_cache(_KEPT)(self._make_view)
        self._imagery = lru_cache(1)(self._open_imagery)
        whole = self.view(self.as_of, None, "t/ha")
        farms = pd.Series(sorted({unit.farm for unit in whole.units.values()} - {""}), dtype="str")
        self.farms, self.noun = list(farms.sort_values(key=natural_order)), noun_for(whole.forecast)
        self.title, self.folder = whole.forecast.title, whole.forecast.folder

    def add(self, earlier: Moment) -> None:
        self.moments = sorted([*self.moments, earlier], key=lambda moment: moment.day)

    def view(self, day: dt.date, farm: str | None, units: str) -> View:
        if day not in {moment.day for moment in self.moments}:
            raise InputError(f"This run has no forecast as of {day}.")
        with self._lock:
            return self._view(day, farm, units)

    def inspect(self, unit: Unit, shown: Forecast) -> Inspection | None:
        with self._lock:
            imagery = unit.boundary and self._imagery(shown.as_of)
            return inspect(unit, shown, imagery) if imagery else None

    def crop_card(self, unit: Unit, shown: Forecast) -> CropCard | None:
        """Only on the run's own date: an earlier one must not see a later crop map."""
        if not self.crop_columns or shown.as_of != self.as_of:
            return None
        fields = self._crop_map
        fields = fields if shown.farm is None else fields[fields["farm"] == shown.farm]
        return crop_card(unit, fields, self.crop_columns)

    @cached_property
    def _crop_map(self) -> pd.DataFrame:
        return pd.DataFrame(gpd.read_file(self.folder / "crops.gpkg")).fillna({"farm": ""})

    def _load(self, day: dt.date) -> Forecast:
        return forecast(self._project, as_of=day, out=self._out)

    def _make_view(self, day: dt.date, farm: str | None, units: str) -> View:
        whole = self._forecast(day)
        return View(whole if farm is None else whole.for_farm(farm), Measures(units))

    def _open_imagery(self, day: dt.date) -> Archive | None:
        with open_inputs(self._project, day, self._out) as inputs:
            return inputs.imagery
