"""Distance, swath and speed in metres. Where a file states no unit, its own positions tell."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from yieldcast.harvest.cleaner.track import Track, typical
from yieldcast.harvest.logs.positions import in_metres
from yieldcast.harvest.logs.sheet import Sheet
from yieldcast.harvest.logs.vocabulary import Column, Vocabulary

_MEASURES = {
    "interval": ("interval_s", "time"),
    "distance": ("distance_m", "length"),
    "speed": ("speed_m_s", "speed"),
    "swath": ("swath_m", "length"),
}
_SAMPLE = 50_000
_SWATHS_M = (0.5, 25.0)


def add_lengths(
    records: pd.DataFrame, sheet: Sheet, columns: dict[str, list[Column]], vocabulary: Vocabulary
) -> dict[str, str]:
    """Add each measure whose unit is stated or shows, and give those units by role."""
    units: dict[str, str] = {}
    for role, (ours, dimension) in _MEASURES.items():
        if role not in columns:
            continue
        factors = vocabulary.factors[dimension]
        values = sheet.table.numbers(columns[role][0].name, strict=False).to_numpy()
        unit = columns[role][0].unit or _shown_unit(role, values, records, factors, units)
        if unit and (values > 0).any():
            units[role] = unit
            records[ours] = np.where(values >= 0, values * factors[unit], np.nan).astype(np.float32)
    if "swath_m" not in records and sheet.footprint_m2 is not None:
        track = _opening(records)
        if track.driven:
            records["swath_m"] = np.float32(typical(sheet.footprint_m2) / track.stride)
    return units


def metres_a_second(records: pd.DataFrame) -> np.ndarray:
    """Each record's speed, from whatever the log has; NaN if it has no clock."""
    speed = np.full(len(records), np.nan)
    rows = np.flatnonzero(records["lon"].notna())
    track = _track(records.iloc[rows])
    if track.interval is not None or "speed_m_s" in records:
        speed[rows[track.order]] = track.speed
    return speed


def _track(records: pd.DataFrame) -> Track:
    x, y, _ = in_metres(records)
    return Track.of(records, x, y)


def _opening(records: pd.DataFrame) -> Track:
    return _track(records.iloc[np.flatnonzero(records["lon"].notna())[:_SAMPLE]])


def _shown_unit(
    role: str,
    values: np.ndarray,
    records: pd.DataFrame,
    factors: Mapping[str, float],
    settled: Mapping[str, str],
) -> str | None:
    if role == "interval":
        return "s" if typical(values) <= 30 else "ms"
    if role == "swath" and (unit := settled.get("distance")):
        low, high = _SWATHS_M
        if low <= typical(values) * factors[unit] <= high:
            return unit
    track = _opening(records)
    if not track.driven:
        return None
    own = values[track.records.index[track.order]]
    if role == "swath":
        return _nearest(track.spacing / typical(own), factors, 1.55)
    seconds = 1.0 if role == "distance" else track.interval
    if seconds is None:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (track.step / seconds / own)[~track.begins]
    return _nearest(typical(ratios[np.isfinite(ratios)]), factors, 1.2)


def _nearest(factor: float, factors: Mapping[str, float], within: float) -> str | None:
    return next((u for u, own in factors.items() if 1 / within < factor / own < within), None)
