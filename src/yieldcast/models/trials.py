"""Held-out trials: every fit sees only its training side, history and crop means included."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.features.examples import Examples
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import Learner
from yieldcast.models.level import LevelModel
from yieldcast.models.pattern import PatternModel
from yieldcast.skill.splits import fold_numbers, groups_of

Mask = NDArray[np.bool_]
Columns = dict[str, NDArray]


class Learners(NamedTuple):
    """Makers of a fresh learner for each of the two parts."""

    level: Callable[[], Learner]
    pattern: Callable[[], Learner]


class HeldOut(NamedTuple):
    """Predictions before blending. `baseline`, `model` and `truth` are in shares of the scale."""

    units: pd.DataFrame
    """By their row in the examples: `season, farm, group, fold, observed, truth` and a Level."""
    pixels: pd.DataFrame | None
    """`unit, at_edge, observed, departure`; and of that departure, `baseline, model, truth`."""

    def owners(self) -> NDArray[np.intp]:
        """Each pixel's position in `units`."""
        assert self.pixels is not None
        return self.units.index.get_indexer(self.pixels["unit"])


@dataclass(eq=False)
class Trials:
    """Fits on parts of the examples. Each is made once, though nested folds ask for it twice."""

    examples: Examples
    learners: Learners
    seed: int
    _made: dict[bytes, tuple[Columns, Columns]] = field(default_factory=dict)

    def fit(self, train: Mask) -> LevelModel:
        examples, pattern = self.examples, None
        crops = CropMeans.of(examples.units[train], examples.features[train])
        if examples.pixels and len((pixels := examples.pixels.of(train)).unit):
            usual = crops.usual(examples.units)
            pattern = PatternModel.fit(
                pixels, usual, crops.scale(usual), train, self.learners.pattern()
            )
        return LevelModel.fit(examples, train, crops, pattern, self.learners.level())

    def plan(self, within: Mask, hold_out: str) -> pd.DataFrame:
        """The `group` and `fold` of each unit `within`."""
        groups = groups_of(self.examples.units[within], hold_out)
        folds = fold_numbers(groups, seed=self.seed)
        return pd.DataFrame({"group": groups, "fold": folds}, np.flatnonzero(within))

    def mask(self, rows: ArrayLike) -> Mask:
        return np.isin(np.arange(len(self.examples.units)), rows)

    def out_of_fold(self, plan: pd.DataFrame) -> HeldOut:
        """Each of the plan's folds as predicted from its other folds.

        A unit whose crop has no relative on the training side gets no forecast, and is left out.
        """
        fold_of = np.full(len(self.examples.units), -1)
        fold_of[plan.index] = plan["fold"]
        units, pixels = [], []
        for fold in np.unique(plan["fold"]):
            all_units, all_pixels = self._rest((fold_of >= 0) & (fold_of != fold))
            units.append(_where(all_units, fold_of[all_units["unit"]] == fold))
            if all_pixels:
                pixels.append(_where(all_pixels, fold_of[all_pixels["unit"]] == fold))
        table = _table(units).set_index("unit")
        about = [self.examples.units[["season", "farm"]], plan]
        table = pd.concat([table, *(part.loc[table.index] for part in about)], axis=1)
        return HeldOut(table, _table(pixels) if pixels else None)

    def _rest(self, train: Mask) -> tuple[Columns, Columns]:
        """Every known unit outside `train`, and its pixels, as predicted from `train`."""
        key = train.tobytes()
        if key not in self._made:
            model, rows = self.fit(train), np.flatnonzero(self.examples.known & ~train)
            level, observed = (
                model.predict(self.examples, train, rows),
                self.examples.observed[rows],
            )
            truth = (observed - level.usual) / level.scale
            units = {"unit": rows, "observed": observed, "truth": truth, **level._asdict()}
            units = _where(units, np.isfinite(level.model))
            self._made[key] = units, self._pixels(model.pattern, train, units)
        return self._made[key]

    def _pixels(self, pattern: PatternModel | None, train: Mask, units: Columns) -> Columns:
        pixels = self.examples.pixels and self.examples.pixels.of(self.mask(units["unit"]))
        if not (pixels and len(pixels.unit)):
            return {}
        baseline, departure = pixels.centred(pixels.history(train)), pixels.centred(pixels.observed)
        return {
            "unit": pixels.unit,
            "at_edge": pixels.at_edge,
            "observed": pixels.observed,
            "departure": departure,
            "truth": departure / units["scale"][np.searchsorted(units["unit"], pixels.unit)],
            "baseline": baseline,
            "model": pattern.predict(pixels, train) if pattern else baseline,
        }


def _where(columns: Columns, keep: Mask) -> Columns:
    return {name: values[keep] for name, values in columns.items()}


def _table(parts: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
