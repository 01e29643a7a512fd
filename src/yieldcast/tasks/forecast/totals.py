"""Tonnes by farm and by region. Shared errors add up in full, so a total stays honestly wide."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from yieldcast.core.crops import crop_named
from yieldcast.core.flags import Flag, join_flags, split_flags
from yieldcast.core.names import fold, natural
from yieldcast.skill.intervals import PARTS, normal_reach, total_sd
from yieldcast.tasks.forecast.claims import Claims
from yieldcast.tasks.forecast.unit import Unit, naming_table

COLUMNS = ["season", "crop", "area_ha", "measured_t", "forecast_t", "total_t", "low_t", "high_t"]
_SPEAKS_FOR_A_TOTAL = {
    Flag.ONE_SEASON,
    Flag.SAME_SEASON,
    Flag.FEW_GROUPS,
    Flag.UNVALIDATED,
    Flag.BASELINE,
    Flag.NO_SKILL,
    Flag.UNLIKE_TRAINING,
    Flag.NEW_CROP,
    Flag.UNKNOWN_CROP,
    Flag.CLASSIFIED_CROP,
    Flag.OVERLAP,
    Flag.INCOMPLETE,
}


def ledger(options: pd.DataFrame, units: Sequence[Unit], measured: Sequence[Unit]) -> pd.DataFrame:
    """Every tonne of the forecast seasons, each counted once, with its error in tonnes.

    `options` has a row for each of `units`: the crops that each field may carry. The tonnes go to
    the `likeliest`; the chance that they belong elsewhere is error, for that crop and the others.
    """
    area, first, chance = options["area_ha"], options["likeliest"], options["chance"]
    tonnes = options["predicted"] * area
    rows = options[["farm", "field", "region", "season", "crop", "name", "flags"]].assign(
        area_ha=area * first, measured_t=0.0, forecast_t=tonnes.where(first, 0), counts=first
    )
    rows[PARTS] = options[PARTS].mul(area * chance, axis=0)
    rows["sd_field"] = np.hypot(
        rows["sd_field"], tonnes * np.where(first, 1 - chance, chance) ** 0.5
    )
    seasons = set(options["season"]) or {max((unit.season for unit in measured), default=0)}
    measured, delivered = [u for u in measured if u.season in seasons], Claims(measured)
    apart = [not (unit.field and delivered.on_farm(unit)) for unit in (*measured, *units)]
    return pd.concat([_measured(measured), rows], ignore_index=True)[np.array(apart, bool)]


def with_set_aside(rows: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """A `ledger` with an empty row for each delivery that it lacks, so that totals say so."""
    delivered = records[records["known_on"].notna() & records["season"].isin(rows["season"])]
    delivered = delivered.assign(name=[crop_named(crop).name for crop in delivered["crop"]])
    delivered = delivered[delivered["name"].isin(rows["name"]) & (delivered["field"] == "")]
    counted = {(fold(farm), *rest) for farm, *rest in rows[["farm", "season", "name"]].to_numpy()}
    keys = delivered[["farm", "season", "name"]].to_numpy()
    lacking = delivered[
        np.array([(fold(farm), *rest) not in counted for farm, *rest in keys], bool)
    ]
    lacking = lacking[lacking["production_t"] > 0] if (rows["farm"] != "").any() else lacking[:0]
    names = lacking[["farm", "field", "region", "season", "crop", "name"]]
    return (
        pd.concat([rows, names.assign(flags="", counts=True)], ignore_index=True)
        if len(names)
        else rows
    )


def totals(rows: pd.DataFrame, by: str, interval: float) -> pd.DataFrame:
    """A row for each `by` (farm or region), season and crop of a `ledger`."""
    keys = [by, "season", "name"]
    counted = rows[rows["counts"]]
    lacking = counted[["measured_t", "forecast_t"]].isna().any(axis=1)
    nothing_known = lacking.groupby([counted[key] for key in keys]).transform("all")
    left_out, amounts = (
        (lacking & ~nothing_known).astype(bool),
        ["area_ha", "measured_t", "forecast_t"],
    )
    counted.loc[left_out, amounts], counted.loc[left_out, "flags"] = np.nan, Flag.INCOMPLETE.value
    groups = counted.groupby(keys)
    table = groups[amounts].sum(min_count=1)
    table["crop"] = groups["crop"].first()
    table["total_t"] = table["measured_t"] + table["forecast_t"]
    reach = normal_reach(interval) * total_sd(rows, keys).reindex(table.index)
    table["low_t"] = np.maximum(table["total_t"] - reach, table["measured_t"])
    table["high_t"] = table["total_t"] + reach
    table["flags"] = groups["flags"].agg(_flags)
    table = table.reset_index()[[by, *COLUMNS, "flags"]]
    return table.sort_values(
        by, key=lambda names: names.map(natural), kind="stable", ignore_index=True
    )


def _measured(units: Sequence[Unit]) -> pd.DataFrame:
    return naming_table(units).assign(
        flags=pd.array([join_flags(unit.flags) for unit in units], "str"),
        measured_t=np.array([unit.observed * unit.area_ha for unit in units], float),
        counts=True,
        **dict.fromkeys(["forecast_t", *PARTS], 0.0),
    )


def _flags(cells: pd.Series) -> str:
    return join_flags(
        {flag for cell in set(cells) for flag in split_flags(cell)} & _SPEAKS_FOR_A_TOTAL
    )
