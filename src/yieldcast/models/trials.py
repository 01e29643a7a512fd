"""Held-out trials: every fit sees only its training side, history and crop means included."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.examples import Examples
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import Learner
from yieldcast.models.level import Level, LevelModel
from yieldcast.models.pattern import PatternModel
from yieldcast.skill.splits import fold_numbers, groups_of, strictest_hold_out

Mask = NDArray[np.bool_]


class Learners(NamedTuple):
    """Makers of a fresh learner for each of the two parts."""

    level: Callable[[], Learner]
    pattern: Callable[[], Learner]


class HeldOut(NamedTuple):
    """Predictions before blending. Units are indexed by their row in the examples."""

    units: pd.DataFrame
    """`season, farm, observed, group, fold`, and the columns of a Level."""
    pixels: pd.DataFrame | None
    """`unit, at_edge, observed`; and as departures, `departure` (observed), `baseline, model`."""


@dataclass(eq=False)
class Trials:
    """Fits on parts of the examples. Each is made once, though nested folds ask for it twice."""

    examples: Examples
    learners: Learners
    seed: int
    _made: dict[bytes, HeldOut] = field(default_factory=dict)

    def fit(self, train: Mask) -> LevelModel:
        examples, pattern = self.examples, None
        crops = CropMeans.of(examples.units[train], examples.features[train])
        if examples.pixels and len((pixels := examples.pixels.of(train)).unit):
            scale = crops.scale(crops.usual(examples.units))
            pattern = PatternModel.fit(pixels, scale, train, self.learners.pattern())
        return LevelModel.fit(examples, train, crops, pattern, self.learners.level())

    def plan(self, within: Mask, hold_out: str | None = None) -> pd.DataFrame | None:
        """Each unit's `group` and `fold`, by the strictest split unless one is named."""
        units = self.examples.units[within]
        hold_out = hold_out or strictest_hold_out(units)
        if hold_out is None:
            return None
        groups = groups_of(units, hold_out)
        folds = fold_numbers(groups, seed=self.seed)
        return pd.DataFrame({"group": groups, "fold": folds}, np.flatnonzero(within))

    def mask(self, rows: pd.Index) -> Mask:
        return np.isin(np.arange(len(self.examples.units)), rows)

    def out_of_fold(self, plan: pd.DataFrame) -> HeldOut:
        """Each of the plan's folds as predicted from its other folds.

        A unit whose crop has no relative on the training side gets no forecast, and is left out.
        """
        units, pixels = [], []
        for fold, rows in plan.groupby("fold"):
            rest = self._rest(self.mask(plan.index[plan["fold"] != fold]))
            tested = rest.units.loc[rows.index].join(rows).dropna(subset=["usual", "model"])
            units.append(tested)
            if rest.pixels is not None:
                pixels.append(rest.pixels[rest.pixels["unit"].isin(tested.index)])
        return HeldOut(pd.concat(units), pd.concat(pixels, ignore_index=True) if pixels else None)

    def _rest(self, train: Mask) -> HeldOut:
        """Every known unit outside `train`, as predicted from it."""
        key = train.tobytes()
        if key not in self._made:
            test = self.examples.known & ~train
            level = self.fit(train)
            rows = np.flatnonzero(test)
            predicted = dict(
                zip(Level._fields, level.predict(self.examples, train, rows), strict=True)
            )
            units = self.examples.units.iloc[rows][["season", "farm", "observed"]]
            self._made[key] = HeldOut(
                units.assign(**predicted), self._pixels(level.pattern, train, test)
            )
        return self._made[key]

    def _pixels(self, pattern: PatternModel | None, train: Mask, test: Mask) -> pd.DataFrame | None:
        if self.examples.pixels is None:
            return None
        pixels = self.examples.pixels.of(test)
        if not len(pixels.unit):
            return None
        baseline = pixels.centred(pixels.history(train))
        return pd.DataFrame(
            {
                "unit": pixels.unit,
                "at_edge": pixels.at_edge,
                "observed": pixels.observed,
                "departure": pixels.centred(pixels.observed),
                "baseline": baseline,
                "model": pattern.predict(pixels, train) if pattern else baseline,
            }
        )
