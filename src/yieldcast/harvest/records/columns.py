"""Which column of a records table holds what, and in which unit."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.settings.records import Role
from yieldcast.core.table import Table
from yieldcast.core.units import ACRE_HA, POUND_KG, t_ha_per

_LABELS: dict[Role, str] = {
    "farm": "farm farm_name farm_id grower producer holding member farmer betrieb ferme "
    "exploitation finca fazenda gard orgnr",
    "field": "field field_name field_id paddock parcel parcel_id plot schlag schlagname feld "
    "parcelle champ parcela lote talhao skifte",
    "region": "region district county municipality province landkreis gemeinde commune kommune "
    "departement municipio",
    "season": "season harvest_year crop_year year erntejahr jahr campagne annee campana safra ano "
    "aar ar",
    "crop": "crop crop_name crop_type commodity kultur fruchtart frucht culture cultivo cultura "
    "vekst",
    "date": "date harvest_date date_harvested delivery_date harvested_on date_time datetime "
    "timestamp erntedatum datum date_de_recolte fecha dato",
    "lon": "lon longitude long lng langengrad longitud",
    "lat": "lat latitude breitengrad latitud",
}
_QUANTITIES: dict[Role, str] = {
    "yield": "yield yld ertrag rendement rendimiento rinde rendimento produtividade resa avling",
    "production": "production weight mass quantity amount delivered deliveries harvested harvest "
    "tonnage net netto nettogewicht gewicht menge erntemenge poids quantite produccion producao "
    "peso vekt",
    "area": "area size acreage flache flaeche anbauflache surface superficie areal",
    "moisture": "moisture mc feuchte feuchtigkeit kornfeuchte humidite humedad umidade vann",
}
_DRY = {"dry", "dried", "standard", "trocken", "sec", "seco"}
_OTHER_QUALIFIERS = (
    "wet fresh nass humide humedo total net average avg mean grain crop field harvested sown "
    "planted declared actual reported weighed content in en per pro par por je pct percent 1 metric"
)
_QUALIFIERS = {*_DRY, *_OTHER_QUALIFIERS.split()}

BUSHEL, TON = "bushel", "ton"
_MASSES: dict[str, float | str] = {
    **dict.fromkeys(("t", "tonne", "tonnes", "tonnen", "tonn", "toneladas", "mt", "mg"), 1.0),
    **dict.fromkeys(("dt", "dz", "q", "qx", "qq", "quintal", "quintals", "quintaux"), 0.1),
    **dict.fromkeys(("kg", "kgs", "kilograms"), 0.001),
    **dict.fromkeys(("lb", "lbs", "pounds"), POUND_KG / 1000),
    **dict.fromkeys(("shortton", "shorttons"), 2 * POUND_KG),
    **dict.fromkeys(("bu", "bushel", "bushels"), BUSHEL),
    **dict.fromkeys(("ton", "tons"), TON),
}
_AREAS = {
    **dict.fromkeys(("ha", "hectare", "hectares", "hektar", "hectareas"), 1.0),
    **dict.fromkeys(("daa", "decare", "decares", "dekar"), 0.1),
    **dict.fromkeys(("ac", "acre", "acres"), ACRE_HA),
    "m2": 0.0001,
    "km2": 100.0,
}
_AMOUNT_UNITS = ("t/ha", "kg/ha", "dt/ha", "kg/daa", "bu/ac", "lb/ac", "t", "kg", "bu", "lb")
_AREA_UNITS = ("ha", "ac", "daa", "m2")


class ColumnUnit(NamedTuple):
    """A mass, an area, or one over the other. Neither is there if no unit is given."""

    mass: float | str | None = None
    """In tonnes, or BUSHEL or TON, which need more to be known."""
    area: float | None = None
    """In hectares."""

    def factor(self, crop: str) -> float:
        """What turns an amount of `crop` in this unit into t, or t/ha."""
        bushel = self.mass == BUSHEL
        tonnes = t_ha_per("bu/ac", crop or None) * ACRE_HA if bushel else float(self.mass or 0)
        return tonnes / (self.area or 1)


class Heading(NamedTuple):
    """What the name of a column of quantities says."""

    column: str
    role: Role | None
    unit: ColumnUnit
    dry: bool


def find_columns(table: Table, named: Mapping[Role, str]) -> dict[Role, str]:
    """The column for each role that `table` has. `named` gives those that the user chose."""
    chosen = {role: table.require(name) for role, name in named.items()}
    found = {role: _labelled(table, names.split()) for role, names in _LABELS.items()}
    if not (found["field"] or chosen.get("field") or found["farm"]):
        found["field"] = table.find("name", "id")
    headings = [read_heading(column) for column in table.columns if column not in chosen.values()]
    for role in _QUANTITIES:
        amount_chosen = role in ("yield", "production") and {"yield", "production"} & set(chosen)
        if role not in chosen and not amount_chosen:
            found[role] = _only(table, role, [h for h in headings if h.role == role])
    return {r: c for r, c in found.items() if c and c not in chosen.values()} | chosen


def holds_amounts(table: Table) -> bool:
    return any(read_heading(column).role in ("yield", "production") for column in table.columns)


def read_heading(column: str) -> Heading:
    """Read a name such as "Yield (bu/ac)". Any unknown word, as in "Yield goal", leaves no role."""
    words = _words(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])| #\d+$", " ", str(column)))
    unit = _unit_in(words)
    roles = [role for role, names in _QUANTITIES.items() if set(words) & set(names.split())]
    known = {*_QUALIFIERS, *_MASSES, *_AREAS, *(w for r in roles for w in _QUANTITIES[r].split())}
    # "Harvested" alone is as likely a date or an area.
    says_production = set(words) - {"harvest", "harvested", *_AREAS}
    role: Role | None
    if not set(words) <= known:
        role = None
    elif "moisture" in roles:
        role = None if unit.mass or "yield" in roles else "moisture"
    elif unit.mass:
        # The unit says more than the word: "Ertrag (t)" is a production.
        role = "yield" if unit.area else "production"
    elif "yield" in roles:
        role = "yield"
    elif "area" in roles or (unit.area and not (says_production and roles)):
        role = "area"
    else:
        role = "production" if says_production and roles else None
    return Heading(column, role, unit, bool(_DRY & set(words)))


def amount_unit(table: Table, column: str, option: str | None) -> ColumnUnit:
    """The unit of a yield or production, from its column's name or the `unit` option."""
    written, given = read_heading(column).unit, _unit_in(_words(option or ""))
    if option and (not given.mass or not set(_words(option)) <= {*_MASSES, *_AREAS, "per"}):
        raise InputError(f"`unit` {option!r} is not known. Use one of {', '.join(_AMOUNT_UNITS)}.")
    if isinstance(written.mass, float) or written.mass == BUSHEL:
        return written
    if not option or given.mass == TON:
        doubt = "could be in tonnes or short tons" if written.mass else "does not name its unit"
        example = "t/ha" if read_heading(column).role == "yield" else "t"
        raise AmbiguousError(
            f"{table.name}: the column {column!r} {doubt}. Set `unit`, such as unit = "
            f'"{example}", or write the unit in the header.',
            "unit",
            _AMOUNT_UNITS,
        )
    return given


def refuse_other_unit(table: Table, units: Mapping[str, ColumnUnit], option: str | None) -> None:
    """An option that agrees with no header is a mistake in one of the two."""
    if option and units and _unit_in(_words(option)) not in units.values():
        raise InputError(
            f"{table.name}: `unit` is {option!r}, but the header says {next(iter(units))!r}. "
            "Remove the setting, or correct the header."
        )


def hectares_per_unit(table: Table, column: str, option: str | None) -> float:
    written, given = read_heading(column).unit.area, _AREAS.get(fold(option or ""))
    if option and not given:
        raise InputError(f"`area_unit` {option!r} is not one of {', '.join(_AREA_UNITS)}.")
    if written and given and written != given:
        raise InputError(f"{table.name}: `area_unit` is {option!r}, but the header is {column!r}.")
    hectares = written or given
    if hectares is None:
        raise AmbiguousError(
            f"{table.name}: the column {column!r} does not name its unit. Set `area_unit`, such "
            'as area_unit = "ha", or write the unit in the header.',
            "area_unit",
            _AREA_UNITS,
        )
    return hectares


def _words(text: str) -> list[str]:
    return re.sub(r"(short|us)_ton", "shortton", fold(text)).split("_")


def _unit_in(words: list[str]) -> ColumnUnit:
    mass = next((_MASSES[word] for word in words if word in _MASSES), None)
    area = next((_AREAS[word] for word in words if word in _AREAS), None)
    metric = "metric" in words or area in (_AREAS["ha"], _AREAS["daa"])
    return ColumnUnit(1.0 if mass == TON and metric else mass, area)


def _labelled(table: Table, names: list[str]) -> str | None:
    """As `Table.find`, but with a remark in brackets allowed: "Date (dd/mm/yyyy)"."""
    bare = {fold(re.sub(r"[(\[].*", "", str(column))): column for column in table.columns[::-1]}
    return table.find(*names) or next((bare[name] for name in names if name in bare), None)


def _only(table: Table, role: Role, headings: list[Heading]) -> str | None:
    """The one column for `role`. Several may give the same thing in different units."""
    headings = [h for h in headings if h.unit != ColumnUnit()] or headings
    headings = [h for h in headings if h.dry] or headings
    if len({h.unit for h in headings}) < len(headings):
        columns = tuple(h.column for h in headings)
        raise AmbiguousError(
            f"{table.name}: the {role} could be in {' or '.join(map(repr, columns))}. Set "
            f'`columns`, such as columns = {{ {role} = "{columns[0]}" }}.',
            f"columns.{role}",
            columns,
        )
    return headings[0].column if headings else None
