"""The forecaster for one horizon: level and pattern, blended with the baseline, with intervals."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays
from yieldcast.core.flags import Flag
from yieldcast.features.examples import Examples, Pixels
from yieldcast.models.blend import Blend, mix
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import BASE
from yieldcast.models.level import LevelModel
from yieldcast.models.pattern import PatternModel
from yieldcast.models.registry import learner_state, restore_learner
from yieldcast.skill.applicability import Domain
from yieldcast.skill.intervals import ENOUGH_GROUPS, Allowance, Errors

_NO_SAY = 0.1
"""Below this weight, the model has in effect given way to the baseline."""


@dataclass(eq=False)
class Skill:
    """How a forecaster did on what was held out from it."""

    hold_out: str
    groups: int
    seasons: list[float]
    scores: pd.DataFrame
    units: pd.DataFrame
    """Each held-out unit: `farm, field, season, crop, observed, predicted, sd, baseline`."""

    @property
    def mean_errors(self) -> pd.Series:
        """The MAE of field means, for the `model` and the `baseline`."""
        return self.scores[self.scores["scale"] == "field"].set_index("forecast")["mae"]

    @property
    def loses_to_baseline(self) -> bool:
        return self.mean_errors["model"] > self.mean_errors["baseline"]

    @property
    def same_season(self) -> bool:
        """Whether a season stood on both sides, so that its own error is left out."""
        return self.hold_out != "season"


class Within(NamedTuple):
    """All that maps a field's pixels, and small enough to send to a worker with each field."""

    pattern: PatternModel | None
    weight: float

    def departures(self, pixels: Pixels) -> NDArray:
        """Each pixel's departure from its unit's mean, in shares of `scale`."""
        baseline = pixels.centred(pixels.history)
        learned = self.pattern.predict(pixels) if self.pattern else baseline
        return mix(baseline, learned, self.weight)

    def explain(self, pixels: Pixels, subject_of: Callable[[str], str] = str) -> pd.DataFrame:
        """SHAP values that add up to `departures`, summed by each feature's subject."""
        if self.pattern is None:
            return pd.DataFrame({subject_of("history"): pixels.centred(pixels.history)})
        named = np.array([subject_of(name) for name in self.pattern.learner.columns_], object)
        places, subjects = pd.factorize(named)
        shares = self.pattern.contributions(pixels) @ (np.eye(len(subjects))[places] * self.weight)
        shares[:, places[-1]] += (1 - self.weight) * pixels.history
        return pd.DataFrame(pixels.centred(shares), columns=subjects, copy=False)


@dataclass(eq=False)
class Forecaster:
    level: LevelModel
    blend: Blend
    baseline_errors: Errors
    familiar_errors: Errors
    """For a field on a farm that taught this season: with fields held out, where farms were."""
    domain: Domain
    skill: Skill

    @property
    def pattern(self) -> PatternModel | None:
        return self.level.pattern

    @property
    def within(self) -> Within:
        return Within(self.pattern, self.blend.pattern_weight)

    @property
    def notes(self) -> set[str]:
        """What its learners say of their fits, such as how they sampled."""
        within = self.pattern.learner.note_ if self.pattern else ""
        return {self.level.learner.note_, within} - {""}

    def no_surer_than(self, other: "Forecaster") -> "Forecaster":
        """With the other's intervals, if those are the wider."""
        if other.blend.errors.unit <= self.blend.errors.unit:
            return self
        blend = replace(self.blend, errors=other.blend.errors)
        return replace(self, blend=blend, familiar_errors=other.familiar_errors)

    def predict(
        self, examples: Examples, rows: NDArray, unseen: NDArray[np.bool_] | bool = False
    ) -> pd.DataFrame:
        """For `rows`: `usual, scale, baseline, predicted`, the parts of the error, and `flags`.

        `unseen` marks the rows with no imagery, which can claim only the baseline's accuracy.
        """
        examples = examples.with_features(self.level.crops.features.columns)
        units = examples.facts.at(rows)
        level = self.level.predict(examples, examples.known, rows)
        blended = mix(level.baseline, level.model, self.blend.level_weight)
        marks = self._marks(examples.matrix[rows], units)
        variances = self._variances(units, marks, unseen)
        flags = np.array(marks.columns)
        return pd.DataFrame(
            {
                "usual": level.usual,
                "scale": level.scale,
                "baseline": level.usual + level.scale * level.baseline,
                "predicted": level.usual + level.scale * blended,
                **{f"sd_{name}": level.scale * part**0.5 for name, part in variances.items()},
                "flags": [list(flags[marked]) for marked in marks.to_numpy()],
            },
            rows,
        )

    def explain(self, examples: Examples, rows: NDArray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The learner's inputs, and SHAP values in the yield's unit that add up to `predicted`."""
        examples = examples.with_features(self.level.crops.features.columns)
        level = self.level.predict(examples, examples.known, rows)
        table, shares = self.level.explain(examples, rows)
        shares = shares * self.blend.level_weight
        shares["history"] += (1 - self.blend.level_weight) * level.baseline
        shares = shares.mul(level.scale, axis=0)
        shares[BASE] += level.usual
        return table, shares

    def _marks(self, features: NDArray, units: Arrays) -> pd.DataFrame:
        skill, far = self.skill, self.level.is_far(units)
        trained = self.level.crops.trained(units)
        untested = trained & ~np.isin(units["crop"], skill.units["crop"].unique())
        seen_season = np.isin(units["season"], skill.seasons) | np.isnan(units["season"])
        departures = features - self.level.crops.typical(units)
        return pd.DataFrame(
            {
                Flag.UNLIKE_TRAINING: self.domain.unlike(departures) | far,
                Flag.NEW_CROP: ~trained,
                Flag.BASELINE: self.blend.level_weight < _NO_SAY,
                Flag.NO_SKILL: self.blend.level_weight >= _NO_SAY and skill.loses_to_baseline,
                Flag.ONE_SEASON: (len(skill.seasons) == 1) | (untested & (not skill.same_season)),
                Flag.SAME_SEASON: seen_season & ~far & (skill.same_season and bool(skill.seasons)),
                Flag.FEW_GROUPS: skill.groups < ENOUGH_GROUPS,
            }
        )

    def _variances(
        self, units: Arrays, marks: pd.DataFrame, unseen: NDArray[np.bool_] | bool
    ) -> dict[str, NDArray]:
        blind = max(self.baseline_errors, self.blend.errors, key=lambda errors: errors.unit)
        options = [asdict(errors) for errors in (self.blend.errors, self.familiar_errors, blind)]
        choice = np.where(unseen, 2, self.level.knows_farm(units))
        parts = {
            name: np.array([option[name] for option in options])[choice]
            for name in ("season", "farm", "field", "inner_pixel", "edge_pixel")
        }
        if self.level.trend:
            # Held-out seasons lay among the others. Beyond them a line errs 4/n in place of 1/n.
            beyond = units["season"] > max(self.skill.seasons)
            parts["season"] *= 1 + beyond * 3 / len(self.skill.seasons)
        untried = marks[Flag.ONE_SEASON] | (self.skill.same_season and bool(self.skill.seasons))
        parts["season"] += Allowance.SEASON**2 * (untried & ~marks[Flag.SAME_SEASON]).to_numpy()
        strange = marks[Flag.UNLIKE_TRAINING] | marks[Flag.NEW_CROP]
        parts["season"] += Allowance.UNLIKE**2 * strange.to_numpy()
        return parts

    def state(self) -> dict[str, Any]:
        return {
            "level": {
                **vars(self.level),
                "learner": learner_state(self.level.learner),
                "crops": vars(self.level.crops),
                "pattern": self.pattern and [learner_state(self.pattern.learner), self.pattern.raw],
            },
            "blend": asdict(self.blend),
            "baseline_errors": asdict(self.baseline_errors),
            "familiar_errors": asdict(self.familiar_errors),
            "domain": self.domain._asdict(),
            "skill": vars(self.skill),
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        level, pattern, blend = state["level"], state["level"]["pattern"], state["blend"]
        parts = {
            "learner": restore_learner(level["learner"]),
            "crops": CropMeans(**level["crops"]),
            "pattern": pattern and PatternModel(restore_learner(pattern[0]), pattern[1]),
        }
        return cls(
            LevelModel(**level | parts),
            Blend(**blend | {"errors": Errors(**blend["errors"])}),
            Errors(**state["baseline_errors"]),
            Errors(**state["familiar_errors"]),
            Domain(**state["domain"]),
            Skill(**state["skill"]),
        )
