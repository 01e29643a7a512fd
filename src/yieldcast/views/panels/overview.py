"""All fields on one map, in Web Mercator, so that a base map can lie under it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.views.panels.colours import RED_TO_BLUE, Key, Ramp
from yieldcast.views.panels.drawing import Ruler, closed_up, ruler, svg_paths

_WEB_MERCATOR = 3857
_EARTH_M = 6_378_137
_MARGIN, _LEAST_WIDTH_M = 0.1, 200
_SPECK = 1 / 70
"""A field narrower than this share of the map gets a dot, so that it can be seen."""
_LETTER = 1 / 42
"""The height of a name, as a share of the map's."""
_MOST_NAMED, _CROWD = 30, 300
_LEAST_DEPARTURE = 10


class Frame(NamedTuple):
    tallness: float
    may_close_up: bool = False
    """A map that cannot be zoomed may draw far-flung groups of fields side by side."""


ORDINARY = Frame(0.75)


class Layer(NamedTuple):
    """One way to colour the map."""

    title: str
    legend: Ramp | Key
    colours: list[str]


class Shape(NamedTuple):
    row: int
    tip: str
    path: str
    centre: tuple[int, int]
    span: int
    is_speck: bool
    name: str
    """Empty where there is no room for it."""
    name_y: int


@dataclass(frozen=True)
class Overview:
    """Lengths are Web Mercator's metres from `corner`, the top left, with y running down."""

    corner: tuple[float, float]
    width: int
    height: int
    shapes: list[Shape]
    layers: dict[str, Layer]
    is_closed_up: bool
    harvested: int = 0
    """How many of the shapes are not forecasts."""

    @property
    def crowded(self) -> bool:
        return len(self.shapes) > _CROWD

    @property
    def dot(self) -> float:
        return self.width * _SPECK / (5 if self.crowded else 2)

    @property
    def letter(self) -> float:
        return self.height * _LETTER

    @property
    def width_m(self) -> float:
        """On the ground. Mercator stretches lengths more, the farther from the equator."""
        return self.width / math.cosh((self.corner[1] - self.height / 2) / _EARTH_M)

    @property
    def ruler(self) -> Ruler:
        return ruler(self.width_m)


def overview(table: pd.DataFrame, harvested: pd.DataFrame, frame: Frame) -> Overview | None:
    """The rows of a `field_table` that have a place, over those of a `harvested_table` in grey."""
    table = table.dropna(subset="geometry").sort_values("season", kind="stable")
    if table.empty:
        return None
    layers = {}
    if table["yield_t_ha"].notna().any():
        layers["yield"] = _yield_layer(table)
    if table["against_usual"].notna().any():
        layers["usual"] = _usual_layer(table)
    if table["crop"].nunique() > 1 or not layers:
        layers["crop"] = crop_layer(table)
    grey = harvested.dropna(subset="geometry").assign(name="")
    for layer in layers.values():
        layer.colours[:0] = [""] * len(grey)
    both = pd.concat([grey, table])[["geometry", "name", "tip"]]
    return replace(draw(both, layers, frame), harvested=len(grey))


def draw(table: pd.DataFrame, layers: dict[str, Layer], frame: Frame = ORDINARY) -> Overview:
    """`table` has a `geometry` in longitude and latitude, a `name` and a `tip`."""
    shapes = reproject(table["geometry"].to_numpy(), LON_LAT, _WEB_MERCATOR)
    closed = closed_up(shapes) if frame.may_close_up else None
    shapes, tallness = shapes if closed is None else closed, frame.tallness
    left, bottom, right, top = shapely.total_bounds(shapes)
    width = max(right - left, (top - bottom) / tallness, _LEAST_WIDTH_M) * (1 + 2 * _MARGIN)
    height = width * tallness
    corner = float(left + right - width) / 2, float(top + bottom + height) / 2
    shapes = shapely.transform(shapes, lambda points: (points - corner) * (1, -1))
    drawn = _shapes(shapes, table, width * _SPECK, height * _LETTER)
    return Overview(corner, round(width), round(height), drawn, layers, closed is not None)


def crop_layer(table: pd.DataFrame) -> Layer:
    crops = table["crop"].replace("", "unknown")
    key = Key.of_commonest(crops)
    return Layer("Crop", key, crops.map(key.colours).tolist())


def _yield_layer(table: pd.DataFrame) -> Layer:
    unit, *others = {measure.name for measure in table["measure"]}
    values, unit = (table["yield_t_ha"], "t/ha") if others else (table["shown_yield"], unit)
    ramp = Ramp.over(values, unit)
    return Layer("Forecast yield", ramp, ramp.css(values))


def _usual_layer(table: pd.DataFrame) -> Layer:
    percent = 100 * table["against_usual"]
    reach = max(5 * math.ceil(percent.abs().quantile(0.98) / 5), _LEAST_DEPARTURE)
    ramp = Ramp(-reach, reach, "% from usual", RED_TO_BLUE)
    return Layer("Against the usual", ramp, ramp.css(percent))


def _shapes(shapes: np.ndarray, table: pd.DataFrame, speck: float, letter: float) -> list[Shape]:
    bounds = shapely.bounds(shapes)
    spans = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    centres = np.rint(shapely.get_coordinates(shapely.point_on_surface(shapes))).astype(int)
    below = np.maximum(bounds[:, 3], centres[:, 1] + speck / 2) + letter
    heights = np.where(spans > 4 * letter, centres[:, 1] + letter / 3, below)
    heights = _places_for_names(table["name"], centres[:, 0], heights, letter)
    columns = (
        table.index,
        table["tip"],
        svg_paths(shapely.simplify(shapes, np.maximum(spans / 200, 1))),
        map(tuple, centres.tolist()),
        np.rint(spans).astype(int).tolist(),
        (spans < speck).tolist(),
        table["name"].where(np.isfinite(heights), ""),
        np.nan_to_num(heights).astype(int).tolist(),
    )
    return [Shape(*facts) for facts in zip(*columns, strict=True)]


def _places_for_names(names: pd.Series, x: np.ndarray, y: np.ndarray, letter: float) -> np.ndarray:
    """Each name's `y`, moved a line if it would run into an earlier one; NaN if that is no help."""
    placed, half = np.full(len(names), np.nan), 0.3 * letter * names.str.len().to_numpy()
    named = np.flatnonzero(half)
    for n in named if len(named) <= _MOST_NAMED else ():
        taken = placed[abs(x - x[n]) < half + half[n]]
        tries = y[n] + letter * np.array([0, -1.2, 1.2])
        placed[n] = next((at for at in tries if not (abs(taken - at) < 1.1 * letter).any()), np.nan)
    return placed
