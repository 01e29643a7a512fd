"""What a user may choose for a study."""

from dataclasses import dataclass

from yieldcast.core.errors import InputError

SEARCHES = ("quick", "long", "full")


@dataclass(frozen=True)
class StudyOptions:
    search: str = "quick"
    """How much to try: "quick" takes minutes, and "full" is the published effort."""
    seed: int = 0
    crop: str | None = None
    hold_out: str | None = None
    """Season, farm or field. By default, the strictest that the data allow."""
    learners: tuple[str, ...] = ()
    """By default, the published ones."""
    scene: str | None = None
    """Single-date: a day for a project, or for a table the ending of its band columns."""
    keep: tuple[str, ...] = ("EVI", "NDVI")
    """Single-date: features that pruning leaves alone."""
    published_features: bool = False
    """Single-date: take the published list of features in place of pruning."""

    def __post_init__(self) -> None:
        if self.search not in SEARCHES:
            raise InputError(f"--search {self.search!r}: choose from {', '.join(SEARCHES)}.")
        if self.seed < 0:
            raise InputError(f"--seed {self.seed}: choose a number from 0 up.")
