"""A measured yield on the grid: what the rest of yieldcast knows of a combine log."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.fields import FieldSeason
from yieldcast.harvest.cleaner.verdicts import Corrections


@dataclass(frozen=True, eq=False)
class Harvest:
    """One field-season's cleaned log, as far as it was known by the as-of date."""

    of: FieldSeason
    known_on: dt.date
    """The last record's day; the end of the season if the log has no dates."""
    mean_t_ha: float
    """The mean of the map."""
    unlogged_share: float
    """The share of the field that lies away from every record, kept or not."""
    being_cut: bool
    """It has begun and, for all that is known by the as-of date, not ended. Grass ends with its
    season."""
    kept: int
    removed: Mapping[str, int]
    """How many records went, by reason."""
    files: tuple[str, ...]
    key: str
    """Changes whenever the map would."""
    load_map: Callable[[], NDArray[np.float32]]
    """t/ha on the field's grid; NaN outside the field and where no record was kept."""
    load_unlogged: Callable[[], NDArray[np.bool_]]
    """On the field's grid, the pixels that `unlogged_share` counts."""
    load_records: Callable[[], pd.DataFrame]
    """Every record: at least `lon, lat, yield_t_ha, removed`, and `raw_t_ha` before cleaning."""
    corrections: Corrections = field(default_factory=Corrections)
    """The flow delay, levelling and scaling that were applied, and the filters skipped."""
