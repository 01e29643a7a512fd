"""The user's folder, and the project file that the app keeps in step with it."""

import dataclasses
import secrets
import threading
from pathlib import Path, PurePosixPath
from typing import Literal

import tomli_w
from pydantic import BaseModel, ValidationError

from yieldcast.api.init import project_text, survey
from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.files import write_bytes
from yieldcast.core.settings.project import PROJECT_FILE
from yieldcast.tasks.survey.findings import Kind, Survey

_CHOICES_FILE = ".yieldcast-app.json"
_OTHER_IMAGERY = "You chose another source of imagery, or none."

Imagery = Literal["files", "online", "none"]


class Choices(BaseModel):
    """What the user has told the app. The project file is written from these and the files."""

    format: Literal[1] = 1
    name: str = ""
    imagery: Imagery | None = None
    """Until it is chosen: the user's own files if there are any, and otherwise online."""
    weather: Literal["", "nasa-power", "open-meteo"] = ""
    answers: dict[str, dict[str, str]] = {}
    written: str = ""
    """A digest of the project file as the app last wrote it."""


class _Offline(Survey):
    """With no imagery among the files, its project has none, and asks no catalogue."""

    online = False


class Workspace:
    """A project file that anyone else wrote or edited is run as it is, and never rewritten."""

    def __init__(self, project: Path) -> None:
        project = project.resolve()
        is_file = project.suffix.lower() == ".toml"
        if project.is_file() != is_file:
            raise InputError(f"{project} is neither a folder nor a project file that exists.")
        self.file = project if is_file else project / PROJECT_FILE
        self.folder = self.file.parent
        self.choices = self._saved_choices()
        self._survey: Survey | None = None
        self._lock = threading.RLock()

    @property
    def is_managed(self) -> bool:
        return not self.file.exists() or digest(self.file.read_bytes()) == self.choices.written

    @property
    def imagery(self) -> Imagery:
        has_own = any(found.kind is Kind.IMAGERY for found in self._found().files)
        return self.choices.imagery or ("files" if has_own else "online")

    def survey(self) -> Survey:
        """The user's files, with any imagery among them left out unless it is to be used."""
        found, source = self._found(), self.imagery
        files = [
            dataclasses.replace(one, problem=_OTHER_IMAGERY, questions=())
            if one.kind is Kind.IMAGERY and source != "files"
            else one
            for one in found.files
            if not (one.kind is Kind.SKIPPED and (self.folder / one.file).is_dir())
        ]
        return (Survey if source == "online" else _Offline)(self.folder, files, found.simulated)

    def files_changed(self) -> None:
        with self._lock:
            self._survey = None

    def check_managed(self) -> None:
        if not self.is_managed:
            raise InputError(f"{self.file.name} was not written by the app, which leaves it alone.")

    def choose(self, **changes: object) -> None:
        self.check_managed()
        with self._lock:
            try:
                self.choices = Choices.model_validate(self.choices.model_dump() | changes)
            except ValidationError as error:
                raise InputError(f"{error.errors()[0]['input']!r} is not a choice here.") from None
            if "answers" in changes:
                self._survey = None
            self.save()

    def obstacle(self) -> str:
        """What must be done before a run; empty if nothing."""
        if not self.is_managed:
            return ""
        found = self.survey()
        if asked := {question.file for question in found.questions if question.required}:
            return f"Answer the question about {PurePosixPath(min(asked)).name} first."
        if self.imagery == "files" and not found.used(Kind.IMAGERY):
            return "No imagery is among the files. Add some, or choose where else it comes from."
        return found.lacking

    def save(self) -> None:
        """Write the project file, so that the command line runs just what the app would."""
        with self._lock:
            if self.is_managed and self.survey().files:
                text = self._project_text().encode()
                self.choices.written = digest(text)
                write_bytes(self.file, text)
                write_bytes(self.folder / _CHOICES_FILE, self.choices.model_dump_json().encode())

    def adopt(self) -> None:
        """Take over the project file, and keep the old one beside it."""
        with self._lock:
            if not self.is_managed:
                self.file.rename(self.folder / f"{self.file.stem}-old-{secrets.token_hex(2)}.toml")
                self._survey = None
                self.save()

    def _project_text(self) -> str:
        found, choices = self.survey(), self.choices
        text = project_text(found)
        if choices.name:
            text = tomli_w.dumps({"name": choices.name}) + text
        if choices.weather and not found.used(Kind.WEATHER):
            text += "\n" + tomli_w.dumps({"weather": {"source": choices.weather}})
        return text

    def _found(self) -> Survey:
        with self._lock:
            if self._survey is None:
                exists = self.folder.is_dir()
                found = survey(self.folder, self.choices.answers) if exists else None
                self._survey = found or Survey(self.folder, [])
            return self._survey

    def _saved_choices(self) -> Choices:
        """Without them, an existing project file counts as someone else's, so nothing is lost."""
        try:
            return Choices.model_validate_json((self.folder / _CHOICES_FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Choices()
