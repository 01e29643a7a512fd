"""scikit-learn's protocol for a regressor, without importing it: that takes half a second."""

import inspect
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import InputError
from yieldcast.skill.metrics import r2

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Regressor:
    """Works with `clone`, pipelines and searches. `__init__` must only store its arguments."""

    def predict(self, X: Any) -> NDArray:
        raise NotImplementedError

    def score(self, X: Any, y: ArrayLike) -> float:
        return r2(np.asarray(y, float), self.predict(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        if unknown := settings.keys() - self.get_params().keys():
            raise InputError(f"{self!r} has no setting {', '.join(sorted(unknown))}.")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            "regressor",
            TargetTags(required=True),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(allow_nan=True),
        )
