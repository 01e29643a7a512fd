"""The one splitter. It keeps whole seasons, farms or fields on one side.

Neighbouring pixels, and fields of one farm or season, share their soil, weather and errors. A
random split puts near copies of each test row in training, and so flatters any model.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import InputError

HOLD_OUTS = ("season", "farm", "field", "random")
FOLDS = 5
FEWEST_GROUPS = {"season": 2, "farm": 3, "field": 3}
"""Three are one to score, one to calibrate on and one to learn from. Two seasons are enough,
since the one that teaches can be split again by farm or field."""


class Split(NamedTuple):
    """Row positions on each side."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]


def fold_numbers(groups: ArrayLike, folds: int = FOLDS, seed: int = 0) -> NDArray[np.intp]:
    """Deal whole groups into folds of even size. The order of the rows makes no difference."""
    codes, names = pd.factorize(np.asarray(groups), sort=True)
    sizes = np.bincount(codes, minlength=len(names))
    shuffled = np.random.default_rng(seed).permutation(len(names))
    fold_of, filled = np.zeros(len(names), np.intp), [0] * min(folds, len(names))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[group]
    return fold_of[codes]


def splits(folds: ArrayLike) -> Iterator[Split]:
    """Hold out each fold in turn."""
    folds = np.asarray(folds)
    for fold in np.unique(folds):
        yield Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))


def groups_of(units: pd.DataFrame, hold_out: str) -> NDArray[np.intp]:
    """What stays together, for a table with the columns `season`, `farm` and `field`."""
    if hold_out not in HOLD_OUTS:
        raise InputError(f"Cannot hold out {hold_out!r}. Choose from {', '.join(HOLD_OUTS)}.")
    if hold_out == "random":
        return np.arange(len(units))
    columns = ["farm", "field"] if hold_out == "field" else [hold_out]
    return units.groupby(columns, dropna=False).ngroup().to_numpy()


def possible_hold_outs(units: pd.DataFrame) -> Iterator[str]:
    """Those that have groups enough, the strictest first: seasons, farms, fields."""
    for kind, fewest in FEWEST_GROUPS.items():
        if len(set(groups_of(units, kind))) >= fewest:
            yield kind


def strictest_hold_out(units: pd.DataFrame) -> str | None:
    return next(possible_hold_outs(units), None)
