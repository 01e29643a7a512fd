"""Units of yield. Inside, yield is always t/ha at the crop's standard moisture."""

from yieldcast.core.crops import crop_named
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold

POUND_KG = 0.45359237
ACRE_HA = 0.40468564224

_T_HA = {
    "t/ha": 1.0,
    "kg/ha": 0.001,
    "dt/ha": 0.1,
    "kg/daa": 0.01,
    "lb/ac": POUND_KG / 1000 / ACRE_HA,
}
YIELD_UNITS = (*_T_HA, "bu/ac")


def yield_unit(spelling: str) -> str:
    """The unit's usual spelling, from one such as "T_HA"."""
    for unit in YIELD_UNITS:
        if fold(unit) == fold(spelling):
            return unit
    raise InputError(f"{spelling!r} is not a unit of yield. Use one of {', '.join(YIELD_UNITS)}.")


def t_ha_per(unit: str, crop: str | None = None) -> float:
    """How many t/ha one `unit` is. A bushel is a weight that depends on the crop."""
    unit = yield_unit(unit)
    if unit != "bu/ac":
        return _T_HA[unit]
    pounds = crop_named(crop).bushel_lb
    if pounds is None:
        which = f"{crop!r} has no standard bushel" if crop else "the crop is not given"
        raise AmbiguousError(f"bu/ac needs a bushel weight, and {which}. Set `crop`.", "crop")
    return pounds * _T_HA["lb/ac"]
