"""A field seen closely: from above, by the combine, and through the season."""

import numpy as np
import pandas as pd

from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, PIXEL_M, transformer
from yieldcast.harvest.harvest import Harvest
from yieldcast.tasks.inspection import Greenness, Inspection, Photo
from yieldcast.views.pages import day
from yieldcast.views.panels.charts import Axis, Chart, Trace, ordinals
from yieldcast.views.panels.colours import Key
from yieldcast.views.panels.maps import Picture, class_picture, png, yield_picture
from yieldcast.views.panels.measures import Measure
from yieldcast.views.style import INK, PALETTE

_WHITE, _GAMMA = 0.25, 1.7
"""The reflectance that shows as white, and the curve that lifts a dark crop. Both are fixed, so
that two days' images can be compared."""
_DOTS_A_PIXEL = 3
_KEPT, _NEIGHBOUR = "#c9cfc8", "#b4bcb5"


def photo_picture(field: Field, photo: Photo) -> Picture:
    light = np.clip(np.nan_to_num(photo.reflectance) / _WHITE, 0, 1) ** (1 / _GAMMA)
    rgba = np.dstack([light, np.isfinite(photo.reflectance).all(axis=-1)])
    note = f"In true colour, on {day(photo.day)}."
    return Picture(
        "Latest clear image", field, png(np.rint(255 * rgba).astype(np.uint8)), note=note
    )


def harvest_pictures(harvest: Harvest, measure: Measure) -> list[Picture]:
    field = harvest.of.field
    cleaned = yield_picture("Cleaned harvest", field, harvest.load_map(), measure)
    return [cleaned, _removed_picture(field, harvest)]


def _removed_picture(field: Field, harvest: Harvest) -> Picture:
    """A dot for each record. The removed are drawn last, so that none is hidden."""
    reasons = sorted(harvest.removed, key=lambda reason: -harvest.removed[reason])
    key = Key({"kept": _KEPT, **Key.of(reasons).colours})
    records, grid = harvest.load_records(), field.grid
    x, y = transformer(LON_LAT, grid.epsg).transform(*records[["lon", "lat"]].to_numpy().T)
    places = pd.Index(["", *reasons]).get_indexer(records["removed"].astype("str"))
    inside = np.flatnonzero(grid.cells(x, y) >= 0)
    order = inside[np.argsort(places[inside], kind="stable")]
    dots = np.full(np.multiply(grid.shape, _DOTS_A_PIXEL), -1)
    offsets = np.array([grid.top - y[order], x[order] - grid.left])
    dots[tuple((offsets / PIXEL_M * _DOTS_A_PIXEL).astype(int))] = places[order]
    removed = sum(harvest.removed.values())
    note = f"{removed:,} of {removed + harvest.kept:,} records were set aside."
    return class_picture("Removed records", field, dots, key, note)


def greenness_chart(seen: Inspection) -> Chart | None:
    """Earlier seasons are moved by whole years, onto this one's calendar."""
    season = seen.own.unit.season

    def trace(kind: str, curve: Greenness, label: str, colour: str) -> Trace:
        days = pd.DatetimeIndex(curve.days) + pd.DateOffset(years=season - curve.unit.season)
        return Trace(kind, ordinals(list(days.date)), curve.ndvi, label, colour)

    traces = [trace("faint", c, "Nearby, same crop", _NEIGHBOUR) for c in seen.neighbours]
    for curve, colour in reversed(list(zip(seen.earlier, PALETTE, strict=False))):
        label = f"{curve.unit.season} {curve.unit.crop or ''}".strip()
        traces.append(trace("faint", curve, label, colour))
    traces.append(trace("line", seen.own, f"This field, {season}", INK))
    traces = [one for one in traces if np.size(one.y)]
    if not traces:
        return None
    days = np.concatenate([one.x for one in traces])
    ndvi = np.concatenate([*(one.y for one in traces), [1]])
    return Chart(
        "The field's greenness through the season, beside other fields and seasons",
        Axis.over_days(days),
        Axis.of_numbers(ndvi, "Greenness, NDVI", from_zero=True),
        traces,
    )
