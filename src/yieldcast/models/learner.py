"""The contract that every learner keeps: scikit-learn's, on tables, and saved without pickle."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from yieldcast.core.errors import InputError

BASE = "(base)"
"""The column of `contributions` that holds what the learner says before it sees any feature."""


class Learner(RegressorMixin, BaseEstimator, ABC):
    """A regressor on a table of numbers, which may have gaps. The same seed gives the same fit.

    A subclass writes the underscored methods, which see a float32 matrix in training's column
    order. Its `__init__` only stores its arguments, as scikit-learn asks.
    """

    columns_: list[str]
    note_: str = ""
    """What the user should know of the fit, such as how it sampled its rows."""

    def fit(
        self,
        X: pd.DataFrame,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn `y`. Rows of one of `groups` stay together in any split the learner makes."""
        self.columns_ = [str(column) for column in X.columns]
        self._fit(
            self._matrix(X),
            np.asarray(y, float),
            np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float),
            np.arange(len(X)) if groups is None else pd.factorize(np.asarray(groups))[0],
        )
        return self

    def predict(self, X: pd.DataFrame) -> NDArray[np.float64]:
        return np.asarray(self._predict(self._matrix(X)), float)

    def contributions(self, X: pd.DataFrame) -> pd.DataFrame:
        """SHAP values: a column for each feature, then BASE. A row adds up to its prediction."""
        values = self._contributions(self._matrix(X))
        return pd.DataFrame(values, X.index, [*self.columns_, BASE])

    def state(self) -> dict[str, Any]:
        """The fit as JSON values, arrays and bytes, which `restore` takes back."""
        return {"columns": self.columns_, "note": self.note_, "fit": self._state()}

    def restore(self, state: dict[str, Any]) -> Self:
        self.columns_, self.note_ = state["columns"], state["note"]
        self._restore(state["fit"])
        return self

    def _matrix(self, X: pd.DataFrame) -> NDArray[np.float32]:
        given = [str(column) for column in X.columns]
        if given != self.columns_:
            missing = [column for column in self.columns_ if column not in given]
            unexpected = [column for column in given if column not in self.columns_]
            if missing or unexpected:
                raise InputError(
                    f"The columns differ from training. Missing: {missing}. "
                    f"Unexpected: {unexpected}."
                )
            X = X.set_axis(given, axis=1)[self.columns_]
        return X.to_numpy(np.float32, na_value=np.nan)

    @abstractmethod
    def _fit(self, X: NDArray, y: NDArray, weights: NDArray, groups: NDArray) -> None: ...

    @abstractmethod
    def _predict(self, X: NDArray) -> NDArray: ...

    @abstractmethod
    def _contributions(self, X: NDArray) -> NDArray:
        """Rows by features, with the base as one more column."""

    @abstractmethod
    def _state(self) -> dict[str, Any]: ...

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...
