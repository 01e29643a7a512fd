"""What every section of the project file shares."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)


class Section(BaseModel):
    """Unknown keys are errors, since a misspelt setting would otherwise do nothing in silence."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def beside_project(path: Path, info: ValidationInfo) -> Path:
    """`path` from the project's folder. Unless a file is really so named, `\\` is a separator."""
    folder = (info.context or {}).get("folder", Path())
    if os.path.lexists(folder / path):
        return folder / path
    return folder / os.path.expanduser(str(path).replace("\\", "/"))  # noqa: PTH111


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


ProjectPath = Annotated[Path, AfterValidator(beside_project)]
ProjectPaths = Annotated[list[ProjectPath], BeforeValidator(as_list)]


class FileEntry(Section):
    """An input given as a bare path, or as a table of `path` and options."""

    path: ProjectPath

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value


def resolve_source(source: str, services: tuple[str, ...], info: ValidationInfo) -> str:
    """A service's name or an address as it is; a path from the project's folder."""
    if source in services or "://" in source:
        return source
    return str(beside_project(Path(source), info))
