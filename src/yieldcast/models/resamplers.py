"""Steps that change a table's rows, and so may only ever touch the training side.

They have imbalanced-learn's `fit_resample`. A `Recipe` puts them in a scikit-learn pipeline.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from yieldcast.models.learner import Features, as_table


@dataclass(eq=False, repr=False)
class IqrRemoval(BaseEstimator):
    """Drops each row whose target, or any feature, lies over `factor` IQRs beyond its quartiles.

    A gap is no outlier, and a column whose quartiles are equal, such as a flag, is not judged.
    After a fit, `outliers_` marks the cells at fault, with the target as its last column, and
    `fences_` holds each column's `low` and `high`.
    """

    factor: float = 1.5
    judge_features: bool = True

    def fit_resample(self, X: Features, y: ArrayLike) -> tuple[pd.DataFrame, NDArray]:
        table, y = as_table(X), np.asarray(y, float)
        target = pd.Series(y, table.index, name="target")
        judged = pd.concat([table, target] if self.judge_features else [target], axis=1)
        first, third = judged.quantile([0.25, 0.75]).to_numpy()
        reach = np.where(third > first, self.factor * (third - first), np.inf)
        self.fences_ = pd.DataFrame({"low": first - reach, "high": third + reach}, judged.columns)
        self.outliers_ = (judged < first - reach) | (judged > third + reach)
        dropped = self.outliers_.any(axis=1).to_numpy()
        # With many columns and few rows, every row may be odd in one of them.
        self.kept_ = ~dropped if (~dropped).sum() >= 2 else np.ones(len(y), bool)
        return table[self.kept_], y[self.kept_]


@dataclass(eq=False, repr=False)
class Smoter(BaseEstimator):
    """SMOTE for regression: fills rare ranges of the target with rows between near neighbours.

    The target's span is cut into `ranges` equal parts. One with fewer rows than their average is
    filled up to it, with at most `most_per_row` new rows for each real one. A new row lies between
    a row and one of its `neighbours` nearest in that range, and its target is their mean, weighted
    by inverse distance. Distances are Euclidean, so scale the features first.

    The real rows come first in the result. After a fit, `parents_` has a pair for each new row.
    """

    neighbours: int = 5
    ranges: int = 10
    most_per_row: int = 5
    seed: int = 0

    def fit_resample(self, X: Features, y: ArrayLike) -> tuple[pd.DataFrame, NDArray]:
        table, y = as_table(X), np.asarray(y, float)
        rng, rows = np.random.default_rng(self.seed), table.to_numpy(float)
        self.parents_ = self._parents(table.fillna(table.mean()).fillna(0).to_numpy(float), y, rng)
        first, second = rows[self.parents_.T]
        new = first + rng.random(first.shape) * (second - first)
        to_first, to_second = (np.sqrt(np.nansum((new - p) ** 2, axis=1)) for p in (first, second))
        total = to_first + to_second
        share = np.divide(to_first, total, out=np.full(len(new), 0.5), where=total > 0)
        targets = (1 - share) * y[self.parents_[:, 0]] + share * y[self.parents_[:, 1]]
        return pd.DataFrame(np.vstack([rows, new]), columns=table.columns), np.append(y, targets)

    def _parents(self, rows: NDArray, y: NDArray, rng: np.random.Generator) -> NDArray[np.intp]:
        part_of = np.digitize(y, np.histogram_bin_edges(y, self.ranges)[1:-1])
        pairs = [np.empty((0, 2), np.intp)]
        for part in np.unique(part_of):
            members = np.flatnonzero(part_of == part)
            wanted = min(len(y) // self.ranges - len(members), self.most_per_row * len(members))
            if wanted > 0 and len(members) > 1:
                count = min(self.neighbours, len(members) - 1)
                search = NearestNeighbors(n_neighbors=count, algorithm="kd_tree")
                nearest = search.fit(rows[members]).kneighbors(return_distance=False)
                seeds = np.resize(rng.permutation(len(members)), wanted)
                partners = nearest[seeds, rng.integers(count, size=wanted)]
                pairs.append(members[np.column_stack([seeds, partners])])
        return np.concatenate(pairs)
