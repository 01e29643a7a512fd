"""One entry of `records` in the [harvest] section."""

from typing import Literal

from pydantic import Field

from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.settings.section import FileEntry

Role = Literal[
    "farm",
    "field",
    "region",
    "season",
    "crop",
    "yield",
    "production",
    "area",
    "moisture",
    "date",
    "lon",
    "lat",
]


class RecordSettings(FileEntry):
    """A table of weighed or delivered yields, or a folder of them, and what it does not say."""

    unit: str | None = None
    """Of the yield or production: "t/ha", "bu/ac", "kg"."""
    area_unit: str | None = None
    crop: str | None = None
    farm: str | None = None
    season: int | None = Field(None, ge=FIRST_YEAR, le=LAST_YEAR)
    lat: float | None = Field(None, ge=-90, le=90)
    """Tells the hemisphere, and so the seasons, of rows with no position."""
    dry: bool = False
    """The amounts are at standard moisture already, whatever the moisture column says."""
    columns: dict[Role, str] = Field(default_factory=dict)
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
