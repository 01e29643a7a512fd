"""What a user asks of zones, checked before any work is done."""

import difflib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import Field
from yieldcast.core.names import fold
from yieldcast.tasks.zones.rates import RateUnit

Source = Literal["auto", "forecast", "harvests"]
Breaks = Literal["natural", "equal-area"]

MIN_AREA_HA = 0.25
_NAMES_LISTED = 12


@dataclass(frozen=True)
class ZoneOptions:
    rates: tuple[float, ...]
    unit: RateUnit | None = None
    field: str | None = None
    farm: str | None = None
    season: int | None = None
    source: Source = "auto"
    min_area_ha: float = MIN_AREA_HA
    breaks: Breaks = "natural"

    def __post_init__(self) -> None:
        for option, value, kind in (("from", self.source, Source), ("breaks", self.breaks, Breaks)):
            if value not in get_args(kind):
                raise InputError(f"--{option} {value!r} is not one of {', '.join(get_args(kind))}.")
        if not 0 <= self.min_area_ha < math.inf:
            raise InputError(f"--min-area is {self.min_area_ha:g}. Give hectares, zero or more.")

    def chosen(self, fields: Sequence[Field]) -> set[tuple[str, str]]:
        """The farms and names of the fields that are asked for."""
        keys = {(field.farm, field.name) for field in fields}
        if self.farm is not None:
            farms = _matching(self.farm, (farm for farm, _ in keys), "farm")
            keys = {key for key in keys if key[0] in farms}
        if self.field is None:
            return keys
        names = _matching(self.field, (name for _, name in keys), "field")
        keys = {key for key in keys if key[1] in names}
        if len(keys) > 1:
            choices = tuple(sorted(farm for farm, _ in keys))
            raise AmbiguousError(
                f"Several farms have a field {self.field!r}. Give --farm: {', '.join(choices)}.",
                "farm",
                choices,
            )
        return keys


def _matching(typed: str, known: Iterable[str], what: str) -> set[str]:
    """The name as typed, or else the only one that differs just in case or accents."""
    names = sorted(set(known))
    alike = [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]
    if len(alike) == 1:
        return set(alike)
    near = difflib.get_close_matches(typed, filter(None, names), _NAMES_LISTED, cutoff=0)
    hint = f"The nearest names are: {', '.join(near)}." if near else f"No {what} has a name."
    raise InputError(f"There is no {what} {typed!r}. {hint}")
