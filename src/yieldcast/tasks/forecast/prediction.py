"""Forecasting each target unit: its mean with the parts of its error, its flags, and why."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.flags import Flag, raised
from yieldcast.core.journal import notify
from yieldcast.core.shelf import Shelf
from yieldcast.features.canopy import level_names
from yieldcast.features.examples import Examples
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.forecaster import Forecaster
from yieldcast.skill.intervals import Allowance, Errors
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.looking import look_at_fields
from yieldcast.tasks.forecast.model import Model


class Predictions(NamedTuple):
    """Each table is indexed by the targets' rows in the evidence."""

    table: pd.DataFrame
    inputs: pd.DataFrame
    """What the level learner saw: each feature as a departure from the crop's usual."""
    contributions: pd.DataFrame
    outlooks: Shelf
    """Holds an Outlook under each row's `outlook` key."""


def predict(evidence: Evidence, model: Model) -> Predictions:
    as_of, shelf = evidence.inputs.as_of, evidence.inputs.store.cache("outlooks")
    rows = range(len(evidence.teachers), len(evidence.units))
    horizons = {row: evidence.units[row].window.horizon_on(as_of) for row in rows}
    rungs = {row: model.rung_for(horizon) for row, horizon in horizons.items()}
    seen = look_at_fields(evidence, model, rungs, shelf)
    alike = defaultdict(list)
    for row, horizon in horizons.items():
        alike[rungs[row], model.rung_reached(horizon)].append(row)
    parts = [
        _at_rung(evidence, model, rung, reached, seen.loc[own])
        for (rung, reached), own in (alike or {(None, None): []}).items()
    ]
    table, inputs, shares = (pd.concat(part).sort_index() for part in zip(*parts, strict=True))
    table["flags"] = _with_flags(table["flags"], seen["flags"].dropna())
    return Predictions(table.join(seen[["last_clear", "outlook"]]), inputs, shares.fillna(0), shelf)


def _at_rung(
    evidence: Evidence, model: Model, rung: int | None, reached: int | None, seen: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The rows of `seen`, as Predictions' three tables."""
    rows = seen.index.to_numpy(np.intp)
    table, inputs, shares = _unvalidated(evidence, rows), pd.DataFrame(), pd.DataFrame()
    if rung is not None and reached is not None:
        forecaster = model.rungs[rung].no_surer_than(model.rungs[reached])
        examples = _examples(evidence, forecaster, rung, seen["canopy"].dropna())
        taught = rows[np.isfinite(forecaster.level.crops.pooled(examples.facts.at(rows)))]
        if len(taught):
            blind = seen["last_clear"][taught].isna().to_numpy() & _sees(forecaster)
            learned = _by_scale(forecaster, forecaster.predict(examples, taught, blind), evidence)
            table = pd.concat([table.drop(taught), learned.assign(rung=rung)])
            inputs, shares = forecaster.explain(examples, taught)
    return table, inputs, shares


def _with_flags(flags: pd.Series, more: pd.Series) -> list[list[Flag]]:
    return [[*own, *more.get(row, ())] for row, own in flags.items()]


def _sees(forecaster: Forecaster) -> bool:
    return any("@" in name for name in forecaster.level.crops.features)


def _examples(
    evidence: Evidence, forecaster: Forecaster, rung: int, canopies: pd.Series
) -> Examples:
    """Teachers stand in these examples only for the history that they give."""
    features = evidence.context.features(rung)
    if evidence.inputs.imagery:
        canopy = pd.DataFrame(canopies.tolist(), canopies.index, level_names(rung))
        features = features.join(canopy)
    lacking = [
        name
        for name in forecaster.level.crops.features
        if name not in features and " = " not in name
    ]
    if lacking:
        names = ", ".join(dict.fromkeys(name.partition("@")[0] for name in lacking))
        notify("Model", f"it learned from what this project lacks, and takes as usual: {names}.")
    return Examples(evidence.table, features, evidence.lineage.earlier)


def _by_scale(forecaster: Forecaster, table: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Allow for the scales that no held-out yield could test."""
    is_field = np.array([bool(evidence.units[row].field) for row in table.index])
    mapped = np.array([evidence.units[row].boundary is not None for row in table.index])
    finer = is_field & (forecaster.skill.units["field"] == "").all()
    unverified = finer | (mapped & (forecaster.pattern is None))
    return table.assign(
        sd_field=np.hypot(table["sd_field"], finer * Allowance.FINER_SCALE * table["scale"]),
        flags=[
            [*flags, *raised({Flag.UNVERIFIED_SCALE: marked})]
            for flags, marked in zip(table["flags"], unverified, strict=True)
        ],
    )


def _unvalidated(evidence: Evidence, rows: NDArray) -> pd.DataFrame:
    """With nothing to test on: what the user expects, else the few harvests' mean, else nothing."""
    units, errors = evidence.table.iloc[rows], Errors.unvalidated()
    examples = Examples(evidence.table, evidence.table[[]], evidence.lineage.earlier)
    means = CropMeans.of(examples, examples.known)
    usual = units["expected"].fillna(pd.Series(means.usual(examples.facts)[rows], units.index))
    table = pd.DataFrame(dict.fromkeys(["usual", "scale", "baseline", "predicted"], usual))
    for part in ("season", "farm", "field", "inner_pixel", "edge_pixel"):
        table[f"sd_{part}"] = usual * getattr(errors, part) ** 0.5
    new = (units["crop"] != "") & ~units["crop"].isin(means.yields) & bool(means.yields)
    flags = [raised({Flag.UNVALIDATED: True, Flag.NEW_CROP: is_new}) for is_new in new]
    return table.assign(flags=flags, rung=np.nan)
