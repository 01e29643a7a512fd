"""Looking at every field that is to be forecast, and saying what clouds or settings hid."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.flags import Flag, raised
from yieldcast.core.journal import notify
from yieldcast.core.shelf import Shelf
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.outlook import Outlook, OutlookJob, look
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inputs import Inputs
from yieldcast.weather.quantities import day_number

_STALE_DAYS = 30
_DAYS_NEVER_ALL_CLOUDY = 6
_HARVEST_TIME = 30
"""In the season's last days, a missing view is of ripe crop or stubble, and matters little."""


def look_at_fields(
    evidence: Evidence, model: Model, rungs: Mapping[int, int | None], shelf: Shelf
) -> pd.DataFrame:
    """Put an Outlook on the shelf for each row of `rungs` that has a boundary.

    Returns what is small enough to hold for all rows at once: the `outlook`'s key, its `canopy`,
    the day on which it was `last_clear`, and the `flags` that its imagery calls for.
    """
    inputs, keys, jobs = evidence.inputs, {}, {}
    evidence.fetch(list(rungs))
    model_keys = {rung: model.rung_key(rung) or inputs.as_of for rung in set(rungs.values())}
    for row, rung in rungs.items():
        if field := evidence.units[row].boundary:
            keys[row] = digest(evidence.key(row, field, inputs.as_of), model_keys[rung])
            jobs[keys[row]] = partial(_job, evidence, model, row, rung)
    shelf.fill(jobs, look, "Mapping fields")
    rows = {
        row: (key, *_in_brief(Outlook(**shelf.get(key)), evidence.units[row], inputs))
        for row, key in keys.items()
    }
    columns = ["outlook", "canopy", "last_clear", "flags"]
    seen = pd.DataFrame.from_dict(rows, "index", columns=columns).reindex(list(rungs))
    if seen["last_clear"].isna().all():
        _tell_of_no_view([evidence.units[row] for row in keys], inputs)
    return seen.astype({"outlook": "str", "last_clear": float})


def _job(evidence: Evidence, model: Model, row: int, rung: int | None) -> OutlookJob:
    unit, as_of = evidence.units[row], evidence.inputs.as_of
    assert unit.boundary is not None
    field = evidence.sighting_job(row, unit.boundary, None)
    if rung is None:
        return OutlookJob(field, unit.window, unit.window.horizon_on(as_of), as_of, None)
    return OutlookJob(field, unit.window, rung, as_of, model.rungs[rung].within)


def _in_brief(seen: Outlook, unit: Unit, inputs: Inputs) -> tuple[np.ndarray, float, list[Flag]]:
    if not len(seen.days):
        return seen.canopy, np.nan, raised({Flag.NO_CLEAR_SCENE: inputs.imagery})
    now = day_number(min(inputs.as_of, unit.window.day_at(_HARVEST_TIME)))
    stale = now - seen.days[-1] > _STALE_DAYS
    flags = raised({Flag.CLOUDY: stale, Flag.FIELD_LEVEL: not seen.per_pixel})
    return seen.canopy, seen.days[-1], flags


def _tell_of_no_view(units: list[Unit], inputs: Inputs) -> None:
    """One field may be under cloud. If every field is, in every scene, the settings are wrong."""
    imagery, settings = inputs.imagery, inputs.project.imagery
    if not (imagery and settings and units):
        return
    days = len({day for u in units if u.boundary for day in imagery.days(u.boundary, u.window)})
    if settings.bands and days >= _DAYS_NEVER_ALL_CLOUDY:
        raise InputError(
            f"{settings.source}: none of its {days} days shows any field clearly. Check the order "
            "of `bands` under [imagery]: a band taken for a mask hides everything."
        )
    what = f"none of its {days} days clearly shows" if days else "no scene covers"
    notify("Imagery", f"{what} a field to be forecast, this season.")
