"""How far to trust the model over the baseline, and how wrong the blend has been out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.arrays import Arrays
from yieldcast.models.trials import HeldOut
from yieldcast.skill.intervals import Errors, PixelErrors


def mix(baseline: NDArray, model: NDArray, weight: float) -> NDArray:
    return (1 - weight) * baseline + weight * model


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
        level, pattern = (_weight(part) if part.rows else 0.0 for part in held)
        return cls.weighing(held, level, pattern, interval)

    @classmethod
    def weighing(cls, held: HeldOut, level: float, pattern: float, interval: float) -> Self:
        if not held.units.rows:
            return cls.untested()
        error, pixels = _error(held.units, level), None
        if held.pixels.rows:
            within = _error(held.pixels, pattern)
            pixels = PixelErrors(held.by_pixel(error) + within, within, held.pixels["at_edge"])
        return cls(level, pattern, Errors.calibrated(error, held.units, pixels, interval))

    def apply(self, held: HeldOut) -> HeldOut:
        """With `predicted` and its `sd` added; for pixels, `pattern` and `pattern_sd` too."""
        (units, pixels), errors = held, self.errors
        level = mix(units["baseline"], units["model"], self.level_weight)
        predicted = units["usual"] + units["scale"] * level
        units = units.assign(predicted=predicted, sd=units["scale"] * errors.unit**0.5)
        if not pixels:
            return HeldOut(units, pixels)
        scale = held.by_pixel(units["scale"])
        pattern = scale * mix(pixels["baseline"], pixels["model"], self.pattern_weight)
        pixels = pixels.assign(
            predicted=held.by_pixel(predicted) + pattern,
            sd=scale * (errors.unit + errors.added_by_pixel(pixels["at_edge"])) ** 0.5,
            pattern=pattern,
            pattern_sd=scale * errors.pattern**0.5,
        )
        return HeldOut(units, pixels)


def _error(part: Arrays, weight: float) -> NDArray:
    return mix(part["baseline"], part["model"], weight) - part["truth"]


def _weight(part: Arrays) -> float:
    """The least-squares weight. It is zero for a model that is no help on held-out data."""
    step, wanted = part["model"] - part["baseline"], part["truth"] - part["baseline"]
    return float(np.clip(step @ wanted / (step @ step), 0, 1)) if step.any() else 0.0
