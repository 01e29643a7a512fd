"""The static features and the weather of the yield networks."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pandas as pd

from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.features.weather import STEP_COLUMNS, weather_steps
from yieldcast.tasks.inputs import Inputs

EXTRA_WEATHER = ("sunshine_h", "degree_days", "ground_state")
OWN_MEAN = "own mean"
_YEARS_BACK = 4
_UNIT = ["farm", "field", "crop"]


def static_features(units: pd.DataFrame, harvests: pd.DataFrame) -> pd.DataFrame:
    """Position, area, crop, the boundaries' numeric traits, and earlier seasons' `harvests`."""
    crops = sorted(harvests["crop"].unique())
    own = _earlier(units, harvests, _UNIT)
    farm = _earlier(units, harvests, ["farm"])
    parts = [
        units[["lon", "lat"]].assign(area=np.log(units["area_ha"].clip(0.01))),
        pd.DataFrame({f"crop {crop}": units["crop"] == crop for crop in crops}),
        pd.DataFrame([_traits(fields) for fields in units["fields"]], units.index),
        own.mean(axis=1).rename(OWN_MEAN),
        own.iloc[:, :_YEARS_BACK].add_prefix("own yield, seasons back "),
        farm.iloc[:, :_YEARS_BACK].add_prefix("farm's yield, seasons back "),
    ]
    table = pd.concat(parts, axis=1).astype(float)
    return table.rename(columns=lambda name: name.replace("@", " at "))


def weather_table(inputs: Inputs, units: pd.DataFrame, steps: int, days: int) -> pd.DataFrame:
    """Columns NAME@STEP, for `steps` of `days` from each row's spring; none without weather."""
    archive = inputs.weather
    if archive is None:
        return pd.DataFrame(index=units.index)
    places = [None if np.isnan(x + y) else (x, y) for x, y in units[["lon", "lat"]].to_numpy()]
    keys = [(archive.cell(p), spring) for p, spring in zip(places, units["spring"], strict=True)]
    wanted = {
        (cell, spring): (place, Window(spring, spring + dt.timedelta(steps * days - 1)))
        for (cell, spring), place in zip(keys, places, strict=True)
    }
    archive.fetch(list(wanted.values()))
    values = np.array(
        [
            weather_steps(archive.daily(place, window), window.start, steps, days).to_numpy().T
            for place, window in wanted.values()
        ],
        np.float32,
    )
    known = np.isfinite(values).any(axis=(0, 2))
    names = [f"{name}@{step}" for name in np.array(STEP_COLUMNS)[known] for step in range(steps)]
    number = {key: row for row, key in enumerate(wanted)}
    rows = values[:, known].reshape(len(values), len(names))[[number[key] for key in keys]]
    return pd.DataFrame(rows, units.index, names)


def _earlier(units: pd.DataFrame, harvests: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each unit, a column for each number of seasons back: the mean yield of its like."""
    yields = harvests.groupby([*by, "season"])["observed"].mean()
    reach = max(units["season"].max() - harvests["season"].min(), _YEARS_BACK)
    columns = {}
    for back in range(1, reach + 1):
        then = pd.MultiIndex.from_frame(units[by].assign(season=units["season"] - back))
        columns[back] = yields.reindex(then).to_numpy()
    return pd.DataFrame(columns, units.index)


def _traits(fields: Sequence[Field]) -> dict[str, float]:
    """Each number's mean over the fields' area, and each class's share of it."""
    totals: dict[tuple[str, ...], float] = {}
    areas: dict[str, float] = {}
    for field in fields:
        for name, value in field.traits.items():
            if value is not None:
                areas[name] = areas.get(name, 0) + field.area_ha
                column, number = ((name, value), 1) if isinstance(value, str) else ((name,), value)
                totals[column] = totals.get(column, 0) + number * field.area_ha
    return {" ".join(("trait", *key)): total / areas[key[0]] for key, total in totals.items()}
