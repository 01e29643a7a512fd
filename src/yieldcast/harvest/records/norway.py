"""The Norwegian Agriculture Agency's open files: grain deliveries, and areas claimed for subsidy.

Their columns change from year to year, so they are told by their first word, not by a list.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from yieldcast.core import journal
from yieldcast.core.dates import LAST_YEAR, years_in
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.table import Table
from yieldcast.harvest.records.rows import complete

SOURCE = "Norwegian agency files"

_DELIVERED = {
    "bygg": "barley",
    "havre": "oats",
    "hvete": "wheat",
    "rug": "rye",
    "rughvete": "rye",
    "oljefro": "rapeseed",
    "erter": "peas",
}
"""Rye and triticale share one area code, so their deliveries are pooled too."""
_GRADE = re.compile(r"([a-z]+)(_(for|mat|saa?korn))?(_kg)?")
_DECLARED = {
    "p242": "barley",
    "p243": "oats",
    "p240": "wheat",
    "p247": "wheat",
    "p238": "rye",
    "p237": "rapeseed",
    "p236": "peas",
}
_FIRST_YEAR_OF_CODES = 2017
_KEY = ["farm", "season", "crop"]
_LATITUDE = 60.0


class AgencyFile(NamedTuple):
    table: Table
    settings: RecordSettings
    """Its `path` is the file's own."""


def is_agency_table(table: Table) -> bool:
    return bool(table.find("orgnr") and (_delivered(table) or _declared(table)))


def join_agency_files(files: Sequence[AgencyFile]) -> pd.DataFrame:
    """A row for each farm, season and crop that was declared or delivered."""
    deliveries = [_deliveries(file) for file in files if _delivered(file.table)]
    subsidies = [_subsidies(file) for file in files if not _delivered(file.table)]
    delivered, declared = _stack(deliveries, "production_t"), _stack(subsidies, "area_ha")
    rows = declared.merge(delivered, "outer", _KEY, suffixes=("", "_delivered"))
    rows["region"] = rows["region"].fillna(rows["region_delivered"]).fillna("")
    rows["declares"] = rows["area_ha"].notna()
    # The file of a season lists all who delivered, so a farm that it lacks delivered nothing.
    closed = rows["season"].isin(delivered["season"])
    rows["production_t"] = rows["production_t"].mask(closed & rows["production_t"].isna(), 0)
    if not subsidies:
        journal.notify(SOURCE, "Deliveries have no areas. Add the subsidy files to `records`.")
    return complete(rows.assign(hemisphere=_LATITUDE), SOURCE)


def _delivered(table: Table) -> dict[str, str]:
    grades = {column: _GRADE.fullmatch(fold(column)) for column in table.columns}
    return {c: _DELIVERED[m[1]] for c, m in grades.items() if m and m[1] in _DELIVERED}


def _declared(table: Table) -> dict[str, str]:
    return {column: crop for code, crop in _DECLARED.items() if (column := table.find(code))}


def _deliveries(file: AgencyFile) -> tuple[str, pd.DataFrame]:
    """A file is one grain year, July to June, which only its name or its folder's tells."""
    path = file.settings.path
    years = years_in(f"{path.name} {path.parent.name}")
    season = file.settings.season or (years and years[0])
    if not season:
        raise AmbiguousError(
            f"{path.name} does not say which harvest it is. Put the year in its name, or set "
            "`season`.",
            "season",
        )
    return str(path), _by_crop(file, _delivered(file.table), season, per_unit=0.001)


def _subsidies(file: AgencyFile) -> tuple[str, pd.DataFrame]:
    table = file.table
    seasons = table.numbers(table.require("soeknads_aar", "soknads_aar", "soknadsar"))
    table.refuse(
        ~seasons.between(_FIRST_YEAR_OF_CODES, LAST_YEAR),
        f"the year must be {_FIRST_YEAR_OF_CODES}, when the present crop codes began, or later.",
    )
    return str(file.settings.path), _by_crop(file, _declared(table), seasons, per_unit=0.1)


def _by_crop(
    file: AgencyFile, crops: dict[str, str], season: float | pd.Series, per_unit: float
) -> pd.DataFrame:
    """Add up each farm's rows, and each crop's columns. Crops with nothing are left out."""
    table = file.table
    municipality = table.find("kommunenr", "komnr", "saksbehandlende_kommune")
    farms = pd.DataFrame({"farm": table.text(table.require("orgnr")), "season": season})
    farms["season"] = farms["season"].astype(float)
    # Some years' files have lost the leading zero of the municipality's four digits.
    farms["region"] = table.text(municipality).str.zfill(4) if municipality else None
    if nameless := int(farms["farm"].isna().sum()):
        journal.notify(table.name, f"Rows with no farm number were left out: {nameless:,}.")
    cells = pd.concat(
        farms.assign(crop=crop, amount=table.numbers(column, decimal=file.settings.decimal))
        for column, crop in crops.items()
    )
    cells = cells[cells["amount"].fillna(0) != 0]
    totals = cells.groupby(_KEY, as_index=False).agg({"amount": "sum", "region": "first"})
    return totals.assign(amount=totals["amount"] * per_unit)


def _stack(files: list[tuple[str, pd.DataFrame]], amount: str) -> pd.DataFrame:
    kinds = {"farm": "str", "season": float, "crop": "str", "region": "str", "amount": float}
    frames = [frame.assign(file=name) for name, frame in files]
    rows = pd.concat(frames or [pd.DataFrame(columns=[*kinds, "file"])]).astype(kinds)
    twice = rows[rows.duplicated(_KEY, keep=False)].sort_values(_KEY)
    if len(twice):
        one, other = twice["file"].iloc[:2]
        raise InputError(
            f"{one} and {other} both list farm {twice['farm'].iloc[0]} for "
            f"{twice['season'].iloc[0]:.0f}. Give each year's file once."
        )
    return rows.drop(columns="file").rename(columns={"amount": amount})
