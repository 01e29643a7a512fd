"""The files in folders and zip archives, listed and unpacked within stated limits."""

import io
import lzma
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from yieldcast.core.digest import file_digest
from yieldcast.core.errors import InputError
from yieldcast.core.files import safe_name
from yieldcast.core.tables import MAX_BYTES, MAX_EXPANSION

SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
MAX_MEMBERS, MAX_NESTING = 50_000, 3
_ALWAYS_UNPACKED_BYTES = 100_000_000
_ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
)
_ENCRYPTED = 0x1
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and of the extras, which lie between it and the data."""


class Entry(NamedTuple):
    """A file on disk, or inside archives within archives."""

    name: PurePosixPath
    """As messages show it."""
    path: Path
    members: tuple[zipfile.ZipInfo, ...] = ()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            for member in self.members:
                stream = stack.enter_context(_open_member(stream, member))
            yield stream

    def key(self) -> object:
        """Changes with the content. An archive's own checksum spares unpacking it."""
        if self.members:
            return self.members[-1].CRC, self.members[-1].file_size
        return file_digest(self.path)


def list_files(path: Path, companions: Sequence[Path] = ()) -> Iterator[Entry | InputError]:
    """Every file at or under `path`, and an error for each archive that cannot be opened."""
    if path.is_dir():
        top = PurePosixPath(path.resolve().name)
        files = {top / file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
        files = {n: f for n, f in files.items() if f.is_file() and not is_litter(n.parts[1:])}
    else:
        files = {PurePosixPath(file.name): file for file in [path, *companions]}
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


def beside(path: Path, endings: Sequence[str]) -> list[Path]:
    """The files that share `path`'s stem. Listing a folder of thousands for each would be slow."""
    spellings = ((ending, ending.lower(), ending.upper()) for ending in endings)
    tried = ((path.with_name(path.stem + ending) for ending in same) for same in spellings)
    return [file for files in tried if (file := next(filter(Path.is_file, files), None))]


def shapefile_parts(main: Entry, files: Mapping[str, Entry]) -> list[Entry]:
    """The .shp first. `files` are by their names in lower case."""
    stem = str(main.name.with_suffix("")).lower()
    if missing := [ending for ending in SHAPEFILE[:3] if stem + ending not in files]:
        raise InputError(
            f"{main.name}: the shapefile lacks its {' and '.join(missing)}. Keep all its files "
            "together, or zip them."
        )
    return [files[stem + ending] for ending in SHAPEFILE if stem + ending in files]


@contextmanager
def on_disk(entries: Sequence[Entry]) -> Iterator[list[Path]]:
    """The files' paths. Those in archives are unpacked for the block, into one folder."""
    if not entries[0].members:
        yield [entry.path for entry in entries]
        return
    with tempfile.TemporaryDirectory(prefix="yieldcast-") as folder:
        yield [_unpack(entry, Path(folder)) for entry in entries]


def _list_archive(archive: Entry, left: list[int], limit: int) -> Iterator[Entry | InputError]:
    """`left` is the bytes and files that the outermost archive may still unpack to."""
    if len(archive.members) >= MAX_NESTING:
        raise InputError(f"{archive.name} is an archive over {MAX_NESTING} deep. Unpack it first.")
    try:
        with archive.open() as stream, zipfile.ZipFile(stream) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
    except _ZIP_DAMAGE as error:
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
        if is_litter(inner.parts):
            continue
        entry = Entry(archive.name / inner, archive.path, (*archive.members, member))
        if inner.suffix.lower() == ".zip":
            yield from _list_archive(entry, left, limit)
        else:
            yield entry


def _open_member(archive: IO[bytes], member: zipfile.ZipInfo) -> IO[bytes]:
    """A `ZipFile` would list the whole archive again, for each of its thousands of files."""
    if member.flag_bits & _ENCRYPTED:
        raise PermissionError
    archive.seek(member.header_offset)
    archive.seek(sum(_LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
    return cast(IO[bytes], zipfile.ZipExtFile(archive, "r", member))


def is_litter(parts: Sequence[str]) -> bool:
    """What systems and office programs leave behind."""
    return any(p not in (".", "..") and p.startswith((".", "~$", "__MACOSX")) for p in parts)


def _unpack(entry: Entry, folder: Path) -> Path:
    stem = "data" if entry.name.suffix.lower() in SHAPEFILE else entry.name.stem
    target = folder / (safe_name(stem) + safe_name(f"_{entry.name.suffix.lower()}")[1:])
    try:
        with entry.open() as stream, target.open("wb") as file:
            shutil.copyfileobj(stream, file)
    except _ZIP_DAMAGE as error:
        raise _damaged(entry, error) from None
    return target


def _damaged(entry: Entry, error: Exception) -> InputError:
    if any(member.flag_bits & _ENCRYPTED for member in entry.members):
        return InputError(f"{entry.name} is locked with a password. Unpack it first.")
    if isinstance(error, NotImplementedError):
        return InputError(
            f"{entry.name} is packed by a method that cannot be read, such as the Deflate64 that "
            "Windows uses for large files. Unpack it first."
        )
    return InputError(
        f"{entry.name} cannot be unpacked: the archive is empty, damaged or cut short ({error}). "
        "Copy or export it again."
    )
