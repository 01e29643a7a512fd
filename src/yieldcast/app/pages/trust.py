"""How far the forecast can be trusted, what it looked at, and what was cleaned away."""

from starlette.requests import Request
from starlette.responses import Response

from yieldcast.app.pages.answering import page, view_of
from yieldcast.views.panels.cleaning import cleaning
from yieldcast.views.panels.drivers import forecast_drivers
from yieldcast.views.panels.trust import forecast_trust


def show(request: Request) -> Response:
    view = view_of(request)
    return page(
        request,
        "trust",
        view=view,
        trust=forecast_trust(view.forecast, view.measures),
        drivers=forecast_drivers(view.forecast, view.measures),
        cleaning=cleaning(view.forecast.measured),
    )
