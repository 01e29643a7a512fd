"""What to simulate. The same plan always gives the same files."""

from dataclasses import dataclass

from yieldcast.core.crops import crop_named
from yieldcast.core.errors import InputError
from yieldcast.core.seasons import Calendar
from yieldcast.simulate.cultivars import CULTIVARS

_COMMON_BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
_ALL_BANDS = ("B01", *_COMMON_BANDS[:8], "B09", *_COMMON_BANDS[8:])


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
    bands: tuple[str, ...] = _COMMON_BANDS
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
            (
                {"B04", "B08"} <= set(self.bands) <= set(_ALL_BANDS),
                f"`bands` must be among {', '.join(_ALL_BANDS)}, with B04 and B08",
            ),
            (self.tile_m >= 100, "`tile_m` must be at least 100"),
            (self.seed >= 0, "`seed` must not be negative"),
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


@dataclass(frozen=True, kw_only=True)
class DistrictPlan(Plan):
    """Small northern farms that declare their areas and deliver their grain, and log nothing."""

    farms: int = 60
    fields_per_farm: tuple[int, int] = (3, 7)
    regions: int = 4
    """Each has a weather station and scenes of its own."""
    field_ha: tuple[float, float] = (0.8, 3)
    seasons: tuple[int, ...] = (2019, 2020, 2021, 2022, 2023, 2024)
    crops: tuple[str, ...] = ("barley", "oats", "wheat", "rye", "peas")
    crop_shares: tuple[float, ...] = (0.48, 0.2, 0.17, 0.09, 0.06)
    lon: float = 15.0
    lat: float = 57.5
    revisit_days: int = 7
    bands: tuple[str, ...] = _ALL_BANDS
    use_labels: bool = False
    """Whether the project file names labels.csv or declarations.csv. Both are written."""
    misdeclared_share: float = 0.04
    impossible_share: float = 0.02
    """Of the deliveries."""

    def calendar(self) -> Calendar:
        """Barley is sown in spring here, which makes it hard to tell from oats."""
        spring = crop_named("spring barley")
        start, end = (spring.north if self.lat >= 0 else spring.south).split()
        return Calendar({"barley": (start, end)})

    def _demands(self) -> list[tuple[bool, str]]:
        fewest, most = self.fields_per_farm
        shares, faults = self.crop_shares, (self.misdeclared_share, self.impossible_share)
        return [
            *super()._demands(),
            (1 <= fewest <= most, "`fields_per_farm` must rise, from 1 or more"),
            (1 <= self.regions <= self.farms, "`regions` must be from 1 to `farms`"),
            (
                len(shares) == len(self.crops) and all(share > 0 for share in shares),
                "`crop_shares` must give each crop a share above 0",
            ),
            (all(0 <= share <= 1 for share in faults), "shares of faults must be from 0 to 1"),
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

TINY_DISTRICT = DistrictPlan(
    farms=12,
    fields_per_farm=(3, 4),
    regions=2,
    field_ha=(0.6, 1.2),
    seasons=(2022, 2023, 2024),
    crops=("barley", "oats", "wheat"),
    crop_shares=(0.5, 0.25, 0.25),
    revisit_days=14,
    cloudiness=0.3,
)
"""A district for tests."""
