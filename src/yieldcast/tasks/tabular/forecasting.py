"""Training on a table's measured rows, and forecasting its others."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from yieldcast.core.arrays import Arrays
from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.errors import InputError
from yieldcast.core.flags import Flag, join_flags, raised
from yieldcast.core.journal import Notice, collecting, notify
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.core.table import Table
from yieldcast.core.workers import each
from yieldcast.models.fitting import train
from yieldcast.models.forecaster import Forecaster
from yieldcast.skill.intervals import PARTS, normal_reach
from yieldcast.skill.splits import strictest_hold_out
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.tabular.grouping import Grouping
from yieldcast.tasks.tabular.rows import Roles, read_rows, season_ends

ADDED = ["forecast", "low", "high", "flags"]


@dataclass(eq=False, repr=False)
class TableForecast:
    """Rows keep the numbers that they have in the input, from 0."""

    table: Table
    target: str
    folder: Path
    """Where `run` writes it."""
    written: pd.DataFrame
    """`rows` as forecast.csv has them, with each of the input's cells as it was typed."""
    model: Model
    grouping: Grouping
    notices: list[Notice]

    def __repr__(self) -> str:
        count = len(self.written)
        return f"<TableForecast of {self.target!r} in {self.title}: {count:,} in `rows`>"

    @property
    def title(self) -> str:
        return self.table.name

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows with no yield, with `forecast, low, high, flags` added."""
        rows, frame = self.written.copy(), self.table.frame
        for name in frame.columns.difference([*ADDED, (self.model.columns or {})["field"]]):
            if pd.api.types.is_string_dtype(frame[name]):
                rows[name] = self.table.typed(name).array[rows.index]
        return rows

    @property
    def forecaster(self) -> Forecaster:
        return self.model.rungs[0]

    @property
    def skill(self) -> pd.DataFrame:
        """Held-out scores, for the model and the baseline."""
        return self.forecaster.skill.scores

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """SHAP values in the target's unit. A row's add up to its forecast."""
        return self.explain(self.written.index.to_numpy())[1]

    def explain(self, rows: ArrayLike | pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The inputs, as departures from the usual, and the SHAP values of rows by their number."""
        rows = np.asarray(rows.index if isinstance(rows, pd.DataFrame) else rows, np.intp)
        grouping, forecaster = self.grouping, self.forecaster
        units, members = np.unique(grouping.unit[rows], return_inverse=True)
        inputs, shares = (
            part.iloc[members].set_axis(rows)
            for part in forecaster.explain(grouping.examples, units)
        )
        if grouping.as_pixels:
            whole = np.flatnonzero(np.isin(grouping.unit, units))
            pixels = grouping.pixels(whole)
            crops = forecaster.level.crops
            who, names = Arrays.of(grouping.rows.who.iloc[rows]), crops.features.columns
            scale = crops.scale(crops.usual(who))
            within = forecaster.within.explain(pixels).set_axis(whole).loc[rows]
            shares[within.columns] += within.mul(scale, axis=0)
            own = grouping.rows.features.iloc[rows].reindex(columns=names)
            inputs[names] = own.to_numpy(np.float32) - crops.typical(who)
        return inputs, shares


def train_on(
    grouping: Grouping, settings: ForecastSettings, hold_out: str | None = None
) -> Forecaster:
    lesson = grouping.lesson(settings.training_pixels, settings.seed)
    measured = grouping.rows.who["observed"].count()
    if measured > settings.training_pixels:
        notify(
            "Model", f"it learned from {settings.training_pixels:,} of {measured:,} measured rows."
        )
    if hold_out is None and strictest_hold_out(lesson.units[lesson.known]) is None:
        hold_out = "random"
        notify(
            "Skill",
            "rows were held out at random, which flatters if they are neighbours. "
            "Give --field and --season to hold out whole ones.",
        )
    (forecaster,) = each(
        partial(train, settings=settings, hold_out=hold_out), [lesson], "Training and testing"
    )
    if forecaster is None:
        raise InputError(
            f"{measured} measured rows are too few to train and test on: it takes three fields or "
            "rows, of one crop or its relatives."
        )
    for note in sorted(forecaster.notes):
        notify(settings.learner, note)
    return forecaster


def forecast_table(
    table: Table,
    roles: Roles,
    settings: ForecastSettings,
    folder: Path,
    as_of: dt.date | None = None,
    model: Model | None = None,
) -> TableForecast:
    if model and as_of:
        model.check_known_by(as_of)
    with collecting() as notices:
        rows = read_rows(table, roles, as_of, model.features if model else None)
        grouping = Grouping.of(rows, bool(model.rungs[0].pattern) if model else None)
        if model is None:
            trained = {0: train_on(grouping, settings)}
            taught = rows.who.dropna(subset="observed")
            dated = taught["season"].between(FIRST_YEAR, LAST_YEAR).all()
            last = season_ends(taught, table.name).max() if dated else None
            model = Model(
                trained, settings.learner, settings.interval, last, columns=roles._asdict()
            )
        wanted = np.flatnonzero(rows.who["observed"].isna())
        if not len(wanted):
            notify(table.name, f"every row has its {roles.target}. Rows without one are forecast.")
    given = table.frame.iloc[wanted].set_axis(wanted)
    given = given.rename(columns={name: f"{name} (input)" for name in ADDED})
    predicted = _predict(grouping, model, wanted) if len(wanted) else pd.DataFrame(columns=ADDED)
    return TableForecast(
        table, roles.target, folder, given.join(predicted), model, grouping, notices
    )


def _predict(grouping: Grouping, model: Model, rows: np.ndarray) -> pd.DataFrame:
    forecaster = model.rungs[0]
    units, members = np.unique(grouping.unit[rows], return_inverse=True)
    level = forecaster.predict(grouping.examples, units)
    level["flags"] = [
        join_flags([*flags, *raised({Flag.UNVALIDATED: np.isnan(predicted)})])
        for flags, predicted in zip(level["flags"], level["predicted"], strict=True)
    ]
    level = level.iloc[members].set_axis(rows)
    forecast, variance = level["predicted"], (level[PARTS] ** 2).sum(axis=1, skipna=False)
    if grouping.as_pixels:
        forecast = forecast + level["scale"] * forecaster.within.departures(grouping.pixels(rows))
        variance = variance + level["sd_inner_pixel"] ** 2
    reach = normal_reach(model.interval) * variance**0.5
    numbers = pd.DataFrame(
        {"forecast": forecast, "low": forecast - reach, "high": forecast + reach}
    )
    floor = 0 if forecaster.level.crops.spread is None else None
    return numbers.clip(lower=floor).assign(flags=level["flags"])
