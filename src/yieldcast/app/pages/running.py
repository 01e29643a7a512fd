"""Starting a run, watching it, and stopping it."""

import datetime as dt

from starlette.requests import Request
from starlette.responses import Response

from yieldcast.app.pages.answering import Form, go_to, page, session_of
from yieldcast.app.session import Session
from yieldcast.core.dates import parse_day
from yieldcast.core.settings.project import read_project
from yieldcast.core.settings.weather import SERVICES as WEATHER_SERVICES
from yieldcast.imagery.archive import is_service


def home(request: Request) -> Response:
    session = session_of(request)
    if session.run:
        return go_to("/fields" if session.run.results else "/run")
    return go_to(
        "/run" if session.project.exists() and not session.workspace.is_managed else "/files"
    )


def show(request: Request) -> Response:
    session = session_of(request)
    run, earlier = session.run, session.earlier_runs()
    if run and run.state == "running":
        return page(request, "progress", run=run)
    obstacle = ""
    if not session.in_demo:
        session.workspace.save()
        obstacle = session.workspace.obstacle()
    day = run and (run.results.as_of if run.results else run.as_of)
    return page(
        request,
        "run",
        run=run,
        obstacle=obstacle,
        services=_services(session) if session.project.exists() else [],
        day=day or (None if session.in_demo else dt.date.today()),
        earlier=earlier,
    )


def start(session: Session, form: Form) -> str:
    session.start(parse_day(form.get("as_of") or None, "The date"))
    return "/run"


def cancel(session: Session, _: Form) -> str:
    if session.run:
        session.run.cancel()
    return "/run"


def start_demo(session: Session, _: Form) -> str:
    session.start_demo()
    return "/run"


def leave_demo(session: Session, _: Form) -> str:
    session.leave()
    return "/files"


def _services(session: Session) -> list[str]:
    """Those that a run would ask, and so tell where the fields are."""
    project = read_project(session.project)
    imagery, weather, soil = project.imagery, project.weather, project.soil
    asked = (
        imagery and is_service(imagery.source) and f"{imagery.source} for imagery",
        weather and weather.source in WEATHER_SERVICES and f"{weather.source} for weather",
        soil and soil.source and f"{soil.source} for soil",
    )
    return [service for service in asked if isinstance(service, str)]
