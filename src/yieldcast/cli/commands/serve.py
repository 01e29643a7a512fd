"""`yieldcast serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from yieldcast.app.base_map import OPEN_STREET_MAP
from yieldcast.cli import options


def serve(
    project: Annotated[
        Path | None,
        Argument(
            metavar="[PROJECT]",
            help="A project, or a folder to start one in. [default: here if this is a project, "
            "else yieldcast-project]",
        ),
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="[default: 8460, or any free one]")
    ] = None,
    out: options.Out = None,
    base_map: Annotated[
        str, Option(metavar="URL", help="Map tiles, asked for only if you turn the base map on.")
    ] = OPEN_STREET_MAP,
    browser: Annotated[bool, Option(help="Open the app in the default browser.")] = True,
) -> None:
    """Open the web app, which only this computer can reach."""
    from yieldcast.app.server import serve

    def started(address: str) -> None:
        print(f"yieldcast is at {address} (press Ctrl+C to stop it)", flush=True)

    with suppress(KeyboardInterrupt):
        serve(project, port=port, out=out, base_map=base_map, browser=browser, started=started)
