"""What is known of fields' crops, from a label down to their farm's bare list of crops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

UNKNOWN = -1
_MISDECLARED = 0.02
"""The odds that a field bears a crop that its farm left out, or that a declared crop is absent."""
_AREA_ERROR = 0.15
"""The usual error of a declared area, as a share of it."""
_LEAST_AREA_ERROR_HA = 0.1
_TAILS = 4
"""Degrees of freedom of the area's error: now and then a declaration is simply wrong."""
_PASSES = 8


@dataclass(frozen=True, eq=False)
class CropEvidence:
    """Crops are numbered from 0. A *bag* is one farm's fields in one season."""

    labels: NDArray[np.intp]
    """Each field's crop, or UNKNOWN."""
    bags: NDArray[np.intp]
    """Each field's row of `declared`, or UNKNOWN."""
    areas: NDArray[np.float64]
    """Each field's hectares."""
    declared: NDArray[np.float64]
    """Bags by crops, in hectares: 0 if not declared, NaN if declared with no area."""

    @classmethod
    def of_labels(cls, labels: NDArray, crops: int) -> "CropEvidence":
        return cls(
            labels, np.full(len(labels), UNKNOWN), np.ones(len(labels)), np.zeros((0, crops))
        )

    @property
    def crops(self) -> int:
        return self.declared.shape[1]

    @property
    def teaches(self) -> NDArray[np.bool_]:
        return (self.labels != UNKNOWN) | (self.bags != UNKNOWN)

    @property
    def only_sets(self) -> bool:
        """Whether no field has a label, and no farm an area."""
        used = self.declared[self.bags[self.bags != UNKNOWN]]
        return bool((self.labels == UNKNOWN).all() and not (used > 0).any())

    def take(self, rows: NDArray) -> "CropEvidence":
        """Of these fields alone. Keep bags whole, or their declarations no longer hold."""
        return CropEvidence(self.labels[rows], self.bags[rows], self.areas[rows], self.declared)

    def bag_totals(self, values: NDArray) -> NDArray[np.float64]:
        """Fields by crops, added up to bags by crops."""
        bins = len(self.declared) + 1
        totals = [np.bincount(self.bags + 1, column, bins)[1:] for column in values.T]
        return np.column_stack(totals)

    @cached_property
    def drawn_ha(self) -> NDArray[np.float64]:
        """For each bag, as a column, the area of its boundaries."""
        return self.bag_totals(self.areas[:, None])

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Bags by crops: the declared share of the land. NaN for a bag that lacks any area."""
        return self.declared / self.declared.sum(axis=1, keepdims=True)

    def posterior(self, scores: NDArray) -> NDArray[np.float64]:
        """Each field's probabilities given this evidence and its log-probabilities from imagery."""
        labelled, bagged = self.labels != UNKNOWN, self.bags != UNKNOWN
        scores = scores.astype(float)
        scores[labelled] = np.where(np.eye(self.crops, dtype=bool)[self.labels[labelled]], 0, -99)
        if bagged.any():
            scores[bagged] = self.take(bagged)._propagate(scores[bagged])
        return softmax(scores, axis=1)

    def _propagate(self, scores: NDArray) -> NDArray:
        """Pass messages between fields and their farm's declared crops.

        Each declared crop tells each field how much likelier the declaration is if the field bears
        it, given what the farm's other fields believe. The cost is linear in the fields, where
        trying every assignment would be exponential.
        """
        listed = self.declared[self.bags] != 0
        has_areas = np.isfinite(self.shares[self.bags])
        scores = scores + np.where(listed, 0, np.log(_MISDECLARED))
        messages = np.zeros_like(scores)
        for _ in range(_PASSES):
            belief = softmax(scores + messages, axis=1).clip(1e-9, 1 - 1e-9)
            # A crop that wants only one field must not hear back what it has told the others.
            own = belief / (belief + (1 - belief) * np.exp(messages))
            heard = np.where(has_areas, self._area_messages(belief), self._presence_messages(own))
            messages = (messages + heard * listed) / 2
        return scores + messages

    def _area_messages(self, belief: NDArray) -> NDArray:
        areas, drawn = self.areas[:, None], self.drawn_ha[self.bags]
        wanted = self.shares[self.bags] * drawn
        # Where the totals differ, some land is undrawn or undeclared, and it may be of any crop.
        gap = np.abs(self.declared.sum(axis=1, keepdims=True)[self.bags] - drawn)
        unplaced = (gap - _AREA_ERROR * drawn).clip(0, drawn / 2)
        noise = (_AREA_ERROR * wanted) ** 2 + unplaced**2 + _LEAST_AREA_ERROR_HA**2
        spread = _TAILS * (self._of_others(areas**2 * belief * (1 - belief)) + noise)
        lacking = wanted - self._of_others(areas * belief)
        gain = np.log1p(lacking**2 / spread) - np.log1p((lacking - areas) ** 2 / spread)
        return (_TAILS + 1) / 2 * gain

    def _presence_messages(self, belief: NDArray) -> NDArray:
        nobody_else = np.exp(self._of_others(np.log1p(-belief.clip(max=1 - 1e-9))))
        return -np.log1p(-nobody_else * (1 - _MISDECLARED))

    def _of_others(self, values: NDArray) -> NDArray:
        """For each field, the total over the rest of its bag."""
        return self.bag_totals(values)[self.bags] - values
