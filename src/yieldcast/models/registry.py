"""The learners by name. None is imported until it is asked for."""

import importlib
from typing import TYPE_CHECKING, Any

from yieldcast.core.errors import InputError, StoreError
from yieldcast.core.names import fold

if TYPE_CHECKING:
    from yieldcast.models.learner import Learner

LEARNERS = {
    "default": "default.DefaultLearner",
    "decision-tree": "forest.TreeLearner",
    "random-forest": "forest.ForestLearner",
    "xgboost": "boosting.XGBoostLearner",
    "svr": "smooth.SvrLearner",
    "knn": "smooth.NeighboursLearner",
    "mlp": "smooth.PerceptronLearner",
    "dense": "networks.dense.DenseLearner",
}
"""Each learner's class, within `yieldcast.models`."""


def learner_name(spelling: str) -> str:
    """The learner's usual name, from one such as "Random_Forest"."""
    for name in LEARNERS:
        if fold(name) == fold(spelling):
            return name
    raise InputError(f"{spelling!r} is not a learner. Choose from {', '.join(LEARNERS)}.")


def make_learner(name: str, seed: int = 0, **settings: Any) -> "Learner":
    """An unfitted learner, with its own defaults for whatever `settings` leaves out."""
    module, _, kind = LEARNERS[learner_name(name)].rpartition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), kind)(seed=seed, **settings)


def learner_state(learner: "Learner") -> dict[str, Any]:
    """A fitted learner as values that `core.packing` can store, with no pickle."""
    path = f"{type(learner).__module__}.{type(learner).__name__}"
    name = next((name for name, known in LEARNERS.items() if path.endswith(known)), None)
    if name is None:
        raise TypeError(f"{path} is not among the named learners, so it cannot be saved")
    return {"learner": name, "settings": learner.get_params(deep=False), "state": learner.state()}


def restore_learner(state: dict[str, Any]) -> "Learner":
    """The fitted learner that `learner_state` described."""
    if state["learner"] not in LEARNERS:
        raise StoreError(f"This release has no learner {state['learner']!r}. Upgrade yieldcast.")
    return make_learner(state["learner"], **state["settings"]).restore(state["state"])
