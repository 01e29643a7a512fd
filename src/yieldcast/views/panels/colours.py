"""Colour scales with their legends. Each is one that the colour-blind can read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.views.pages import decimals_for, number
from yieldcast.views.style import PALETTE

Scale = tuple[str, ...]
"""Evenly spaced colours, from that of the lowest value to that of the highest."""

VIRIDIS = (
    *("#440154", "#482475", "#414487", "#355f8d", "#2a788e", "#21918c"),
    *("#22a884", "#44bf70", "#7ad151", "#bddf26", "#fde725"),
)
RED_TO_BLUE = ("#8f2a00", "#e8935a", "#f6f6f4", "#62a9d4", "#003f73")
PURPLES = ("#fbfafd", "#a39bcb", "#42127a")
BLUES = ("#f7fbff", "#62a9d4")

_TAILS = (0.02, 0.98)
_LEAST_SPREAD = 0.1
"""A scale spans at least this share of its values, so that an even field looks even."""


@dataclass(frozen=True)
class Ramp:
    """Colours for the numbers from `low` to `high`."""

    low: float
    high: float
    unit: str
    colours: Scale = VIRIDIS

    @classmethod
    def over(cls, values: ArrayLike, unit: str) -> Self:
        """Spans all but the extremes of `values`, which then take the colours of its ends."""
        known = np.asarray(values, float)
        known = known[np.isfinite(known)]
        low, high = np.quantile(known, _TAILS, method="nearest") if len(known) else (0, 1)
        middle = (low + high) / 2
        reach = max(high - low, _LEAST_SPREAD * abs(middle)) / 2 or 0.5
        return cls(float(middle - reach), float(middle + reach), unit)

    def rgba(self, values: ArrayLike) -> NDArray[np.uint8]:
        """Clear where there is no value."""
        numbers, stops = (
            np.asarray(values, float),
            np.linspace(self.low, self.high, len(self.colours)),
        )
        channels = [np.interp(numbers, stops, channel) for channel in _rgba(self.colours).T]
        return np.rint(np.nan_to_num(np.stack(channels, axis=-1))).astype(np.uint8)

    def css(self, values: ArrayLike) -> list[str]:
        """Empty where there is no value."""
        return [f"#{bytes(c[:3]).hex()}" if c[3] else "" for c in self.rgba(values)]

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
        return np.vstack([_rgba(self.colours.values()), np.zeros(4, np.uint8)])[places]

    def only(self, places: NDArray) -> "Key":
        used = set(np.unique(places))
        return Key({n: c for place, (n, c) in enumerate(self.colours.items()) if place in used})

    @property
    def entries(self) -> dict[str, str]:
        """By colour, the names that have it."""
        colours = dict.fromkeys(self.colours.values())
        return {c: ", ".join(n for n, own in self.colours.items() if own == c) for c in colours}


def _rgba(colours: Iterable[str]) -> NDArray[np.uint8]:
    opaque = "".join(f"{colour.removeprefix('#')}ff" for colour in colours)
    return np.frombuffer(bytes.fromhex(opaque), np.uint8).reshape(-1, 4)
