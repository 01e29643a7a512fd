"""The [imagery] section."""

from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from yieldcast.core.settings.section import Section, as_list, resolve_source

SERVICES = ("earth-search", "planetary-computer", "cdse")


class ImagerySettings(Section):
    source: str = "earth-search"
    bands: list[str] = Field(default_factory=list)
    """The band order of files that do not name theirs."""
    scale: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """For exports and tables: reflectance is the stored number times `scale`, plus `offset`."""
    offset: float | None = Field(default=None, ge=-1, le=1)
    cloud_margin_m: float = Field(default=40, ge=0, le=500)
    """Ground this near to cloud or shadow in the scene classification is left out too."""
    max_cloud_share: float = Field(default=0.05, ge=0, le=1)
    """For a table: a row with more of its field under cloud is left out."""
    atmosphere_bands: bool = False
    """Also read B01 and B09 from catalogues and SAFE products."""
    collections: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    """The STAC collections to search, the preferred one first."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    """A mirror of the named service's catalogue."""
    token_url: str | None = Field(default=None, pattern=r"^https?://")
    """Where Planetary Computer's tokens come from."""
    s3_url: str | None = Field(default=None, pattern=r"^https?://")
    """The S3 endpoint behind `s3://` links."""

    @field_validator("source")
    @classmethod
    def _resolve(cls, source: str, info: ValidationInfo) -> str:
        return resolve_source(source, SERVICES, info)
