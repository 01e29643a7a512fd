"""Cleaning logs on their own, with no project and no boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.grid import PIXEL_HA, Grid, transformer
from yieldcast.core.settings.harvest import Method
from yieldcast.core.workers import each
from yieldcast.harvest.cleaner.methods import clean_field, repeated
from yieldcast.harvest.cleaner.reasons import Reason
from yieldcast.harvest.cleaner.verdicts import Corrections, Verdicts
from yieldcast.harvest.joining import count_removed, standardised, with_verdicts
from yieldcast.harvest.logs.log import Log
from yieldcast.harvest.logs.positions import in_metres
from yieldcast.harvest.logs.standard import standard_t_ha
from yieldcast.harvest.parting import Part, part_fields
from yieldcast.harvest.weighing import is_credible

WIDEST_MAP_KM = 60
_FARTHEST_M = 1e8


@dataclass(frozen=True, eq=False)
class CleanedField:
    """One crop's harvest on one stretch of ground."""

    name: str
    period: str
    """The harvest time that it shares with other fields, which names its layer of the map."""
    first_day: str | None
    crop: str | None
    rows: NDArray[np.int64]
    """Its places among all the records."""
    kept: int
    removed: dict[str, int]
    corrections: Corrections
    grid: Grid
    map: NDArray[np.float32]
    """The mean of the kept records in each 10 m pixel, in t/ha; NaN where there are none."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.name, self.crop, self.first_day or self.period)))

    @property
    def area_ha(self) -> float:
        """Of the pixels that have a yield."""
        return float(np.isfinite(self.map).sum() * PIXEL_HA)

    @property
    def mean_t_ha(self) -> float:
        return float(np.nanmean(self.map)) if self.kept and self.area_ha else np.nan


def in_t_ha(log: Log) -> pd.DataFrame:
    """A log's records with `raw_t_ha`, each by the standards of its own crop."""
    records = log.records
    if "crop" not in records or (records["crop"].cat.codes == 0).all():
        raw = standard_t_ha(records, log.reading, next(iter(log.reading.crops), None))
        return standardised(records, raw, log.reading.file)
    records = records.assign(crop=records["crop"].ffill().bfill())
    raw = np.empty(len(records))
    for crop, rows in records.groupby("crop").indices.items():
        raw[rows] = standard_t_ha(records.iloc[rows], log.reading, str(crop))
    return standardised(records, raw, log.reading.file)


def clean_records(
    records: pd.DataFrame,
    method: Method,
    weighed_t: float | None = None,
    weighed_t_ha: float | None = None,
) -> tuple[pd.DataFrame, list[CleanedField]]:
    """Every record with its `yield_t_ha` and `removed`, and the fields found among them."""
    verdicts = Verdicts(records["raw_t_ha"].to_numpy(copy=True))
    verdicts.remove(records["lon"].isna().to_numpy(), Reason.NO_POSITION)
    verdicts.remove(repeated(records), Reason.DUPLICATE)
    parts = list(part_fields(records, verdicts.kept))
    fields = []
    whole = len(parts) == 1 and verdicts.kept.all()  # Then millions of records need no copy.
    jobs = ((records if whole else records.iloc[part.rows], part, method) for part in parts)
    for field, own in each(_clean_part, jobs, "Cleaning fields", total=len(parts)):
        verdicts.adopt(field.rows, own)
        fields.append(field)
    if weighed_t is not None or weighed_t_ha is not None:
        _scale(records, verdicts, fields, weighed_t, weighed_t_ha)
    return with_verdicts(records, verdicts.yields, verdicts.removed()), fields


def _clean_part(job: tuple[pd.DataFrame, Part, Method]) -> tuple[CleanedField, Verdicts]:
    own, part, method = job
    x, y, epsg = in_metres(own)
    for axis in (x, y):  # A fix on the far side of the globe has no place in this zone.
        axis[~(np.abs(axis) < _FARTHEST_M)] = _FARTHEST_M
    began = own["time"].min() if "time" in own else pd.NaT
    crop, name = (_first(own, column) for column in ("crop", "field"))
    verdicts = clean_field(own, x, y, crop, method)
    if method == "default":
        verdicts.remove(part.astray, Reason.STRAY)
    mapped = verdicts.kept & ~part.astray
    extent = mapped if mapped.any() else slice(1)
    grid = _grid_around(x[extent], y[extent], epsg)
    return CleanedField(
        name=name or str(_first(own, "file")).rpartition("/")[2],
        period=part.period,
        first_day=None if pd.isna(began) else str(began.date()),
        crop=crop,
        rows=part.rows,
        kept=int(verdicts.kept.sum()),
        removed=count_removed(verdicts.removed()),
        corrections=verdicts.corrections,
        grid=grid,
        map=grid.average(x[mapped], y[mapped], verdicts.yields[mapped]),
    ), verdicts


def _first(records: pd.DataFrame, column: str) -> str | None:
    value = records[column].iloc[0] if column in records else None
    return None if pd.isna(value) else str(value)


def _refuse_wide(x: NDArray, y: NDArray) -> None:
    if max(np.ptp(x), np.ptp(y)) > WIDEST_MAP_KM * 1000:
        raise InputError(
            f"The records span more than {WIDEST_MAP_KM} km, which is too wide for one 10 m map. "
            "Clean each farm's files on their own."
        )


def _grid_around(x: NDArray, y: NDArray, epsg: int) -> Grid:
    _refuse_wide(x, y)
    # A record on the right or lower edge of a pixel belongs to the next.
    return Grid.around((x.min(), y.min() - 1e-3, x.max() + 1e-3, y.max()), epsg)


def _scale(
    records: pd.DataFrame,
    verdicts: Verdicts,
    fields: list[CleanedField],
    weighed_t: float | None,
    weighed_t_ha: float | None,
) -> None:
    if len(fields) != 1:
        raise InputError(
            f"A weighed yield is of one field, and these files hold {len(fields)}. Clean that "
            "field's files alone, or give a project its weighed yields as `records`."
        )
    field = fields[0]
    if weighed_t is not None:
        weighed, logged, unit = weighed_t, _logged_tonnes(records.iloc[field.rows]), "t"
    else:
        weighed, logged, unit = weighed_t_ha or 0.0, field.mean_t_ha, "t/ha"
    if not is_credible(weighed, logged):
        raise InputError(
            f"{field.name}: {weighed:g} {unit} was weighed, but the combine logged {logged:.4g} "
            f"{unit}. No monitor is that far out. Check the unit, and that the log is complete."
        )
    field.corrections.scale = weighed / logged
    verdicts.yields[field.rows] *= field.corrections.scale
    field.map[:] *= field.corrections.scale


def _logged_tonnes(records: pd.DataFrame) -> float:
    """All the grain that the monitor saw. Faults of area, such as overlaps, cancel in this sum."""
    if not {"distance_m", "swath_m"} <= set(records):
        raise InputError(
            "The log has no distance and swath, so its tonnes are unknown. Give the weighed "
            "yield as `weighed_t_ha` (--weighed-t-ha)."
        )
    hectares = records["distance_m"] * records["swath_m"] / 10_000
    tonnes = (records["raw_t_ha"].clip(lower=0) * hectares).astype(float)
    return float(tonnes.clip(upper=3 * tonnes.quantile(0.9)).sum())


def mosaic(fields: Sequence[CleanedField]) -> tuple[Grid, dict[str, NDArray[np.float32]]]:
    """All maps on one grid, with a layer for each period and for any ground cut again in one."""
    mapped = [field for field in fields if field.area_ha]
    if not mapped:
        raise InputError("No record was kept, so there is no map. The records' table says why.")
    epsg = mapped[0].grid.epsg
    windows = [_window(field.grid, epsg) for field in mapped]
    corners = np.array([window.bounds for window in windows], float).reshape(-1, 2)
    _refuse_wide(corners[:, 0], corners[:, 1])
    grid = Grid.around((*corners.min(axis=0), *corners.max(axis=0)), epsg)
    layers: dict[tuple[str, int], NDArray[np.float32]] = {}
    for field, window in zip(mapped, windows, strict=True):
        values = window.take(field.grid, field.map)
        cells = grid.cells(*window.centres())[np.isfinite(values)]
        depth = 0
        while (under := layers.get((field.period, depth))) is not None:
            if np.isfinite(under.flat[cells]).mean() < 0.2:
                break
            depth += 1
        if under is None:
            under = layers[field.period, depth] = np.full(grid.shape, np.nan, np.float32)
        under.flat[cells] = values[np.isfinite(values)]
    if len(layers) == 1:
        return grid, {"yield": layers.popitem()[1]}
    return grid, {
        " ".join(filter(None, ("yield", period, f"#{depth + 1}" * bool(depth)))): layer
        for (period, depth), layer in sorted(layers.items())
    }


def _window(grid: Grid, epsg: int) -> Grid:
    if grid.epsg == epsg:
        return grid
    bounds = transformer(grid.epsg, epsg).transform_bounds(*grid.bounds)
    return Grid.around(np.clip(bounds, -_FARTHEST_M, _FARTHEST_M).tolist(), epsg)
