"""The rates that a user asks for, and their unit."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.units import ACRE_HA, POUND_KG

MOST_RATES = 20
_US_GALLON_L = 3.785411784

Quantity = Literal["mass", "volume", "count"]


class RateUnit(NamedTuple):
    name: str
    quantity: Quantity
    size: float
    """The amount in kilograms, litres or seeds."""
    area_ha: float
    """The area that the amount is spread on."""

    @property
    def amount(self) -> str:
        return self.name.partition("/")[0]


RATE_UNITS = {
    unit.name: unit
    for unit in (
        RateUnit("kg/ha", "mass", 1, 1),
        RateUnit("dt/ha", "mass", 100, 1),
        RateUnit("t/ha", "mass", 1000, 1),
        RateUnit("kg/daa", "mass", 1, 0.1),
        RateUnit("lb/ac", "mass", POUND_KG, ACRE_HA),
        RateUnit("l/ha", "volume", 1, 1),
        RateUnit("m3/ha", "volume", 1000, 1),
        RateUnit("l/daa", "volume", 1, 0.1),
        RateUnit("gal/ac", "volume", _US_GALLON_L, ACRE_HA),
        RateUnit("seeds/m2", "count", 1, 1e-4),
        RateUnit("seeds/ha", "count", 1, 1),
        RateUnit("seeds/ac", "count", 1, ACRE_HA),
    )
}


def rate_unit(spelling: str | None) -> RateUnit | None:
    """None if the user gives no unit: one is never assumed."""
    if not spelling:
        return None
    for name, unit in RATE_UNITS.items():
        if fold(name) == fold(spelling):
            return unit
    raise InputError(f"{spelling!r} is not a unit of rate. Use one of {', '.join(RATE_UNITS)}.")


def needed(unit: RateUnit | None) -> RateUnit:
    if unit is None:
        raise AmbiguousError(
            "ISOXML tells the machine how much to apply, so it needs the unit of the rates. Set "
            f"`unit` (--unit) to one of {', '.join(RATE_UNITS)}.",
            "unit",
            tuple(RATE_UNITS),
        )
    return unit


def read_rates(given: str | Sequence[float]) -> tuple[float, ...]:
    """From numbers, or text such as "120,150,180". Between semicolons, commas are decimal marks."""
    try:
        rates = tuple(map(float, _split(given) if isinstance(given, str) else given))
    except (TypeError, ValueError):
        raise InputError(
            f"--rates {given!r} is not a list of numbers. Write it as 120,150,180, from the "
            "poorest zone to the best, with no unit and no thousands separators."
        ) from None
    if not 1 <= len(rates) <= MOST_RATES:
        raise InputError(f"--rates needs 1 to {MOST_RATES} rates, and has {len(rates)}.")
    if wrong := [rate for rate in rates if not 0 <= rate < math.inf]:
        raise InputError(f"--rates has {wrong[0]:g}. A rate is a number, zero or more.")
    return rates


def _split(text: str) -> list[str]:
    if ";" in text:
        cells = text.split(";")
        grouped = any(re.fullmatch(r"\s*[1-9]\d{0,2},\d{3}\s*", cell) for cell in cells)
    else:
        cells = re.split(r"\s*,\s*|\s+", text.strip())
        # "30,000, 32,500" would otherwise be four rates.
        grouped = bool(re.search(r"[,\s]0\d", text) or (re.search(r"\d,\d", text) and " " in text))
    if grouped:
        raise ValueError(text)
    return [cell.replace(",", ".") for cell in cells]
