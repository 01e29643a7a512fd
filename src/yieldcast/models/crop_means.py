"""What is usual for each crop on the training side: its yield, and its features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays
from yieldcast.core.crops import crop_named
from yieldcast.features.examples import Examples, Mask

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
    def of(cls, examples: Examples, train: Mask) -> Self:
        observed, values = examples.facts["observed"][train], examples.matrix[train]
        codes, crops = pd.factorize(examples.facts["crop"][train], sort=True)
        counts = np.bincount(codes)
        yields = np.bincount(codes, observed) / counts
        members = (codes == np.arange(len(crops))[:, None]).astype(np.float32)
        finite = np.isfinite(values)
        sums, seen = members @ np.where(finite, values, 0), members @ finite
        with np.errstate(invalid="ignore"):
            means = np.where(seen > 0, sums / seen, sums.sum(axis=0) / seen.sum(axis=0))
        like_a_yield = (observed < 0).sum() <= len(observed) / 100 and (yields > 0).all()
        return cls(
            dict(zip(crops, yields.tolist(), strict=True)),
            dict(zip(crops, counts.tolist(), strict=True)),
            pd.DataFrame(means, columns=examples.features.columns),
            None if like_a_yield else float(observed.std()) or 1.0,
        )

    def trained(self, units: Arrays) -> Mask:
        """Whether each unit's own crop was among those that taught."""
        return np.isfinite(self._own(units))

    def usual(self, units: Arrays) -> NDArray:
        """The crop's mean; else what the user expects; else its relatives' mean, rescaled."""
        own = self._own(units)
        if np.isfinite(own).all():
            return own
        expected = np.where(np.isfinite(own), own, units["expected"])
        return np.where(np.isfinite(expected), expected, self.pooled(units))

    def scale(self, usual: NDArray) -> NDArray:
        return usual if self.spread is None else np.full(len(usual), self.spread)

    def pooled(self, units: Arrays) -> NDArray:
        """The yield that goes with `typical` features. NaN for a crop with no trained relative."""
        if not self.yields:
            return np.full(units.rows, np.nan)
        codes, crops = pd.factorize(units["crop"])
        in_sizes = [mean / _typical_size(crop) for crop, mean in self.yields.items()]
        return (self._shares(crops) @ in_sizes * [_typical_size(crop) for crop in crops])[codes]

    def typical(self, units: Arrays) -> NDArray[np.float32]:
        """For each unit, the features that are typical of its crop."""
        codes, crops = pd.factorize(units["crop"])
        return (self._shares(crops) @ self.features.to_numpy()).astype(np.float32)[codes]

    def _own(self, units: Arrays) -> NDArray:
        codes, crops = pd.factorize(units["crop"])
        return np.array([self.yields.get(crop, np.nan) for crop in crops], float)[codes]

    def _shares(self, crops: NDArray) -> NDArray:
        """For each of `crops`, how much each trained one counts toward what is typical of it."""
        trained, counts = np.array(list(self.counts), object), np.array(list(self.counts.values()))
        own = counts * np.equal.outer(crops, trained)
        kin = counts * np.equal.outer(_families(crops), _families(trained))
        with np.errstate(invalid="ignore"):
            shares = own + _KIN_DOUBT * kin / kin.sum(axis=1, keepdims=True)
        return shares / shares.sum(axis=1, keepdims=True)


def _families(crops: NDArray) -> NDArray:
    return np.array([crop_named(crop).family for crop in crops], object)


def _typical_size(crop: str) -> float:
    return crop_named(crop).typical_t_ha or 1.0
