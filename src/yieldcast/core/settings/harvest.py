"""The [harvest] section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.settings.section import FileEntry, ProjectPath, Section, as_list

Basis = Literal["standard", "wet", "dry-matter"]
Method = Literal["default", "published"]


class MonitorSettings(FileEntry):
    """A combine file, folder or archive, and whatever its files do not say themselves."""

    unit: str | None = None
    crop: str | None = None
    season: int | None = Field(default=None, ge=FIRST_YEAR, le=LAST_YEAR)
    column: str | None = None
    crs: str | None = None
    moisture_basis: Basis | None = None
    flow_unit: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    vocabulary: ProjectPath | None = None


class HarvestSettings(Section):
    monitors: Annotated[list[MonitorSettings], BeforeValidator(as_list)] = Field(
        default_factory=list
    )
    records: Annotated[list[RecordSettings], BeforeValidator(as_list)] = Field(default_factory=list)
    method: Method = "default"
