"""What is usual for each crop on the training side: its yield, and its features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named

_KIN_DOUBT = 8
"""A crop seen on few fields is drawn toward its relatives, as if by this many of theirs."""


@dataclass(frozen=True, eq=False)
class CropMeans:
    """Yields are modelled as departures from these, so that crops of any size can share a model."""

    yields: dict[str, float]
    counts: dict[str, int]
    features: pd.DataFrame
    """A row for each of `yields`. A thin lupin canopy is not a poor wheat one."""
    spread: float | None
    """The scale for a table's target that can be negative, whose mean says nothing of size."""

    @classmethod
    def of(cls, units: pd.DataFrame, features: pd.DataFrame) -> Self:
        observed, values = units["observed"].to_numpy(float), features.to_numpy(np.float32)
        codes, crops = pd.factorize(units["crop"], sort=True)
        counts = np.bincount(codes)
        yields = np.bincount(codes, observed) / counts
        members = (codes == np.arange(len(crops))[:, None]).astype(np.float32)
        sums, seen = members @ np.nan_to_num(values), members @ np.isfinite(values)
        with np.errstate(invalid="ignore"):
            means = np.where(seen > 0, sums / seen, sums.sum(axis=0) / seen.sum(axis=0))
        like_a_yield = (observed < 0).sum() <= len(observed) / 100 and (yields > 0).all()
        return cls(
            dict(zip(crops, yields.tolist(), strict=True)),
            dict(zip(crops, counts.tolist(), strict=True)),
            pd.DataFrame(means, columns=features.columns),
            None if like_a_yield else float(observed.std()) or 1.0,
        )

    def relatives(self, crop: str) -> list[str]:
        """The trained crops that may stand in for `crop`, itself among them."""
        return [name for name in self.yields if crop_named(name).family == crop_named(crop).family]

    def usual(self, units: pd.DataFrame) -> NDArray:
        """The crop's mean; else what the user expects; else its relatives' mean, rescaled."""
        codes, crops = pd.factorize(units["crop"])
        own = np.array([self.yields.get(crop, np.nan) for crop in crops], float)[codes]
        if np.isfinite(own).all():
            return own
        expected = np.where(np.isfinite(own), own, units["expected"].to_numpy(float))
        return np.where(np.isfinite(expected), expected, self.pooled(units))

    def scale(self, usual: NDArray) -> NDArray:
        return usual if self.spread is None else np.full(len(usual), self.spread)

    def pooled(self, units: pd.DataFrame) -> NDArray:
        """The yield that goes with no `departures`. NaN for a crop with no trained relative."""
        codes, crops = pd.factorize(units["crop"])
        sizes = np.array([_typical_size(crop) for crop in self.yields])
        in_sizes = np.array(list(self.yields.values())) / sizes
        pooled = [
            self._shares(c) @ in_sizes * _typical_size(c) if self.yields else np.nan for c in crops
        ]
        return np.array(pooled, float)[codes]

    def typical(self, units: pd.DataFrame) -> NDArray[np.float32]:
        """For each row, the features that are typical of its crop."""
        codes, crops = pd.factorize(units["crop"])
        shares = np.reshape([self._shares(crop) for crop in crops], (len(crops), len(self.yields)))
        return (shares @ self.features.to_numpy(float)).astype(np.float32)[codes]

    def departures(self, features: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
        table = features.reindex(columns=self.features.columns).to_numpy(np.float32)
        return pd.DataFrame(table - self.typical(units), columns=self.features.columns, copy=False)

    def _shares(self, crop: str) -> NDArray:
        """How much each trained crop counts toward what is typical of `crop`."""
        kin = np.array(
            [count * (name in self.relatives(crop)) for name, count in self.counts.items()]
        )
        if not kin.any():
            return np.full(len(kin), np.nan)
        own = kin * np.array([name == crop for name in self.counts])
        return (own + _KIN_DOUBT * kin / kin.sum()) / (own.sum() + _KIN_DOUBT)


def _typical_size(crop: str) -> float:
    return crop_named(crop).typical_t_ha or 1.0
