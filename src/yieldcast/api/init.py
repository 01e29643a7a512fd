"""Starting a project from a folder of files."""

from pathlib import Path

from yieldcast.core.errors import InputError
from yieldcast.core.files import write_bytes
from yieldcast.core.settings.project import PROJECT_FILE
from yieldcast.tasks.survey.findings import Answers, Survey
from yieldcast.tasks.survey.surveying import survey_folder
from yieldcast.views.project_file import project_text

__all__ = ["init", "project_text", "survey"]


def survey(folder: str | Path, answers: Answers | None = None) -> Survey:
    """Tell what each file under a folder is, how it is read, and what it leaves open.

    Nothing is written, and no service is asked.

    Parameters
    ----------
    folder
        Holds boundaries, combine files, records, imagery and the like, in any subfolders.
    answers
        To an earlier survey's questions, such as `{"old.csv": {"unit": "bu/ac"}}`. One answer can
        bring out the next question. `{"use": False}` leaves a file out.
    """
    return survey_folder(Path(folder).resolve(), answers or {})


def init(folder: str | Path, answers: Answers | None = None) -> Survey:
    """Survey a folder, and write its commented yieldcast.toml. One that exists is never replaced.

    The parameters are those of `survey`.
    """
    file = Path(folder) / PROJECT_FILE
    _refuse_existing(file)
    found = survey(folder, answers)
    _refuse_existing(file)  # Reading a large folder takes long enough for one to appear.
    write_bytes(file, project_text(found).encode())
    return found


def _refuse_existing(file: Path) -> None:
    if file.exists() or file.is_symlink():
        raise InputError(f"{file} is there already. Edit it, or move it away to start afresh.")
