"""The multi-date study's filters, exactly. Bounds are inclusive."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import Crop
from yieldcast.harvest.cleaner.motion import already_cut
from yieldcast.harvest.cleaner.nearby import local_quartiles
from yieldcast.harvest.cleaner.reasons import Reason
from yieldcast.harvest.cleaner.track import Track
from yieldcast.harvest.cleaner.verdicts import Verdicts

_OVERLAP = 0.5
_FIELD_IQRS = 1.0
_LOCAL_IQRS, _RADIUS_M = 2.5, 40.0


def clean_published(records: pd.DataFrame, x: NDArray, y: NDArray, crop: Crop) -> Verdicts:
    """Overlaps, impossible values, outliers of the field, then outliers within 40 m."""
    yields = records["raw_t_ha"].to_numpy(np.float64)
    verdicts = Verdicts(yields)
    verdicts.remove(np.isnan(yields), Reason.NO_YIELD)
    _remove_overlaps(verdicts, records, x, y)
    verdicts.remove((yields <= 0) | (yields > (crop.highest_t_ha or np.inf)), Reason.LIMITS)
    if verdicts.kept.any():
        quartiles = np.percentile(yields[verdicts.kept], [25, 50, 75])
        verdicts.remove(_beyond(yields, quartiles, _FIELD_IQRS), Reason.FIELD_OUTLIER)
    kept, unlike = verdicts.kept, np.zeros(len(yields), np.bool_)
    quartiles = local_quartiles(x[kept], y[kept], yields[kept], _RADIUS_M).T[:3]
    unlike[kept] = _beyond(yields[kept], quartiles, _LOCAL_IQRS)
    verdicts.remove(unlike, Reason.NEIGHBOURS)
    return verdicts


def _remove_overlaps(verdicts: Verdicts, records: pd.DataFrame, x: NDArray, y: NDArray) -> None:
    track = Track.of(records, x, y) if "swath_m" in records else None
    if track is None or track.swath is None or not track.driven:
        verdicts.skip("it needs swath widths, and records in driving order", Reason.OVERLAP)
        return
    overlapping = np.zeros(len(track), np.bool_)
    cutting = verdicts.yields[track.order] > 0
    overlapping[track.order] = already_cut(track, track.swath, cutting, one_clock=True) > _OVERLAP
    verdicts.remove(overlapping, Reason.OVERLAP)


def _beyond(yields: NDArray, quartiles: NDArray, iqrs: float) -> NDArray[np.bool_]:
    low, median, high = quartiles
    return (yields < median - iqrs * (high - low)) | (yields > median + iqrs * (high - low))
