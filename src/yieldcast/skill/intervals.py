"""Intervals from held-out errors, and how those errors add up in a total.

Errors are in shares of the crop's mean. One is the sum of three parts: what the whole season
shares, what a farm shares in that season, and the field's own. Only the last averages out.
"""

from dataclasses import dataclass, replace
from enum import Enum
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from yieldcast.core.arrays import Arrays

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


class PixelErrors(NamedTuple):
    whole: NDArray
    within: NDArray
    """What is left once the field's own error is taken off."""
    at_edge: NDArray[np.bool_]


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
        cls, errors: NDArray, units: Arrays, pixels: PixelErrors | None, level: float
    ) -> Self:
        """From the held-out `errors` of `units`: `season, farm`, and the `group` held out."""
        seasons = _codes(units["season"])
        farms = _codes(seasons * len(errors) + _codes(units["farm"]))
        variance, groups = _variance(errors, level), _codes(units["group"])
        season = max(_shared(errors, seasons), 1 / len(errors))
        farm = max(_shared(errors, farms) - season, 0)
        parts = variance * np.array([season, farm, max(1 - season - farm, 0)])
        parts[0] += _doubt(np.bincount(groups, errors) / np.bincount(groups), level)
        parts[0] += Allowance.SEASON**2 * max(1 - (groups.max() + 1) / ENOUGH_GROUPS, 0)
        if pixels is None or not len(pixels.whole):
            return cls(*parts)
        inner, edge = (
            max(_variance(_stratum(pixels, at_edge), level) - variance, 0)
            for at_edge in (False, True)
        )
        pattern = _variance(pixels.within, level)
        return replace(cls(*parts), inner_pixel=inner, edge_pixel=edge, pattern=pattern)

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


def _shared(errors: NDArray, groups: NDArray) -> float:
    """The share of variance that two units of one group have in common."""
    counts, sums, squares = (np.bincount(groups, part) for part in (None, errors, errors**2))
    several = counts > 1
    if not (several.any() and errors.any()):
        return 0.0
    products = (sums**2 - squares)[several] / (counts[several] - 1)
    return float(np.clip(products.sum() / counts[several].sum() / np.mean(errors**2), 0, 1))


def _codes(values: ArrayLike) -> NDArray[np.intp]:
    return pd.factorize(np.asarray(values), use_na_sentinel=False)[0]


def _stratum(pixels: PixelErrors, at_edge: bool) -> NDArray:
    own = pixels.whole[pixels.at_edge == at_edge]
    return own if len(own) >= _ENOUGH_FOR_A_QUANTILE else pixels.whole
