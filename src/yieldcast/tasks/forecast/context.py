"""The features that do not come from imagery: weather, soil, place and the user's own columns."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.features.columns import feature_name, numeric_columns
from yieldcast.features.weather import WEATHER_WORDS, weather_features
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs

PLACE = ["longitude", "latitude", "area"]


class Context:
    """For a list of units, a table with a row each. `learned` is a saved model's columns."""

    def __init__(
        self, inputs: Inputs, units: Sequence[Unit], learned: Sequence[str] | None
    ) -> None:
        self._inputs, self._units, self._learned = inputs, units, learned

    def features(self, horizon: int) -> pd.DataFrame:
        return pd.concat([self._lasting, self._weather(horizon)], axis=1)

    def soil_maps(self, field: Field) -> dict[str, NDArray]:
        """The soil and elevation layers that vary within the field, on its grid."""
        layers = _renamed(self._inputs.soil.get(field.ground, {}))
        return {name: layer for name, layer in layers.items() if isinstance(layer, np.ndarray)}

    @cached_property
    def _lasting(self) -> pd.DataFrame:
        """A farm total takes each trait from its largest field."""
        rows = []
        for unit in self._units:
            field = max(unit.ground, key=lambda part: part[1])[0] if unit.ground else None
            place = (*(unit.position or (np.nan, np.nan)), np.log1p(unit.area_ha))
            traits = _renamed({**field.traits, **self._soil_means(field)}) if field else {}
            rows.append({**dict(zip(PLACE, place, strict=True)), **traits})
        teaching = np.array([unit.known_on is not None for unit in self._units], bool)
        return numeric_columns(
            pd.DataFrame(rows, columns=None if rows else PLACE), teaching, self._learned
        )

    def _soil_means(self, field: Field) -> dict[str, float]:
        layers = self._inputs.soil.get(field.ground, {})
        return {
            name: pd.Series(layer[field.inside] if np.ndim(layer) else layer).mean()
            for name, layer in layers.items()
        }

    def _weather(self, horizon: int) -> pd.DataFrame | None:
        if self._inputs.weather is None:
            return None
        spells, which = self._spells
        tables = [weather_features(daily, window, [horizon]) for daily, window in spells]
        return pd.concat(tables).iloc[which].reset_index(drop=True)

    @cached_property
    def _spells(self) -> tuple[list[tuple[pd.DataFrame, Window]], list[int]]:
        """Each distinct run of daily weather, and which of them each unit has."""
        weather = self._inputs.weather
        assert weather is not None
        weather.fetch([(unit.position, unit.window) for unit in self._units])
        numbers: dict[tuple[Hashable, Window], int] = {}
        spells: list[tuple[pd.DataFrame, Window]] = []
        which = []
        for unit in self._units:
            spell = weather.cell(unit.position), unit.window
            if spell not in numbers:
                numbers[spell] = len(spells)
                spells.append((weather.daily(unit.position, unit.window), unit.window))
            which.append(numbers[spell])
        return spells, which


def _renamed(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {feature_name(name, (*PLACE, *WEATHER_WORDS)): value for name, value in columns.items()}
