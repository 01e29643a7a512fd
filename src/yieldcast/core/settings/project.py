"""The project file as a whole, and reading it."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from yieldcast.core.errors import InputError
from yieldcast.core.settings.crops import CropSettings
from yieldcast.core.settings.fields import FieldSettings
from yieldcast.core.settings.forecast import ForecastSettings, SeasonSettings
from yieldcast.core.settings.harvest import HarvestSettings
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.settings.section import Section, resolve_source
from yieldcast.core.settings.weather import SoilSettings, WeatherSettings

if TYPE_CHECKING:
    from yieldcast.core.seasons import Calendar

PROJECT_FILE = "yieldcast.toml"


class Project(Section):
    """A project's settings, with every path made absolute."""

    name: str | None = None
    simulated: bool = False
    """Every output says so, so that nobody takes its scores for accuracy."""
    store: str | None = None
    fields: FieldSettings | None = None
    harvest: HarvestSettings = Field(default_factory=HarvestSettings)
    imagery: ImagerySettings | None = None
    weather: WeatherSettings | None = None
    soil: SoilSettings | None = None
    crops: CropSettings | None = None
    calendar: dict[str, SeasonSettings] = Field(default_factory=dict)
    forecast: ForecastSettings = Field(default_factory=ForecastSettings)
    _file: Path = PrivateAttr(default=Path(PROJECT_FILE))

    @field_validator("store")
    @classmethod
    def _resolve(cls, store: str, info: ValidationInfo) -> str:
        return resolve_source(store, (), info)

    @property
    def file(self) -> Path:
        return self._file

    @property
    def title(self) -> str:
        return self.name or self.file.parent.name

    def seasons(self) -> "Calendar":
        from yieldcast.core.seasons import Calendar  # An error in the file is told sooner without.

        return Calendar({crop: (days.start, days.end) for crop, days in self.calendar.items()})

    def out_folder(self, out: str | Path | None) -> Path:
        return Path(out).absolute() if out else self.file.parent / "out"

    def store_location(self, out: str | Path | None) -> str:
        return self.store or str(self.out_folder(out) / "store")


def is_project(path: str | Path) -> bool:
    """Whether `path` means a project, and not a ready-made table."""
    return Path(path).is_dir() or Path(path).suffix.lower() in (".toml", "")


def read_project(path: str | Path) -> Project:
    """Read a project file, given itself or its folder."""
    file = Path(path).resolve()
    file = file / PROJECT_FILE if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"{file}: no such file. `yieldcast init FOLDER` writes one.")
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        project = Project.model_validate(settings, context={"folder": file.parent})
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not valid TOML: {error}. Common causes are curly quotes, odd spaces from "
            "pasting, and a Windows path that lacks single quotes or forward slashes."
        ) from None
    except ValidationError as error:
        faults = "; ".join(_describe(fault) for fault in error.errors())
        raise InputError(f"{file}: {faults}.") from None
    project._file = file
    return project


def _describe(fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    match fault["type"]:
        case "extra_forbidden":
            return f"`{key}` is not a setting. Check its spelling, or remove it"
        case "missing":
            return f"`{key}` is missing"
    return f"`{key}`: {fault['msg'].removeprefix('Value error, ').rstrip('.')}"
