"""A field, and a field in one season with one crop."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.digest import digest
from yieldcast.core.grid import LON_LAT, Grid, reproject, utm_epsg
from yieldcast.core.seasons import Window

FARTHEST_EDGE_M = 30.0
"""Beyond this distance from the boundary, a pixel is simply inside."""


@dataclass(frozen=True, eq=False)
class Field:
    """One boundary. A field is its farm and name; with no `season` it holds for all of them."""

    name: str
    geometry: shapely.Geometry
    """In longitude and latitude."""
    farm: str = ""
    region: str = ""
    season: int | None = None
    crop: str | None = None
    """As the user spelled it."""
    sown: dt.date | None = None
    expected_yield: float | None = None
    traits: Mapping[str, float | str | None] = field(default_factory=dict)
    """The other columns that the project asks to learn from."""
    flags: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.farm} / {self.name}" if self.farm else self.name

    @cached_property
    def position(self) -> tuple[float, float]:
        """Longitude and latitude of the centre."""
        centre = self.geometry.centroid
        return centre.x, centre.y

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The boundary in the metres of its UTM zone."""
        return reproject(self.geometry, LON_LAT, utm_epsg(*self.position))

    @cached_property
    def grid(self) -> Grid:
        return Grid.around(self.outline.bounds, utm_epsg(*self.position))

    @cached_property
    def area_ha(self) -> float:
        return self.outline.area / 10_000

    @cached_property
    def ground(self) -> str:
        """A key for the boundary, whatever the field is called."""
        return digest(self.geometry.wkb)

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """The pixels whose centres are in the field; for a tiny field, the one under it."""
        mask = shapely.contains_xy(self.outline, *self.grid.centres())
        if not mask.any():
            point = self.outline.representative_point()
            mask.flat[self.grid.cells(point.x, point.y)] = True
        return mask

    def edge_m(self, cells: NDArray[np.intp]) -> NDArray[np.float32]:
        """How far the pixels at these flat indices are from the boundary, up to FARTHEST_EDGE_M."""
        x, y = self.grid.x[cells % self.grid.width], self.grid.y[cells // self.grid.width]
        rim = ~shapely.contains_xy(self.outline.buffer(-FARTHEST_EDGE_M, quad_segs=2), x, y)
        distance = np.full(len(x), FARTHEST_EDGE_M, np.float32)
        distance[rim] = shapely.distance(self.outline.boundary, shapely.points(x[rim], y[rim]))
        return np.minimum(distance, FARTHEST_EDGE_M)


@dataclass(frozen=True, eq=False)
class FieldSeason:
    """One crop on one field in one season: the thing that is harvested and forecast."""

    field: Field
    season: int
    crop: str | None
    window: Window

    @property
    def key(self) -> tuple[str, str, int, str]:
        return self.field.farm, self.field.name, self.season, crop_named(self.crop).name

    @property
    def label(self) -> str:
        return f"{self.field.label}, {self.season}"
