"""Which column holds the yield, in what unit and at what moisture. Nothing here is guessed."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named, crops_by_alias
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import notify
from yieldcast.core.settings.harvest import Basis, MonitorSettings
from yieldcast.core.units import YIELD_UNITS, t_ha_per
from yieldcast.harvest.cleaner.track import typical
from yieldcast.harvest.logs.lengths import metres_a_second
from yieldcast.harvest.logs.sheet import NoYieldColumnError, Sheet, question
from yieldcast.harvest.logs.tabular import AG_LEADER_TEXT
from yieldcast.harvest.logs.vocabulary import Column, Vocabulary

BUSHELS = "bu/ac"
_IMPERIAL = {"ft", "in", "mph"}
_HIGHEST_GRAIN_T_HA = 18.0
_LEAST_KG_OR_LB = 300.0


class Measure(NamedTuple):
    values: NDArray
    """In t/ha, or in bushels an acre until the crop is known."""
    column: str
    unit: str
    why: str
    basis: Basis
    basis_why: str


@dataclass(eq=False)
class YieldColumns:
    """All that a file and its settings say about its yield."""

    sheet: Sheet
    columns: dict[str, list[Column]]
    settings: MonitorSettings
    vocabulary: Vocabulary
    records: pd.DataFrame
    """The columns that are read already: position, motion, moisture and crop."""
    length_units: dict[str, str]

    def __post_init__(self) -> None:
        self.name = self.sheet.table.name
        self.yields = self.columns.get("yield", [])
        self._numbers: dict[str, NDArray] = {}

    def measure(self) -> Measure:
        if self.settings.column is None and "flow" in self.columns and not self._candidates:
            return self._from_flow()
        column = self._chosen()
        unit, why = self._unit(column)
        factor = 1.0 if unit == BUSHELS else self._t_ha_per(unit)
        return Measure(self._values(column) * factor, column.name, unit, why, *self._basis(column))

    def _values(self, column: Column) -> NDArray:
        if column.name not in self._numbers:
            try:
                numbers = self.sheet.table.numbers(column.name, decimal=self.settings.decimal)
            except AmbiguousError:
                doubt = (
                    f"the numbers in {column.name!r}, like 1,234, could have either decimal mark"
                )
                raise question(self.name, doubt, "decimal", (".", ",")) from None
            except InputError:
                numbers = self.sheet.table.numbers(column.name, False, self.settings.decimal)
            self._numbers[column.name] = numbers.to_numpy()
        return self._numbers[column.name]

    def _ratio(self, one: Column, other: Column, share: float = 0.5) -> float:
        below = self._values(other)
        return typical(self._values(one) / np.where(below > 0, below, np.nan), share)

    def _t_ha_per(self, unit: str) -> float:
        return self.vocabulary.factors["yield"].get(unit) or t_ha_per(unit, self._crop)

    @functools.cached_property
    def _crop(self) -> str | None:
        crops = self.records["crop"].dropna().unique() if "crop" in self.records else []
        return str(crops[0]) if len(crops) == 1 else None

    # Which column

    @functools.cached_property
    def _candidates(self) -> list[Column]:
        """The yield columns that hold any yield; failing those, any that mention it."""
        filled = [column for column in self.yields if (self._values(column) > 0).any()]
        for unwanted in ("loose", "foreign"):
            filled = [column for column in filled if unwanted not in column.tags] or filled
        return filled

    def _chosen(self) -> Column:
        if self.settings.column is not None:
            name = self.sheet.table.require(self.settings.column)
            column = next((column for column in self.yields if column.name == name), None)
            column = column or Column(
                name, "yield", unit=self.vocabulary.unit_within("yield", name)
            )
            if not (self._values(column) > 0).any():
                raise InputError(f"{self.name}: the column {name!r} holds no yield above zero.")
            return column
        if not self._candidates and self.yields:
            raise InputError(f"{self.name}: {self.yields[0].name!r} holds no yield above zero.")
        if not self._candidates:
            names = tuple(self.sheet.table.columns[:40])
            doubt = "no column is known to hold yield"
            raise question(self.name, doubt, "column", names, NoYieldColumnError)
        ranked = sorted(self._candidates, key=self._preference)
        rivals = [c for c in ranked if self._preference(c)[:2] == self._preference(ranked[0])[:2]]
        if not all(self._proportional(rival, rivals[0]) for rival in rivals[1:]):
            names = tuple(rival.name for rival in rivals)
            raise question(self.name, "several columns may hold the yield", "column", names)
        if self.settings.unit is None:
            ranked = [column for column in ranked if self._stated_or_shown(column)] or ranked
        return ranked[0]

    def _preference(self, column: Column) -> tuple[int, bool, bool]:
        """Dry before wet; and mass before bushels, which need a weight, unless `unit` says so."""
        tags = column.tags
        basis = 3 if "matter" in tags else 0 if "dry" in tags else 2 if "wet" in tags else 1
        if "raw" in tags:
            basis = -1  # A file that yieldcast wrote is read as it was before cleaning.
        elif basis == 0 and self._is_dry_matter(column):
            basis = 3
        by_volume = "volume" in tags or column.unit == BUSHELS
        wanted = self._set_unit == BUSHELS and not self._stated_or_shown(column, pairs_only=True)
        return basis, by_volume != wanted, column.unit is None

    def _proportional(self, one: Column, other: Column) -> bool:
        """Whether two columns are one measurement in two units."""
        low, middle, high = (self._ratio(one, other, share) for share in (0.1, 0.5, 0.9))
        if one.unit and other.unit and BUSHELS not in (one.unit, other.unit):
            middle *= self._t_ha_per(one.unit) / self._t_ha_per(other.unit)
        elif not 1 / 3 < middle < 3:
            middle = 1  # Another unit, and not another calibration.
        return high < 1.02 * low and abs(middle - 1) < 0.01

    # Which unit

    @functools.cached_property
    def _set_unit(self) -> str | None:
        if self.settings.unit is None:
            return None
        unit = self.vocabulary.unit("yield", self.settings.unit)
        if unit is None:
            units = ", ".join([*YIELD_UNITS, *self.vocabulary.factors["yield"]])
            raise InputError(f"`unit` (--unit) {self.settings.unit!r} is not one of {units}.")
        return unit

    def _unit(self, column: Column) -> tuple[str, str]:
        shown = self._stated_or_shown(column)
        if self._set_unit and (shown is None or self.settings.column is not None):
            return self._set_unit, "as set"
        if shown is None:
            doubt = f"it does not give the unit of {column.name!r}, whose median is "
            doubt += f"{typical(self._values(column)):.4g}"
            raise question(self.name, doubt, "unit", YIELD_UNITS)
        others = (self._stated_or_shown(other) for other in self.yields)
        if self._set_unit and self._set_unit not in [other[0] for other in others if other]:
            notify(
                self.name,
                f"read in {shown[0]} ({shown[1]}), not in {self._set_unit}. To overrule the file, "
                "set `column` (--column) as well as `unit`.",
            )
        return shown

    def _stated_or_shown(self, column: Column, pairs_only: bool = False) -> tuple[str, str] | None:
        if column.unit:
            beside = column.name.casefold() in self.sheet.units
            return column.unit, "from the JSON file beside it" if beside else "from the header"
        if "foreign" in column.tags:
            return None
        shown = self._by_bushel_weight(column)
        return shown if pairs_only else shown or self._by_flow(column) or self._by_system(column)

    def _by_bushel_weight(self, column: Column) -> tuple[str, str] | None:
        """Mass over volume is a standard bushel weight only in pounds and bushels."""
        kinds = {"mass", "volume"}
        weights = {crop.bushel_lb for crop in crops_by_alias().values() if crop.bushel_lb} | {34}
        for other in self.yields:
            twins = (column.tags ^ other.tags) == kinds and other.unit in (None, BUSHELS, "lb/ac")
            if not twins or self.length_units.get("distance", "ft") not in _IMPERIAL:
                continue
            mass, volume = (column, other) if "mass" in column.tags else (other, column)
            ratio = self._ratio(mass, volume)
            if any(abs(ratio / weight - 1) < 0.005 for weight in weights):
                why = f"{mass.name} over {volume.name} is a bushel weight, {ratio:.0f} lb"
                return "lb/ac" if mass is column else BUSHELS, why
        return None

    def _by_flow(self, column: Column) -> tuple[str, str] | None:
        """The one unit in which the column equals flow over area, where their units are stated."""
        if not all(
            role in self.columns and self.columns[role][0].unit for role in ("flow", "swath")
        ):
            return None
        wet, values = self._flow_t_ha(str(self.columns["flow"][0].unit)), self._values(column)
        factor = typical(wet / np.where(values > 0, values, np.nan))
        crop = crop_named(self._crop)
        moisture = (
            typical(self.records["moisture"].to_numpy()) if "moisture" in self.records else 20
        )
        # The column may be dried, which the flow is not.
        dried = min((100 - moisture) / (100 - (crop.moisture or 13)), 1) if moisture > 0 else 0.9
        units = [unit for unit in YIELD_UNITS if unit != BUSHELS or crop.bushel_lb]
        fitting = [u for u in units if 0.96 * dried < self._t_ha_per(u) / factor < 1.04]
        return (fitting[0], "it equals the flow over the area cut") if len(fitting) == 1 else None

    def _by_system(self, column: Column) -> tuple[str, str] | None:
        """Farm software exports mass and volume in the system of its lengths. Metric mass is in
        t/ha or kg/ha, which lie too far apart to be confused."""
        lengths = [self.length_units[r] for r in ("distance", "speed") if r in self.length_units]
        if not lengths or len({unit in _IMPERIAL for unit in lengths}) > 1:
            return None
        median, imperial = typical(self._values(column)), lengths[0] in _IMPERIAL
        why = f"the export is {'imperial' if imperial else 'metric'}, with motion in {lengths[0]}"
        highest = 0.75 * (crop_named(self._crop).highest_t_ha or 0) or _HIGHEST_GRAIN_T_HA
        if "volume" in column.tags:
            return (BUSHELS, why) if imperial and median < 500 else None
        if "mass" in column.tags and median > _LEAST_KG_OR_LB:
            return "lb/ac" if imperial else "kg/ha", why
        return (
            ("t/ha", why) if "mass" in column.tags and not imperial and median < highest else None
        )

    # Which moisture

    def _basis(self, column: Column) -> tuple[Basis, str]:
        if self.settings.moisture_basis:
            return self.settings.moisture_basis, "as set"
        if "matter" in column.tags:
            return "dry-matter", "from the column's name"
        if "dry" in column.tags and self._is_dry_matter(column):
            return "dry-matter", "it is the wet yield without any of its water"
        if column.tags & {"dry", "wet"}:
            return "standard" if "dry" in column.tags else "wet", "from the column's name"
        return "standard", "assumed, as the name does not say"

    def _is_dry_matter(self, dry: Column) -> bool:
        """Some displays mean no moisture at all by "dry". The wet column shows it."""
        twin = replace(dry, tags=dry.tags - {"dry"} | {"wet"})
        wet = next((c for c in self.yields if (c.tags, c.unit) == (twin.tags, twin.unit)), None)
        if wet is None or "moisture" not in self.records:
            return False
        solids = self._values(wet) * (1 - self.records["moisture"].to_numpy() / 100)
        return abs(typical(self._values(dry) / np.where(solids > 0, solids, np.nan)) - 1) < 0.02

    # No yield column

    def _from_flow(self) -> Measure:
        flow = self.columns["flow"][0]
        unit, why = flow.unit, "from the header"
        if self.sheet.format == AG_LEADER_TEXT and self.length_units.get("distance") == "in":
            unit, why = "lb/s", "as the format has it where distances are in inches"
        if self.settings.flow_unit and flow.unit is None:
            unit, why = self.vocabulary.unit("flow", self.settings.flow_unit), "as set"
        if unit is None:
            doubt = f"it has no yield, and does not give the unit of the flow {flow.name!r}"
            raise question(self.name, doubt, "flow_unit", tuple(self.vocabulary.factors["flow"]))
        values = self._flow_t_ha(unit)
        if not (values > 0).any():
            raise InputError(
                f"{self.name} has no yield, and its flow cannot give one without a swath width and "
                "a speed, or a distance and a time. Export it again with its yield."
            )
        basis = self.settings.moisture_basis or "wet"
        return Measure(values, f"{flow.name} over the area cut", unit, why, basis, "flow is wet")

    def _flow_t_ha(self, unit: str) -> NDArray:
        if "swath_m" not in self.records:
            return np.full(len(self.records), np.nan)
        kg_s = self._values(self.columns["flow"][0]) * self.vocabulary.factors["flow"][unit]
        m2_s = metres_a_second(self.records) * self.records["swath_m"].to_numpy()
        return np.where(kg_s == 0, 0, 10 * kg_s / np.where(m2_s > 0, m2_s, np.nan))
