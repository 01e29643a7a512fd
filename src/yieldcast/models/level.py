"""The level model: a unit's mean yield, from its features and its ground's history."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.features.examples import Examples
from yieldcast.features.history import History, history
from yieldcast.models.learner import Learner

_SEASONS_FOR_A_TREND = 5
_NEIGHBOUR_DOUBT = 2.0
"""Fields already cut this season speak for their neighbours as if beside this many usual ones."""


@dataclass(frozen=True)
class CropMeans:
    """Each crop's mean in training. Yields are modelled as departures from it, in its scale."""

    means: dict[str, float]
    spread: float | None
    """The scale for a table's target that can be negative, whose mean says nothing of size."""

    @classmethod
    def of(cls, units: pd.DataFrame) -> Self:
        observed = units["observed"]
        means = observed.groupby(units["crop"]).mean()
        like_a_yield = (observed < 0).mean() < 0.01 and (means > 0).all()
        return cls(means.to_dict(), None if like_a_yield else float(observed.std()) or 1.0)

    def usual(self, units: pd.DataFrame) -> NDArray:
        """For a crop with no mean: what the user expects, else its relatives' mean, rescaled."""
        codes, crops = pd.factorize(units["crop"])
        own = np.array([self.means.get(crop, np.nan) for crop in crops])[codes]
        borrowed = np.array([self._borrowed(crop) for crop in crops])[codes]
        expected = units["expected"].to_numpy(float)
        return np.where(np.isfinite(own), own, np.where(np.isfinite(expected), expected, borrowed))

    def scale(self, usual: NDArray) -> NDArray:
        return usual if self.spread is None else np.full(len(usual), self.spread)

    def relatives(self, crop: str) -> list[str]:
        """The trained crops that may stand in for `crop`."""
        return [name for name in self.means if crop_named(name).family == crop_named(crop).family]

    def _borrowed(self, crop: str) -> float:
        typical = crop_named(crop).typical_t_ha
        ratios = [self.means[n] / (crop_named(n).typical_t_ha or 1) for n in self.relatives(crop)]
        return float(typical * np.mean(ratios)) if typical and ratios else np.nan


class Level(NamedTuple):
    """For each unit: `usual + scale * baseline` or `usual + scale * model` is its yield."""

    usual: NDArray
    scale: NDArray
    baseline: NDArray
    model: NDArray


@dataclass(eq=False)
class LevelModel:
    """Starts from the ground's shrunk standing, and lets a learner correct it."""

    learner: Learner
    crops: CropMeans
    typical: pd.DataFrame
    """Each crop's mean canopy features, as a thin lupin canopy is not a poor wheat one."""
    trend: bool
    neighbours: dict[str, float]
    """What was left unexplained in each training season, and on each farm in it."""

    @classmethod
    def fit(cls, examples: Examples, train: NDArray[np.bool_], learner: Learner) -> Self:
        units = examples.units[train]
        crops = CropMeans.of(units)
        trend = units["season"].nunique() >= _SEASONS_FOR_A_TREND
        fitted = cls(learner, crops, _typical(examples.features[train], units["crop"]), trend, {})
        _, _, relative = fitted._relative(examples)
        past = history(examples, relative, train)
        table = fitted.table(examples, past)[train]
        target = _within_reason((relative - past.standing)[train])
        learner.fit(table, target, groups=units["season"].fillna(0))
        fitted.neighbours = _neighbour_effects(units, target - learner.predict(table))
        return fitted

    def predict(self, examples: Examples, known: NDArray[np.bool_], rows: NDArray) -> Level:
        """For `rows`, with the history that the `known` units give them."""
        usual, scale, relative = self._relative(examples)
        past = history(examples, relative, known)
        learned = self.learner.predict(self.table(examples, past).iloc[rows])
        model = past.standing[rows] + learned + self._from_neighbours(examples.units.iloc[rows])
        return Level(usual[rows], scale[rows], past.mean[rows], model)

    def explain(self, examples: Examples, rows: NDArray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The learner's inputs for `rows`, and SHAP values that add up to `Level.model`."""
        past = history(examples, self._relative(examples)[2], examples.known)
        table = self.table(examples, past).iloc[rows]
        shares = self.learner.contributions(table)
        shares["history"] += past.standing[rows]
        shares["neighbours"] = self._from_neighbours(examples.units.iloc[rows])
        return table, shares

    def table(self, examples: Examples, past: History) -> pd.DataFrame:
        units = examples.units
        table = pd.concat(
            [self.departures(examples.features, units["crop"]), past.features], axis=1
        )
        return table.assign(trend=units["season"].to_numpy(float)) if self.trend else table

    def departures(self, features: pd.DataFrame, crops: pd.Series) -> pd.DataFrame:
        """Features less what is typical of each row's crop, or of its relatives."""
        codes, names = pd.factorize(crops)
        typical = [
            self.typical.loc[[n] if n in self.typical.index else self.crops.relatives(n)].mean()
            for n in names
        ]
        table = features.reindex(columns=self.typical.columns).to_numpy(np.float32)
        departures = table - np.array(typical, np.float32).reshape(len(names), -1)[codes]
        return pd.DataFrame(departures, columns=self.typical.columns)

    def _relative(self, examples: Examples) -> tuple[NDArray, NDArray, NDArray]:
        usual = self.crops.usual(examples.units)
        scale = self.crops.scale(usual)
        return usual, scale, (examples.observed - usual) / scale

    def _from_neighbours(self, units: pd.DataFrame) -> NDArray:
        effects = [keys.map(self.neighbours).fillna(0) for keys in _neighbourhoods(units)]
        return np.sum(effects, axis=0)


def _typical(features: pd.DataFrame, crops: pd.Series) -> pd.DataFrame:
    """Each crop's means, drawn toward those of all crops as if by one more field."""
    by_crop = features.groupby(crops)
    return (by_crop.sum() + features.mean()) / (by_crop.count() + 1)


def _within_reason(target: NDArray) -> NDArray:
    """Records hold typing errors, which would otherwise steer a least-squares fit."""
    middle = np.median(target)
    reach = 3 * np.quantile(np.abs(target - middle), 0.68)
    return np.clip(target, middle - reach, middle + reach) if reach > 0 else target


def _neighbourhoods(units: pd.DataFrame) -> list[pd.Series]:
    seasons = units["season"].astype(float).astype("str").fillna("")
    return [seasons, seasons + "/" + units["farm"]]


def _neighbour_effects(units: pd.DataFrame, residuals: NDArray) -> dict[str, float]:
    effects: dict[str, float] = {}
    left = pd.Series(residuals, units.index)
    for keys in _neighbourhoods(units):
        groups = left.groupby(keys)
        effect = groups.sum() / (groups.size() + _NEIGHBOUR_DOUBT)
        left = left - keys.map(effect)
        effects |= effect.to_dict()
    return effects
