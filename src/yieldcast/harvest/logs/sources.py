"""Finding the combine files among loose files, folders and archives."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from yieldcast.core.archives import SHAPEFILE, Entry, beside, list_files, shapefile_parts
from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.tables import MAX_BYTES, TABLE_SUFFIXES, too_large
from yieldcast.harvest.logs.sheet import NotALogError

_VECTORS = (".gpkg", ".geojson", ".json", ".fgb")
_TABLES = (*TABLE_SUFFIXES, ".geoparquet", ".xyz", ".asc")
_SIDECAR = "-Deere-Metadata.json"
_WHAT_IS_READ = "Give a shapefile, GeoPackage, GeoJSON, Parquet, CSV, text, Excel or ISOXML export."
_CLOSED = {
    (".jdl", ".fdd", ".fdl", ".gsd", ".gsy"): ("John Deere", "Operations Center"),
    (".agdata", ".ilf", ".yld", ".pfl"): ("Ag Leader", "SMS"),
    (".cn1", ".vyg", ".vy1", ".tlh", ".tlt"): ("Case IH or New Holland", "AFS or PLM software"),
    (".2020", ".dat"): ("Precision Planting or Climate FieldView", "FieldView"),
}

Kind = Literal["table", "vector", "isoxml"]


@dataclass(frozen=True)
class Source:
    """The files that make one export: the main one first, then those that go with it."""

    kind: Kind
    entries: tuple[Entry, ...]

    @property
    def name(self) -> str:
        return str(self.entries[0].name)

    def key(self) -> str:
        return digest([(str(entry.name), entry.key()) for entry in self.entries])


def find_sources(path: Path) -> list[Source | InputError]:
    """Every export at or under `path`, and an error for whatever there cannot be opened."""
    if not path.exists():
        return [InputError(f"{path}: no such file or folder.")]
    listed = list(list_files(path, [] if path.is_dir() else _companions(path)))
    found: list[Source | InputError] = [item for item in listed if isinstance(item, InputError)]
    entries = [item for item in listed if isinstance(item, Entry)]
    folders = defaultdict(list)
    for entry in entries:
        folders[entry.name.parent].append(entry)
    for together in folders.values():
        found += map(_within_limit, _group(together))
    found += _closed_formats(path, entries, alone=not found)
    if not found and path.is_file() and entries and not entries[0].members:
        return [_within_limit(Source("table", (entries[0],)))]  # Named, so its content may tell.
    return found or [NotALogError(f"{path.name} holds no combine files. {_WHAT_IS_READ}")]


def _within_limit(found: Source | InputError) -> Source | InputError:
    """Told here, since merely to learn whether a file has changed takes reading all of it."""
    for entry in found.entries if isinstance(found, Source) else ():
        if not entry.members and entry.path.stat().st_size > MAX_BYTES:
            return too_large(str(entry.name))
    return found


def _companions(path: Path) -> list[Path]:
    """The files beside a named one that belong with it."""
    if path.name.lower() == "taskdata.xml":
        return [f for f in sorted(path.parent.iterdir()) if f.suffix.lower() in (".xml", ".bin")]
    return beside(path, (*SHAPEFILE, _SIDECAR)) if path.suffix.lower() in SHAPEFILE else []


def _group(folder: list[Entry]) -> Iterator[Source | InputError]:
    files = {str(entry.name).lower(): entry for entry in folder}
    for entry in folder:
        name, suffix = str(entry.name).lower(), entry.name.suffix.lower()
        stem = name.removesuffix(suffix)
        if entry.name.name.lower() == "taskdata.xml":
            logs = (e for n, e in files.items() if n.endswith((".xml", ".bin")) and n != name)
            yield Source("isoxml", (entry, *logs))
        elif suffix == ".shp" or (suffix == ".dbf" and f"{stem}.shp" not in files):
            sidecar = filter(None, [files.get(stem + _SIDECAR.lower())])
            try:
                yield Source("vector", (*shapefile_parts(entry, files), *sidecar))
            except InputError as error:
                yield error
        elif suffix in _VECTORS and not name.endswith(_SIDECAR.lower()):
            yield Source("vector", (entry,))
        elif suffix in _TABLES:
            yield Source("table", (entry,))


def _closed_formats(path: Path, entries: list[Entry], alone: bool) -> Iterator[InputError]:
    """Many programs write .dat, so it counts only in a card with nothing else to read."""
    suffixes = {entry.name.suffix.lower() for entry in entries}
    if not (alone and len(entries) > 1):
        suffixes.discard(".dat")
    for endings, (maker, software) in _CLOSED.items():
        if found := sorted(suffixes & set(endings)):
            first = next(entry for entry in entries if entry.name.suffix.lower() == found[0])
            holder = first.path if first.members else path
            yield InputError(
                f"{holder.name} holds {found[0]} files, the closed format of {maker} displays, "
                f"which only the maker's software reads. Import them into {software}, export the "
                "harvest as a shapefile, and give that."
            )
