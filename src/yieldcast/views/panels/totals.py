"""The headline, and tonnes by crop, farm and region."""

from dataclasses import dataclass

import pandas as pd

from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.forecast.totals import totals
from yieldcast.views.pages import counted, number, percent
from yieldcast.views.panels.fields import latest_season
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
        farms, regions = (
            table if table[by].nunique() > 1 else table[:0]
            for by, table in (("farm", forecast.farms), ("region", forecast.regions))
        )
        listed_already = (forecast.details["field"] == "").all() and not farms["measured_t"].any()
        return cls(crop_totals(forecast), farms[:0] if listed_already else farms, regions)


def crop_totals(forecast: Forecast) -> pd.DataFrame:
    """All farms together, the largest area first."""
    table = totals(forecast.ledger.assign(region=""), "region", forecast.model.interval)
    return table.sort_values(["season", "area_ha"], ascending=False)


def headline(forecast: Forecast, table: pd.DataFrame, measures: Measures) -> str:
    """The forecast, whose `field_table` is `table`, in a sentence or two on its latest season."""
    season, keys = latest_season(forecast), ["farm", "field", "season"]
    ledger = forecast.ledger[forecast.ledger["season"] == season]
    # The ledger leaves out the fields of a farm whose delivery is known: their tonnes are in that.
    to_come = table[table.set_index(keys).index.isin(ledger.set_index(keys).index)]
    sentences = [_expected(to_come, measures)]
    if measured := ledger["measured_t"].sum():
        tonnes = f"Another {number(measured)}" if len(to_come) else number(measured)
        sentences.append(f"{tonnes} tonnes are already measured.")
    if earlier := (table["season"] < season).sum():
        more = counted(earlier, "forecast")
        sentences.append(f"That is for {season}; earlier seasons have {more} more.")
    return " ".join(sentences)


def _expected(table: pd.DataFrame, measures: Measures) -> str:
    if table.empty:
        return "There is nothing to forecast: every harvest known by this date has been measured."
    what = _fields_and_farms(table)
    scaled = table.dropna(subset="production_t")
    if table["yield_t_ha"].isna().all():
        return f"No harvest gives these maps a scale, so they compare the crop within {what}."
    if scaled.empty:
        return f"A forecast of yield for {what}. No area is known, so there are no tonnes."
    area, tonnes = measures.area, scaled["production_t"].sum()
    ground = f"{number(area.of(scaled['area_ha'].sum()))} {area.name}"
    what = f"{_fields_and_farms(scaled)} ({ground}){_against(scaled)}"
    if lacking := len(table) - len(scaled):
        what += f". That leaves out {counted(lacking, 'forecast')} with no area or no yield"
    return f"About {number(tonnes)} tonnes are expected from {what}."


def _fields_and_farms(table: pd.DataFrame) -> str:
    is_total = table["is_total"]
    kinds = {"field": (~is_total).sum(), "farm": table["farm"][is_total].nunique()}
    return " and ".join(counted(count, kind) for kind, count in kinds.items() if count)


def _against(table: pd.DataFrame) -> str:
    usual = (table["usual_t_ha"] * table["area_ha"]).sum(skipna=False)
    if not usual > 0:
        return ""
    share = table["production_t"].sum() / usual - 1
    if abs(share) < _ABOUT_USUAL:
        return ", close to the usual"
    return f", {percent(abs(share))} {'above' if share > 0 else 'below'} the usual"
