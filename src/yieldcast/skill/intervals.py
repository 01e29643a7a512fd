"""Intervals from held-out errors, and how those errors add up in a total.

Errors are in shares of the crop's mean. One is the sum of three parts: what the whole season
shares, what a farm shares in that season, and the field's own. Only the last averages out.
"""

from dataclasses import dataclass
from enum import Enum
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

ENOUGH_GROUPS = 5
PARTS = ["sd_season", "sd_farm", "sd_field"]
_ENOUGH_FOR_A_QUANTILE = 50


class Allowance(float, Enum):
    """Standard deviations, in shares of the crop's mean, for errors that no test could show."""

    SEASON = 0.15
    """A season unlike those held out. It applies in full with none, and fades out by five."""
    UNLIKE = 0.2
    """A field or crop unlike the training data."""
    FINER_SCALE = 0.16
    """A field within a farm total, or a pixel within a field total."""
    UNVALIDATED = 0.25


def normal_reach(level: float) -> float:
    """How many standard deviations either side hold `level` of normal errors."""
    return NormalDist().inv_cdf((1 + level) / 2)


@dataclass(frozen=True)
class Errors:
    """Variances, each sized so that `normal_reach` of its root gives the calibrated interval."""

    season: float
    farm: float
    field: float
    inner_pixel: float = Allowance.FINER_SCALE.value**2
    """What a pixel adds to its field's variance."""
    edge_pixel: float = Allowance.FINER_SCALE.value**2
    pattern: float = Allowance.FINER_SCALE.value**2
    """The variance of a pixel's error once its field's mean is known."""

    @classmethod
    def unvalidated(cls) -> Self:
        return cls(Allowance.SEASON**2, 0.0, Allowance.UNVALIDATED**2 - Allowance.SEASON**2)

    @classmethod
    def calibrated(
        cls, units: pd.DataFrame, pixels: pd.DataFrame | None, groups: NDArray, level: float
    ) -> Self:
        """From `units` (`season, farm, error`) and `pixels` (`error, pattern_error, at_edge`).

        `groups` says which units were held out together.
        """
        errors = units["error"]
        variance = _variance(errors.to_numpy(), level)
        count = len(set(groups))
        season = max(_shared(errors, [units["season"]]), 1 / len(errors))
        farm = max(_shared(errors, [units["season"], units["farm"]]) - season, 0)
        parts = variance * np.array([season, farm, 1 - season - farm])
        parts[0] += _doubt(errors.groupby(groups).mean().to_numpy(), level)
        parts[0] += Allowance.SEASON**2 * max(1 - count / ENOUGH_GROUPS, 0)
        if pixels is None or pixels.empty:
            return cls(*parts)
        inner, edge = (
            max(_variance(_stratum(pixels, at_edge), level) - variance, 0)
            for at_edge in (False, True)
        )
        return cls(*parts, inner, edge, _variance(pixels["pattern_error"].to_numpy(), level))

    @property
    def unit(self) -> float:
        return self.season + self.farm + self.field

    def added_by_pixel(self, at_edge: NDArray[np.bool_]) -> NDArray:
        return np.where(at_edge, self.edge_pixel, self.inner_pixel)


def total_sd(parts: pd.DataFrame, by: list[str]) -> pd.Series:
    """The standard deviation of each total `by`, from rows of PARTS with `season` and `farm`."""
    by_season, by_farm = (
        [*dict.fromkeys([*by, *more])] for more in (["season"], ["season", "farm"])
    )
    variances = [
        parts.groupby(by_season)["sd_season"].sum() ** 2,
        parts.groupby(by_farm)["sd_farm"].sum() ** 2,
        parts.set_index(by)["sd_field"] ** 2,
    ]
    return sum(variance.groupby(level=by).sum() for variance in variances) ** 0.5


def _variance(errors: NDArray, level: float) -> float:
    """By the conformal quantile where there are errors enough to find it, else their square."""
    if len(errors) < _ENOUGH_FOR_A_QUANTILE:
        return float(np.mean(errors**2))
    reach = np.quantile(np.abs(errors), min(level * (1 + 1 / len(errors)), 1))
    return float((reach / normal_reach(level)) ** 2)


def _doubt(group_errors: NDArray, level: float) -> float:
    """What Student's t adds because the next group may be worse than the few that were seen."""
    reach = stdtrit(len(group_errors) + 1, (1 + level) / 2)
    return float(np.mean(group_errors**2) * ((reach / normal_reach(level)) ** 2 - 1))


def _shared(errors: pd.Series, keys: list[pd.Series]) -> float:
    """The share of variance that two units of one group have in common."""
    sums = pd.DataFrame({"plain": errors, "square": errors**2, "count": 1})
    sums = sums.groupby(keys, dropna=False).sum().query("count > 1")
    if sums.empty or not errors.any():
        return 0.0
    covariance = ((sums["plain"] ** 2 - sums["square"]) / (sums["count"] - 1)).sum()
    return float(np.clip(covariance / sums["count"].sum() / np.mean(errors**2), 0, 1))


def _stratum(pixels: pd.DataFrame, at_edge: bool) -> NDArray:
    errors = pixels["error"].to_numpy()
    own = errors[pixels["at_edge"].to_numpy() == at_edge]
    return own if len(own) >= _ENOUGH_FOR_A_QUANTILE else errors
