"""Scoring the whole procedure, blending and calibration included, in an outer fold."""

from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from yieldcast.models.blend import Blend
from yieldcast.models.trials import HeldOut, Trials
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


def validate(trials: Trials, plan: pd.DataFrame, held: HeldOut, interval: float) -> Validation:
    """Blend and calibrate each fold of `held` by trials among the other folds only."""
    model, baseline = [], []
    for fold, units in held.units.groupby("fold"):
        pixels = None if held.pixels is None else held.pixels[held.pixels["unit"].isin(units.index)]
        tested = HeldOut(units, pixels)
        rest = plan[plan["fold"] != fold]
        best, plain = _blends(trials, rest, interval)
        taught = trials.examples.units["season"].to_numpy()[rest.index]
        if rest["fold"].nunique() == 1 and set(units["season"].dropna()) - set(taught):
            best, plain = _for_a_new_season(best), _for_a_new_season(plain)
        model.append(best.apply(tested))
        baseline.append(plain.apply(tested))
    return Validation(_joined(model), _joined(baseline))


def _blends(trials: Trials, plan: pd.DataFrame, interval: float) -> tuple[Blend, Blend]:
    if plan["fold"].nunique() == 1:
        units = trials.examples.units.loc[plan.index]
        nameless = len(units) > 2 and (units[["farm", "field"]] == "").all(axis=None)
        hold_out = strictest_hold_out(units) or ("random" if nameless else None)
        if hold_out is None:
            return Blend.untested(), Blend.untested()
        plan = trials.plan(trials.mask(plan.index), hold_out)
    held = trials.out_of_fold(plan)
    return Blend.best(held, interval), Blend.weighing(held, 0, 0, interval)


def _for_a_new_season(blend: Blend) -> Blend:
    """As a forecast from that one season would be widened."""
    return replace(
        blend, errors=replace(blend.errors, season=blend.errors.season + Allowance.SEASON**2)
    )


def _joined(folds: list[HeldOut]) -> HeldOut:
    pixels = [fold.pixels for fold in folds if fold.pixels is not None]
    units = pd.concat(fold.units for fold in folds).sort_index()
    return HeldOut(units, pd.concat(pixels).sort_index() if pixels else None)


def _scores(held: HeldOut, reach: float) -> dict[str, dict[str, Any]]:
    def row(observed: pd.Series, predicted: pd.Series, sd: pd.Series) -> dict[str, Any]:
        covered = coverage(observed, predicted - reach * sd, predicted + reach * sd)
        return {"count": len(observed), **scores(observed, predicted), "coverage": covered}

    units, pixels = held
    rows = {"field": row(units["observed"], units["predicted"], units["sd"])}
    if pixels is not None and len(pixels):
        rows["pixel"] = row(pixels["observed"], pixels["predicted"], pixels["sd"])
        given_the_mean = pixels["observed"] - pixels["departure"] + pixels["pattern"]
        rows["pattern"] = row(pixels["observed"], given_the_mean, pixels["pattern_sd"])
        rows["pattern"]["r2"] = r2(pixels["departure"].to_numpy(), pixels["pattern"].to_numpy())
    return rows
