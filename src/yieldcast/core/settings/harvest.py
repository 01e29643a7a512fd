"""The [harvest] section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.settings.section import FileEntry, Section, as_list


class MonitorSettings(FileEntry):
    """A combine file, folder or archive, and whatever its files do not say themselves."""

    unit: str | None = None
    crop: str | None = None
    season: int | None = None


class HarvestSettings(Section):
    monitors: Annotated[list[MonitorSettings], BeforeValidator(as_list)] = Field(
        default_factory=list
    )
    records: Annotated[list[RecordSettings], BeforeValidator(as_list)] = Field(default_factory=list)
    method: Literal["default", "published"] = "default"
