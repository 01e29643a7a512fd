"""`yieldcast demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from yieldcast.cli.terminal import reporting


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write.")] = Path(
        "yieldcast-demo"
    ),
) -> None:
    """Write a simulated farm in real file formats, then forecast it in mid-season."""
    from yieldcast.api.demo import demo
    from yieldcast.views.summaries import forecast_text

    with reporting():
        result = demo(folder)
    print(forecast_text(result))
