"""Candidates that differ only in their number of trees share one fit: each is a stage of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from numpy.typing import NDArray

from yieldcast.models.learner import Settings

TREES = "n_estimators"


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
    return {name: value for name, value in settings.items() if name != TREES}
