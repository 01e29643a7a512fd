"""What cleaning decided: for each record, and for the field."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.harvest.cleaner.reasons import REMOVED, Reason

_REMOVED = pd.CategoricalDtype(REMOVED)


@dataclass
class Corrections:
    """What was done to one field's yields besides removing records."""

    delay_records: int = 0
    delay_s: float | None = None
    """The flow delay that was found and corrected; None if none was, or the log has no clock."""
    levels: dict[str, float] = field(default_factory=dict)
    """The factor applied to each combine."""
    scale: float = 1.0
    """The factor that brought the map to the weighed yield."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The steps that could not be done, each with why."""

    def describe(self) -> list[str]:
        """The same in plain words, a line each."""
        lines = []
        if self.delay_records:
            amount = f"{self.delay_s:g} s" if self.delay_s else f"{self.delay_records} records"
            lines.append(f"flow delay of {amount} corrected")
        if self.levels:
            factors = ", ".join(f"{name} x {factor:.2f}" for name, factor in self.levels.items())
            lines.append(f"combines levelled: {factors}")
        if self.scale != 1:
            lines.append(f"scaled by {self.scale:.3f} to the weighed yield")
        for why in dict.fromkeys(self.skipped.values()):
            steps = ", ".join(step for step, cause in self.skipped.items() if cause == why)
            lines.append(f"skipped {steps}: {why}")
        return lines


class Verdicts:
    """Yields as corrected so far, and for each removed record the first reason found."""

    def __init__(self, yields: NDArray) -> None:
        self.yields = yields
        self.codes = np.zeros(len(yields), np.int8)
        self.corrections = Corrections()

    @property
    def kept(self) -> NDArray[np.bool_]:
        return self.codes == 0

    def remove(self, marks: NDArray[np.bool_], reason: Reason) -> None:
        self.codes[marks & self.kept] = REMOVED.index(reason)

    def skip(self, why: str, *steps: str) -> None:
        self.corrections.skipped.update(dict.fromkeys(map(str, steps), why))

    def adopt(self, rows: NDArray | slice, part: "Verdicts") -> None:
        """Take over the verdicts on some `rows`."""
        self.yields[rows], self.codes[rows] = part.yields, part.codes
        self.corrections = part.corrections

    def removed(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, dtype=_REMOVED, validate=False)
