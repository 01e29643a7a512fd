"""Training a forecaster: fit, blend, calibrate and score, each on what it may see."""

from functools import partial

import numpy as np

from yieldcast.core.errors import InputError
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.features.examples import Examples
from yieldcast.models.blend import Blend
from yieldcast.models.forecaster import Forecaster, Skill
from yieldcast.models.registry import learner_name, make_learner
from yieldcast.models.trials import FoldPlan, HeldOut, Learners, Trials
from yieldcast.models.validation import validate
from yieldcast.skill.applicability import Domain
from yieldcast.skill.intervals import Errors
from yieldcast.skill.splits import groups_of, possible_hold_outs

FEWEST_UNITS = 3


def train(
    examples: Examples, settings: ForecastSettings, hold_out: str | None = None
) -> Forecaster | None:
    """None if too little is known to test anything on."""
    known, units = examples.known, examples.units[examples.known]
    if len(units) < FEWEST_UNITS:
        return None
    if hold_out and len(set(groups_of(units, hold_out))) < 2:
        raise InputError(f"Cannot hold out a {hold_out}: every measured yield is of the same one.")
    trials = Trials(examples, _learners(examples, settings), settings.seed)
    # A farm that changes crop each season has no season that another could forecast.
    for kind in [hold_out] if hold_out else possible_hold_outs(units):
        plan = trials.plan(known, kind)
        held = trials.out_of_fold(plan)
        if held.units.rows:
            return _forecaster(trials, plan, held, kind, settings)
    return None


def _forecaster(
    trials: Trials, plan: FoldPlan, held: HeldOut, hold_out: str, settings: ForecastSettings
) -> Forecaster:
    examples, known = trials.examples, trials.examples.known
    level, blend = trials.fit(known), Blend.best(held, settings.interval)
    skill = _skill(trials, plan, held, hold_out, settings.interval)
    if skill.loses_to_baseline:  # The weight looked good on the folds that chose it, and no others.
        blend = Blend.weighing(
            held, blend.level_weight / 2, blend.pattern_weight, settings.interval
        )
    departures = examples.matrix[known] - level.crops.typical(examples.facts.at(known))
    return Forecaster(
        level,
        blend,
        Blend.weighing(held, 0, 0, settings.interval).errors,
        _familiar(trials, blend, settings.interval) if hold_out == "farm" else blend.errors,
        Domain.of(departures, plan.fold[known]),
        skill,
    )


def _learners(examples: Examples, settings: ForecastSettings) -> Learners:
    """On imagery's pattern, trees add a hundredth to R2 for ten times the work at every horizon."""
    make = partial(make_learner, settings.learner, settings.seed)
    imagery = examples.pixels is not None and not examples.pixels.raw
    linear = imagery and learner_name(settings.learner) == "default"
    return Learners(make, partial(make, trees=False) if linear else make)


def _familiar(trials: Trials, blend: Blend, interval: float) -> Errors:
    held = trials.out_of_fold(trials.plan(trials.examples.known, "field"))
    return Blend.weighing(held, blend.level_weight, blend.pattern_weight, interval).errors


def _skill(trials: Trials, plan: FoldPlan, held: HeldOut, hold_out: str, interval: float) -> Skill:
    units, checked = trials.examples.units, validate(trials, plan, held, interval)
    model, baseline = checked.model.units, checked.baseline.units
    tested = units.iloc[model["unit"]][["farm", "field", "season", "crop", "observed"]].assign(
        predicted=model["predicted"], sd=model["sd"], baseline=baseline["predicted"]
    )
    return Skill(
        hold_out,
        len(np.unique(plan.group[plan.within])),
        sorted(units["season"][plan.within].dropna().unique().tolist()),
        checked.scores(interval),
        tested.sort_index(),
    )
