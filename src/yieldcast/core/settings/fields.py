"""The [fields] section."""

from pydantic import Field

from yieldcast.core.settings.section import ProjectPaths, Section


class FieldSettings(Section):
    path: ProjectPaths = Field(min_length=1)
    id: str | None = None
    layer: str | None = None
    crs: str | None = None
    features: list[str] = Field(default_factory=list)
