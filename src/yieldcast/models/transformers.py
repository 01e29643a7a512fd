"""Steps that change a table's columns, for a `Recipe` or any scikit-learn pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from yieldcast.core.errors import InputError
from yieldcast.features.indices import INDICES, bands_for, computable, spectral_index
from yieldcast.models.learner import Features, as_table


class _ColumnStep(TransformerMixin, BaseEstimator):
    columns_: list[str]
    """The columns that come out."""

    def get_feature_names_out(self, input_features: object = None) -> NDArray:
        return np.array(self.columns_, object)


@dataclass(eq=False, repr=False)
class SpectralIndices(_ColumnStep):
    """Adds indices to a table of reflectance whose columns are bands, such as B04.

    By default, every index that the bands allow. `nir` names the near infrared: B08 or B8A.
    """

    indices: Sequence[str] | None = None
    nir: str = "B08"

    def fit(self, X: Features, y: object = None) -> Self:
        given = list(as_table(X).columns)
        possible = [index for index in INDICES if computable(index, given, self.nir)]
        self.added_ = possible if self.indices is None else list(self.indices)
        for index in self.added_:
            if lacking := [band for band in bands_for(index, self.nir) if band not in given]:
                raise InputError(f"{index} needs {', '.join(lacking)}, which the table lacks.")
        self.columns_ = list(dict.fromkeys([*given, *self.added_]))
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{index: spectral_index(index, X, self.nir) for index in self.added_})


@dataclass(eq=False, repr=False)
class SpearmanPruner(_ColumnStep):
    """Of each pair of features with Spearman's |rho| over `threshold`, keeps one.

    It prefers what is in `keep`, which is never dropped; then an index to a band; then the
    feature better correlated with the target. A feature that never varies is dropped too.

    After `fit`, `correlations_` holds rho for each pair, and `decisions_` a row for each feature.
    """

    threshold: float = 0.85
    keep: Sequence[str] = ()

    def fit(self, X: Features, y: ArrayLike) -> Self:
        table = as_table(X)
        self.given_ = list(table.columns)
        target = pd.DataFrame(np.asarray(y, float), table.index)
        # Ranking once is exact without gaps, and many times quicker than ranking every pair.
        rho = pd.concat([table, target], axis=1).rank().corr()
        self.correlations_, with_target = rho.iloc[:-1, :-1], rho.iloc[:-1, -1]
        varying = [name for name in table if table[name].nunique() > 1] or self.given_[:1]
        strength = with_target.abs().fillna(0).round(12)
        kept: list[str] = []
        rivals = {}
        for name in sorted(varying, key=lambda name: (*self._rank(name), -strength[name])):
            alike = self.correlations_.loc[name, kept].abs()
            if name in self.keep or not (alike > self.threshold).any():
                kept.append(name)
            else:
                rivals[name] = alike.idxmax()
        self.columns_ = [name for name in table if name in kept]
        self.decisions_ = pd.DataFrame(
            {
                "rho_with_target": with_target,
                "kept": with_target.index.isin(kept),
                "dropped_for": pd.Series(rivals, dtype=object),
                "rho_with_it": {n: self.correlations_.loc[n, r] for n, r in rivals.items()},
            },
            with_target.index,
        )
        return self

    def transform(self, X: Features) -> pd.DataFrame:
        return as_table(X, self.given_)[self.columns_]

    def _rank(self, name: object) -> tuple[bool, bool]:
        return name not in self.keep, str(name).partition("_")[0].upper() not in INDICES
