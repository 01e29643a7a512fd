"""From a yield as logged to t/ha at the crop's standard moisture, once."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.journal import notify
from yieldcast.core.units import YIELD_UNITS, t_ha_per
from yieldcast.harvest.cleaner.track import typical
from yieldcast.harvest.logs.log import Reading
from yieldcast.harvest.logs.measure import BUSHELS
from yieldcast.harvest.logs.sheet import question

_LOWEST_T_HA, _HIGHEST_T_HA = 0.05, 300.0


def standard_t_ha(
    records: pd.DataFrame, reading: Reading, crop: str | None, bushels_of: str | None = None
) -> NDArray:
    """The yields of records that are all of `crop`, in whose bushels they are unless told."""
    yields = records["logged"].to_numpy()
    if reading.unit == BUSHELS:
        if crop_named(bushels_of or crop).bushel_lb is None:
            which = f"{crop!r} has no standard bushel" if crop else "it does not name the crop"
            doubt = f"its yield is in bushels, whose weight depends on the crop, and {which}"
            raise question(reading.file, doubt, "crop")
        yields = yields * t_ha_per(BUSHELS, bushels_of or crop)
    _refuse_impossible(yields, reading, crop)
    return yields if reading.basis == "standard" else yields * _drying(records, reading, crop)


def _drying(records: pd.DataFrame, reading: Reading, crop: str | None) -> NDArray | float:
    """Wet grain is shrunk to the standard. Drier grain is not scaled up, as no buyer would."""
    standard = crop_named(crop).moisture
    moisture = records["moisture"].to_numpy(np.float64) if "moisture" in records else np.empty(0)
    usual = typical(moisture)
    if standard is None:
        if not crop:
            notify(reading.file, f"left as {reading.basis}: set `crop` for a standard moisture.")
        return 1.0
    if np.isnan(usual) and reading.basis == "wet":
        notify(reading.file, "its yield is wet and it has no moisture, so it is left wet.")
        return 1.0
    if np.isnan(usual):
        return 100 / (100 - standard)
    moisture = np.nan_to_num(moisture, nan=usual)
    solids = 100 - moisture if reading.basis == "wet" else 100
    return solids / (100 - np.minimum(moisture, standard))


def _refuse_impossible(yields: NDArray, reading: Reading, crop: str | None) -> None:
    """A header can lie, and an option can slip. Half of a harvest cannot be impossible."""
    median = typical(yields)
    if (yields > 0).sum() < 20 or _LOWEST_T_HA <= median <= (
        crop_named(crop).highest_t_ha or _HIGHEST_T_HA
    ):
        return
    doubt = (
        f"in {reading.unit} ({reading.unit_why}) its median is {median:.4g} t/ha, which "
        f"{crop or 'a crop'} does not yield. If the crop is wrong, set `crop`, such as to forage; "
        f"to overrule a header, set `column` to {reading.column!r} as well as the unit"
    )
    raise question(reading.file, doubt, "unit", YIELD_UNITS)
