"""Scoring the whole procedure, blending and calibration included, in an outer fold."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.models.blend import Blend
from yieldcast.models.trials import FoldPlan, HeldOut, Trials
from yieldcast.skill.intervals import Allowance, normal_reach
from yieldcast.skill.metrics import coverage, r2, scores
from yieldcast.skill.splits import strictest_hold_out


class Validation(NamedTuple):
    """The outer folds' results for the blended model and for the baseline alone."""

    model: HeldOut
    baseline: HeldOut

    def scores(self, interval: float) -> pd.DataFrame:
        """A row for each `forecast` (model, baseline) and `scale` (field, pixel, pattern)."""
        return pd.DataFrame(
            {"forecast": name, "scale": scale, **row}
            for name, held in self._asdict().items()
            for scale, row in _scores(held, normal_reach(interval)).items()
        )


def validate(trials: Trials, plan: FoldPlan, held: HeldOut, interval: float) -> Validation:
    """Blend and calibrate each fold of `held` by trials among the other folds only."""
    model, baseline, seasons = [], [], trials.examples.facts["season"]
    for fold in np.unique(plan.fold[held.units["unit"]]):
        tested, rest = held.of(plan.fold == fold), plan.without(fold)
        best, plain = _blends(trials, rest, interval)
        if len(rest.folds) == 1 and _has_new(tested.units["season"], seasons[rest.within]):
            best, plain = _for_a_new_season(best), _for_a_new_season(plain)
        model.append(best.apply(tested))
        baseline.append(plain.apply(tested))
    return Validation(HeldOut.stacked(model), HeldOut.stacked(baseline))


def _blends(trials: Trials, plan: FoldPlan, interval: float) -> tuple[Blend, Blend]:
    """The best blend and the plain baseline. A lone fold is split again to find them."""
    if len(plan.folds) == 1:
        units = trials.examples.units[plan.within]
        nameless = len(units) > 2 and (units[["farm", "field"]] == "").all(axis=None)
        hold_out = strictest_hold_out(units) or ("random" if nameless else None)
        if hold_out is None:
            return Blend.untested(), Blend.untested()
        plan = trials.plan(plan.within, hold_out)
    held = trials.out_of_fold(plan)
    return Blend.best(held, interval), Blend.weighing(held, 0, 0, interval)


def _has_new(seasons: NDArray, taught: NDArray) -> bool:
    return not np.isin(seasons[~np.isnan(seasons)], taught).all()


def _for_a_new_season(blend: Blend) -> Blend:
    """As a forecast from that one season would be widened."""
    return replace(
        blend, errors=replace(blend.errors, season=blend.errors.season + Allowance.SEASON**2)
    )


def _scores(held: HeldOut, reach: float) -> dict[str, dict[str, Any]]:
    def row(observed: NDArray, predicted: NDArray, sd: NDArray) -> dict[str, Any]:
        covered = coverage(observed, predicted - reach * sd, predicted + reach * sd)
        return {"count": len(observed), **scores(observed, predicted), "coverage": covered}

    units, pixels = held
    rows = {"field": row(units["observed"], units["predicted"], units["sd"])}
    if pixels.rows:
        rows["pixel"] = row(pixels["observed"], pixels["predicted"], pixels["sd"])
        given_the_mean = pixels["observed"] - pixels["departure"] + pixels["pattern"]
        rows["pattern"] = row(pixels["observed"], given_the_mean, pixels["pattern_sd"])
        rows["pattern"]["r2"] = r2(pixels["departure"], pixels["pattern"])
    return rows
