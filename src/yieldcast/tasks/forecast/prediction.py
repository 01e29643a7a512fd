"""Forecasting each target unit: its mean with the parts of its error, its flags, and why."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.flags import Flag
from yieldcast.core.journal import notify
from yieldcast.core.shelf import Shelf
from yieldcast.features.canopy import level_names
from yieldcast.features.examples import Examples
from yieldcast.models.crop_means import CropMeans
from yieldcast.models.forecaster import Forecaster
from yieldcast.skill.intervals import Allowance, Errors
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.outlook import Look, look
from yieldcast.weather.quantities import day_number

_STALE_DAYS = 30
_DAYS_NEVER_ALL_CLOUDY = 6
_HARVEST_TIME = 30
"""In the season's last days, a missing view is of ripe crop or stubble, and matters little."""


class Predictions(NamedTuple):
    """Each table is indexed by the targets' rows in the evidence."""

    table: pd.DataFrame
    inputs: pd.DataFrame
    """What the level learner saw: each feature as a departure from the crop's usual."""
    contributions: pd.DataFrame
    outlooks: Shelf
    """Holds an Outlook under each row's `outlook` key."""


def predict(evidence: Evidence, model: Model) -> Predictions:
    rows = range(len(evidence.teachers), len(evidence.units))
    evidence.fetch(rows)
    as_of = evidence.inputs.as_of
    by_rung: dict[int | None, list[int]] = defaultdict(list, {} if rows else {None: []})
    for row in rows:
        by_rung[model.rung_for(evidence.units[row].window.horizon_on(as_of))].append(row)
    shelf = evidence.inputs.store.cache("outlooks")
    keys = _look_at_fields(evidence, model, by_rung, shelf)
    parts = [
        _at_rung(evidence, model, r, own, _glances(own, keys, shelf)) for r, own in by_rung.items()
    ]
    table, inputs, shares = (pd.concat(part).sort_index() for part in zip(*parts, strict=True))
    _check_sight(evidence, table)
    return Predictions(
        table.assign(outlook=pd.Series(keys, dtype="str")), inputs, shares.fillna(0), shelf
    )


def _check_sight(evidence: Evidence, table: pd.DataFrame) -> None:
    """One field may be under cloud. If every field is, in every scene, the settings are wrong."""
    imagery, settings = evidence.inputs.imagery, evidence.inputs.project.imagery
    units = [evidence.units[row] for row in table.index]
    drawn = [(unit.boundary, unit.window) for unit in units if unit.boundary]
    if not (imagery and settings and drawn) or table["last_clear"].notna().any():
        return
    days = len({day for pair in drawn for day in imagery.days(*pair)})
    if settings.bands and days >= _DAYS_NEVER_ALL_CLOUDY:
        raise InputError(
            f"{settings.source}: none of its {days} days shows any field clearly. Check the order "
            "of `bands` under [imagery]: a band taken for a mask hides everything."
        )
    what = f"none of its {days} days clearly shows" if days else "no scene covers"
    notify("Imagery", f"{what} a field to be forecast, this season.")


def _look_at_fields(
    evidence: Evidence, model: Model, by_rung: dict[int | None, list[int]], shelf: Shelf
) -> dict[int, str]:
    as_of, keys, jobs = evidence.inputs.as_of, {}, {}

    def job(row: int, rung: int | None) -> Look:
        unit = evidence.units[row]
        assert unit.boundary is not None
        horizon = unit.window.horizon_on(as_of) if rung is None else rung
        within = None if rung is None else model.rungs[rung].within
        return Look(evidence.survey(row, unit.boundary, None), unit.window, horizon, as_of, within)

    for rung, rows in by_rung.items():
        lens = model.rung_key(rung) or as_of
        for row in rows:
            if field := evidence.units[row].boundary:
                keys[row] = digest(evidence.key(row, field, as_of), lens)
                jobs[keys[row]] = partial(job, row, rung)
    shelf.fill(jobs, look, "Mapping fields")
    return keys


def _glances(rows: Sequence[int], keys: dict[int, str], shelf: Shelf) -> pd.DataFrame:
    """Of each row's outlook, what is small enough to hold for every field at once."""
    glances = {}
    for row in rows:
        if row in keys:
            seen = shelf.get(keys[row])
            last_clear = seen["days"][-1] if len(seen["days"]) else np.nan
            glances[row] = (seen["canopy"], last_clear, seen["per_pixel"])
    columns = ["canopy", "last_clear", "per_pixel"]
    return pd.DataFrame.from_dict(glances, "index", columns=columns).reindex(rows)


def _at_rung(
    evidence: Evidence, model: Model, rung: int | None, rows: list[int], glances: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    table, inputs, shares = _unvalidated(evidence, rows), pd.DataFrame(), pd.DataFrame()
    if rung is not None:
        forecaster = model.rungs[rung]
        examples = _examples(evidence, forecaster, rung, glances["canopy"].dropna())
        taught = np.array(rows)[np.isfinite(forecaster.level.crops.pooled(examples.facts))[rows]]
        if len(taught):
            blind = glances["last_clear"][taught].isna().to_numpy() & _sees(forecaster)
            learned = _by_scale(forecaster, forecaster.predict(examples, taught, blind), evidence)
            table = pd.concat([table.drop(taught), learned.assign(rung=rung)]).loc[rows]
            inputs, shares = forecaster.explain(examples, taught)
    table["last_clear"] = glances["last_clear"]
    table["flags"] = [
        [*flags, *_imagery_flags(evidence, row, glance.last_clear, glance.per_pixel)]
        for row, flags, glance in zip(rows, table["flags"], glances.itertuples(), strict=True)
    ]
    return table, inputs, shares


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
            [*flags, *[Flag.UNVERIFIED_SCALE] * int(marked)]
            for flags, marked in zip(table["flags"], unverified, strict=True)
        ],
    )


def _unvalidated(evidence: Evidence, rows: list[int]) -> pd.DataFrame:
    """With nothing to test on: what the user expects, else the few harvests' mean, else nothing."""
    units, errors = evidence.table.iloc[rows], Errors.unvalidated()
    examples = Examples(evidence.table, evidence.table[[]], evidence.lineage.earlier)
    means = CropMeans.of(examples, examples.known)
    usual = units["expected"].fillna(pd.Series(means.usual(examples.facts)[rows], units.index))
    table = pd.DataFrame(dict.fromkeys(["usual", "scale", "baseline", "predicted"], usual))
    for part in ("season", "farm", "field", "inner_pixel", "edge_pixel"):
        table[f"sd_{part}"] = usual * getattr(errors, part) ** 0.5
    flags = [
        [
            Flag.UNVALIDATED,
            *[Flag.NEW_CROP] * bool(crop and means.yields and crop not in means.yields),
        ]
        for crop in units["crop"]
    ]
    return table.assign(flags=flags, rung=np.nan)


def _imagery_flags(evidence: Evidence, row: int, last_clear: float, per_pixel: bool) -> list[Flag]:
    unit, inputs = evidence.units[row], evidence.inputs
    if not (inputs.imagery and unit.boundary):
        return []
    if np.isnan(last_clear):
        return [Flag.NO_CLEAR_SCENE]
    now = day_number(min(inputs.as_of, unit.window.day_at(_HARVEST_TIME)))
    return [Flag.CLOUDY] * bool(now - last_clear > _STALE_DAYS) + [Flag.FIELD_LEVEL] * (
        not per_pixel
    )
