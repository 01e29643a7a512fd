"""Adding rows up to one record for each field or farm, season and crop, as of a date."""

import datetime as dt
from collections.abc import Callable
from pathlib import PurePath

import numpy as np
import pandas as pd

from yieldcast.core import journal
from yieldcast.core.crops import crop_named
from yieldcast.core.names import fold
from yieldcast.core.seasons import Calendar
from yieldcast.harvest.pauses import REGROWTH_DAYS, regrows

_PAUSE = pd.Timedelta(days=3)
_DISAGREEMENT = 1.25
"""Beyond this ratio, rounding and moisture do not explain why two figures for a yield differ."""


def add_up(
    rows: pd.DataFrame, calendar: Calendar, as_of: dt.date, lat: float | None
) -> pd.DataFrame:
    rows = _as_of(_with_seasons(rows, calendar, lat), pd.Timestamp(as_of))
    rows = _with_parts_weighed(_without_copies(rows))
    groups = rows.groupby("record")
    records = groups[["farm", "field", "season", "crop", "lon", "lat"]].first()
    records["region"] = rows["region"].replace("", None).groupby(rows["record"]).first().fillna("")
    records["known_on"] = groups["known_on"].max()

    area = _areas(rows)
    weighed = groups["production_t"].sum(min_count=1)
    stated = _stated_yields(rows)
    area = area.fillna((weighed / stated).where(stated > 0))
    # A part that is listed with no amount must not thin the yield of those that have one.
    weighed_area = _areas(rows[rows["production_t"].notna()]).reindex(area.index).fillna(area)
    measured = (weighed / weighed_area).where(weighed_area > 0)
    records["area_ha"] = area
    records["yield_t_ha"] = measured.fillna(stated)
    records["production_t"] = weighed.fillna(stated * area.where(area > 0))
    ratio = (measured / stated).where(groups["production_t"].count() == 1)
    disagree = (ratio > _DISAGREEMENT) | (ratio < 1 / _DISAGREEMENT)
    records["set_aside"] = np.where(disagree, "yield, production and area disagree", "")
    return records.reset_index(drop=True)


def _with_seasons(rows: pd.DataFrame, calendar: Calendar, lat: float | None) -> pd.DataFrame:
    """Give each row its season, that season's first day, and the day its amount is known."""
    of_farm = rows.groupby("farm")["hemisphere"].transform("first")
    side = rows["hemisphere"].fillna(of_farm if lat is None else lat)
    if side.isna().all() and len(rows):
        message = (
            "With no position, seasons are those north of the equator. If they are not, give the "
            'file as { path = "...", lat = -35 } in `records`.'
        )
        journal.notify("Records", message)
    south = (side < 0).where(side.notna(), (side < 0).sum() > (side > 0).sum())
    rows = rows.assign(side=np.where(south, -1.0, 1.0))

    undecided = rows["season"].isna()
    rows.loc[undecided, "season"] = _per_distinct(
        rows.loc[undecided, ["crop", "date", "side"]],
        lambda crop, day, side: calendar.season_harvested(crop or None, day.date(), side),
        "float64",
    )
    rows["season"] = rows["season"].astype("int64")
    seasons = rows[["crop", "season", "side"]]
    start = _per_distinct(seasons, lambda *key: calendar.window(*key).start, "datetime64[us]")
    end = _per_distinct(seasons, lambda *key: calendar.window(*key).end, "datetime64[us]")
    # A date before the season began is not that of its harvest.
    known_on = rows["date"].where(rows["date"] >= start, end)
    has_amount = rows["yield_t_ha"].notna() | rows["production_t"].notna()
    return rows.assign(start=start, end=end, known_on=known_on.where(has_amount))


def _per_distinct(keys: pd.DataFrame, work: Callable[..., object], dtype: str) -> np.ndarray:
    codes = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    distinct = keys.drop_duplicates().itertuples(index=False)
    return np.array([work(*key) for key in distinct], dtype)[codes]


def _as_of(rows: pd.DataFrame, as_of: pd.Timestamp) -> pd.DataFrame:
    """The rows that can be known, numbered by record. An undated one declares its crop early."""
    crops = {crop: crop_named(crop).name for crop in rows["crop"].unique()}
    names = [rows["farm"].str.casefold(), rows["field"].str.casefold()]
    key = [*names, rows["season"], rows["crop"].map(crops)]
    rows = rows.assign(record=rows.groupby(key).ngroup())
    rows = rows[~(rows["date"] > as_of)].assign(weighs=lambda rows: rows["production_t"].notna())
    later = (rows["known_on"] > as_of) | _still_arriving(rows, as_of)
    known = rows["known_on"].notna() & ~later
    harvested = rows["record"].isin(rows.loc[known, "record"])
    declared = rows["declares"] & (rows["start"] <= as_of) & ~(later & harvested)
    rows.loc[later, ["yield_t_ha", "production_t", "known_on"]] = np.nan
    return rows[known | declared]


def _still_arriving(rows: pd.DataFrame, as_of: pd.Timestamp) -> pd.Series:
    """Loads make no harvest yet: a field's until they pause, a farm's until the season ends.

    Nor do cuts of grass, while the season may bring another.
    """
    loads = rows["date"].where(rows["weighs"]).groupby(rows["record"])
    recent = as_of - loads.transform("max") < _PAUSE
    arriving = (loads.transform("count") > 1) & (recent | (rows["field"] == ""))
    return (rows["end"] > as_of) & (arriving | _regrowing(rows))


def _regrowing(rows: pd.DataFrame) -> pd.Series:
    return rows["crop"].isin([crop for crop in rows["crop"].unique() if regrows(crop)])


def _without_copies(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop amounts that an earlier file gave too. Within one file, equal loads are both real."""
    same = ["record", "date", "yield_t_ha", "production_t"]
    first_source = rows.groupby(same, dropna=False)["source"].transform("first")
    copied = (rows["source"] != first_source) & rows["known_on"].notna()
    for source, count in rows.loc[copied, "source"].value_counts(sort=False).items():
        message = f"Rows that another file has too were counted once: {count:,}."
        journal.notify(PurePath(str(source)).name, message)
    return rows[~copied]


def _with_parts_weighed(rows: pd.DataFrame) -> pd.DataFrame:
    """Where some parts of a record give a production, those that give a yield need one too."""
    weighed = rows["production_t"].notna()
    in_file = [rows["record"], rows["source"]]
    of_this_area = weighed.groupby([*in_file, rows["area_ha"]], dropna=False).transform("any")
    sized = (weighed & rows["area_ha"].notna()).groupby(in_file).transform("any")
    implied = (rows["yield_t_ha"] * rows["area_ha"]).where(sized & ~of_this_area)
    return rows.assign(production_t=rows["production_t"].fillna(implied))


def _areas(rows: pd.DataFrame) -> pd.Series:
    """Areas of parts add up; but every load of a field or crop may repeat its whole area."""
    spelling = rows["crop"].map({crop: fold(crop) for crop in rows["crop"].unique()})
    again = rows[["record", "source", "area_ha"]].assign(spelling=spelling).duplicated()
    repeated = again & (rows["weighs"] | (rows["field"] != ""))
    parts = rows["area_ha"].mask(repeated).groupby([rows["record"], rows["source"]])
    return parts.sum(min_count=1).groupby("record").max()


def _stated_yields(rows: pd.DataFrame) -> pd.Series:
    """The mean of a record's yields, by area where each has one; for cuts of grass, their sum."""
    stated, cut = rows["yield_t_ha"], [rows["record"], _cut_numbers(rows)]
    area = rows["area_ha"].fillna(rows["production_t"] / stated).where(lambda area: area > 0)
    all_sized = (area.notna() | stated.isna()).groupby(cut).transform("all")
    weight = area.where(all_sized, 1.0).where(stated.notna())
    means = (stated * weight).groupby(cut).sum(min_count=1) / weight.groupby(cut).sum()
    return means.groupby("record").sum(min_count=1)


def _cut_numbers(rows: pd.DataFrame) -> pd.Series:
    """Which cut of grass each row's yield is of, from 0. Any other crop has one."""
    grass = rows[_regrowing(rows) & rows["yield_t_ha"].notna()].sort_values("known_on")
    regrown = grass.groupby("record")["known_on"].diff() > pd.Timedelta(days=REGROWTH_DAYS)
    return regrown.groupby(grass["record"]).cumsum().reindex(rows.index, fill_value=0)
