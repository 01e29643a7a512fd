"""What a survey of a folder finds, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Answers = Mapping[str, Mapping[str, Any]]
"""By file, then by setting. Values may be text, as a form sends them."""

USE = "use"
"""The setting, true or false, that takes a file in or leaves it out."""
OUTSIDE = "outside the fields"
"""The topic of `how` that names the logs with no record in any field."""


class Kind(StrEnum):
    BOUNDARIES = "boundaries"
    LOGS = "combine logs"
    RECORDS = "records"
    LABELS = "labels"
    DECLARATIONS = "declarations"
    WEATHER = "weather table"
    IMAGERY = "imagery"
    DOCUMENT = "document"
    SKIPPED = "not an input"
    UNKNOWN = "not understood"


class Question(NamedTuple):
    """Something that a file leaves open, and that only the user can say."""

    file: str
    setting: str
    text: str
    choices: tuple[str, ...] = ()
    required: bool = True
    """If False, a run goes ahead without the answer."""


@dataclass(frozen=True)
class Finding:
    file: str
    """A file or folder, from the surveyed one, with forward slashes."""
    kind: Kind
    how: dict[str, str] = field(default_factory=dict)
    """How it was read, in plain words, by topic."""
    problem: str = ""
    """Why the project leaves it out; empty if it is used."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The answers given for it, as the project file takes them."""
    questions: tuple[Question, ...] = ()
    patches: Mapping[str, NDArray] = field(default_factory=dict, repr=False, compare=False)
    """Where each of its logs lies, as `Log.patches` tells."""


def on_offer(found: Finding, why: str) -> Finding:
    """Left out, until the user says to use it."""
    offer = Question(found.file, USE, f"{why} Use it?", ("true", "false"), required=False)
    return replace(found, problem=why, questions=(offer,))


@dataclass(frozen=True)
class Survey:
    folder: Path
    files: list[Finding]
    simulated: bool = False

    def used(self, kind: Kind) -> list[Finding]:
        return [found for found in self.files if found.kind is kind and not found.problem]

    @property
    def questions(self) -> list[Question]:
        return [question for found in self.files for question in found.questions]

    @property
    def online(self) -> bool:
        """Whether a run would ask a catalogue for imagery, and so tell it where the fields are."""
        return bool(self.used(Kind.BOUNDARIES)) and not self.used(Kind.IMAGERY)

    @property
    def lacking(self) -> str:
        """What must be added before anything can be forecast; empty if nothing."""
        if self.used(Kind.BOUNDARIES) or self.used(Kind.RECORDS):
            return ""
        return (
            "No field boundaries were found, and a run needs them, or a table of records. Add a "
            "shapefile, GeoPackage, GeoJSON or KML of the fields."
        )
