"""The [imagery] section."""

from pydantic import Field, ValidationInfo, field_validator

from yieldcast.core.settings.section import Section, resolve_source

SERVICES = ("earth-search", "planetary-computer", "cdse")


class ImagerySettings(Section):
    source: str = "earth-search"
    bands: list[str] = Field(default_factory=list)

    @field_validator("source")
    @classmethod
    def _resolve(cls, source: str, info: ValidationInfo) -> str:
        return resolve_source(source, SERVICES, info)
