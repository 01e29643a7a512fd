"""Zones, and the prescription that the user's own rates make of them."""

from functools import lru_cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from yieldcast.api.zones import zones_of
from yieldcast.app.pages.answering import attachment, page, view_of
from yieldcast.app.results import View
from yieldcast.core.errors import InputError
from yieldcast.tasks.zones.options import MIN_AREA_HA
from yieldcast.tasks.zones.prescription import Prescription
from yieldcast.tasks.zones.rates import RATE_UNITS
from yieldcast.views import prescription as files
from yieldcast.views.panels.prescription import zone_map

_SETTINGS = ("field", "rates", "unit", "source", "breaks", "min_area")
_OPTION_NAMES = {
    "--rates": "The list of rates",
    "--min-area": "The smallest zone",
    "--from harvests": "“Past harvests only”",
    "--from forecast": "“The forecast only”",
    "--as-of": "as-of date",
}


def show(request: Request) -> Response:
    view, settings, made, problem = view_of(request), _settings(request), None, ""
    if settings["rates"]:
        try:
            made = _prescribe(view, **settings)
        except InputError as error:
            problem = _in_form_words(str(error))
    by_season = sorted(view.units.items(), key=lambda pair: pair[1].season)
    latest = {unit.key[:2]: (id, unit) for id, unit in by_season if unit.boundary}
    fields = dict(latest[key] for key in sorted(latest))
    if chosen := view.units.get(settings["field"]):
        fields[settings["field"]] = chosen
    return page(
        request,
        "zones",
        view=view,
        fields=fields,
        settings=settings,
        rate_units=RATE_UNITS,
        min_area=MIN_AREA_HA,
        prescription=made,
        overview=made and zone_map(made),
        notices=made and [n._replace(message=_in_form_words(n.message)) for n in made.notices],
        problem=problem,
    )


def download(request: Request) -> Response:
    made = _prescribe(view_of(request), **_settings(request))
    return attachment(*files.download(made, request.path_params["format"]))


def _settings(request: Request) -> dict[str, Any]:
    return {name: request.query_params.get(name, "").strip() for name in _SETTINGS}


@lru_cache(maxsize=1)  # The download is of the zones just shown.
def _prescribe(
    view: View, field: str, rates: str, unit: str, source: Any, breaks: Any, min_area: str
) -> Prescription:
    where: dict[str, Any] = {"farm": view.forecast.farm}
    if field:
        if (one := view.units.get(field)) is None:
            raise InputError("That field is not among those shown. Choose another.")
        where = {"field": one.field, "farm": one.farm or None, "season": one.season}
    try:
        least = float(min_area or MIN_AREA_HA)
    except ValueError:
        raise InputError(f"The smallest zone, {min_area!r}, is not a number of hectares.") from None
    return zones_of(
        view.forecast,
        rates,
        unit=unit or None,
        source=source or "auto",
        breaks=breaks or "natural",
        min_area_ha=least,
        **where,
    )


def _in_form_words(message: str) -> str:
    for option, words in _OPTION_NAMES.items():
        message = message.replace(option, words)
    return message
