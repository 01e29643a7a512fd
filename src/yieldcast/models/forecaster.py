"""The forecaster for one horizon: level and pattern, blended with the baseline, with intervals."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.flags import Flag
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.features.canopy import EDGE_FEATURES
from yieldcast.features.examples import Examples, Pixels
from yieldcast.models.blend import Blend, mix
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.learner import BASE
from yieldcast.models.level import LevelModel
from yieldcast.models.pattern import PatternModel
from yieldcast.models.registry import learner_name, learner_state, make_learner, restore_learner
from yieldcast.models.trials import Learners, Trials
from yieldcast.models.validation import validate
from yieldcast.skill.applicability import Domain
from yieldcast.skill.intervals import ENOUGH_GROUPS, Allowance, Errors
from yieldcast.skill.splits import strictest_hold_out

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
    def same_season(self) -> bool:
        """Whether a season stood on both sides, so that its own error is left out."""
        return self.hold_out != "season"


@dataclass(eq=False)
class Forecaster:
    level: LevelModel
    blend: Blend
    baseline_errors: Errors
    domain: Domain
    skill: Skill

    @property
    def pattern(self) -> PatternModel | None:
        return self.level.pattern

    def predict(
        self, examples: Examples, rows: NDArray, unseen: NDArray | None = None
    ) -> pd.DataFrame:
        """`usual, scale, baseline, predicted`, each error part, and `flags` (lists), for `rows`.

        `unseen` marks the rows with no imagery, which can claim only the baseline's accuracy.
        """
        units = examples.units.iloc[rows]
        level = self.level.predict(examples, examples.known, rows)
        blended = mix(level.baseline, level.model, self.blend.level_weight)
        marks = self._marks(examples.features.iloc[rows], units)
        variances = self._variances(marks, np.zeros(len(rows), bool) if unseen is None else unseen)
        flags = np.array(marks.columns)
        return pd.DataFrame(
            {
                "usual": level.usual,
                "scale": level.scale,
                "baseline": level.usual + level.scale * level.baseline,
                "predicted": level.usual + level.scale * blended,
                **{f"sd_{part}": level.scale * v**0.5 for part, v in variances.items()},
                "flags": [list(flags[marked]) for marked in marks.to_numpy()],
            },
            units.index,
        )

    def explain(self, examples: Examples, rows: NDArray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The learner's inputs, and SHAP values in the yield's unit that add up to `predicted`."""
        level = self.level.predict(examples, examples.known, rows)
        table, shares = self.level.explain(examples, rows)
        shares = shares * self.blend.level_weight
        shares["history"] += (1 - self.blend.level_weight) * level.baseline
        shares = shares.mul(level.scale, axis=0)
        shares[BASE] += level.usual
        return table, shares

    def departures(self, pixels: Pixels) -> NDArray:
        """Each pixel's departure from its unit's mean, in shares of `scale`."""
        baseline = pixels.centred(pixels.history())
        learned = self.pattern.predict(pixels, None) if self.pattern else baseline
        return mix(baseline, learned, self.blend.pattern_weight)

    def explain_departures(self, pixels: Pixels) -> pd.DataFrame:
        """SHAP values that add up to `departures`."""
        baseline = pixels.centred(pixels.history())
        if self.pattern is None:
            return pd.DataFrame({"history": baseline})
        shares = self.pattern.explain(pixels) * self.blend.pattern_weight
        shares["history"] += (1 - self.blend.pattern_weight) * baseline
        return shares

    def _marks(self, features: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
        skill = self.skill
        seen_season = units["season"].isin(skill.seasons) | units["season"].isna()
        departures = self.level.crops.departures(features, units)
        return pd.DataFrame(
            {
                Flag.UNLIKE_TRAINING: self.domain.unlike(departures, _places(units)),
                Flag.NEW_CROP: ~units["crop"].isin(self.level.crops.yields).to_numpy(),
                Flag.BASELINE: self.blend.level_weight < _NO_SAY,
                Flag.ONE_SEASON: len(skill.seasons) == 1,
                Flag.SAME_SEASON: skill.same_season & seen_season.to_numpy() & bool(skill.seasons),
                Flag.FEW_GROUPS: skill.groups < ENOUGH_GROUPS,
            }
        )

    def _variances(self, marks: pd.DataFrame, unseen: NDArray) -> dict[str, NDArray]:
        errors = self.blend.errors
        wider = max(self.baseline_errors, errors, key=lambda option: option.unit)
        parts = {
            part: np.where(unseen, getattr(wider, part), getattr(errors, part))
            for part in ("season", "farm", "field")
        }
        if self.skill.same_season and self.skill.seasons:
            parts["season"] += Allowance.SEASON**2 * ~marks[Flag.SAME_SEASON].to_numpy()
        strange = marks[Flag.UNLIKE_TRAINING] | marks[Flag.NEW_CROP]
        parts["season"] += Allowance.UNLIKE**2 * strange.to_numpy()
        return parts

    def state(self) -> dict[str, Any]:
        return {
            "level": {
                **vars(self.level),
                "learner": learner_state(self.level.learner),
                "crops": vars(self.level.crops),
                "pattern": self.pattern and learner_state(self.pattern.learner),
            },
            "blend": asdict(self.blend),
            "baseline_errors": asdict(self.baseline_errors),
            "domain": self.domain._asdict(),
            "skill": vars(self.skill),
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        level, blend = state["level"], state["blend"]
        parts = {
            "learner": restore_learner(level["learner"]),
            "crops": CropMeans(**level["crops"]),
            "pattern": level["pattern"] and PatternModel(restore_learner(level["pattern"])),
        }
        return cls(
            LevelModel(**level | parts),
            Blend(**blend | {"errors": Errors(**blend["errors"])}),
            Errors(**state["baseline_errors"]),
            Domain(**state["domain"]),
            Skill(**state["skill"]),
        )


def train(
    examples: Examples, settings: ForecastSettings, hold_out: str | None = None
) -> Forecaster | None:
    """Fit, blend, calibrate and score. None if too little is known to test anything on."""
    known = examples.known
    trials = Trials(examples, _learners(examples, settings), settings.seed)
    hold_out = hold_out or strictest_hold_out(examples.units[known])
    plan = trials.plan(known, hold_out) if known.sum() >= 3 else None
    if plan is None or hold_out is None:
        return None
    if plan["fold"].nunique() < 2:
        raise InputError(f"Cannot hold out a {hold_out}: every measured yield is of the same one.")
    held = trials.out_of_fold(plan)
    if held.units.empty:
        return None
    level = trials.fit(known)
    units = examples.units[known]
    departures = level.crops.departures(examples.features[known], units)
    checked = validate(trials, plan, held, settings.interval)
    tested = units[["farm", "field", "season", "crop"]].join(
        checked.model.units[["observed", "predicted", "sd"]], how="inner"
    )
    return Forecaster(
        level,
        Blend.best(held, settings.interval),
        Blend.weighing(held, 0, 0, settings.interval).errors,
        Domain.of(departures, _places(units), plan["fold"].to_numpy()),
        Skill(
            hold_out,
            plan["group"].nunique(),
            sorted(units["season"].dropna().unique().tolist()),
            checked.scores(settings.interval),
            tested.assign(baseline=checked.baseline.units["predicted"]),
        ),
    )


def _learners(examples: Examples, settings: ForecastSettings) -> Learners:
    """On imagery's pattern, trees add a hundredth to R2 for ten times the work at every horizon."""
    make = partial(make_learner, settings.learner, settings.seed)
    imagery = examples.pixels is not None and EDGE_FEATURES[0] in examples.pixels.features
    linear = imagery and learner_name(settings.learner) == "default"
    return Learners(make, partial(make, trees=False) if linear else make)


def _places(units: pd.DataFrame) -> NDArray:
    return units[["lon", "lat"]].to_numpy(float)
