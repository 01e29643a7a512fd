"""One file under examination, with the answers that the user has given for it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import collecting
from yieldcast.core.settings.section import Section
from yieldcast.tasks.survey.findings import USE, Finding, Kind, Question

S = TypeVar("S", bound=Section)

_NOT_ANSWERS = ("path", "source", "vocabulary", "address", "url", "token_url", "s3_url")
"""An answer says how to read a file. It cannot send a run to another file or address."""
_LISTS = ("bands", "features")
_NOTES_KEPT = 3


@dataclass(frozen=True)
class Candidate:
    path: Path
    file: str
    answers: Mapping[str, Any]

    def settings(self, section: type[S], place: str = "path") -> S:
        """The section of a project that would read this file, with the answers in it."""
        given: dict[str, Any] = {}
        for setting, value in self.answers.items():
            table, _, key = setting.partition(".")
            if table in _NOT_ANSWERS:
                raise InputError(f"`{table}` cannot be given as an answer.")
            if table in _LISTS and isinstance(value, str):
                value = re.findall(r"[^\s,;\"'\[\]]+", value)
            if table != USE and value not in ("", None):
                given[table] = {**given.get(table, {}), key: value} if key else value
        try:
            settings = section.model_validate({**given, place: "."})
        except ValidationError as error:
            fault = error.errors()[0]
            setting = ".".join(str(part) for part in fault["loc"] if isinstance(part, str))
            text = f"{fault['input']!r} will not do for `{setting}`: {fault['msg']}."
            raise AmbiguousError(text, setting) from None
        # Set afterwards, since the project file's rules for typed paths do not apply.
        kind = type(getattr(settings, place))
        return settings.model_copy(update={place: [self.path] if kind is list else kind(self.path)})

    def read(
        self, kind: Kind, section: type[S], read: Callable[[S], dict[str, str]], place: str = "path"
    ) -> Finding:
        """Read the file as a run would. What stops that becomes a question, or else a problem."""
        answered: dict[str, Any] = {}
        try:
            settings = self.settings(section, place)
            answered = settings.model_dump(exclude={place}, exclude_unset=True)
            with collecting() as notices:
                how = read(settings)
        except AmbiguousError as error:
            question = self.ask(error)
            if question.setting.partition(".")[0] in (*section.model_fields, *self.answers):
                return Finding(self.file, kind, settings=answered, questions=(question,))
            return Finding(self.file, kind, problem=str(error))
        except InputError as error:
            if refused := [name for name in self.answers if name != USE]:
                again = tuple(Question(self.file, name, str(error)) for name in refused)
                return Finding(self.file, kind, problem=str(error), questions=again)
            return Finding(self.file, kind, problem=str(error))
        if notices:
            more = f" And {len(notices) - _NOTES_KEPT} more." * (len(notices) > _NOTES_KEPT)
            how["notes"] = " ".join(map(str, notices[:_NOTES_KEPT])) + more
        return Finding(self.file, kind, how, settings=answered)

    def ask(self, error: AmbiguousError) -> Question:
        setting = error.setting.removeprefix("weather.").removeprefix("imagery.")
        return Question(self.file, setting, str(error), tuple(error.choices))

    @property
    def wanted(self) -> bool:
        """Whether the user has said to use it."""
        return str(self.answers.get(USE)).lower() == "true"

    def unknown(self, why: str) -> Finding:
        return Finding(self.file, Kind.UNKNOWN, problem=why)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(values: Iterable[object], most: int = 8) -> str:
    names = sorted({str(value) for value in values} - {""})
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
