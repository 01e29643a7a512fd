"""Numbers as a network wants them: centred, of even spread, and with no gaps."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_FARTHEST = 5.0
"""In standard deviations. A wild value must not swamp the other inputs."""


class Scaler(NamedTuple):
    """Fitted on training rows alone, along the last axis."""

    mean: NDArray
    spread: NDArray
    gappy: NDArray
    """The columns that had gaps in training. Each gains a twin that says where."""

    @classmethod
    def of(cls, values: NDArray) -> Self:
        rows = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1]).astype(float)
        known = np.isfinite(rows)
        counts = known.sum(axis=0).clip(1)
        mean = rows.sum(axis=0, where=known) / counts
        spread = np.sqrt(np.square(rows - mean).sum(axis=0, where=known) / counts)
        # What never varied has taught nothing, so it stays at zero whatever comes later.
        spread[spread <= 1e-9 * np.abs(mean)] = np.inf
        return cls(mean, spread, known.any(axis=0) & ~known.all(axis=0))

    @property
    def width(self) -> int:
        return len(self.mean) + int(self.gappy.sum())

    def __call__(self, values: NDArray) -> NDArray[np.float32]:
        known = np.isfinite(values)
        scaled = (np.where(known, values, self.mean) - self.mean) / self.spread
        parts = [scaled.clip(-_FARTHEST, _FARTHEST), ~known[..., self.gappy]]
        return np.concatenate(parts, axis=-1, dtype=np.float32)


def centre_and_spread(target: NDArray) -> tuple[float, float]:
    return float(np.median(target)), float(target.std())
