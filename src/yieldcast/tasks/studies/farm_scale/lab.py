"""What the experiments share: their effort, their splits, and training that resumes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.journal import track
from yieldcast.features.patches import Cut, Patches, Subject, store_patches
from yieldcast.models.networks.training import Checkpoint, Schedule
from yieldcast.skill.splits import FOLDS, Split, fold_numbers, groups_of, splits
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.charts import Chart
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.validation import SPLITS

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Effort:
    epochs: int
    rate: float
    farm_pixels: int
    most_samples: float
    """For a network that sees images. Whole farms are drawn until there are this many."""
    fewest_scored: int = 100


EFFORTS = {
    "quick": Effort(20, 0.003, 24, 1000),
    "long": Effort(60, 0.002, 48, 10_000, 500),
    "full": Effort(150, 0.001, 100, math.inf, 2000),
}


class Skipped(Exception):
    """The data do not allow an experiment. The message says why."""


class Finding(NamedTuple):
    sentence: str
    parts: Sequence[str | Sheet | Chart]


class Trial(NamedTuple):
    """Row positions: those that teach, and those of the published and the held-out score."""

    train: NDArray[np.intp]
    random: NDArray[np.intp]
    held_out: NDArray[np.intp]

    @property
    def scored(self) -> NDArray[np.intp]:
        return np.concatenate([self.random, self.held_out])

    @property
    def splits(self) -> NDArray[np.str_]:
        """Which score each of `scored` counts in."""
        return np.repeat(SPLITS, [len(self.random), len(self.held_out)])


class Design(NamedTuple):
    hold_out: str
    groups: NDArray[np.intp]
    """What a model keeps together when it stops early."""
    trials: list[Trial]

    def run(self, name: str, predict: Callable[[Trial], NDArray]) -> pd.DataFrame:
        """`row, split, predicted`, where `predict` answers for a trial's scored rows."""
        results = []
        for trial in track(self.trials, name):
            columns = {"row": trial.scored, "split": trial.splits, "predicted": predict(trial)}
            results.append(pd.DataFrame(columns))
        return pd.concat(results, ignore_index=True)

    @property
    def held(self) -> str:
        return f"held-out {self.hold_out}s"


class Lab:
    def __init__(self, inputs: Inputs, options: StudyOptions, effort: Effort) -> None:
        if options.hold_out not in (None, "season", "farm", "field"):
            raise InputError(f"--hold-out {options.hold_out!r}: choose season, farm or field.")
        self.inputs, self.effort, self.seed = inputs, effort, options.seed
        self._hold_out = options.hold_out
        self.schedule = Schedule(effort.epochs, batch=16, rate=effort.rate)
        self.skipped: list[str] = []
        self.losses: dict[str, pd.DataFrame] = {}
        """The learning curve of each kind of network, from its first training."""

    def skip(self, experiment: str, reason: str) -> None:
        self.skipped.append(f"{experiment}: {reason}.")

    def design(self, units: pd.DataFrame) -> Design:
        """For a table with `farm, field, season`."""
        if len(units) < _FEWEST_ROWS:
            raise Skipped(f"it needs {_FEWEST_ROWS} examples, and there are {len(units)}")
        inner = _grouping(units)
        kind = self._hold_out or inner
        held = groups_of(units, kind)
        if len(set(held)) < (2 if kind == "season" else 3):
            raise Skipped(f"there are too few {kind}s to hold any out")
        trials: list[Trial] = []
        for number, split in enumerate(_in_turn(held, kind, self.seed)):
            rest = np.random.default_rng([self.seed, number]).permutation(split.train)
            random, train = np.split(rest, [len(rest) // FOLDS])
            if len(train) >= 2 and sum(len(t.held_out) for t in trials) < self.effort.fewest_scored:
                trials.append(Trial(np.sort(train), np.sort(random), split.test))
        if not trials:
            raise Skipped(f"holding out a {kind} leaves too little to learn from")
        return Design(kind, groups_of(units, inner), trials)

    def sample(self, units: pd.DataFrame) -> pd.DataFrame:
        """As many whole farms as the effort allows."""
        farms = groups_of(units, _grouping(units))
        order = np.random.default_rng(self.seed).permutation(farms.max(initial=-1) + 1)
        enough = np.searchsorted(np.bincount(farms)[order].cumsum(), self.effort.most_samples)
        return units[np.isin(farms, order[: max(enough + 1, FOLDS)])].reset_index(drop=True)

    def patches(self, units: pd.DataFrame, cut: Cut) -> Patches:
        """One for each row of a table with `fields` and `spring`."""
        assert self.inputs.imagery
        subjects = list(map(Subject, units["fields"], units["spring"]))
        return store_patches(self.inputs.imagery, self.inputs.store.cache("patches"), subjects, cut)

    def checkpoint(self, *data: object) -> Checkpoint:
        return Checkpoint(self.inputs.store.cache("networks"), digest(*data))

    def fit(self, kind: str, model: Any, X: pd.DataFrame, y: NDArray, groups: NDArray) -> Any:
        """Fit `model`. A network resumes where an earlier run of the same training stopped."""
        if hasattr(model, "checkpoint"):
            images = model.patches.keys if hasattr(model, "patches") else ()
            model.checkpoint = self.checkpoint(kind, X, y.tolist(), images)
        model.fit(X, y, groups=groups)
        if hasattr(model, "losses_"):
            self.losses.setdefault(kind, model.losses_)
        return model


def _grouping(units: pd.DataFrame) -> str:
    return "farm" if units["farm"].nunique() >= FOLDS else "field"


def _in_turn(groups: NDArray, kind: str, seed: int) -> list[Split]:
    """A season is taught by earlier ones alone, since later rows hold its yields as history."""
    if kind != "season":
        return list(splits(fold_numbers(groups, seed=seed)))
    latest = np.unique(groups)[::-1][:FOLDS]
    return [Split(np.flatnonzero(groups < at), np.flatnonzero(groups == at)) for at in latest]
