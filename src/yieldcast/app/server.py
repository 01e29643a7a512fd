"""Starting the app, and the table of its addresses."""

import socket
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from yieldcast.app.base_map import OPEN_STREET_MAP, BaseMap
from yieldcast.app.guard import Guard
from yieldcast.app.pages import downloads, field, fields, files, running, trust, zones
from yieldcast.app.pages.answering import NoResultsError, no_results, posted, refusal
from yieldcast.app.session import Session
from yieldcast.core.errors import InputError, YieldcastError
from yieldcast.core.settings.project import PROJECT_FILE

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8460
_NEW_PROJECT = "yieldcast-project"


def serve(
    project: str | Path | None = None,
    *,
    port: int | None = None,
    out: str | Path | None = None,
    base_map: str = OPEN_STREET_MAP,
    browser: bool = True,
    started: Callable[[str], object] = print,
) -> None:
    """Run the web app on this computer alone, until it is interrupted.

    Parameters
    ----------
    project
        A project's folder or file, or a folder in which to start one. By default the current
        folder if it is a project, and otherwise `yieldcast-project` inside it.
    port
        By default 8460, or any free one if that is taken.
    out
        Where runs write, as for `run`.
    base_map
        The address of map tiles, with `{z}`, `{x}` and `{y}`. It is asked only once the user
        turns the base map on.
    browser
        Whether to open the app in the default browser.
    started
        Is given the app's address, once it listens.
    """
    if project is None:
        project = "." if Path(PROJECT_FILE).is_file() else _NEW_PROJECT
    app = make_app(project, out, base_map)
    with listen(port) as listener:
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        started(address)
        if browser:
            webbrowser.open(address)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return listen(0)
        raise InputError(f"Cannot listen on port {port}: {error}. Give another --port.") from None


def make_app(
    project: str | Path, out: str | Path | None = None, base_map: str = OPEN_STREET_MAP
) -> Starlette:
    session, tiles = Session(Path(project), out), BaseMap(base_map)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        session.forget_run()

    app = Starlette(
        routes=_routes(),
        middleware=[Middleware(Guard, images_from=tiles.origin)],
        exception_handlers={
            NoResultsError: no_results,
            **dict.fromkeys([YieldcastError, OSError, HTTPException, Exception], refusal),
        },
        lifespan=lifespan,
    )
    app.state.session, app.state.base_map = session, tiles
    return app


def _routes() -> list[Route | Mount]:
    pages = {
        "/": running.home,
        "/files": files.show,
        "/run": running.show,
        "/fields": fields.show,
        "/fields/table": fields.table,
        "/fields/dates": fields.dates,
        "/field/{id}": field.show,
        "/field/{id}/map.tif": downloads.field_map,
        "/trust": trust.show,
        "/zones": zones.show,
        "/zones/{format}": zones.download,
        "/downloads": downloads.show,
        "/downloads/{name}": downloads.download,
    }
    actions = {
        "/files/answers": files.answer,
        "/files/sources": files.choose_sources,
        "/files/unpack": files.unpack,
        "/files/reread": files.reread,
        "/files/adopt": files.adopt,
        "/demo/start": running.start_demo,
        "/demo/leave": running.leave_demo,
        "/run/start": running.start,
        "/run/cancel": running.cancel,
    }
    return [
        *(Route(path, page) for path, page in pages.items()),
        *(Route(path, posted(action), methods=["POST"]) for path, action in actions.items()),
        Route("/files/upload", files.upload, methods=["PUT"]),
        Mount("/static", StaticFiles(packages=[("yieldcast.app", "static")])),
    ]
