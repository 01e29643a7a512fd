"""Held-out trials: every fit sees only its training side, history and crop means included."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays
from yieldcast.features.examples import Examples, Mask
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import Learner
from yieldcast.models.level import LevelModel
from yieldcast.models.pattern import PatternModel
from yieldcast.skill.splits import fold_numbers, groups_of

LEFT_OUT = -1


class Learners(NamedTuple):
    """Makers of a fresh learner for each of the two parts."""

    level: Callable[[], Learner]
    pattern: Callable[[], Learner]


class FoldPlan(NamedTuple):
    """Each unit's group and fold; LEFT_OUT for one that takes no part."""

    group: NDArray[np.intp]
    fold: NDArray[np.intp]

    @property
    def within(self) -> Mask:
        return self.fold != LEFT_OUT

    @property
    def folds(self) -> NDArray[np.intp]:
        return np.unique(self.fold[self.within])

    def without(self, fold: int) -> "FoldPlan":
        return FoldPlan(self.group, np.where(self.fold == fold, LEFT_OUT, self.fold))


class HeldOut(NamedTuple):
    """Predictions before blending. `baseline`, `model` and `truth` are in shares of the scale.

    `unit` is a row in the examples.
    """

    units: Arrays
    """`unit, season, farm, observed, truth` and a Level; out of fold, `group` too."""
    pixels: Arrays
    """`unit, at_edge, observed, departure`; and of that departure, `baseline, model, truth`."""

    @classmethod
    def stacked(cls, parts: list["HeldOut"]) -> "HeldOut":
        units, pixels = zip(*parts, strict=True)
        return cls(Arrays.stacked(units), Arrays.stacked([p for p in pixels if p] or [Arrays()]))

    def of(self, units: Mask) -> "HeldOut":
        return HeldOut(*(part and part.at(units[part["unit"]]) for part in self))

    def by_pixel(self, values: NDArray) -> NDArray:
        """A value for each unit, handed to each of its pixels."""
        by_row = np.empty(self.units["unit"].max(initial=0) + 1)
        by_row[self.units["unit"]] = values
        return by_row[self.pixels["unit"]]


@dataclass(eq=False)
class Trials:
    """Fits on parts of the examples. Each is made once, though nested folds ask for it twice."""

    examples: Examples
    learners: Learners
    seed: int
    _made: dict[bytes, HeldOut] = field(default_factory=dict)

    def fit(self, train: Mask) -> LevelModel:
        examples, pattern = self.examples, None
        crops = CropMeans.of(examples, train)
        if examples.pixels and len((pixels := examples.pixels.of(train, train)).unit):
            usual = crops.usual(examples.facts)
            pattern = PatternModel.fit(pixels, usual, crops.scale(usual), self.learners.pattern())
        return LevelModel.fit(examples, train, crops, pattern, self.learners.level())

    def plan(self, within: Mask, hold_out: str) -> FoldPlan:
        plan = FoldPlan(*np.full((2, len(within)), LEFT_OUT))
        plan.group[within] = groups_of(self.examples.units[within], hold_out)
        plan.fold[within] = fold_numbers(plan.group[within], seed=self.seed)
        return plan

    def out_of_fold(self, plan: FoldPlan) -> HeldOut:
        """Each of the plan's folds as predicted from its other folds.

        A unit whose crop has no relative on the training side gets no forecast, and is left out.
        """
        units, pixels = HeldOut.stacked(
            [self._rest(plan.without(fold).within).of(plan.fold == fold) for fold in plan.folds]
        )
        return HeldOut(units.assign(group=plan.group[units["unit"]]), pixels)

    def _rest(self, train: Mask) -> HeldOut:
        """Every known unit outside `train`, and its pixels, as predicted from `train`."""
        key = train.tobytes()
        if key not in self._made:
            model = self.fit(train)
            units = self._units(model, train)
            self._made[key] = HeldOut(units, self._pixels(model.pattern, train, units))
        return self._made[key]

    def _units(self, model: LevelModel, train: Mask) -> Arrays:
        rows = np.flatnonzero(self.examples.known & ~train)
        level = model.predict(self.examples, train, rows)
        facts = {name: self.examples.facts[name][rows] for name in ("season", "farm", "observed")}
        truth = (facts["observed"] - level.usual) / level.scale
        units = Arrays(unit=rows, truth=truth, **facts, **level._asdict())
        return units.at(np.isfinite(level.model))

    def _pixels(self, pattern: PatternModel | None, train: Mask, units: Arrays) -> Arrays:
        scale = np.full(len(train), np.nan)
        scale[units["unit"]] = units["scale"]
        pixels = self.examples.pixels and self.examples.pixels.of(~np.isnan(scale), train)
        if not (pixels and len(pixels.unit)):
            return Arrays()
        baseline, departure = pixels.centred(pixels.history), pixels.centred(pixels.observed)
        return Arrays(
            unit=pixels.unit,
            at_edge=pixels.at_edge,
            observed=pixels.observed,
            departure=departure,
            truth=departure / scale[pixels.unit],
            baseline=baseline,
            model=pattern.predict(pixels) if pattern else baseline,
        )
