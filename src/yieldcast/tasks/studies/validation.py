"""What both pixel studies hold out, and the baselines that their scores stand beside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.names import fold
from yieldcast.models.learner import Settings
from yieldcast.models.recipe import LEARNER
from yieldcast.models.registry import learner_name
from yieldcast.skill.splits import FOLDS, Split, fold_numbers, groups_of, splits, strictest_hold_out

PUBLISHED, HELD_OUT = "published", "held out"
SPLITS = (PUBLISHED, HELD_OUT)
CROP_MEAN, FIELD_MEAN = "crop's mean", "field's mean"
BASELINES = (CROP_MEAN, FIELD_MEAN)


class HoldOut(NamedTuple):
    folds: list[Split]
    words: str
    """What is held out, to follow "with"."""


def grouped_hold_out(rows: pd.DataFrame, asked: str | None, folds: int, seed: int) -> HoldOut:
    """Folds of whole seasons, farms or fields: as asked, else the strictest there are enough of."""
    kind = fold(asked) if asked else strictest_hold_out(rows) or _any_with_two(rows)
    groups = groups_of(rows, kind)
    if (count := len(set(groups))) < 2:
        raise InputError(f"--hold-out {kind} needs at least two {kind}s, and there is {count}.")
    found = list(splits(fold_numbers(groups, folds, seed)))
    if (fewest := min(len(split.train) for split in found)) < FOLDS:
        raise InputError(
            f"Holding out the largest {kind} leaves only {fewest} of the rows to learn from. Add "
            "more, or choose another --hold-out."
        )
    what = "random rows" if kind == "random" else f"whole {kind}s"
    return HoldOut(found, f"{what} held out ({count:,} in {len(found)} folds)")


def hold_out_caveat(rows: pd.DataFrame, hold_out: HoldOut) -> list[str]:
    """A line for the report, where the held-out score is less strict than it could be."""
    if hold_out.words.startswith("random"):
        return [
            "Held-out groups: rows are held out at random, which flatters if they share fields. "
            "It takes two fields or seasons, which a table names with --field and --season."
        ]
    seasons = rows["season"].to_numpy()
    if any(np.isin(seasons[test], seasons[train]).any() for train, test in hold_out.folds):
        return [
            "A held-out season: both sides of the held-out split share a season, so its scores "
            "leave out the error of a new year."
        ]
    return []


def fields_of(rows: pd.DataFrame) -> NDArray[np.intp]:
    """Each row's field, or failing that its farm. Where neither is named, rows stand alone."""
    named = (rows[["farm", "field"]] != "").any(axis=None)
    return groups_of(rows, "field" if named else "random")


def tuning_groups(rows: pd.DataFrame) -> NDArray[np.intp] | None:
    """Whole fields for the folds of a search, where there are enough."""
    fields = fields_of(rows)
    return fields if len(set(fields)) > 1 else None


def baselines(rows: pd.DataFrame, split: Split) -> dict[str, NDArray]:
    """What each baseline predicts for the split's test rows."""
    observed, fields = rows["observed"].to_numpy(float), fields_of(rows)
    mean = observed[split.train].mean()
    own = pd.Series(observed[split.train]).groupby(fields[split.train]).mean()
    return {
        CROP_MEAN: np.full(len(split.test), mean),
        FIELD_MEAN: own.reindex(fields[split.test], fill_value=mean).to_numpy(),
    }


def chosen_learners(asked: Sequence[str], published: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(learner_name, asked or published)))


def at_most(rows: NDArray[np.intp], most: int | None, seed: int) -> NDArray[np.intp]:
    """A random sample of `rows`, in order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def describe(settings: Settings) -> str:
    pairs = (f"{name.removeprefix(LEARNER)}={value}" for name, value in sorted(settings.items()))
    return ", ".join(pairs) or "its defaults"


def _any_with_two(rows: pd.DataFrame) -> str:
    kinds = (kind for kind in ("season", "farm", "field") if groups_of(rows, kind).max() > 0)
    return next(kinds, "random")
