"""All fields on one map, in Web Mercator, so that a base map can lie under it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.views.panels.colours import Key, Ramp
from yieldcast.views.panels.drawing import Ruler, ruler, svg_paths
from yieldcast.views.style import SIGNED_SCALE

_WEB_MERCATOR = 3857
_EARTH_M = 6_378_137
_MARGIN = 0.08
_SPECK = 1 / 70
"""A field narrower than this share of the map gets a dot, so that it can be seen."""
_MOST_NAMED, _CROWD = 30, 300
_LEAST_DEPARTURE = 10
_LETTER = 1 / 44
"""The height of a name, as a share of the map's."""


class Shape(NamedTuple):
    row: int
    path: str
    centre: tuple[int, int]
    span: int
    is_speck: bool
    name_y: int | None
    """Where its name stands, if there is room."""
    colours: dict[str, str]


@dataclass(frozen=True)
class Overview:
    """Lengths are Web Mercator's metres from `corner`, the top left, with y running down."""

    corner: tuple[float, float]
    width: int
    height: int
    shapes: list[Shape]
    layers: dict[str, tuple[str, Ramp | Key]]
    """The ways to colour it, each with its title and legend."""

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


def overview(table: pd.DataFrame, tallness: float = 0.6) -> Overview | None:
    """Of the rows of a `field_table` that have a place: a boundary, else a position."""
    table = table.dropna(subset="geometry").sort_values("season", kind="stable")
    if table.empty:
        return None
    shapes = reproject(table["geometry"].to_numpy(), LON_LAT, _WEB_MERCATOR)
    left, bottom, right, top = shapely.total_bounds(shapes)
    width = max(right - left, (top - bottom) / tallness, 200) * (1 + 2 * _MARGIN)
    corner = (left + right - width) / 2, (top + bottom + width * tallness) / 2
    shapes = shapely.transform(shapes, lambda points: (points - corner) * (1, -1))
    layers, colours = _colourings(table)
    drawn = _shapes(shapes, table, colours, width, width * tallness * _LETTER)
    return Overview(corner, round(width), round(width * tallness), drawn, layers)


def _colourings(
    table: pd.DataFrame,
) -> tuple[dict[str, tuple[str, Ramp | Key]], pd.DataFrame]:
    layers: dict[str, tuple[str, Ramp | Key]] = {}
    colours = pd.DataFrame(index=table.index)
    if table["yield_t_ha"].notna().any():
        units = set(table["measure"].map(lambda measure: measure.name))
        shared = len(units) == 1
        values = table["shown_yield"] if shared else table["yield_t_ha"]
        ramp = Ramp.over(values, units.pop() if shared else "t/ha")
        layers["yield"], colours["yield"] = ("Forecast yield", ramp), ramp.css(values)
    if table["against_usual"].notna().any():
        percent = 100 * table["against_usual"]
        reach = max(5 * math.ceil(percent.abs().quantile(0.98) / 5), _LEAST_DEPARTURE)
        ramp = Ramp(-reach, reach, "% from usual", SIGNED_SCALE)
        layers["usual"], colours["usual"] = ("Against the usual", ramp), ramp.css(percent)
    crops = table["crop"].replace("", "unknown")
    if crops.nunique() > 1 or not layers:
        key = Key.of(list(crops.value_counts().index))
        layers["crop"], colours["crop"] = ("Crop", key), crops.map(key.colours)
    return layers, colours


def _shapes(
    shapes: np.ndarray, table: pd.DataFrame, colours: pd.DataFrame, width: float, letter: float
) -> list[Shape]:
    bounds = shapely.bounds(shapes)
    spans = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    centres = np.rint(shapely.get_coordinates(shapely.point_on_surface(shapes))).astype(int)
    below = np.maximum(bounds[:, 3], centres[:, 1] + width * _SPECK / 2) + letter
    inside = spans > 4 * letter
    heights = np.where(inside, centres[:, 1] + letter / 3, below)
    named = _room_for_names(table["name"], centres[:, 0], heights, letter)
    columns = (
        table.index,
        svg_paths(shapely.simplify(shapes, np.maximum(spans / 100, 1))),
        map(tuple, centres.tolist()),
        np.rint(spans).astype(int).tolist(),
        (spans < width * _SPECK).tolist(),
        [round(y) if fits else None for y, fits in zip(heights, named, strict=True)],
        colours.to_dict("records"),
    )
    return [Shape(*facts) for facts in zip(*columns, strict=True)]


def _room_for_names(names: pd.Series, x: np.ndarray, y: np.ndarray, letter: float) -> np.ndarray:
    """Which names can be written without running into an earlier one."""
    fits = np.zeros(len(names), bool)
    if len(names) <= _MOST_NAMED:
        half = 0.29 * letter * names.str.len().to_numpy()
        for n in range(len(names)):
            meets = (abs(x - x[n]) < half + half[n]) & (abs(y - y[n]) < 1.1 * letter)
            fits[n] = not (meets & fits).any()
    return fits
