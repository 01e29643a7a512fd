"""One field's page. Its maps are read only now, which keeps a large project quick."""

from typing import Any

import pandas as pd
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from yieldcast.app.pages.answering import page, results_of, view_of
from yieldcast.app.results import View
from yieldcast.tasks.forecast.unit import Unit
from yieldcast.tasks.inspection import harvests_on
from yieldcast.views.panels.closeup import greenness_chart, harvest_pictures, photo_picture
from yieldcast.views.panels.fields import field_card
from yieldcast.views.panels.movement import movement_chart


def show(request: Request) -> Response:
    view, results, id = view_of(request), results_of(request), request.path_params["id"]
    unit, row = asked_field(request, view)
    forecast, measure = view.forecast, view.measures.for_crops(unit.crop)
    card = field_card(forecast, row) if row else None
    pictures = list(card.pictures) if card else []
    seen = results.inspect(unit, forecast)
    if seen and seen.photo and unit.boundary:
        pictures.append(photo_picture(unit.boundary, seen.photo))
    past = pd.concat(moment.fields[moment.fields["id"] == id] for moment in results.moments)
    line = {f"Forecast, with its {forecast.model.interval:.0%} range": past}
    return page(
        request,
        "field",
        view=view,
        unit=unit,
        measure=measure,
        card=card,
        pictures=pictures,
        greenness=seen and greenness_chart(seen),
        movement=movement_chart(line, f"Yield, {measure.name}", measure, forecast.as_of),
        crop_card=results.crop_card(unit, forecast),
        **_harvests(request, view, unit),
    )


def asked_field(request: Request, view: View) -> tuple[Unit, Any]:
    """The unit that the address names, and its row of the table if it has a forecast."""
    id = request.path_params["id"]
    if id not in view.units:
        raise HTTPException(404, "This field has no forecast or harvest on that date and farm.")
    return view.units[id], next(view.table[view.table["id"] == id].itertuples(), None)


def _harvests(request: Request, view: View, unit: Unit) -> dict[str, Any]:
    """All of this ground's, and the maps of one: the one asked for, or the latest with a log."""
    harvests = harvests_on(unit, view.forecast)
    logs = {str(place): one.harvest for place, one in enumerate(harvests) if one.harvest}
    log = logs.get(request.query_params.get("harvest", "")) or next(iter(logs.values()), None)
    pictures = harvest_pictures(log, view.measures.for_crops(log.of.crop)) if log else []
    return {"harvests": harvests, "log": log, "log_pictures": pictures}
