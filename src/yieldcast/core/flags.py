"""The flags that a forecast can carry, and what each means in plain words."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Self


class Explained(StrEnum):
    """The value is what a table's cell holds; `meaning` is what reports say of it."""

    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member


class Flag(Explained):
    NO_CLEAR_SCENE = (
        "no_clear_scene",
        "The satellite has not seen this field clearly this season, so imagery plays no part.",
    )
    CLOUDY = (
        "cloudy",
        "The last clear view of this field is over a month old, so recent growth is missing.",
    )
    UNLIKE_TRAINING = (
        "unlike_training",
        "Its canopy, weather or place is unlike any that the model learned from. "
        "Its range is widened.",
    )
    BASELINE = (
        "baseline",
        "On held-out data the model did not beat past yields alone, so this figure rests on them.",
    )
    NO_SKILL = (
        "no_skill",
        "On held-out data the model did no better than past yields alone, so it leans on them.",
    )
    ONE_SEASON = (
        "one_season",
        "The model learned from a single season, and cannot know how seasons differ.",
    )
    SAME_SEASON = (
        "season_error_left_out",
        "The range was tested within this same season, so it leaves out the season's own error.",
    )
    FEW_GROUPS = (
        "few_groups",
        "Fewer than five seasons, farms or fields could be held out, so the range is widened.",
    )
    UNVALIDATED = (
        "unvalidated",
        "There are too few harvests to learn from or test against. The map shows relative canopy, "
        "scaled by the expected or usual yield if there is one.",
    )
    UNVERIFIED_SCALE = (
        "unverified_scale",
        "The model learned from totals, so nothing has checked its figures at this finer scale.",
    )
    NEW_CROP = (
        "new_crop",
        "No harvest of this crop was there to learn from. Its range is widened.",
    )
    UNKNOWN_CROP = ("unknown_crop", "Nothing says which crop stands on this field.")
    CLASSIFIED_CROP = (
        "classified_crop",
        "The crop was recognised from imagery. Doubt about it widens the range.",
    )
    UNLOGGED_PART = (
        "unlogged_part",
        "Part of this field has a combine log. These figures are for the rest of it.",
    )
    BEING_CUT = ("being_cut", "The harvest has begun but not ended, so its log is not used yet.")
    NOT_BEGUN = ("season_not_begun", "This crop's season has not begun.")
    FIELD_LEVEL = (
        "field_level_imagery",
        "The imagery is one mean for the whole field, so the map shows no pattern.",
    )
    TINY = (
        "tiny_field",
        "The field is too small or narrow to hold a whole pixel, so its imagery includes its "
        "surroundings.",
    )
    INCOMPLETE = ("incomplete_total", "This total leaves out what has no area or no yield.")
    REPAIRED = ("repaired_boundary", "The boundary crossed itself and was repaired.")
    OVERLAP = (
        "overlapping_boundary",
        "The boundary overlaps another of the same season, so totals count that ground twice.",
    )


def join_flags(flags: Iterable[str]) -> str:
    """Flags as one cell of a table, each once, in a fixed order."""
    given = set(flags)
    return ";".join(flag.value for flag in Flag if flag in given)


def split_flags(cell: str) -> list[Flag]:
    return [Flag(value) for value in cell.split(";") if value]


def raised(conditions: Mapping[Flag, object]) -> list[Flag]:
    """The flags whose condition holds."""
    return [flag for flag, holds in conditions.items() if holds]
