"""Colour scales with their legends. Each is one that the colour-blind can read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike, NDArray

from yieldcast.views.pages import decimals_for, number
from yieldcast.views.style import PALETTE, YIELD_SCALE

_TAILS = (0.02, 0.98)
_LEAST_SPREAD = 0.1
"""A scale spans at least this share of its values, so that an even field looks even."""
_STOPS = 9


@dataclass(frozen=True)
class Ramp:
    """Colours for the numbers from `low` to `high`."""

    low: float
    high: float
    unit: str
    colours: str = YIELD_SCALE

    @classmethod
    def over(cls, values: ArrayLike, unit: str, colours: str = YIELD_SCALE) -> Self:
        """Spans all but the extremes of `values`, which then take the colours of its ends."""
        known = np.asarray(values, float)
        known = known[np.isfinite(known)]
        low, high = np.quantile(known, _TAILS, method="nearest") if len(known) else (0, 1)
        middle = (low + high) / 2
        reach = max(high - low, _LEAST_SPREAD * abs(middle)) / 2 or 0.5
        return cls(float(middle - reach), float(middle + reach), unit, colours)

    def rgba(self, values: ArrayLike) -> NDArray[np.uint8]:
        """Clear where there is no value."""
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return colormaps[self.colours](shares, bytes=True)

    def css(self, values: ArrayLike) -> list[str]:
        """Empty where there is no value."""
        return [f"#{bytes(c[:3]).hex()}" if c[3] else "" for c in self.rgba(values)]

    @property
    def stops(self) -> list[str]:
        return self.css(np.linspace(self.low, self.high, _STOPS))

    @property
    def ends(self) -> list[str]:
        decimals = decimals_for(self.high - self.low, 1) + (1 <= self.high - self.low < 10)
        return [number(end, decimals, self.low < 0) for end in (self.low, self.high)]


@dataclass(frozen=True)
class Key:
    """A colour for each of a few names."""

    colours: dict[str, str]

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        """Past the palette's end, the rest share its last colour. Put the commonest first."""
        last = len(PALETTE) - 1
        return cls({name: PALETTE[min(place, last)] for place, name in enumerate(names)})

    @classmethod
    def of_commonest(cls, cells: pd.Series) -> Self:
        """In the alphabet's order, so that a crop has one colour in every figure of a page."""
        names, own = list(cells.value_counts().index), len(PALETTE) - 1
        return cls.of(sorted(names[:own]) + names[own:])

    def rgba(self, places: NDArray) -> NDArray[np.uint8]:
        """The colours at these places among the names; clear at -1."""
        table = to_rgba_array([*self.colours.values(), "none"])
        return np.rint(255 * table).astype(np.uint8)[places]

    def only(self, places: NDArray) -> "Key":
        used = set(np.unique(places))
        return Key({n: c for place, (n, c) in enumerate(self.colours.items()) if place in used})

    @property
    def entries(self) -> dict[str, str]:
        """By colour, the names that have it."""
        colours = dict.fromkeys(self.colours.values())
        return {c: ", ".join(n for n, own in self.colours.items() if own == c) for c in colours}
