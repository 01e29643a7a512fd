"""Yields and areas in the reader's own units."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from yieldcast.core.crops import crop_named
from yieldcast.core.units import ACRE_HA, t_ha_per
from yieldcast.views.pages import number

_AREAS = {"ac": ACRE_HA, "daa": 0.1}


class Measure(NamedTuple):
    """A unit to show. Its methods take values as they are kept: in t/ha, or hectares."""

    name: str
    size: float = 1.0
    decimals: int = 1

    @property
    def finer(self) -> int:
        """The further decimals that a difference between yields needs: none in small units."""
        return int(self.size > 0.05 and bool(self.name))

    def of(self, value: Any) -> Any:
        return value / self.size

    def text(self, value: float, finer: int = 0, signed: bool = False) -> str:
        return number(self.of(value), self.decimals + finer, signed)

    def amount(self, value: float) -> str:
        return f"{self.text(value)} {self.name}"

    def error(self, value: float) -> str:
        return f"{self.text(value, self.finer)} {self.name}".strip()


@dataclass(frozen=True)
class Measures:
    """A bushel is another weight for each crop, and none for some. Those stay in t/ha."""

    units: str = "t/ha"

    def for_crops(self, *crops: str | None) -> Measure:
        """One unit of yield for all of these crops."""
        bushels = {crop_named(crop).bushel_lb for crop in crops}
        if self.units == "bu/ac" and (len(bushels) != 1 or None in bushels):
            return Measure("t/ha")
        size = t_ha_per(self.units, crops[0] if crops else None)
        return Measure(self.units, size, int(self.units == "t/ha"))

    @property
    def area(self) -> Measure:
        return area_measure(self.units)


def area_measure(per_area: str) -> Measure:
    """The area that goes with a unit such as "lb/ac"."""
    name = per_area.partition("/")[2]
    return Measure(name, _AREAS[name]) if name in _AREAS else Measure("ha")
