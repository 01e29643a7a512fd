"""The [weather] and [soil] sections."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from yieldcast.core.settings.section import ProjectPath, Section, resolve_source

SERVICES = ("open-meteo", "nasa-power", "frost")

Measure = Literal["temp_min", "temp_mean", "temp_max", "rain", "sunshine", "radiation", "ground"]


def _web_address(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
        raise ValueError("write it as https://host, or https://host/path")
    return address.rstrip("/")


Address = Annotated[str, AfterValidator(_web_address)]


class WeatherSettings(Section):
    source: str = "open-meteo"
    """A service's name, or the path of a table."""
    address: Address | None = None
    """A mirror of the service, or an instance of one's own."""
    cell_degrees: float | None = Field(None, ge=0.01, le=2)
    """Wider cells than the service's own, so that a large region takes fewer requests."""
    columns: dict[Measure | Literal["date", "lon", "lat"], str] = Field(default_factory=dict)
    """A table's own names, where they are not recognised."""
    units: dict[Measure | Literal["temperature"], str] = Field(default_factory=dict)
    """The units that a table does not state."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    """These two settle a table whose numbers or dates can be read in two ways."""

    @field_validator("source")
    @classmethod
    def _resolve(cls, source: str, info: ValidationInfo) -> str:
        if "://" in source:
            raise ValueError(f"name one of {', '.join(SERVICES)}, and give its `address` apart")
        spelling = source.strip().lower().replace("_", "-").replace(" ", "-")
        return spelling if spelling in SERVICES else resolve_source(source, (), info)


class SoilSettings(Section):
    source: Literal["soilgrids"] | None = None
    address: Address | None = None
    wait_minutes: int = Field(10, ge=0)
    """After so long on SoilGrids, the places that are left wait for the next run."""
    elevation: ProjectPath | None = None
    """A raster of heights in metres."""
    rasters: dict[str, ProjectPath] = Field(default_factory=dict)
    """Other rasters to learn from, by the name that explanations will give each."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.source or self.elevation or self.rasters):
            raise ValueError('give `source = "soilgrids"`, `elevation` or `rasters`')
        return self
