"""A project's forecast, as the Python API returns it and as the views show it."""

import dataclasses
import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.files import safe_name
from yieldcast.core.journal import Notice
from yieldcast.core.names import name_meant
from yieldcast.core.seasons import Window
from yieldcast.models.forecaster import Forecaster
from yieldcast.tasks.forecast.field_map import FieldMap, field_map
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.outlook import Outlook
from yieldcast.tasks.forecast.prediction import Predictions
from yieldcast.tasks.forecast.reasons import Reason, reasons
from yieldcast.tasks.forecast.summary import FORECAST_COLUMNS
from yieldcast.tasks.forecast.totals import totals
from yieldcast.tasks.forecast.unit import Unit, commonest_window

if TYPE_CHECKING:
    import xarray


@dataclass(eq=False, repr=False)
class Forecast:
    """Rows are numbered alike in `fields`, `contributions` and the methods that take a row."""

    title: str
    as_of: dt.date
    folder: Path
    """Where `run` writes it."""
    simulated: bool
    model: Model
    units: dict[int, Unit]
    """What each row stands for."""
    details: pd.DataFrame
    """`fields`, with `region, usual, baseline, last_clear, rung` and the parts of the error."""
    ledger: pd.DataFrame
    measured: list[Unit]
    predictions: Predictions
    notices: list[Notice]
    credits: tuple[str, ...] = ()
    """What the licences of its data ask a report to say."""
    farm: str | None = None
    """Set where the forecast has been limited to one client."""

    def __repr__(self) -> str:
        return f"<Forecast of {self.title!r} as of {self.as_of}: {len(self.details):,} in `fields`>"

    @property
    def fields(self) -> pd.DataFrame:
        """A row for each forecast, as in forecast.csv."""
        return self.details.reindex(columns=FORECAST_COLUMNS)

    @cached_property
    def farms(self) -> pd.DataFrame:
        """Measured, forecast and total tonnes of each farm's crops, as in farms.csv."""
        return totals(self.ledger, "farm", self.model.interval)

    @cached_property
    def regions(self) -> pd.DataFrame:
        """The same by region. Fields with no region form one with no name."""
        return totals(self.ledger, "region", self.model.interval)

    @property
    def skill(self) -> pd.DataFrame:
        """Held-out scores by horizon, for the model and the baseline."""
        return self.model.skill_curve()

    @property
    def contributions(self) -> pd.DataFrame:
        """SHAP values in t/ha. A row's add up to its yield; unvalidated rows have none."""
        shares = self.predictions.contributions
        return shares[shares.index.isin(self.details.index)]

    def map(self, field: str, season: int | None = None, **which: str) -> "xarray.Dataset":
        """A field's `yield`, `low` and `high` by `y` and `x`. Add `farm=` or `crop=` if need be."""
        import xarray

        layers = self.layers(self.row_of(field, season, **which))
        if layers is None:
            raise InputError(f"The field {field!r} has no boundary, so it has no map.")
        grid, unit = layers.grid, layers.unit
        bands = {name: (("y", "x"), band, {"units": unit}) for name, band in layers.bands.items()}
        return xarray.Dataset(bands, {"y": grid.y, "x": grid.x}, {"crs": f"EPSG:{grid.epsg}"})

    def reasons(self, row: int | str) -> list[Reason]:
        """A few plain sentences on what moved a row of `fields`, or a field so named."""
        row = self.row_of(row) if isinstance(row, str) else row
        if row not in self.details.index:
            raise InputError(
                f"`fields` has no row {row}. Give one of its index, or a field's name."
            )
        if row not in self.predictions.contributions.index:
            return []
        inputs, shares = self.predictions.inputs.loc[row], self.predictions.contributions.loc[row]
        return reasons(inputs, shares, self.units[row].window, self.as_of)

    def row_of(self, field: str, season: int | None = None, **which: str) -> int:
        wanted: dict[str, Any] = {
            "field": field,
            **which,
            **({"season": int(season)} if season else {}),
        }
        rows = self.fields.index[(self.fields[list(wanted)] == pd.Series(wanted)).all(axis=1)]
        if len(rows) > 1:
            raise InputError(
                f"{len(rows)} forecasts are of {field!r}. Give its season, farm or crop."
            )
        if not len(rows):
            harvested = any(unit.field == field for unit in self.measured)
            why = "It has been harvested" if harvested else "`fields` lists those that have one"
            raise InputError(f"The field {field!r} has no such forecast. {why}.")
        return int(rows[0])

    def outlook(self, row: int) -> Outlook | None:
        key = self.details.at[row, "outlook"]
        return Outlook(**self.predictions.outlooks.get(key)) if isinstance(key, str) else None

    def layers(self, row: int) -> FieldMap | None:
        """The row's map, read from the store; None for a row with no boundary."""
        seen, field = self.outlook(row), self.units[row].boundary
        if seen is None or field is None:
            return None
        return field_map(field.grid, seen, self._facts[row], self.model.interval)

    @cached_property
    def _facts(self) -> dict[int, dict[str, Any]]:
        return self.details.to_dict("index")

    @cached_property
    def map_names(self) -> dict[int, str]:
        """Each mapped row's `SEASON/FIELD.tif`, with its farm or crop where two collide."""
        units = {row: self.units[row] for row in self.details.index if self.units[row].boundary}
        names = {row: f"{unit.season}/{safe_name(unit.field)}" for row, unit in units.items()}
        for more in (lambda r: units[r].farm, lambda r: units[r].crop or "", str):
            rivals: dict[str, set[str]] = {}
            for row, name in names.items():
                rivals.setdefault(name.casefold(), set()).add(more(row))
            names = {
                row: f"{name}_{safe_name(more(row))[:40]}"
                if len(rivals[name.casefold()]) > 1
                else name
                for row, name in names.items()
            }
        return {row: f"{name}.tif" for row, name in names.items()}

    @cached_property
    def main_window(self) -> Window | None:
        """The season of the commonest forecast, by which horizons are turned into dates."""
        units = [self.units[row] for row in self.details.index] or self.measured
        return commonest_window(units) if units else None

    @cached_property
    def main_rung(self) -> int | None:
        window = self.main_window
        return self.model.rung_reached(window.horizon_on(self.as_of)) if window else None

    @property
    def forecaster(self) -> Forecaster | None:
        """The one whose scores speak for the commonest forecast."""
        return None if self.main_rung is None else self.model.rungs[self.main_rung]

    def for_farm(self, farm: str) -> "Forecast":
        """The same forecast with nothing in it that names another farm's fields."""
        units = [*self.units.values(), *self.measured]
        farm = name_meant(farm, (unit.farm for unit in units), "farm")
        measured = [unit for unit in self.measured if unit.farm == farm]
        others = {unit.farm for unit in units} - {farm, ""}
        return dataclasses.replace(
            self,
            title=farm,
            details=self.details[self.details["farm"] == farm],
            ledger=self.ledger[self.ledger["farm"] == farm],
            measured=measured,
            notices=[
                notice
                for notice in self.notices
                if notice.subject.startswith(f"{farm} / ")
                and not any(f"{other} / " in notice.message for other in others)
            ],
            farm=farm,
        )
