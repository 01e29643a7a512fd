"""What a user asks of zones, checked before any work is done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.fields import Field
from yieldcast.core.names import name_meant
from yieldcast.tasks.zones.rates import RateUnit

Source = Literal["auto", "forecast", "harvests"]
Breaks = Literal["natural", "equal-area"]

MIN_AREA_HA = 0.25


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
            wanted = name_meant(self.farm, (farm for farm, _ in keys), "farm")
            keys = {key for key in keys if key[0] == wanted}
        if self.field is None:
            return keys
        wanted = name_meant(self.field, (name for _, name in keys), "field")
        keys = {key for key in keys if key[1] == wanted}
        if len(keys) > 1:
            choices = tuple(sorted(farm for farm, _ in keys))
            raise AmbiguousError(
                f"Several farms have a field {self.field!r}. Give --farm: {', '.join(choices)}.",
                "farm",
                choices,
            )
        return keys
