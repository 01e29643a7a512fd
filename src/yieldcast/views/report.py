"""report.html: one file that opens offline. It stays small however many fields there are."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from yieldcast.models.learner import BASE
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.tabular.forecasting import ADDED, TableForecast
from yieldcast.views.pages import decimals_for, render_page
from yieldcast.views.panels.cleaning import cleaning
from yieldcast.views.panels.drivers import drivers_of, forecast_drivers
from yieldcast.views.panels.fields import (
    field_card,
    field_table,
    harvested_table,
    noun_for,
    own_flags,
    shared_flags,
)
from yieldcast.views.panels.measures import Measure, Measures
from yieldcast.views.panels.overview import Frame, overview
from yieldcast.views.panels.totals import Totals, headline
from yieldcast.views.panels.trust import forecast_trust, trust_of


class Limits(NamedTuple):
    """How many of each a report shows. It says what it leaves to the files beside it."""

    cards: int = 40
    rows: int = 300
    shapes: int = 5000
    explained: int = 1000
    columns: int = 6


MOST = Limits()


def report_html(forecast: Forecast, units: str = "t/ha") -> str:
    """Where there are too many fields to show, the largest are shown."""
    measures = Measures(units)
    table = field_table(forecast, measures)
    harvested = harvested_table(forecast, measures).head(max(MOST.shapes - len(table), 0))
    explained = table[table["geometry"].notna() | table["usual_t_ha"].notna()]
    cards = [field_card(forecast, row) for row in _largest(explained, MOST.cards).itertuples()]
    cards = [card for card in cards if card.pictures or card.reasons]
    return render_page(
        "report.html.j2",
        title=forecast.title,
        simulated=forecast.simulated,
        forecast=forecast,
        measures=measures,
        noun=noun_for(forecast),
        headline=headline(forecast, table, measures),
        totals=Totals.of(forecast),
        table=table,
        rows=_largest(table, MOST.rows),
        shared_flags=shared_flags(table["flags"]),
        own_flags=own_flags(table["flags"]),
        overview=overview(_largest(table, MOST.shapes), harvested, Frame(0.5, may_close_up=True)),
        cards=cards,
        links={card.row.Index: f"#field-{card.row.Index}" for card in cards},
        trust=forecast_trust(forecast, measures),
        drivers=forecast_drivers(forecast, measures),
        cleaning=cleaning(forecast.measured),
        most=MOST,
    )


def table_report_html(forecast: TableForecast) -> str:
    """A table with nothing to forecast is explained by its measured rows."""
    observed = forecast.grouping.rows.who["observed"]
    measure = Measure("", 1, decimals_for(observed.abs().median() or 1))
    wanted = (forecast.written["forecast"].dropna() if len(forecast.written) else observed).index
    sample = np.sort(np.random.default_rng(0).permutation(wanted)[: MOST.explained])
    drivers = None
    if len(sample):
        inputs, shares = forecast.explain(sample)
        drivers = drivers_of(shares.drop(columns=BASE), inputs, measure)
    thing = "field's mean" if forecast.grouping.as_pixels else "row"
    flags = forecast.written["flags"].astype("str")
    return render_page(
        "table_report.html.j2",
        title=forecast.title,
        simulated=forecast.model.simulated,
        forecast=forecast,
        measure=measure,
        measured=observed.count(),
        columns=_telling_columns(forecast),
        rows=forecast.written.head(MOST.rows),
        shared_flags=shared_flags(flags),
        own_flags=own_flags(flags),
        trust=trust_of(forecast.forecaster, forecast.model.interval, measure, thing),
        drivers=drivers,
        most=MOST,
    )


def _largest(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rows with the most ground, in the order that they had."""
    return table[table["area_ha"].fillna(0).rank(method="first", ascending=False) <= most]


def _telling_columns(forecast: TableForecast) -> list[str]:
    """The input's columns that say which row is which; failing those, its first few."""
    given = [name for name in forecast.written if name not in (*ADDED, forecast.target)]
    roles = [name for name in given if name in (forecast.model.columns or {}).values()]
    return roles or given[: MOST.columns]
