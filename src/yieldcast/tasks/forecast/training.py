"""Training a forecaster for each horizon. One whose lesson has not changed comes from the store."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from yieldcast.core.digest import digest
from yieldcast.core.journal import notify
from yieldcast.core.settings.forecast import ForecastSettings
from yieldcast.features.canopy import STEPS
from yieldcast.features.examples import Examples
from yieldcast.models.fitting import train
from yieldcast.models.forecaster import Forecaster
from yieldcast.models.registry import learner_name
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.model import Model
from yieldcast.tasks.forecast.unit import Unit

_MOST_EXACT_RUNGS = 6


def ladder(evidence: Evidence, learner: str, targets: Sequence[Unit] = ()) -> list[int]:
    """The calendar's steps, and the very horizons at which `targets` now stand."""
    inputs = evidence.inputs
    if not (inputs.imagery or inputs.weather):
        return [0]  # Nothing changes through the season.
    teachers = [evidence.units[row] for row in evidence.teachers]
    longest = max((unit.window.horizon_on(unit.window.start) for unit in teachers), default=0)
    now = Counter(unit.window.horizon_on(inputs.as_of) for unit in targets)
    exact = [horizon for horizon, _ in now.most_common(_MOST_EXACT_RUNGS)]
    # The other learners are far slower to fit, so they get every third step.
    steps = list(STEPS if learner_name(learner) == "default" else STEPS[::-3][::-1])
    steps = [step for step in steps if step < longest]
    if not inputs.weather:  # Before the first scene, one forecaster is as good as another.
        evidence.fetch(evidence.teachers)
        steps = steps[max(sum(step > evidence.first_view for step in steps) - 1, 0) :]
    return sorted({*steps, *(horizon for horizon in exact if horizon < longest)}, reverse=True)


def train_model(
    evidence: Evidence,
    horizons: Iterable[int],
    settings: ForecastSettings,
    hold_out: str | None = None,
) -> Model:
    evidence.fetch(evidence.teachers)
    keys = {h: digest(evidence.lesson_key(h), settings, hold_out) for h in horizons}
    shelf = evidence.inputs.store.cache("forecasters")
    jobs = {key: partial(evidence.lesson, horizon) for horizon, key in keys.items()}
    shelf.fill(jobs, partial(_trained, settings, hold_out), "Training and testing")
    states = {horizon: shelf.get(key) for horizon, key in keys.items()}
    rungs = {horizon: Forecaster.restore(state) for horizon, state in states.items() if state}
    for note in sorted({note for rung in rungs.values() for note in rung.notes}):
        notify(settings.learner, note)
    return Model(
        rungs,
        settings.learner,
        settings.interval,
        max(filter(None, (unit.known_on for unit in evidence.units)), default=None),
        evidence.inputs.project.simulated,
    )


def _trained(settings: ForecastSettings, hold_out: str | None, lesson: Examples) -> dict[str, Any]:
    forecaster = train(lesson, settings, hold_out)
    return forecaster.state() if forecaster else {}
