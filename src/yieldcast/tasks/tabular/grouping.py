"""Rows as examples. Many rows of one field and season are its pixels; otherwise each is a unit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.examples import Examples, Pixels
from yieldcast.features.history import same_name_links
from yieldcast.tasks.tabular.rows import Rows

_ROWS_THAT_ARE_PIXELS = 5


@dataclass(frozen=True, eq=False)
class Grouping:
    rows: Rows
    as_pixels: bool
    unit: NDArray[np.intp]
    """Each row's unit. A field-season's measured rows and its others are two."""

    @classmethod
    def of(cls, rows: Rows, as_pixels: bool | None = None) -> "Grouping":
        """`as_pixels` is for a saved model, which must see rows as it did in training."""
        who = rows.who
        keys = [who["farm"], who["field"], who["season"], who["crop"], who["observed"].isna()]
        unit = who.groupby(keys, dropna=False).ngroup().to_numpy()
        if as_pixels is None:
            named = (who["field"] != "").all()
            as_pixels = bool(named and np.median(np.bincount(unit)) >= _ROWS_THAT_ARE_PIXELS)
        return cls(rows, as_pixels, unit if as_pixels else np.arange(len(who)))

    @cached_property
    def examples(self) -> Examples:
        """Every unit, without pixels."""
        who, features = self.rows.who, self.rows.features
        if self.as_pixels:
            observed = who["observed"].groupby(self.unit).mean()
            who = who.groupby(self.unit).first().assign(observed=observed)
            features = features.groupby(self.unit).mean()
        return Examples(who, features, same_name_links(who))

    def lesson(self, most_rows: int, seed: int) -> Examples:
        """What has a yield, sampled to `most_rows`. A field is kept with all its seasons."""
        whole, rng = self.examples, np.random.default_rng(seed)
        if self.as_pixels:
            known = np.flatnonzero(self.rows.who["observed"].notna())
            sample = np.sort(rng.permutation(known)[:most_rows])
            return Examples(whole.units, whole.features, whole.earlier, self.pixels(sample))
        known = np.flatnonzero(whole.known)
        if len(known) > most_rows:
            known = np.sort(known[_by_whole_fields(whole.units.iloc[known], rng)[:most_rows]])
        units, features = (
            p.iloc[known].reset_index(drop=True) for p in (whole.units, whole.features)
        )
        return Examples(units, features, whole.earlier[known][:, known])

    def pixels(self, rows: NDArray[np.intp]) -> Pixels:
        features, no_history = self.rows.features, np.zeros(len(rows), np.float32)
        return Pixels(
            self.unit[rows],
            [*features.columns, "history"],
            np.column_stack([features.to_numpy(np.float32)[rows], no_history]),
            self.rows.who["observed"].to_numpy(np.float32)[rows],
            np.zeros(len(rows), bool),
            np.empty((len(rows), 0), np.float32),
            np.empty((len(rows), 0), np.int32),
            raw=True,
        )


def _by_whole_fields(units: pd.DataFrame, rng: np.random.Generator) -> NDArray[np.intp]:
    """A random order in which a named field's rows stay together, so that history survives."""
    fields = units.groupby(["farm", "field"]).ngroup().to_numpy()
    draws = rng.random(len(units))
    return np.argsort(np.where(units["field"] == "", draws, draws[fields]), kind="stable")
