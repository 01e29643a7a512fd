"""How far to trust the model over the baseline, and how wrong the blend has been out of fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from yieldcast.models.trials import HeldOut
from yieldcast.skill.intervals import Errors, PixelErrors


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
        level, pattern = (0.0 if part is None else _weight(part) for part in held)
        return cls.weighing(held, level, pattern, interval)

    @classmethod
    def weighing(cls, held: HeldOut, level: float, pattern: float, interval: float) -> Self:
        if held.units.empty:
            return cls.untested()
        error, pixels = _error(held.units, level), None
        if held.pixels is not None:
            within = _error(held.pixels, pattern)
            whole = error[held.owners()] + within
            pixels = PixelErrors(whole, within, held.pixels["at_edge"].to_numpy())
        return cls(level, pattern, Errors.calibrated(error, held.units, pixels, interval))

    def apply(self, held: HeldOut) -> HeldOut:
        """With `predicted` and its `sd` added; for pixels, `pattern` and `pattern_sd` too."""
        units, pixels = held
        usual, scale = units["usual"].to_numpy(), units["scale"].to_numpy()
        predicted = usual + scale * mix(units["baseline"], units["model"], self.level_weight)
        units = units.assign(predicted=predicted, sd=scale * self.errors.unit**0.5)
        if pixels is None:
            return HeldOut(units, None)
        owners = held.owners()
        scale = scale[owners]
        pattern = scale * mix(pixels["baseline"], pixels["model"], self.pattern_weight)
        added = self.errors.added_by_pixel(pixels["at_edge"].to_numpy())
        return HeldOut(
            units,
            pixels.assign(
                predicted=predicted[owners] + pattern,
                sd=scale * (self.errors.unit + added) ** 0.5,
                pattern=pattern,
                pattern_sd=scale * self.errors.pattern**0.5,
            ),
        )


def _error(part: pd.DataFrame, weight: float) -> NDArray:
    return mix(part["baseline"], part["model"], weight) - part["truth"].to_numpy()


def _weight(part: pd.DataFrame) -> float:
    """The least-squares weight. It is zero for a model that is no help on held-out data."""
    baseline, model, truth = (part[name].to_numpy() for name in ("baseline", "model", "truth"))
    step = model - baseline
    return float(np.clip(step @ (truth - baseline) / (step @ step), 0, 1)) if step.any() else 0.0
