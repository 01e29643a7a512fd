"""Files that arrive through the browser. Whatever they are called, they stay in one folder."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import AsyncIterable
from pathlib import Path

from yieldcast.core.archives import MAX_MEMBERS, is_litter
from yieldcast.core.digest import file_digest
from yieldcast.core.errors import InputError
from yieldcast.core.files import atomic, safe_name

FOLDER = "files"
MAX_BYTES = 2_000_000_000
"""Of one upload, and of all that one archive unpacks to."""


class TooLargeError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is over the limit of {MAX_BYTES / 1e9:g} GB. Copy it into the project's "
            "folder yourself, then choose Look again."
        )


class NameTakenError(InputError):
    """Another file has that name. Only the user can say that it may go."""


def place_in(folder: Path, name: str) -> Path:
    """Where a relative path that someone else chose may lie under `folder`."""
    parts = [part for part in name.replace("\\", "/").split("/") if part.strip(". ")]
    path = folder.joinpath(*map(safe_name, parts))
    if not parts or not path.resolve().is_relative_to(folder.parent.resolve() / folder.name):
        raise InputError(f"{name!r} is not a name that a file can have in the project's folder.")
    return path


async def receive(project: Path, name: str, chunks: AsyncIterable[bytes], replace: bool) -> None:
    """Keep an upload, if all of it arrives."""
    target, size = place_in(project / FOLDER, name), 0
    with atomic(target) as draft:
        with draft.open("wb") as file:
            async for chunk in chunks:
                if (size := size + len(chunk)) > MAX_BYTES:
                    raise TooLargeError(name)
                file.write(chunk)
        if target.exists() and not replace and file_digest(target) != file_digest(draft):
            raise NameTakenError(f"The project already has a different file named {name}.")


def can_unpack(file: str) -> bool:
    return file.startswith(f"{FOLDER}/") and file.lower().endswith(".zip")


def unpack(project: Path, file: str) -> None:
    """Turn an uploaded archive into a folder of the same name."""
    archive = place_in(project / FOLDER, file.removeprefix(f"{FOLDER}/"))
    target = archive.with_suffix("")
    if target.exists():
        raise InputError(
            f"{archive.name} cannot be unpacked, since {target.name} is there already."
        )
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=archive.parent) as draft:
        try:
            _extract(archive, Path(draft, "content"))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{archive.name} is damaged or locked: {error}.") from None
        Path(draft, "content").rename(target)
    archive.unlink()


def _extract(archive: Path, folder: Path) -> None:
    folder.mkdir()
    with zipfile.ZipFile(archive) as opened:
        files = (member for member in opened.infolist() if not member.is_dir())
        members = [file for file in files if not is_litter(file.filename.split("/"))]
        if sum(member.file_size for member in members) > MAX_BYTES or len(members) > MAX_MEMBERS:
            raise TooLargeError(f"Unpacked, {archive.name}")
        for member in members:
            path = place_in(folder, member.filename)
            if path.exists():
                raise InputError(f"{archive.name} has two files that would both be {path.name}.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with opened.open(member) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
