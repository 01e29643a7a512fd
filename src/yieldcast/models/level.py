"""The level model: a unit's mean yield, from its features and its ground's history."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays
from yieldcast.features.examples import Examples, Mask
from yieldcast.features.history import history
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import BASE, Learner
from yieldcast.models.pattern import PatternModel
from yieldcast.skill.applicability import distinct_places, far_from, rough_places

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
    Its methods take examples that have the features of training, in their order.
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
        train: Mask,
        crops: CropMeans,
        pattern: PatternModel | None,
        learner: Learner,
    ) -> Self:
        units = examples.facts.at(train)
        trend = _count(units["season"]) >= _SEASONS_FOR_A_TREND
        model = cls(learner, crops, pattern, trend, distinct_places(units), {})
        start = model._start(examples, train, np.flatnonzero(train))
        relative = (units["observed"] - start.usual) / start.scale
        target = _within_reason(relative - start.offset)
        learner.fit(start.inputs, target, _weights(units), _fellows(units), start.names)
        model.neighbours = _neighbour_effects(units, target - learner.predict(start.inputs))
        return model

    def predict(self, examples: Examples, known: Mask, rows: NDArray) -> Level:
        """For `rows`, with the history that the `known` units give them."""
        start = self._start(examples, known, rows)
        learned = self.learner.predict(start.inputs) + self._nearby(examples.facts.at(rows))
        return Level(start.usual, start.scale, start.baseline, start.offset + learned)

    def explain(self, examples: Examples, rows: NDArray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The learner's inputs for `rows`, and SHAP values that add up to `Level.model`."""
        start, units = self._start(examples, examples.known, rows), examples.facts.at(rows)
        shares = self.learner.contributions(start.inputs)
        shares["history"] += start.standing
        shares[BASE] += start.kinship
        shares["neighbours"] = self._nearby(units)
        if self.pattern:
            names = examples.features.columns.tolist()
            carried = self.pattern.explain_between_fields(
                start.inputs[:, : len(names)], self.crops.typical(units), names
            )
            shares = shares + _CARRIES_OVER * carried.reindex(columns=shares.columns, fill_value=0)
        return pd.DataFrame(start.inputs, rows, start.names), shares.set_axis(rows)

    def is_far(self, units: Arrays) -> Mask:
        return far_from(self.places, rough_places(units))

    def knows_farm(self, units: Arrays) -> Mask:
        """Whether each unit's farm had a harvest to learn from in the unit's own season."""
        named = np.array([key in self.neighbours for key in _neighbourhoods(units)[1]], bool)
        return named & ~self.is_far(units)

    def _start(self, examples: Examples, known: Mask, rows: NDArray) -> "_Start":
        usual = self.crops.usual(examples.facts)
        scale = self.crops.scale(usual)
        past = history(examples, (examples.facts["observed"] - usual) / scale, known)
        units, usual, scale = examples.facts.at(rows), usual[rows], scale[rows]
        typical, names = self.crops.typical(units), examples.features.columns.tolist()
        departures = examples.matrix[rows] - typical
        # What the user expects of a new crop is a better start than its relatives are.
        told = ~np.isnan(units["expected"]) & ~self.crops.trained(units)
        kinship = np.where(told, 0, (self.crops.pooled(units) - usual) / scale)
        standing, carried = past.standing[rows], np.zeros(len(rows))
        if self.pattern:
            standing *= np.where(self.pattern.sees(departures, names), _HIDDEN_FROM_PATTERN, 1)
            carried = _CARRIES_OVER * self.pattern.between_fields(departures, typical, names)
        more = {name: values[rows] for name, values in past.features.items()}
        more |= {"trend": units["season"]} if self.trend else {}
        inputs = np.column_stack([departures, *more.values()]).astype(np.float32)
        offset = standing + kinship + carried
        return _Start(
            usual, scale, past.mean[rows], standing, kinship, offset, inputs, [*names, *more]
        )

    def _nearby(self, units: Arrays) -> NDArray:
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
    inputs: NDArray[np.float32]
    names: list[str]


def _weights(units: Arrays) -> NDArray:
    """A small field's mean is the less certain, in the imagery and in the log."""
    weights = np.nan_to_num(units["area_ha"] / (units["area_ha"] + _SMALL_HA), nan=1)
    return weights / weights.mean()


def _fellows(units: Arrays) -> NDArray:
    """Which units share their luck: those of a season, or within a lone season those of a farm."""
    return np.nan_to_num(units["season"]) if _count(units["season"]) > 1 else units["farm"]


def _count(seasons: NDArray) -> int:
    return len(np.unique(seasons[~np.isnan(seasons)]))


def _within_reason(target: NDArray) -> NDArray:
    """Records hold typing errors, which would otherwise steer a least-squares fit."""
    middle = np.median(target)
    reach = 3 * np.quantile(np.abs(target - middle), 0.68)
    return np.clip(target, middle - reach, middle + reach) if reach > 0 else target


def _neighbourhoods(units: Arrays) -> list[list[str]]:
    """Each unit's season; and its farm in that season, unless it has no farm."""
    seasons = [f"{season:g}" for season in units["season"].tolist()]
    farms = zip(seasons, units["farm"].tolist(), strict=True)
    return [seasons, [farm and f"{season}/{farm}" for season, farm in farms]]


def _neighbour_effects(units: Arrays, residuals: NDArray) -> dict[str, float]:
    effects: dict[str, float] = {}
    weights = _weights(units)
    for keys in _neighbourhoods(units):
        members, names = pd.factorize(np.array(keys, object))
        totals, counts = (np.bincount(members, part) for part in (weights * residuals, weights))
        effect = totals / (counts + _NEIGHBOUR_DOUBT)
        residuals = residuals - effect[members]
        effects |= dict(zip(names.tolist(), effect.tolist(), strict=True))
    effects.pop("", None)
    return effects
