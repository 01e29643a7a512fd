"""`yieldcast init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from yieldcast.cli.terminal import reporting


def init(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Holds boundaries, combine files, records or imagery.")
    ] = Path(),
) -> None:
    """Look at a folder's files, and write a commented yieldcast.toml for them."""
    from yieldcast.api.init import init
    from yieldcast.core.settings.project import PROJECT_FILE
    from yieldcast.views.project_file import survey_text

    with reporting():
        found = init(folder)
    waiting = found.lacking or any(question.required for question in found.questions)
    step = "Complete it as its comments say, then" if waiting else "Look it over, then"
    print(survey_text(found))
    print(f'Wrote {folder / PROJECT_FILE}. {step} use `yieldcast run "{folder}"`.')
