"""What is known of each crop, and which crop a user's word names. The facts are in crops.csv."""

import csv
import functools
from dataclasses import dataclass
from importlib import resources

from yieldcast.core.names import fold


@dataclass(frozen=True)
class Crop:
    """A crop's standards. One that the table lacks has only its name and a whole-year season."""

    name: str
    family: str
    """Crops of one family look alike from above, so one may stand in for another."""
    moisture: float | None = None
    """Standard moisture in per cent; None for a crop that is weighed as it comes."""
    bushel_lb: float | None = None
    typical_t_ha: float | None = None
    """A rough scale for comparing crops. It is never given as a forecast on its own."""
    highest_t_ha: float | None = None
    """More than any part of any field yields."""
    north: str = "11-01 10-31"
    """First and last day of the season, month before day, north of the equator."""
    south: str = "01-01 12-31"


@functools.cache
def crops_by_alias() -> dict[str, Crop]:
    text = resources.files(__package__).joinpath("crops.csv").read_text(encoding="utf-8")
    found = {}
    for row in csv.DictReader(text.splitlines()):
        measures = ("moisture", "bushel_lb", "typical_t_ha", "highest_t_ha")
        moisture, bushel, typical, highest = (float(row[m]) if row[m] else None for m in measures)
        crop = Crop(
            row["name"],
            row["family"],
            moisture,
            bushel,
            typical,
            highest,
            row["north"],
            row["south"],
        )
        found.update({fold(alias): crop for alias in [crop.name, *row["aliases"].split("|")]})
    return found


@functools.lru_cache(maxsize=4096)
def known_crop(spelling: str) -> Crop | None:
    """The crop named in `spelling`, such as "Barley - Winter". The longest name found wins."""
    words = f"_{fold(spelling)}_"
    aliases = [alias for alias in crops_by_alias() if f"_{alias}_" in words]
    if not aliases:
        return None
    return crops_by_alias()[max(aliases, key=lambda alias: (alias.count("_"), len(alias)))]


@functools.lru_cache(maxsize=4096)
def crop_named(spelling: str | None) -> Crop:
    """The crop that `spelling` names, or a bare one of that name."""
    name = fold(spelling or "")
    return known_crop(name) or Crop(name, name)
