"""All fields: the map, the table beside it, the totals, and how the forecast has moved."""

import math
from typing import Any

import pandas as pd
from starlette.requests import Request
from starlette.responses import Response

from yieldcast.app.moments import unit_id
from yieldcast.app.pages.answering import link, page, results_of, view_of
from yieldcast.app.results import View
from yieldcast.views.panels.fields import (
    harvested_table,
    latest_season,
    natural_order,
    own_flags,
    shared_flags,
)
from yieldcast.views.panels.measures import Measure
from yieldcast.views.panels.movement import movement_chart
from yieldcast.views.panels.overview import Frame, overview
from yieldcast.views.panels.totals import Totals, headline

_ROWS_A_PAGE = 50
_SORTABLE = (
    "name",
    "crop",
    "area_ha",
    "shown_yield",
    "low_t_ha",
    "production_t",
    "against_usual",
    "flags",
)


def show(request: Request) -> Response:
    view = view_of(request)
    forecast, rows = view.forecast, view.table
    harvested = harvested_table(forecast, view.measures)
    harvested["id"] = harvested["unit"].map(unit_id)
    return page(
        request,
        "fields",
        view=view,
        headline=headline(forecast, rows, view.measures),
        totals=Totals.of(forecast),
        overview=overview(rows, harvested, Frame(0.95)),
        map_links=_links(request, rows) | _links(request, harvested),
        shared_flags=shared_flags(rows["flags"]),
        own_flags=own_flags(rows["flags"]),
        harvested=harvested,
        **_table(request, view),
        **_dates(request, view),
    )


def table(request: Request) -> Response:
    """The table alone, so that sorting and searching leave a large map as it is."""
    view = view_of(request)
    return page(request, "field_table", view=view, **_table(request, view))


def dates(request: Request) -> Response:
    """The date control and its chart, which fill in while the run looks back."""
    view = view_of(request)
    return page(request, "dates", view=view, **_dates(request, view))


def _table(request: Request, view: View) -> dict[str, Any]:
    asked, rows = request.query_params, view.table
    if words := asked.get("find", "").strip().casefold():
        text = (rows["name"] + " " + rows["farm"] + " " + rows["crop"]).str.casefold()
        rows = rows[text.str.contains(words, regex=False)]
    sort = asked.get("sort", "")
    if (column := sort.removeprefix("-")) in _SORTABLE:
        rows = rows.sort_values(column, ascending=sort == column, key=natural_order, kind="stable")
    pages = max(math.ceil(len(rows) / _ROWS_A_PAGE), 1)
    number = min(max(int(asked["page"]), 1), pages) if asked.get("page", "").isdecimal() else 1
    shown = rows[(number - 1) * _ROWS_A_PAGE : number * _ROWS_A_PAGE]
    return {
        "rows": shown,
        "links": _links(request, shown),
        "found": len(rows),
        "number": number,
        "pages": pages,
    }


def _dates(request: Request, view: View) -> dict[str, Any]:
    forecast, season = view.forecast, latest_season(view.forecast)
    tonnes = {m.day: m.tonnes(forecast.farm, season) for m in results_of(request).moments}
    crops = pd.concat(tonnes.values()).sort_values("middle", ascending=False)
    lines = {crop or "unknown crop": own for crop, own in crops.groupby("crop", sort=False)}
    return {
        "days": {day: own["middle"].sum(skipna=False, min_count=1) for day, own in tonnes.items()},
        "movement": movement_chart(lines, "Tonnes", Measure("t"), forecast.as_of),
    }


def _links(request: Request, rows: pd.DataFrame) -> dict[int, str]:
    query = link(request, "")
    return {row: f"/field/{id}{query}" for row, id in rows["id"].items()}
