"""The default cleaner: a record is judged by the machine's motion, then by its neighbours."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from yieldcast.core.crops import Crop

_FILLING_M, _EMPTYING_M = 8.0, 4.0
_NEIGHBOURS = 48


def reasons(records: pd.DataFrame, x: NDArray, y: NDArray, crop: Crop) -> pd.Series:
    """Why each record is removed; empty where it is kept."""
    yields = records["yield_t_ha"].to_numpy()
    tests = {"limits": ~((yields > 0) & (yields <= (crop.highest_t_ha or np.inf)))}
    if {"distance_m", "interval_s"} <= set(records):
        speed = records["distance_m"] / records["interval_s"]
        tests["speed"] = (speed < 0.4 * speed.median()) | (speed.pct_change().abs() > 0.25)
    if {"distance_m", "pass"} <= set(records):
        travelled = records.groupby("pass")["distance_m"].cumsum()
        left = records.groupby("pass")["distance_m"].transform("sum") - travelled
        tests["pass start or end"] = (travelled < _FILLING_M) | (left < _EMPTYING_M)
    removed = np.select(list(tests.values()), list(tests), "").astype(object)
    alive = np.flatnonzero(removed == "")
    if len(alive) > _NEIGHBOURS:
        removed[alive[_unlike_neighbours(x[alive], y[alive], yields[alive])]] = "neighbours"
    return pd.Series(removed, records.index, dtype="str")


def _unlike_neighbours(x: NDArray, y: NDArray, yields: NDArray) -> NDArray[np.bool_]:
    points = np.column_stack([x, y])
    _, nearest = KDTree(points).query(points, _NEIGHBOURS, workers=-1)
    low, middle, high = np.percentile(yields[nearest], [25, 50, 75], axis=1)
    return np.abs(yields - middle) > np.maximum(2 * (high - low), 0.1 * middle)
