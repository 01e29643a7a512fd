"""skill.json: how the model did on held-out data, for programs to read."""

import json
from typing import Any

import pandas as pd

from yieldcast.core.seasons import Window
from yieldcast.tasks.forecast.model import Model


def skill_json(model: Model, rung: int | None, window: Window | None = None) -> bytes:
    """The scores at `rung`, and through the season if `window` can date its horizons."""
    facts: dict[str, Any] = {
        "learner": model.learner,
        "interval": model.interval,
        "simulated": model.simulated,
        "validated": rung is not None,
    }
    if rung is not None:
        forecaster = model.rungs[rung]
        skill, blend = forecaster.skill, forecaster.blend
        facts |= {
            "hold_out": skill.hold_out,
            "held_out_groups": int(skill.groups),
            "same_season_on_both_sides": skill.same_season,
            "training_seasons": [int(s) if s % 1 == 0 else s for s in skill.seasons],
            "model_weight": {"field": blend.level_weight, "pattern": blend.pattern_weight},
            **_nested(skill.scores),
        }
    if rung is not None and window:
        facts["horizon"] = rung
        facts["through_the_season"] = [
            {"horizon": h, "date": str(window.day_at(h)), **_nested(model.rungs[h].skill.scores)}
            for h in sorted(model.rungs, reverse=True)
        ]
    return json.dumps(facts, indent=1).encode()


def _nested(scores: pd.DataFrame) -> dict[str, Any]:
    """By forecast, scale and score, with null where a score is undefined."""
    nested: dict[str, Any] = {}
    for row in json.loads(scores.round(4).to_json(orient="records")):
        forecast, scale = row.pop("forecast"), row.pop("scale")
        nested.setdefault(forecast, {})[scale] = row
    return nested
