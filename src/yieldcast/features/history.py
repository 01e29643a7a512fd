"""What earlier harvests say of a unit. Only the units marked as known are ever consulted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray

from yieldcast.features.examples import Examples

_DOUBT = 1.0
"""A record is shrunk toward the usual as if by this many more, wholly usual, seasons."""


class History(NamedTuple):
    """In shares of each crop's mean, so that a good wheat year speaks for barley too."""

    mean: NDArray
    """The plain mean of the ground's earlier yields, less one; zero where it has none."""
    standing: NDArray
    """How it stood against the other fields of those seasons, shrunk."""
    features: dict[str, NDArray]


def history(examples: Examples, relative: NDArray, known: NDArray[np.bool_]) -> History:
    """`relative` is each unit's yield over its crop's mean, less one."""
    earlier, recent = examples.earlier, examples.recent
    known = known & np.isfinite(relative)
    relative = np.where(known, relative, 0)
    seasons = pd.factorize(examples.facts["season"], use_na_sentinel=False)[0]
    in_season = np.bincount(seasons, relative) / (np.bincount(seasons, known) + _DOUBT)
    standing = _tamed(np.where(known, relative - in_season[seasons], 0), known)
    count = earlier @ known.astype(float)
    shrunk = earlier @ standing / (count + _DOUBT)
    features = {
        "history": np.where(count > 0, shrunk, np.nan),
        "recent history": np.where(count > 0, recent @ standing / (recent @ known + 0.5), np.nan),
    }
    mean = np.divide(earlier @ relative, count, out=np.zeros(len(count)), where=count > 0)
    return History(mean * np.minimum(2 * count, 1), shrunk, features)


def same_name_links(units: pd.DataFrame, among: NDArray | None = None) -> scipy.sparse.csr_array:
    """`Examples.earlier` by farm and field name, to all measured units or those marked `among`.

    Several rows of one name and season, such as a farm's crops, share that season's say.
    """
    names = units.groupby(["farm", "field"]).ngroup().to_numpy()
    rows = pd.DataFrame({"name": names, "season": units["season"].to_numpy()}).reset_index()
    named = ((units["farm"] != "") | (units["field"] != "")) & units["observed"].notna()
    then = rows[named.to_numpy() & (True if among is None else among)].dropna()
    then["share"] = 1 / then.groupby(["name", "season"])["index"].transform("size")
    pairs = rows.merge(then, on="name", suffixes=("", "_then"))
    pairs = pairs[pairs["season_then"] < pairs["season"]]
    cells = pairs["share"].to_numpy(), (pairs["index"], pairs["index_then"])
    return scipy.sparse.csr_array(cells, shape=(len(units), len(units)))


def _tamed(values: NDArray, known: NDArray[np.bool_]) -> NDArray:
    """One mistyped yield should not follow its field for years."""
    limit = 4 * np.median(np.abs(values[known])) / 0.6745 if known.any() else 0
    return np.clip(values, -limit, limit)
