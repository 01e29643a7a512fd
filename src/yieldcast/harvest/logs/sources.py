"""Finding the combine files among loose files, folders and archives."""

import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

from yieldcast.core.digest import digest, file_digest
from yieldcast.core.errors import InputError
from yieldcast.core.files import safe_name
from yieldcast.core.tables import MAX_BYTES, MAX_EXPANSION, TABLE_SUFFIXES

MAX_MEMBERS, MAX_NESTING = 50_000, 3
_ALWAYS_UNPACKED_BYTES = 100_000_000
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_VECTORS = (".gpkg", ".geojson", ".json", ".fgb")
_TABLES = (*TABLE_SUFFIXES, ".geoparquet", ".xyz", ".asc")
_SIDECAR = "-deere-metadata.json"
_CLOSED = {
    (".jdl", ".fdd", ".fdl", ".gsd", ".gsy"): ("John Deere", "Operations Center"),
    (".agdata", ".ilf", ".yld", ".pfl"): ("Ag Leader", "SMS"),
    (".cn1", ".vyg", ".vy1", ".tlh", ".tlt"): ("Case IH or New Holland", "AFS or PLM software"),
    (".2020", ".dat"): ("Precision Planting or Climate FieldView", "FieldView"),
}

Kind = Literal["table", "vector", "isoxml"]


class Entry(NamedTuple):
    """A file on disk, or inside archives within archives."""

    name: PurePosixPath
    """As messages show it."""
    path: Path
    members: tuple[str, ...] = ()
    checksum: tuple[int, int] | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            for member in self.members:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(member))
            yield stream


@dataclass(frozen=True)
class Source:
    """The files that make one export: the main one first, then those that go with it."""

    kind: Kind
    entries: tuple[Entry, ...]

    @property
    def name(self) -> str:
        return str(self.entries[0].name)

    def key(self) -> str:
        """Changes with the content. An archive's own checksums spare unpacking it."""
        return digest([(str(e.name), e.checksum or file_digest(e.path)) for e in self.entries])

    @contextmanager
    def on_disk(self) -> Iterator[list[Path]]:
        """The files' paths. Those in archives are unpacked for the block, into one folder."""
        if not self.entries[0].members:
            yield [entry.path for entry in self.entries]
            return
        with tempfile.TemporaryDirectory(prefix="yieldcast-") as folder:
            yield [_unpack(entry, Path(folder)) for entry in self.entries]


def find_sources(path: Path) -> list[Source | InputError]:
    """Every export at or under `path`, and an error for whatever there cannot be opened."""
    if not path.exists():
        return [InputError(f"{path}: no such file or folder.")]
    listed = list(_list(path))
    found: list[Source | InputError] = [item for item in listed if isinstance(item, InputError)]
    entries = [item for item in listed if isinstance(item, Entry)]
    folders = defaultdict(list)
    for entry in entries:
        folders[entry.name.parent].append(entry)
    for together in folders.values():
        found += _group(together)
    found += _closed_formats(path, entries, alone=not found)
    if not found and path.is_file() and entries and not entries[0].members:
        return [Source("table", (entries[0],))]  # Named by the user, so its content may tell.
    return found or [InputError(f"{path.name} holds no combine files. {_WHAT_IS_READ}")]


_WHAT_IS_READ = "Give a shapefile, GeoPackage, GeoJSON, Parquet, CSV, text, Excel or ISOXML export."


def _list(path: Path) -> Iterator[Entry | InputError]:
    if path.is_dir():
        top = PurePosixPath(path.resolve().name)
        files = {top / file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
        files = {n: f for n, f in files.items() if f.is_file() and not _is_litter(n.parts[1:])}
    else:
        files = {PurePosixPath(file.name): file for file in [path, *_companions(path)]}
    for name, file in files.items():
        entry = Entry(name, file)
        if name.suffix.lower() != ".zip":
            yield entry
            continue
        limit = min(max(file.stat().st_size * MAX_EXPANSION, _ALWAYS_UNPACKED_BYTES), MAX_BYTES)
        try:
            yield from list(_list_archive(entry, [limit, MAX_MEMBERS], limit))
        except InputError as error:
            yield error


def _companions(path: Path) -> list[Path]:
    """The files beside a named one that belong with it."""
    name, stem = path.name.lower(), path.stem.lower()
    if name == "taskdata.xml":
        endings: tuple[str, ...] = (".xml", ".bin")
        return [f for f in sorted(path.parent.iterdir()) if f.suffix.lower() in endings]
    if path.suffix.lower() not in _SHAPEFILE:
        return []
    wanted = {stem + ending for ending in (*_SHAPEFILE, _SIDECAR)}
    return [file for file in sorted(path.parent.iterdir()) if file.name.lower() in wanted]


def _list_archive(archive: Entry, left: list[int], limit: int) -> Iterator[Entry | InputError]:
    """`left` is the bytes and files that the outermost archive may still unpack to."""
    if len(archive.members) >= MAX_NESTING:
        raise InputError(f"{archive.name} is an archive over {MAX_NESTING} deep. Unpack it first.")
    try:
        with archive.open() as stream, zipfile.ZipFile(stream) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
    except (*_ZIP_DAMAGE, OSError, ValueError) as error:
        yield _damaged(archive, error)
        return
    left[0] -= sum(member.file_size for member in members)
    left[1] -= len(members)
    if min(left) < 0:
        raise InputError(
            f"{archive.name} unpacks past the limit of {limit / 1e6:,.0f} MB or {MAX_MEMBERS:,} "
            "files. If it is sound, unpack it yourself and give the folder."
        )
    for member in members:
        inner = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        if _is_litter(inner.parts):
            continue
        chain, checksum = (*archive.members, member.filename), (member.CRC, member.file_size)
        entry = Entry(archive.name / inner, archive.path, chain, checksum)
        if inner.suffix.lower() == ".zip":
            yield from _list_archive(entry, left, limit)
        else:
            yield entry


def _is_litter(parts: tuple[str, ...]) -> bool:
    """What systems and office programs leave behind."""
    return any(p != ".." and p.startswith((".", "~$", "__MACOSX")) for p in parts)


def _group(folder: list[Entry]) -> Iterator[Source | InputError]:
    files = {entry.name.name.lower(): entry for entry in folder}
    for entry in folder:
        name, stem = entry.name.name.lower(), entry.name.stem.lower()
        suffix = entry.name.suffix.lower()
        if name == "taskdata.xml":
            logs = (e for n, e in files.items() if n.endswith((".xml", ".bin")) and n != name)
            yield Source("isoxml", (entry, *logs))
        elif suffix == ".shp" or (suffix == ".dbf" and f"{stem}.shp" not in files):
            parts = [stem + ending for ending in (*_SHAPEFILE, _SIDECAR)]
            if missing := [part[-4:] for part in parts[:3] if part not in files]:
                yield InputError(
                    f"{entry.name}: the shapefile lacks its {' and '.join(missing)}. Keep all its "
                    "files together, or zip them."
                )
            else:
                yield Source("vector", tuple(files[part] for part in parts if part in files))
        elif suffix in _VECTORS and not name.endswith(_SIDECAR):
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


def _unpack(entry: Entry, folder: Path) -> Path:
    stem = "data" if entry.name.suffix.lower() in _SHAPEFILE else entry.name.stem
    target = folder / (safe_name(stem) + safe_name(f"_{entry.name.suffix.lower()}")[1:])
    try:
        with entry.open() as stream, target.open("wb") as file:
            shutil.copyfileobj(stream, file)
    except (*_ZIP_DAMAGE, OSError, ValueError) as error:
        raise _damaged(entry, error) from None
    return target


def _damaged(entry: Entry, error: Exception) -> InputError:
    if "encrypted" in str(error):
        return InputError(f"{entry.name} is locked with a password. Unpack it first.")
    return InputError(
        f"{entry.name} cannot be unpacked: the archive is empty, damaged or cut short ({error}). "
        "Copy or export it again."
    )
