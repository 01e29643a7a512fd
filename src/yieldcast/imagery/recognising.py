"""Telling whether a folder or file is imagery, for those who write a project file."""

import itertools
import json
from pathlib import Path
from typing import Literal, NamedTuple

from yieldcast.core.errors import InputError
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.tables import TABLE_SUFFIXES, read_table
from yieldcast.imagery.archive import CATALOGUE_SUFFIXES
from yieldcast.imagery.describing import describe
from yieldcast.imagery.listing import IMAGERY_SUFFIXES, entries_under
from yieldcast.imagery.means import is_field_table
from yieldcast.imagery.naming import is_level_1c
from yieldcast.imagery.stac import items_in

_FILES_SAMPLED = 40
_OPENING_BYTES = 1 << 20


class Imagery(NamedTuple):
    kind: Literal["scenes", "catalogue", "table"]
    bands_named: bool = True
    """If not, the project must list them, as `bands` under [imagery]."""


def recognise(path: Path) -> Imagery | None:
    """What `path` is as a `source`, from a look at a few files; None if it is not imagery."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir() or suffix in IMAGERY_SUFFIXES:
            return _scenes(path)
        if suffix in CATALOGUE_SUFFIXES and _is_catalogue(path):
            return Imagery("catalogue")
        if suffix in TABLE_SUFFIXES and is_field_table(read_table(path)):
            return Imagery("table")
    except (InputError, OSError, ValueError):
        return None
    return None


def _is_catalogue(path: Path) -> bool:
    """Parsing a large GeoJSON log whole, only to turn it down, could take all the memory."""
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    return b'"assets"' in opening and bool(items_in(json.loads(path.read_bytes())))


def _scenes(path: Path) -> Imagery | None:
    """Level-1C counts, so that the run can say why it is refused. An undated raster does not."""
    found = None
    for entry in itertools.islice(entries_under(path), _FILES_SAMPLED):
        contents = describe(entry, ImagerySettings())
        if any(problem.day and problem.needs_bands for problem in contents.problems):
            return Imagery("scenes", bands_named=False)
        if contents.parts or any(is_level_1c(problem.message) for problem in contents.problems):
            found = Imagery("scenes")
    return found
