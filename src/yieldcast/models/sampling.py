"""Fewer rows for a learner that cannot take them all, and the words to say so."""

import numpy as np
from numpy.typing import NDArray


def sample_rows(weights: NDArray, most: int | None, seed: int) -> tuple[NDArray[np.intp], NDArray]:
    """At most `most` rows in order, and weights of mean 1 that make them stand for all the rows.

    This is priority sampling (Duffield, Lund and Thorup): heavier rows are likelier to be drawn,
    and none is drawn twice. Rows of no weight are never drawn.
    """
    rows = np.flatnonzero(weights > 0)
    kept = weights[rows]
    if most is not None and len(rows) > most:
        priority = kept / (1 - np.random.default_rng(seed).random(len(rows)))
        order = np.argsort(-priority)
        drawn = np.sort(order[:most])
        rows, kept = rows[drawn], np.maximum(kept[drawn], priority[order[most]])
    return rows, kept / kept.mean()


def sampling_note(who: str, used: int, rows: int) -> str:
    return f"{who} learned from {used:,} of the {rows:,} rows, drawn at random by weight."
