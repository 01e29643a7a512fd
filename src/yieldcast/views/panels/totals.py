"""The headline, and tonnes by crop, farm and region."""

from dataclasses import dataclass

import pandas as pd

from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.totals import totals
from yieldcast.views.pages import counted, number, percent
from yieldcast.views.panels.measures import Measures

_ABOUT_USUAL = 0.02


@dataclass(frozen=True)
class Totals:
    """Each table is laid out as farms.csv. One that would repeat another is empty."""

    crops: pd.DataFrame
    farms: pd.DataFrame
    regions: pd.DataFrame

    @classmethod
    def of(cls, forecast: Forecast) -> "Totals":
        farms, regions = forecast.farms, forecast.regions
        return cls(
            crop_totals(forecast),
            farms if farms["farm"].nunique() > 1 else farms[:0],
            regions if regions["region"].nunique() > 1 else regions[:0],
        )


def crop_totals(forecast: Forecast) -> pd.DataFrame:
    """All farms together, the largest area first."""
    table = totals(forecast.ledger.assign(region=""), "region", forecast.model.interval)
    return table.sort_values(["season", "area_ha"], ascending=False)


def headline(forecast: Forecast, table: pd.DataFrame, measures: Measures) -> str:
    """The forecast, whose `field_table` is `table`, in a sentence or two."""
    measured = forecast.ledger["measured_t"].sum()
    rest = f" Another {number(measured)} tonnes are already measured." if measured else ""
    return _expected(table, measures) + rest


def _expected(table: pd.DataFrame, measures: Measures) -> str:
    if table.empty:
        return "There is nothing to forecast: every field known by this date has a measured yield."
    kinds = {"field": (~table["is_total"]).sum(), "farm total": table["is_total"].sum()}
    what = " and ".join(counted(count, kind) for kind, count in kinds.items() if count)
    scaled = table.dropna(subset="production_t")
    if table["yield_t_ha"].isna().all():
        return f"No harvest gives these maps a scale, so they compare the crop within {what}."
    if scaled.empty:
        return f"A forecast of yield for {what}. No area is known, so there are no tonnes."
    if len(scaled) < len(table):
        what = f"{len(scaled):,} of {what}"
    area, tonnes = measures.area, scaled["production_t"].sum()
    ground = f"{number(area.of(scaled['area_ha'].sum()))} {area.name}"
    return f"About {number(tonnes)} tonnes are expected from {what} ({ground}){_against(scaled)}."


def _against(table: pd.DataFrame) -> str:
    usual = (table["usual_t_ha"] * table["area_ha"]).sum(skipna=False)
    if not usual > 0:
        return ""
    share = table["production_t"].sum() / usual - 1
    if abs(share) < _ABOUT_USUAL:
        return ", close to the usual"
    return f", {percent(abs(share))} {'above' if share > 0 else 'below'} the usual"
