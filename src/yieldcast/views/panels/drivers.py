"""What moved the forecasts, taken together: SHAP figures, and importance by spectrum and date."""

import calendar
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from yieldcast.core.seasons import Window
from yieldcast.features.topics import signal_of
from yieldcast.models.learner import BASE
from yieldcast.tasks.forecast.reasons import feature_label
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.views.beeswarm import LOW_TO_HIGH, Swarm, swarm
from yieldcast.views.pages import decimals_for, number
from yieldcast.views.panels.charts import Axis
from yieldcast.views.panels.colours import BLUES, Ramp
from yieldcast.views.panels.measures import Measure, Measures

_MOST_FEATURES, _MOST_ROWS = 10, 600
_SHADES = 8
_RANKS = Ramp(0, 1, "", LOW_TO_HIGH)
_SPECTRA = ["visible", "red edge", "near infrared", "shortwave"]
_WHOLE_SEASON = "Season so far"


class Driver(NamedTuple):
    name: str
    size: str
    share: float
    """Its size over the largest."""
    dots: dict[str, list[tuple[float, int]]]
    """By colour, each dot's place across and down its row, in percent."""


@dataclass(frozen=True)
class Drivers:
    leading: list[Driver]
    axis: Axis
    rows: int
    measure: Measure
    by_spectrum: pd.DataFrame | None = None
    """Spectral groups by months: how far each moves a forecast on average, in t/ha."""

    colours = LOW_TO_HIGH

    def shade(self, value: float) -> str:
        assert self.by_spectrum is not None
        return Ramp(0, self.by_spectrum.max(axis=None), "", BLUES).css([value])[0]


def forecast_drivers(forecast: Forecast, measures: Measures) -> Drivers | None:
    """A feature counts days to harvest, so each row's are first dated by its own crop's season."""
    shares = forecast.contributions
    if shares.empty:
        return None
    shares = shares.sample(min(len(shares), _MOST_ROWS), random_state=0).drop(columns=BASE)
    windows = pd.Series([forecast.units[row].window for row in shares.index], shares.index)
    seasons = [(shares.loc[own.index], own.iloc[0]) for _, own in windows.groupby(_ends(windows))]
    named, seen = [], []
    for own, window in seasons:
        labels = {name: feature_label(name, window) for name in own.loc[:, own.any()]}
        named.append(own.T.groupby(labels).sum().T)
        seen.append(forecast.predictions.inputs.loc[own.index].T.groupby(labels).mean().T)
    measure = measures.for_crops(*forecast.details["crop"][shares.index].unique())
    drivers = drivers_of(pd.concat(named).fillna(0), pd.concat(seen), measure)
    return drivers and replace(drivers, by_spectrum=_by_spectrum(seasons))


def drivers_of(shares: pd.DataFrame, inputs: pd.DataFrame, measure: Measure) -> Drivers | None:
    """None where nothing moved any forecast. A category's values are shown as one feature."""
    shares = shares.T.groupby(lambda name: name.partition(" = ")[0]).sum().T
    shares = measure.of(shares.loc[:, shares.any()])
    if shares.empty:
        return None
    dots = swarm(shares, inputs, _MOST_FEATURES, _MOST_ROWS)
    axis = Axis.of_numbers(dots.effects, measure.name, from_zero=True)
    leading = [_driver(dots, place, axis) for place in range(len(dots.sizes))]
    return Drivers(leading, axis, dots.effects.shape[1], measure)


def _driver(dots: Swarm, place: int, axis: Axis) -> Driver:
    across = np.round(100 * axis.share(dots.effects[place]), 1).tolist()
    down = np.rint(50 + 100 * dots.heights[place]).astype(int).tolist()
    colours = _RANKS.css(np.round(dots.ranks[place] * _SHADES) / _SHADES)
    by_colour = defaultdict(list)
    for colour, x, y in zip(colours, across, down, strict=True):
        by_colour[colour].append((x, y))
    size, largest = dots.sizes.iloc[[place, 0]]
    text = number(size, decimals_for(largest, 2))
    return Driver(dots.sizes.index[place], text, size / largest, by_colour)


def _ends(windows: pd.Series) -> pd.Series:
    return windows.map(lambda window: window.end)


def _by_spectrum(seasons: list[tuple[pd.DataFrame, Window]]) -> pd.DataFrame | None:
    sizes = []
    for shares, window in seasons:
        cells = {}
        for name in shares.loc[:, shares.any()]:
            if dated := signal_of(name):
                signal, when = dated
                month = window.day_at(int(when)).strftime("%Y-%m") if when.isdigit() else "all"
                cells[name] = f"{signal.spectrum}|{month}"
        sizes.append(shares.T.groupby(cells).sum().T.abs())
    means = pd.concat(sizes).fillna(0).mean()
    if means.empty:
        return None
    table = means.set_axis(means.index.str.split("|", expand=True)).unstack(fill_value=0)
    months = [_WHOLE_SEASON if m == "all" else calendar.month_name[int(m[-2:])] for m in table]
    return table.set_axis(months, axis=1).reindex(_SPECTRA).dropna()
