"""Seeded chance that does not depend on the order, or the blocks, in which work is done."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from yieldcast.core.grid import Grid

_WAVES = 32


def stream(seed: int, *purpose: object) -> Generator:
    """Random numbers that belong to one purpose, such as one field's log of one season."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


@dataclass(frozen=True)
class Patches:
    """A smooth random surface with mean 0 and variance 1: a sum of waves, so it has no edge."""

    eastward: NDArray
    northward: NDArray
    phase: NDArray

    @classmethod
    def draw(cls, rng: Generator, across_m: float) -> "Patches":
        """Patches that are about `across_m` wide, with finer and coarser ones among them."""
        frequency = np.pi / across_m * rng.lognormal(0, 0.6, _WAVES)
        heading, phase = rng.uniform(0, 2 * np.pi, (2, _WAVES))
        return cls(frequency * np.cos(heading), frequency * np.sin(heading), phase)

    def at(self, x: NDArray, y: NDArray) -> NDArray:
        angles = np.outer(x, self.eastward) + np.outer(y, self.northward) + self.phase
        return np.cos(angles).sum(axis=1) * np.sqrt(2 / _WAVES)

    def on(self, grid: Grid, shift_m: float = 0) -> NDArray[np.float32]:
        """The surface at every pixel. cos(a + b) splits by row and column into one product."""
        columns = np.outer(self.eastward, grid.x + shift_m)
        rows = np.outer(grid.y - shift_m, self.northward) + self.phase
        left = np.hstack([np.cos(rows), -np.sin(rows)]) * np.sqrt(2 / _WAVES)
        right = np.vstack([np.cos(columns), np.sin(columns)])
        return left.astype(np.float32) @ right.astype(np.float32)
