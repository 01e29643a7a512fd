"""What to simulate. The same plan always gives the same files."""

from dataclasses import dataclass

from yieldcast.core.errors import InputError
from yieldcast.core.seasons import Calendar
from yieldcast.simulate.cultivars import CULTIVARS


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a farm and a district have in common."""

    seed: int = 0
    farms: int = 2
    field_ha: tuple[float, float] = (4, 15)
    """The smallest and largest field, roughly."""
    seasons: tuple[int, ...] = (2020, 2021, 2022, 2023, 2024)
    dry_season: int | None = 2022
    crops: tuple[str, ...] = ("wheat", "barley", "lupin")
    lon: float = 1.9
    lat: float = 48.2
    revisit_days: int = 5
    """Days between overpasses. Overcast ones leave no scene."""
    cloudiness: float = 0.5
    """The share of overpasses with cloud, from 0 to 1."""
    bands: tuple[str, ...] = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
    """Reflectance bands. SCL follows them in every scene."""
    tile_m: int = 5120
    """Land that spans more is written as several overlapping scenes a date."""

    def __post_init__(self) -> None:
        for holds, demand in self._demands():
            if not holds:
                raise InputError(f"This plan cannot be simulated: {demand}.")

    def calendar(self) -> Calendar:
        return Calendar()

    def _demands(self) -> list[tuple[bool, str]]:
        in_order = list(self.seasons) == sorted(set(self.seasons))
        known = set(self.crops) <= set(CULTIVARS)
        return [
            (self.farms >= 1, "`farms` must be at least 1"),
            (0.3 <= self.field_ha[0] <= self.field_ha[1], "`field_ha` must rise, from 0.3 or more"),
            (bool(self.seasons) and in_order, "`seasons` must be years in rising order"),
            (bool(self.crops) and known, f"`crops` must be among {', '.join(CULTIVARS)}"),
            (abs(self.lon) <= 179 and abs(self.lat) <= 62, "`lon` must be within 179, `lat` 62"),
            (self.revisit_days >= 1, "`revisit_days` must be at least 1"),
            (0 <= self.cloudiness <= 1, "`cloudiness` must be from 0 to 1"),
        ]


@dataclass(frozen=True, kw_only=True)
class FarmPlan(Plan):
    """Neighbouring farms that grow `crops` in rotation and log their harvests."""

    fields: int = 12
    logged_seasons: tuple[int, ...] | None = None
    """The seasons with combine logs; all but the last if left out."""
    record_s: float = 2
    """Seconds between a combine's records."""
    flow_delay_s: float = 6
    """How long after it was cut the grain is logged."""
    second_combine_error: float = 0.07
    """The second combine, which helps on every third field, reads this share too high."""

    @property
    def seasons_with_logs(self) -> tuple[int, ...]:
        return self.seasons[:-1] if self.logged_seasons is None else self.logged_seasons

    def _demands(self) -> list[tuple[bool, str]]:
        return [
            *super()._demands(),
            (self.fields >= self.farms, "`fields` must be at least `farms`"),
            (set(self.seasons_with_logs) <= set(self.seasons), "`logged_seasons` must be seasons"),
            (0.2 <= self.record_s <= 10, "`record_s` must be from 0.2 to 10"),
            (0 <= self.flow_delay_s <= 30, "`flow_delay_s` must be from 0 to 30"),
        ]


TINY_FARM = FarmPlan(
    fields=6,
    field_ha=(1, 2.5),
    seasons=(2022, 2023, 2024),
    crops=("wheat",),
    revisit_days=15,
    cloudiness=0.3,
)
"""A farm for tests. Vary it with `dataclasses.replace`."""
