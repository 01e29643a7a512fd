"""Trying many settings of one estimator on one split, without doing any work twice.

Candidates that differ only in their number of trees are a *family*, and each is a stage of the
largest one's fit.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray
from sklearn.base import clone

from yieldcast.models.learner import Features, Settings

TREES = "n_estimators"


def sweep(
    estimator: Any, candidates: Sequence[Settings], X: Features, y: NDArray, test: Features
) -> Iterator[NDArray]:
    """What each candidate's fit predicts for `test`, by the estimator's own `sweep` if any."""
    if hasattr(estimator, "sweep"):
        return estimator.sweep(candidates, X, y, test)
    return one_by_one(estimator, candidates, X, y, test)


def one_by_one(
    estimator: Any, candidates: Sequence[Settings], X: Features, y: NDArray, test: Features
) -> Iterator[NDArray]:
    for settings in candidates:
        yield clone(estimator).set_params(**settings).fit(X, y).predict(test)


def families(candidates: Sequence[Settings]) -> list[list[int]]:
    """The places of the candidates, gathered where they differ only in their number of trees."""
    found = defaultdict(list)
    for place, settings in enumerate(candidates):
        found[repr(sorted(_but_trees(settings).items()))].append(place)
    return list(found.values())


def by_stages(
    candidates: Sequence[Settings],
    default_trees: int,
    stages: Callable[[Settings, list[int]], Iterable[NDArray]],
) -> Iterator[NDArray]:
    """Each candidate's predictions. `stages` gives one family's, for rising numbers of trees."""
    predictions = {}
    for family in families(candidates):
        trees = {place: candidates[place].get(TREES, default_trees) for place in family}
        counts = sorted(set(trees.values()))
        staged = dict(zip(counts, stages(_but_trees(candidates[family[0]]), counts), strict=True))
        predictions.update({place: staged[count] for place, count in trees.items()})
    return (predictions[place] for place in range(len(candidates)))


def _but_trees(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if not name.endswith(TREES)}
