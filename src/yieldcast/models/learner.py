"""The contract that every learner keeps: scikit-learn's, on tables, and saved without pickle."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import InputError
from yieldcast.models.estimator import Regressor

BASE = "(base)"
"""The column of `contributions` that holds what the learner says before it sees any feature."""

Features: TypeAlias = pd.DataFrame | NDArray
"""A table, whose columns are matched by name, or a matrix, whose columns are matched by place."""
Settings = dict[str, Any]


class Learner(Regressor, ABC):
    """A regressor on a table of numbers, which may have gaps. The same seed gives the same fit.

    A subclass writes the underscored methods, which see a float32 matrix in training's column
    order.
    """

    columns_: list[str]
    note_: str = ""
    """What the user should know of the fit, such as how it sampled its rows."""

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
    ) -> Self:
        """Learn `y`. Rows of one of `groups` stay together in any split the learner makes.

        `columns` names those of a matrix.
        """
        y = np.asarray(y, float)
        if y.shape != (len(X),) or not len(y) or not np.isfinite(y).all():
            raise InputError(
                f"A learner needs rows, and a number to learn for each. It got {len(X)} rows and "
                f"{np.isfinite(y).sum()} numbers."
            )
        self.columns_ = _names(as_table(X)) if columns is None else list(columns)
        self.note_ = ""
        self._fit(
            float_matrix(X),
            y,
            np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float),
            np.arange(len(X)) if groups is None else pd.factorize(np.asarray(groups))[0],
        )
        return self

    def predict(self, X: Features) -> NDArray[np.float64]:
        matrix = self._matrix(X)
        return np.asarray(self._predict(matrix) if len(matrix) else [], float)

    def contributions(self, X: Features) -> pd.DataFrame:
        """SHAP values: a column for each feature, then BASE. A row adds up to its prediction."""
        matrix = self._matrix(X)
        values = self._contributions(matrix) if len(matrix) else None
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index, [*self.columns_, BASE], float, copy=False)

    def state(self) -> dict[str, Any]:
        """The fit as JSON values, arrays and bytes, which `restore` takes back."""
        return {"columns": self.columns_, "note": self.note_, "fit": self._state()}

    def restore(self, state: dict[str, Any]) -> Self:
        self.columns_, self.note_ = state["columns"], state["note"]
        self._restore(state["fit"])
        return self

    def _matrix(self, X: Features) -> NDArray[np.float32]:
        if not hasattr(self, "columns_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} has not been fitted.")
        if isinstance(X, pd.DataFrame) or np.shape(X)[1:] != (len(self.columns_),):
            X = _in_order(as_table(X), self.columns_)
        return float_matrix(X)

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


def as_table(X: Features, columns: Sequence[str] = ()) -> pd.DataFrame:
    """`X` as a table. A matrix takes the names `columns`, if it has as many."""
    if isinstance(X, pd.DataFrame):
        return X
    table = pd.DataFrame(X)
    return table.set_axis(columns, axis=1) if len(columns) == table.shape[1] else table


def _names(table: pd.DataFrame) -> list[str]:
    return [str(column) for column in table.columns.tolist()]


def _in_order(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    given = _names(table)
    if given == columns:
        return table
    missing = [column for column in columns if column not in given]
    unexpected = [column for column in given if column not in columns]
    if missing or unexpected:
        raise InputError(
            f"The columns differ from training. Missing: {missing}. Unexpected: {unexpected}."
        )
    return table.set_axis(given, axis=1)[columns]


def float_matrix(X: Features) -> NDArray[np.float32]:
    """What learners see. An infinite value, as a division by zero leaves, is a gap."""
    try:
        with np.errstate(over="ignore"):
            if isinstance(X, pd.DataFrame):
                X = X.to_numpy(np.float32, na_value=np.nan)
            matrix = np.asarray(X, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"A learner takes only columns of numbers: {error}.") from None
    infinite = np.isinf(matrix)
    return np.where(infinite, np.float32("nan"), matrix) if infinite.any() else matrix


def stand_ins_for(X: NDArray) -> NDArray:
    """The mean of each feature that has no gap; NaN for the others, whose gaps the trees learn.

    XGBoost takes a gap that it never met for the highest value, so a clouded field would be
    forecast as the greenest.
    """
    return X.mean(axis=0, dtype=float).astype(np.float32)


def filled(X: NDArray, stand_ins: NDArray) -> NDArray:
    return np.where(np.isnan(X), stand_ins, X)
