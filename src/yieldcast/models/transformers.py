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
        # Ranking once is exact without gaps, and many times quicker than ranking every pair.
        rho = pd.DataFrame(np.column_stack([table, y]), dtype=float).rank().corr().to_numpy()
        between, with_target = rho[:-1, :-1], rho[:-1, -1]
        varying = np.flatnonzero(np.isfinite(between.diagonal())).tolist() or [0]
        strength = np.nan_to_num(np.abs(with_target)).round(12)
        kept: list[int] = []
        rivals = np.full(len(between), None)
        rho_with_rival = np.full(len(between), np.nan)
        for place in sorted(varying, key=lambda at: (*self._rank(self.given_[at]), -strength[at])):
            alike = np.nan_to_num(np.abs(between[place, kept]))
            if self.given_[place] in self.keep or not (alike > self.threshold).any():
                kept.append(place)
            else:
                rival = kept[alike.argmax()]
                rivals[place], rho_with_rival[place] = self.given_[rival], between[place, rival]
        self.columns_ = [self.given_[place] for place in sorted(kept)]
        self.correlations_ = pd.DataFrame(between, table.columns, table.columns)
        self.decisions_ = pd.DataFrame(
            {
                "rho_with_target": with_target,
                "kept": table.columns.isin(self.columns_),
                "dropped_for": rivals,
                "rho_with_it": rho_with_rival,
            },
            table.columns,
        )
        return self

    def transform(self, X: Features) -> pd.DataFrame:
        return as_table(X, self.given_)[self.columns_]

    def _rank(self, name: object) -> tuple[bool, bool]:
        return name not in self.keep, str(name).partition("_")[0].upper() not in INDICES
