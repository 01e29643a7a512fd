"""What every page shares: its template, its links, and how it says no."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from yieldcast.app.results import Results, View
from yieldcast.app.session import Session
from yieldcast.app.uploads import NameTakenError, TooLargeError
from yieldcast.core.dates import parse_day
from yieldcast.core.errors import YieldcastError, describe
from yieldcast.core.files import safe_name
from yieldcast.core.units import YIELD_UNITS, yield_unit
from yieldcast.views.pages import environment

Form = dict[str, str]

_STATUS = {TooLargeError: 413, NameTakenError: 409}
_CARRIED = ("date", "farm", "units")
_UNFORESEEN = "Something went wrong. The window in which the app was started says what."


class NoResultsError(Exception):
    """A page of results was asked for before there are any."""


def session_of(request: Request) -> Session:
    return request.app.state.session


def results_of(request: Request) -> Results:
    run = session_of(request).run
    if not (run and run.results):
        raise NoResultsError
    return run.results


def view_of(request: Request) -> View:
    """The forecast that the address asks for, by `date`, `farm` and `units`."""
    results, asked = results_of(request), request.query_params
    day = parse_day(asked.get("date") or results.as_of, "The date")
    return results.view(day, asked.get("farm") or None, yield_unit(asked.get("units") or "t/ha"))


def link(request: Request, path: str, **changes: object) -> str:
    """An address that keeps the date, farm and units now shown."""
    kept = {name: request.query_params.get(name) for name in _CARRIED} | changes
    query = urlencode({name: value for name, value in kept.items() if value})
    return f"{path}?{query}" if query else path


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    session, view = session_of(request), context.get("view")
    results = session.run and session.run.results
    shared = {
        "session": session,
        "results": results,
        "noun": results.noun if results else "field",
        "here": request.url.path,
        "asked": request.query_params,
        "link": lambda path, **changes: link(request, path, **changes),
        "simulated": view.forecast.simulated if view else session.in_demo,
        "yield_units": YIELD_UNITS,
        "base_map": request.app.state.base_map,
    }
    found = environment("yieldcast.app", "yieldcast.views").get_template(f"{template}.html.j2")
    return HTMLResponse(found.render(shared | context), status)


def attachment(name: str, content: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(safe_name(name))}"
    return Response(content, 200, {"Content-Disposition": disposition}, "application/octet-stream")


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def posted(action: Callable[[Session, Form], str]) -> Callable[[Request], Awaitable[Response]]:
    """The answer to a form. `action` does the work, and returns the page to show next."""

    async def answer(request: Request) -> Response:
        async with request.form(max_files=0) as form:
            fields = {name: str(value).strip() for name, value in form.items()}
        return go_to(await run_in_threadpool(action, session_of(request), fields))

    return answer


def no_results(request: Request, _: Exception) -> Response:
    return page(request, "no_results")


def refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, YieldcastError | OSError):
        status, message = _STATUS.get(type(error), 400), describe(error)
    else:
        status, message = 500, _UNFORESEEN
    if request.method == "PUT":
        return PlainTextResponse(message, status)
    return page(request, "refusal", status, message=message, missing=status == 404)
