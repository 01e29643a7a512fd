"""Files that arrive through the browser. Whatever they are called, they stay in one folder."""

import shutil
import tempfile
from collections.abc import AsyncIterable
from pathlib import Path, PurePosixPath

from yieldcast.core.archives import Entry, list_files, on_disk
from yieldcast.core.digest import file_digest
from yieldcast.core.errors import InputError
from yieldcast.core.files import atomic, safe_name

FOLDER = "files"
MAX_BYTES = 2_000_000_000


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
    """Turn an uploaded archive into a folder of the same name, and any within it likewise."""
    if not can_unpack(file):
        raise InputError(f"{file} is not an uploaded zip.")
    archive = place_in(project / FOLDER, file.removeprefix(f"{FOLDER}/"))
    target = archive.with_suffix("")
    if target.exists():
        raise InputError(
            f"{archive.name} cannot be unpacked, since {target.name} is there already."
        )
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=archive.parent) as draft:
        content = Path(draft, "content")
        content.mkdir()
        for entry in list_files(archive):
            if isinstance(entry, InputError):
                raise entry
            _unpack_into(content, entry)
        content.rename(target)
    archive.unlink()


def _unpack_into(folder: Path, entry: Entry) -> None:
    archive, *within, name = entry.name.parts
    within = [PurePosixPath(p).stem if p.lower().endswith(".zip") else p for p in within]
    path = place_in(folder, "/".join([*within, name]))
    if path.exists():
        raise InputError(f"{archive} has two files that would both be {path.name}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with on_disk([entry]) as (unpacked,):
        shutil.move(unpacked, path)
