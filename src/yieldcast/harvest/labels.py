"""What people say stands where: a crop for each field, or each farm's declared crops."""

from pathlib import Path

import numpy as np
import pandas as pd

from yieldcast.core.boundaries import ID_COLUMNS
from yieldcast.core.cells.seasons import read_seasons
from yieldcast.core.errors import AmbiguousError
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.table import Table
from yieldcast.core.tables import read_table
from yieldcast.core.units import ACRE_HA

_FARM = ("farm", "farm_id", "farm_name", "holding", "betrieb")
_SEASON = ("season", "year", "harvest_year", "jahr")
_CROP = ("crop", "crop_type", "crop_name", "kultur", "frucht")
_AREA = ("area", "declared", "declared_area", "size", "flache", "flaeche", "surface", "areal")
_UNCLEAR = ("area", "acreage", "size", "flache", "flaeche", "surface", "superficie")
_NO_CROP = ("na", "n/a", "#n/a", "nan", "null", "-", "?", "unknown")
_HECTARES = {"ha": 1.0, "hectares": 1.0, "daa": 0.1, "m2": 1e-4, "ac": ACRE_HA, "acres": ACRE_HA}


def read_labels(path: Path, id_column: str | None = None) -> pd.DataFrame:
    """The columns `farm, field, season, crop, fold`.

    `farm` is empty, and `season`, `crop` and `fold` are missing, where the file gives none. A row
    with no crop still tells which farm a field belongs to. Fields are named in the
    boundaries' `id_column`, or in one of the usual name.
    """
    table = read_table(path)
    if not table.find(*_FARM):
        table.require(*_CROP)
    own_id = id_column and table.find(id_column)
    labels = pd.DataFrame(
        {
            "farm": _text(table, *_FARM).fillna(""),
            "field": table.text(own_id or table.require(*ID_COLUMNS)),
            "season": _seasons(table),
            "crop": _known(_text(table, *_CROP)),
            "fold": _text(table, "fold"),
        }
    )
    _require_beside_crops(table, labels, "field")
    if labels["season"].notna().any():
        _require_beside_crops(table, labels, "season")
    return labels.dropna(subset="field").drop_duplicates().reset_index(drop=True)


def read_declarations(path: Path) -> pd.DataFrame:
    """The columns `farm, season, crop, area_ha`, with a row for each farm, season and crop.

    `area_ha` is missing where only the crop is known. Several rows of one crop are added up, and a
    crop with no hectares at all was not grown.
    """
    table = read_table(path)
    table.require(*_SEASON)
    rows = pd.DataFrame(
        {
            "farm": table.text(table.require(*_FARM)),
            "season": _seasons(table),
            "crop": _known(table.text(table.require(*_CROP))),
            "area_ha": _hectares(table),
        }
    )
    table.refuse(rows["area_ha"] < 0, "it has a negative area. Mend or remove the row.")
    _require_beside_crops(table, rows, "farm")
    _require_beside_crops(table, rows, "season")
    if unnamed := (rows["crop"].isna() & rows["area_ha"].notna()).sum():
        notify(table.name, f"{unnamed} rows have an area but no crop, and are left out.")
    rows = rows[rows["crop"].notna() & (rows["area_ha"] != 0)].astype({"season": "int64"})
    spelled = rows.groupby(rows["crop"].map(loose_name))["crop"].transform("first")
    crops = rows.assign(crop=spelled).groupby(["farm", "season", "crop"], sort=False)
    return crops["area_ha"].sum(skipna=False).reset_index()


def loose_name(spelling: str) -> str:
    """Equal for names that differ only in case, accents or punctuation, and for 12 and 12.0."""
    return fold(spelling.removesuffix(".0")) or spelling


def _require_beside_crops(table: Table, rows: pd.DataFrame, needed: str) -> None:
    lacking = rows[needed].isna() & rows["crop"].notna()
    table.refuse(lacking, f"it has a crop, but no {needed}. Mend or remove the row.")


def _text(table: Table, *names: str) -> pd.Series:
    column = table.find(*names)
    return table.text(column) if column else pd.Series(index=table.frame.index, dtype="str")


def _known(crops: pd.Series) -> pd.Series:
    return crops.mask(crops.str.casefold().isin(_NO_CROP))


def _seasons(table: Table) -> pd.Series:
    column = table.find(*_SEASON)
    years = read_seasons(table, column) if column else pd.Series(np.nan, table.frame.index)
    return years.astype("Int64")


def _hectares(table: Table) -> pd.Series:
    for unit, hectares in _HECTARES.items():
        if column := table.find(unit, *(f"{word}_{unit}" for word in _AREA)):
            return table.numbers(column) * hectares
    if unclear := [column for column in table.columns if fold(column).startswith(_UNCLEAR)]:
        raise AmbiguousError(
            f"{table.name}: the column {unclear[0]!r} is not an area with a known unit. Call it "
            "area_ha, area_daa, area_ac or area_m2."
        )
    return pd.Series(np.nan, table.frame.index)
