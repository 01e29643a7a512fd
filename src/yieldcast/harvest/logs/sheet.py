"""What each format's reader hands on, and the errors particular to combine files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from numpy.typing import NDArray

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.table import Table

FEWEST_SWATHS = 50
"""A file with fewer polygons than this is no harvest."""


class NotALogError(InputError):
    """The file is sound but is something else, such as a boundary or a note beside the logs."""


class NoYieldColumnError(AmbiguousError):
    """It has positions, and may as well be soil samples as a log with an unusual header."""


def question(
    file: str,
    doubt: str,
    setting: str,
    choices: tuple[str, ...] = (),
    kind: type[AmbiguousError] = AmbiguousError,
) -> AmbiguousError:
    """The error that asks for `setting`, under both its names."""
    option = "" if setting == "season" else f" (--{setting.replace('_', '-')})"
    among = f" to one of: {', '.join(choices)}" if choices else ""
    return kind(f"{file}: {doubt}. Set `{setting}`{option}{among}.", setting, choices)


@dataclass(frozen=True, eq=False)
class Sheet:
    """One table of records in the vendor's own columns, with what lies beside it."""

    table: Table
    format: str
    x: NDArray | None = None
    """The shapes' centres, where the file has shapes."""
    y: NDArray | None = None
    crs: str | None = None
    footprint_m2: NDArray | None = None
    """The area of each swath polygon."""
    units: Mapping[str, str] = field(default_factory=dict)
    """From a sidecar, by the column's name in lower case."""
    crop: str | None = None
    season: int | None = None
