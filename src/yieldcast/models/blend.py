"""How far to trust the model over the baseline, and how wrong the blend has been out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.models.trials import HeldOut
from yieldcast.skill.intervals import Errors


def mix(baseline: ArrayLike, model: ArrayLike, weight: float) -> NDArray:
    return (1 - weight) * np.asarray(baseline) + weight * np.asarray(model)


@dataclass(frozen=True)
class Blend:
    """The model's weights, from 0 (all baseline) to 1, and the errors that they leave."""

    level_weight: float
    pattern_weight: float
    errors: Errors

    @classmethod
    def untested(cls) -> Self:
        return cls(0.0, 0.0, Errors.unvalidated())

    @classmethod
    def best(cls, held: HeldOut, interval: float) -> Self:
        units, pixels = held
        level = _weight((units["observed"] - units["usual"]) / units["scale"], units)
        pattern = 0.0 if pixels is None else _weight(pixels["departure"] / _scale(held), pixels)
        return cls.weighing(held, level, pattern, interval)

    @classmethod
    def weighing(cls, held: HeldOut, level: float, pattern: float, interval: float) -> Self:
        if held.units.empty:
            return cls.untested()
        units, pixels = cls(level, pattern, Errors.unvalidated()).apply(held)
        units["error"] = (units["predicted"] - units["observed"]) / units["scale"]
        if pixels is not None:
            scale = _scale(held)
            pixels["error"] = (pixels["predicted"] - pixels["observed"]) / scale
            pixels["pattern_error"] = (pixels["pattern"] - pixels["departure"]) / scale
        return cls(level, pattern, Errors.calibrated(units, pixels, units["group"], interval))

    def apply(self, held: HeldOut) -> HeldOut:
        """With `predicted` and its `sd` added; for pixels, `pattern` and `pattern_sd` too."""
        units, pixels = held
        level = mix(units["baseline"], units["model"], self.level_weight)
        units = units.assign(
            predicted=units["usual"] + units["scale"] * level,
            sd=units["scale"] * self.errors.unit**0.5,
        )
        if pixels is None:
            return HeldOut(units, None)
        scale = _scale(held)
        pattern = scale * mix(pixels["baseline"], pixels["model"], self.pattern_weight)
        added = self.errors.added_by_pixel(pixels["at_edge"].to_numpy())
        return HeldOut(
            units,
            pixels.assign(
                predicted=units["predicted"].reindex(pixels["unit"]).to_numpy() + pattern,
                sd=scale * (self.errors.unit + added) ** 0.5,
                pattern=pattern,
                pattern_sd=scale * self.errors.pattern**0.5,
            ),
        )


def _scale(held: HeldOut) -> NDArray:
    assert held.pixels is not None
    return held.units["scale"].reindex(held.pixels["unit"]).to_numpy()


def _weight(observed: pd.Series, predictions: pd.DataFrame) -> float:
    """The least-squares weight. It is zero for a model that is no help on held-out data."""
    step = (predictions["model"] - predictions["baseline"]).to_numpy()
    needed = (observed - predictions["baseline"]).to_numpy()
    return float(np.clip(step @ needed / (step @ step), 0, 1)) if step.any() else 0.0
