"""Which ground a list of units already speaks for, so that no tonne is counted twice."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable

from yieldcast.harvest.weighing import same_crop
from yieldcast.tasks.forecast.unit import Unit

_MOSTLY = 0.75
"""Fields that cover this much of a farm's listed area are the whole of it, loosely drawn."""


class Claims:
    """An unknown crop may be any crop."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self._named: dict[tuple[str, str, int], list[Unit]] = defaultdict(list)
        self._fields: dict[tuple[str, int], list[Unit]] = defaultdict(list)
        for unit in units:
            self._named[unit.farm, unit.field, unit.season].append(unit)
            if unit.field:
                self._fields[unit.farm, unit.season].append(unit)

    def on_field(self, unit: Unit) -> bool:
        others = self._named.get((unit.farm, unit.field, unit.season), [])
        # A boundary for all seasons names only its usual crop, so it cannot list a second one.
        usual_only = unit.boundary is not None and unit.boundary.season is None
        return any(usual_only or same_crop(unit.crop, other.crop) for other in others)

    def on_farm(self, unit: Unit) -> bool:
        """Whether a farm's total holds this unit's tonnes."""
        totals = self._named.get((unit.farm, "", unit.season), [])
        if not unit.field:  # Two totals of one farm are apart, even for spring and winter wheat.
            return any(total.crop_name in ("", unit.crop_name) for total in totals)
        return any(same_crop(unit.crop, total.crop) for total in totals)

    def fields_of(self, total: Unit) -> list[Unit]:
        fields = self._fields.get((total.farm, total.season), [])
        return [field for field in fields if same_crop(field.crop, total.crop)]

    def rest_of(self, total: Unit) -> Unit | None:
        """What is left of a farm's listed crop beside its fields, if much is."""
        fields = self.fields_of(total)
        if not fields:
            return total
        drawn_ha = sum(field.area_ha for field in fields)
        if not drawn_ha < _MOSTLY * total.area_ha:
            return None
        return dataclasses.replace(total, area_ha=total.area_ha - drawn_ha)
