"""The [weather] and [soil] sections."""

from pydantic import ValidationInfo, field_validator

from yieldcast.core.settings.section import Section, resolve_source

SERVICES = ("open-meteo", "nasa-power", "frost")


class WeatherSettings(Section):
    source: str = "open-meteo"

    @field_validator("source")
    @classmethod
    def _resolve(cls, source: str, info: ValidationInfo) -> str:
        return resolve_source(source, SERVICES, info)


class SoilSettings(Section):
    pass
