"""The level model: a unit's mean yield, from its features and its ground's history."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.examples import Examples
from yieldcast.features.history import history
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import BASE, Learner
from yieldcast.models.pattern import PatternModel
from yieldcast.skill.applicability import far_from, rough_places

_SEASONS_FOR_A_TREND = 5
_SMALL_HA = 1.0
_CARRIES_OVER = 0.8
"""How much of what holds within fields is taken to hold between them."""
_HIDDEN_FROM_PATTERN = 0.3
"""The share of a ground's standing that its canopy does not show again."""
_NEIGHBOUR_DOUBT = 1.0
"""Fields already cut this season speak for their neighbours as if beside this many usual ones."""


class Level(NamedTuple):
    """For each unit: `usual + scale * baseline` or `usual + scale * model` is its yield."""

    usual: NDArray
    scale: NDArray
    baseline: NDArray
    model: NDArray


@dataclass(eq=False)
class LevelModel:
    """Starts from what needs few fields to know, and lets a learner correct that.

    The start has the crop's mean, the ground's shrunk standing and, where pixels were logged, the
    pattern model's view: thousands of pixels say better than twenty fields what green is worth.
    """

    learner: Learner
    crops: CropMeans
    pattern: PatternModel | None
    trend: bool
    places: NDArray
    neighbours: dict[str, float]
    """What was left unexplained in each training season, and on each farm in it."""

    @classmethod
    def fit(
        cls,
        examples: Examples,
        train: NDArray[np.bool_],
        crops: CropMeans,
        pattern: PatternModel | None,
        learner: Learner,
    ) -> Self:
        units = examples.units[train]
        trend = units["season"].nunique() >= _SEASONS_FOR_A_TREND
        places = rough_places(units)
        places = np.unique(places[np.isfinite(places).all(axis=1)], axis=0)
        model = cls(learner, crops, pattern, trend, places, {})
        start = model._start(examples, train, np.flatnonzero(train))
        relative = (units["observed"].to_numpy() - start.usual) / start.scale
        target = _within_reason(relative - start.offset)
        learner.fit(start.table, target, _weights(units), _fellows(units))
        model.neighbours = _neighbour_effects(units, target - learner.predict(start.table))
        return model

    def predict(self, examples: Examples, known: NDArray[np.bool_], rows: NDArray) -> Level:
        """For `rows`, with the history that the `known` units give them."""
        start = self._start(examples, known, rows)
        learned = self.learner.predict(start.table) + self._nearby(examples.units.iloc[rows])
        return Level(start.usual, start.scale, start.baseline, start.offset + learned)

    def explain(self, examples: Examples, rows: NDArray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The learner's inputs for `rows`, and SHAP values that add up to `Level.model`."""
        start = self._start(examples, examples.known, rows)
        table = start.table.set_axis(rows)
        shares = self.learner.contributions(table)
        shares["history"] += start.standing
        shares[BASE] += start.kinship
        shares["neighbours"] = self._nearby(examples.units.iloc[rows])
        if self.pattern:
            carried = self.pattern.explain_between_fields(
                table[self.crops.features.columns], self.crops.typical(examples.units.iloc[rows])
            )
            shares[carried.columns] += _CARRIES_OVER * carried
        return table, shares

    def is_far(self, units: pd.DataFrame) -> NDArray[np.bool_]:
        return far_from(self.places, rough_places(units))

    def knows_farm(self, units: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether each unit's farm had a harvest to learn from in the unit's own season."""
        named = np.array([key in self.neighbours for key in _neighbourhoods(units)[1]], bool)
        return named & ~self.is_far(units)

    def _start(self, examples: Examples, known: NDArray[np.bool_], rows: NDArray) -> "_Start":
        usual = self.crops.usual(examples.units)
        scale = self.crops.scale(usual)
        past = history(examples, (examples.observed - usual) / scale, known)
        units = examples.units.iloc[rows]
        more = {name: values[rows] for name, values in past.features.items()}
        more |= {"trend": units["season"].to_numpy(float)} if self.trend else {}
        departures = self.crops.departures(examples.features.iloc[rows], units)
        # What the user expects of a new crop is a better start than its relatives are.
        told = units["expected"].notna() & ~units["crop"].isin(self.crops.yields)
        kinship = np.where(told, 0, (self.crops.pooled(units) - usual[rows]) / scale[rows])
        cells = np.column_stack([departures.to_numpy(), *more.values()]).astype(np.float32)
        table = pd.DataFrame(cells, columns=[*departures.columns.tolist(), *more], copy=False)
        standing, carried = past.standing[rows], np.zeros(len(rows))
        if self.pattern:
            seen = departures.reindex(columns=self.pattern.learner.columns_).notna().any(axis=1)
            standing = standing * np.where(seen, _HIDDEN_FROM_PATTERN, 1)
            carried = _CARRIES_OVER * self.pattern.between_fields(
                departures, self.crops.typical(units)
            )
        offset = standing + kinship + carried
        return _Start(usual[rows], scale[rows], past.mean[rows], standing, kinship, offset, table)

    def _nearby(self, units: pd.DataFrame) -> NDArray:
        effects = [
            [self.neighbours.get(key, 0.0) for key in keys] for keys in _neighbourhoods(units)
        ]
        return np.sum(effects, axis=0) * ~self.is_far(units)


class _Start(NamedTuple):
    """All that comes before the learner. `offset` sums its parts, in shares of `scale`."""

    usual: NDArray
    scale: NDArray
    baseline: NDArray
    standing: NDArray
    kinship: NDArray
    offset: NDArray
    table: pd.DataFrame


def _weights(units: pd.DataFrame) -> NDArray:
    """A small field's mean is the less certain, in the imagery and in the log."""
    weights = (units["area_ha"] / (units["area_ha"] + _SMALL_HA)).fillna(1).to_numpy()
    return weights / weights.mean()


def _fellows(units: pd.DataFrame) -> pd.Series:
    """Which units share their luck: those of a season, or within a lone season those of a farm."""
    return units["season"].fillna(0) if units["season"].nunique() > 1 else units["farm"]


def _within_reason(target: NDArray) -> NDArray:
    """Records hold typing errors, which would otherwise steer a least-squares fit."""
    middle = np.median(target)
    reach = 3 * np.quantile(np.abs(target - middle), 0.68)
    return np.clip(target, middle - reach, middle + reach) if reach > 0 else target


def _neighbourhoods(units: pd.DataFrame) -> list[list[str]]:
    """Each unit's season; and its farm in that season, unless it has no farm."""
    seasons = [f"{season:g}" for season in units["season"].to_numpy(float)]
    farms = zip(seasons, units["farm"].tolist(), strict=True)
    return [seasons, [farm and f"{season}/{farm}" for season, farm in farms]]


def _neighbour_effects(units: pd.DataFrame, residuals: NDArray) -> dict[str, float]:
    effects: dict[str, float] = {}
    weights = _weights(units)
    for keys in _neighbourhoods(units):
        names, members = np.unique(keys, return_inverse=True)
        totals, counts = (np.bincount(members, part) for part in (weights * residuals, weights))
        effect = totals / (counts + _NEIGHBOUR_DOUBT)
        residuals = residuals - effect[members]
        effects |= dict(zip(names.tolist(), effect.tolist(), strict=True))
    effects.pop("", None)
    return effects
