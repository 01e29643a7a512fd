"""Decision trees as plain arrays, whichever library grew them."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.errors import StoreError

if TYPE_CHECKING:
    import xgboost

LEAF = -1


class Trees(NamedTuple):
    """Trees whose leaves add up to a prediction. All but `roots` hold one entry a node."""

    roots: NDArray[np.int32]
    left: NDArray[np.int32]
    """The child for values under the threshold; LEAF at a leaf."""
    right: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    gap_goes_left: NDArray[np.bool_]
    value: NDArray[np.float64]
    cover: NDArray[np.float64]
    """The weight of the training rows that reached the node."""

    @classmethod
    def from_booster(cls, booster: "xgboost.Booster") -> Self:
        """The trees of a booster with numeric splits, without its base score."""
        trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        # A leaf keeps its value where a split keeps its threshold.
        keys = "left_children right_children split_indices split_conditions default_left"
        keys += " split_conditions sum_hessian"
        return cls._joined([[tree[key] for key in keys.split()] for tree in trees["trees"]])

    @classmethod
    def from_sklearn(cls, estimators: Sequence[Any]) -> Self:
        """The mean of fitted scikit-learn trees."""
        return cls._joined(
            [
                [
                    tree.children_left,
                    tree.children_right,
                    tree.feature,
                    _next_float32(tree.threshold),
                    tree.missing_go_to_left,
                    tree.value.ravel() / len(estimators),
                    tree.weighted_n_node_samples,
                ]
                for tree in (estimator.tree_ for estimator in estimators)
            ]
        )

    @classmethod
    def _joined(cls, trees: list[list[Any]]) -> Self:
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, feature, threshold, gap_goes_left, value, cover = (
            np.concatenate(column) for column in zip(*trees, strict=True)
        )
        start, leaf = np.repeat(roots, sizes), left == LEAF
        return cls(
            roots.astype(np.int32),
            np.where(leaf, LEAF, left + start).astype(np.int32),
            np.where(leaf, LEAF, right + start).astype(np.int32),
            np.where(leaf, 0, feature).astype(np.int32),
            threshold.astype(np.float32),
            gap_goes_left.astype(bool),
            value.astype(float),
            cover.astype(float),
        )

    def check(self, features: int) -> Self:
        """Refuse stored trees that would send compiled code outside its arrays, or in circles."""
        nodes = len(self.left)
        splits = np.flatnonzero(self.left != LEAF)
        if not (
            all(column.shape == (nodes,) for column in self[1:])
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.feature >= 0) & (self.feature < features)).all()
            and all(
                ((child > splits) & (child < nodes)).all()
                for child in (self.left[splits], self.right[splits])
            )
        ):
            raise StoreError("The saved model's trees are damaged. Train it again.")
        return self


def _next_float32(limits: NDArray[np.float64]) -> NDArray[np.float32]:
    """The least float32 above each limit, which turns scikit-learn's "at most" into "under"."""
    rounded = limits.astype(np.float32)
    return np.where(rounded > limits, rounded, np.nextafter(rounded, np.float32("inf")))
