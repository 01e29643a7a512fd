"""One field's reflectance through a season: what the rest of yieldcast knows of imagery."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
"""The bands that see the ground, which forecasts learn from."""
ALL_BANDS = ("B01", *BANDS[:8], "B09", *BANDS[8:])


@dataclass(frozen=True, eq=False)
class Series:
    """Days in order, each once, and each with at least one clear pixel."""

    days: NDArray[np.datetime64]
    bands: tuple[str, ...]
    reflectance: NDArray[np.float32]
    """Days by bands by rows by columns, 0 to 1. NaN under cloud and where there is no data."""
    per_pixel: bool = True
    """False where the source gives only the field's mean: then there is one row and one column."""

    def band(self, name: str) -> NDArray[np.float32]:
        """Days by rows by columns; all NaN for a band that the source lacks."""
        if name in self.bands:
            return self.reflectance[:, self.bands.index(name)]
        days, _, rows, columns = self.reflectance.shape
        return np.full((days, rows, columns), np.nan, np.float32)
