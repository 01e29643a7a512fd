"""One field's 10 m maps. Each is a PNG with a dot a pixel, which the browser enlarges."""

import io
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from yieldcast.core.fields import Field
from yieldcast.features.topics import TOPICS
from yieldcast.tasks.forecast.field_map import FieldMap
from yieldcast.views.panels.colours import PURPLES, Key, Ramp
from yieldcast.views.panels.drawing import Ruler, ruler, svg_paths
from yieldcast.views.panels.measures import Measure

_MARGIN = 0.09
_FLATTEST = 0.6
"""A map is never taller than wide, and never much flatter than this."""


@dataclass(frozen=True)
class Picture:
    """An image of a field's grid, with its outline. Lengths are metres from the grid's corner."""

    title: str
    field: Field
    png: bytes
    legend: Ramp | Key | None = None
    note: str = ""

    @property
    def size(self) -> tuple[int, int]:
        left, bottom, right, top = self.field.grid.bounds
        return right - left, top - bottom

    @property
    def frame(self) -> tuple[float, float, float, float]:
        width, height = self.size
        wide = max(width, height) * (1 + 2 * _MARGIN)
        tall = max(height + 2 * _MARGIN * max(width, height), _FLATTEST * wide)
        return (width - wide) / 2, (height - tall) / 2, wide, tall

    @property
    def outline(self) -> str:
        corner = self.field.grid.left, self.field.grid.top
        moved = shapely.transform(self.field.outline, lambda points: (points - corner) * (1, -1))
        return svg_paths(np.array([moved.simplify(1)]))[0]

    @property
    def ruler(self) -> Ruler:
        return ruler(self.frame[2])


def png(rgba: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgba).save(buffer, "png")
    return buffer.getvalue()


def yield_picture(title: str, field: Field, t_ha: NDArray, measure: Measure) -> Picture:
    ramp = Ramp.over(measure.of(t_ha), measure.name)
    return Picture(title, field, png(ramp.rgba(measure.of(t_ha))), ramp)


def class_picture(title: str, field: Field, places: NDArray, key: Key, note: str = "") -> Picture:
    """`places` gives each pixel's place in `key`, or -1."""
    return Picture(title, field, png(key.rgba(places)), key.only(places), note)


def forecast_pictures(field: Field, layers: FieldMap, measure: Measure) -> list[Picture]:
    """The forecast, how far it may be out, and what moves each pixel most."""
    title, bands = "Forecast", layers.bands
    if layers.relative:
        title, measure = "Relative canopy", Measure("% of field mean", 0.01, 0)
    reach = measure.of(bands["high"] - bands["low"]) / 2
    ramp = Ramp(0, 1.6 * np.nanmax(reach, initial=1e-6), f"± {measure.name}", PURPLES)
    pictures = [yield_picture(title, field, bands["yield"], measure)]
    if np.isfinite(reach).any():
        note = f"Mostly ± {np.nanmedian(reach):.{measure.decimals}f} for one pixel."
        pictures.append(Picture("Uncertainty", field, png(ramp.rgba(reach)), ramp, note))
    if (layers.driver >= 0).any():
        pictures.append(class_picture("Leading driver", field, layers.driver, Key.of(TOPICS)))
    return pictures
