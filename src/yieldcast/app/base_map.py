"""Where the optional base map's tiles come from."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from yieldcast.core.errors import InputError

OPEN_STREET_MAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


@dataclass(frozen=True)
class BaseMap:
    """The browser asks for tiles itself, and only while the user has the base map on."""

    tiles: str

    def __post_init__(self) -> None:
        places = all(f"{{{letter}}}" in self.tiles for letter in "zxy")
        if not (places and re.match(r"https?://[A-Za-z0-9.:-]+/", self.tiles)):
            raise InputError(
                f"--base-map {self.tiles!r} is not an address of tiles. Write it as "
                "https://tiles.example.org/{z}/{x}/{y}.png."
            )

    @property
    def host(self) -> str:
        return urlsplit(self.tiles).netloc

    @property
    def origin(self) -> str:
        return f"{urlsplit(self.tiles).scheme}://{self.host}"

    @property
    def credit(self) -> str:
        return "© OpenStreetMap contributors" if self.tiles == OPEN_STREET_MAP else self.host
