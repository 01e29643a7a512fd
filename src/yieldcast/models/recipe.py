"""A pipeline whose steps may also drop and add training rows, which scikit-learn's cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone

from yieldcast.models.learner import Features, Settings, as_table
from yieldcast.models.staging import one_by_one, sweep

LEARNER = "learner__"
"""Starts the name of a learner's setting in a recipe's grid."""


@dataclass(eq=False, repr=False)
class Recipe(RegressorMixin, BaseEstimator):
    """Fits `steps` in turn, then `learner`. It is itself a scikit-learn regressor.

    A step is a transformer, or a resampler with `fit_resample`. A resampler acts only in `fit`, so
    a row to be predicted is never dropped or made up.
    """

    steps: Sequence[Any]
    learner: Any

    def fit(self, X: Features, y: ArrayLike) -> Self:
        self.learner_ = clone(self.learner).fit(*self.prepare(X, y))
        return self

    def prepare(self, X: Features, y: ArrayLike) -> tuple[pd.DataFrame, NDArray]:
        """Fit the steps alone, as `steps_`, and give the rows that the learner would learn."""
        table, target = as_table(X), np.asarray(y, float)
        self.steps_ = [clone(step) for step in self.steps]
        for step in self.steps_:
            if hasattr(step, "fit_resample"):
                table, target = step.fit_resample(table, target)
            else:
                table = _transformed(step.fit(table, target), table)
        return table, target

    def transformed(self, X: Features) -> pd.DataFrame:
        """`X` as the learner sees it."""
        table = as_table(X)
        for step in self.steps_:
            if not hasattr(step, "fit_resample"):
                table = _transformed(step, table)
        return table

    def predict(self, X: Features) -> NDArray:
        return self.learner_.predict(self.transformed(X))

    def contributions(self, X: Features) -> pd.DataFrame:
        """The learner's SHAP values, for the features that reach it."""
        return self.learner_.contributions(self.transformed(X))

    def sweep(
        self, candidates: Sequence[Settings], X: Features, y: NDArray, test: Features
    ) -> Iterator[NDArray]:
        """Fit the steps once for all the candidates, unless these differ in the steps too."""
        if not all(name.startswith(LEARNER) for settings in candidates for name in settings):
            return one_by_one(self, candidates, X, y, test)
        recipe = clone(self)
        table, target = recipe.prepare(X, y)
        own = [{name.removeprefix(LEARNER): v for name, v in c.items()} for c in candidates]
        return sweep(self.learner, own, table, target, recipe.transformed(test))


def _transformed(step: Any, table: pd.DataFrame) -> pd.DataFrame:
    result = step.transform(table)
    if isinstance(result, pd.DataFrame):
        return result
    named = hasattr(step, "get_feature_names_out")
    return pd.DataFrame(result, table.index, step.get_feature_names_out() if named else None)
