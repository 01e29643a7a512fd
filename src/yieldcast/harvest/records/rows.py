"""The rows of one records table, in standard units and before any are added up."""

import numpy as np
import pandas as pd

from yieldcast.core import journal
from yieldcast.core.cells.seasons import read_seasons
from yieldcast.core.crops import crop_named
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.records import RecordSettings, Role
from yieldcast.core.table import Table
from yieldcast.harvest.records.columns import (
    amount_unit,
    find_columns,
    hectares_per_unit,
    read_heading,
    refuse_other_unit,
)

_BLANK_ROW = {
    "farm": "",
    "field": "",
    "region": "",
    "crop": "",
    "season": np.nan,
    "area_ha": np.nan,
    "yield_t_ha": np.nan,
    "production_t": np.nan,
    "date": np.datetime64("NaT", "us"),
    "lon": np.nan,
    "lat": np.nan,
    "hemisphere": np.nan,
    "declares": True,
}
"""`hemisphere` is any latitude on the row's side of the equator. A row that `declares` says
that the crop was grown, which is known from the season's start."""


def complete(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """`rows` with every column, and the name of the file that they came from."""
    absent = {name: blank for name, blank in _BLANK_ROW.items() if name not in rows}
    return rows.assign(**absent)[list(_BLANK_ROW)].assign(source=source)


def read_rows(table: Table, settings: RecordSettings) -> pd.DataFrame:
    columns = find_columns(table, settings.columns)
    _require_columns(table, columns, settings)
    rows = pd.DataFrame(index=table.frame.index)
    labels: dict[Role, str | None] = {
        "farm": settings.farm,
        "field": None,
        "region": None,
        "crop": settings.crop,
    }
    for role, given in labels.items():
        rows[role] = (
            table.text(columns[role]).fillna(given or "") if role in columns else given or ""
        )
    if "date" in columns:
        rows["date"] = table.dates(columns["date"], day_first=settings.day_first).dt.normalize()
    if "season" in columns:
        rows["season"] = read_seasons(table, columns["season"])
    if "area" in columns:
        hectares = hectares_per_unit(table, columns["area"], settings.area_unit)
        rows["area_ha"] = table.numbers(columns["area"], decimal=settings.decimal) * hectares
    rows = rows.assign(**_amounts(table, columns, rows["crop"], settings))
    rows = complete(rows.assign(**_positions(table, columns)), table.name)
    rows["season"] = rows["season"].fillna(settings.season or np.nan)
    rows["hemisphere"] = rows["lat"].fillna(np.nan if settings.lat is None else settings.lat)

    nameless = (rows["farm"] == "") & (rows["field"] == "")
    table.refuse(nameless, "neither a field nor a farm is named. Fill it in, or delete the line.")
    for role in ("farm", "crop"):
        if 0 < (blank := int((rows[role] == "").sum())) < len(rows):
            journal.notify(table.name, f"No {role} is named on {blank:,} of {len(rows):,} rows.")
    timeless = rows["season"].isna() & rows["date"].isna()
    table.refuse(timeless, "there is no season or date. Fill it in, or set `season`.")
    return rows


def _require_columns(table: Table, columns: dict[Role, str], settings: RecordSettings) -> None:
    if not table.has_header:
        table.require("field")
    has = f"It has: {', '.join(table.columns[:40])}."
    if not columns.keys() & {"field", "farm"} and not settings.farm:
        fix = 'Name it with columns = { field = "..." }, or set `farm`.'
        raise InputError(f"{table.name} has no column `field` or `farm`. {fix} {has}")
    if not columns.keys() & {"yield", "production"}:
        # Areas alone are a declaration, unless a column beside them looks like a missed yield.
        others = (column for column in table.columns if column not in columns.values())
        if "area" not in columns or any(read_heading(column).unit.mass for column in others):
            fix = 'Name it with columns = { yield = "..." }.'
            raise InputError(
                f"{table.name} has no column such as yield_t_ha or production_kg. {fix} {has}"
            )
        journal.notify(table.name, "It has areas and no yields, so its rows will be forecast.")
    if not columns.keys() & {"season", "date"} and not settings.season:
        fix = "Add one, or set `season` to the harvest year."
        raise AmbiguousError(f"{table.name} has no column `season` or `date`. {fix}", "season")


def _amounts(
    table: Table, columns: dict[Role, str], crops: pd.Series, settings: RecordSettings
) -> dict[str, pd.Series]:
    """Yield in t/ha and production in t, at standard moisture."""
    found = [column for role, column in columns.items() if role in ("yield", "production")]
    units = {column: amount_unit(table, column, settings.unit) for column in found}
    refuse_other_unit(table, units, settings.unit)
    amounts: dict[str, pd.Series] = {}
    for column, unit in units.items():
        values = table.numbers(column, decimal=settings.decimal)
        try:
            factors = {crop: unit.factor(crop) for crop in crops[values.notna()].unique()}
        except AmbiguousError as error:
            raise AmbiguousError(f"{table.name}: {error}", error.setting) from None
        values = values * crops.map(factors).astype(float)
        if "moisture" in columns and not (settings.dry or read_heading(column).dry):
            values = values * _shrinkage(table, columns["moisture"], crops)
        name = "yield_t_ha" if unit.area else "production_t"
        if name in amounts:
            raise AmbiguousError(
                f"{table.name}: `unit` cannot be that of both {found[0]!r} and {found[1]!r}. "
                "Write the units in the header.",
                "columns",
            )
        amounts[name] = values
    return amounts


def _shrinkage(table: Table, column: str, crops: pd.Series) -> pd.Series:
    """The share of a weight that is left at standard moisture. Drier grain is not scaled up."""
    bare = table.text(column).str.rstrip("% ").to_frame()
    moisture = Table(table.name, bare, lines=table.lines).numbers(column)
    # A cell that a spreadsheet shows as 14.5% holds 0.145, and no crop is drier than 1%.
    moisture = moisture.mask(moisture.between(0, 1, "neither"), moisture * 100)
    table.refuse((moisture < 0) | (moisture >= 100), "is not a moisture in per cent.", column)
    standard = crops.map({crop: crop_named(crop).moisture for crop in crops.unique()}).astype(float)
    if (moisture.notna() & (crops == "")).any():
        journal.notify(table.name, "Moisture was not used where no crop is named. Set `crop`.")
    return ((100 - moisture) / (100 - standard)).clip(upper=1).fillna(1)


def _positions(table: Table, columns: dict[Role, str]) -> dict[str, pd.Series]:
    positions: dict[str, pd.Series] = {}
    limits: dict[Role, int] = {"lon": 180, "lat": 90}
    for role, limit in limits.items():
        if role in columns:
            # Degrees have no thousands, so any mark in them is decimal.
            mark = "," if table.text(columns[role]).str.contains(",").any() else "."
            degrees = table.numbers(columns[role], decimal=mark)
            table.refuse(degrees.abs() > limit, "is not in degrees.", columns[role])
            positions[role] = degrees
    if len(positions) == 2:
        nowhere = (positions["lon"] == 0) & (positions["lat"] == 0)
        positions = {role: degrees.mask(nowhere) for role, degrees in positions.items()}
    return positions
