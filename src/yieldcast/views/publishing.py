"""Putting a run's files in their folder, so that it never shows two runs mixed or half of one."""

import itertools
import json
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import filelock

from yieldcast.core.digest import code_digest, digest, file_digest
from yieldcast.core.files import write_bytes
from yieldcast.core.journal import notify

LAST = "forecast.csv"
"""Goes first and comes last: where it stands, the run's other files are whole."""
_MANIFEST, _DRAFT, _LOCK = ".written.json", ".draft", ".lock"
MODEL = "model.yieldcast"
"""Never removed, since it may be the only copy."""


def publish(folder: Path, key: str, make: Callable[[], Iterable[tuple[str, bytes]]]) -> None:
    """Write what `make` gives, unless the folder holds the very files made under this `key`.

    Files of an earlier run that this one lacks are removed. Nobody else's files are touched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    key = digest(key, code_digest())
    with filelock.FileLock(folder / _LOCK):
        old_key, old = _manifest(folder)
        intact = {name for name, made in old.items() if _holds(folder / name, made)}
        if old_key == key and intact == set(old):
            return
        draft = folder / _DRAFT
        try:
            new = _write_draft(draft, make())
            _record(folder, "", old | new)
            _swap(folder, draft, intact - set(new) - {MODEL}, new)
            _record(folder, key, new)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def move_whole_run_aside(folder: Path) -> None:
    """Before one farm's files go there: its model names every farm's yields."""
    if not (folder / MODEL).exists():
        return
    endings = itertools.chain([""], (f" {number}" for number in itertools.count(2)))
    places = (folder.with_name(f"{folder.name} all farms{ending}") for ending in endings)
    moved = folder.rename(next(place for place in places if not place.exists()))
    notify("The run of all farms", f"it has moved to {moved}.")


def _write_draft(draft: Path, files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    made = {}
    for name, data in files:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(data)
        made[name] = file_digest(draft / name)
    return made


def _swap(folder: Path, draft: Path, stale: Iterable[str], new: Iterable[str]) -> None:
    for name in (LAST, *stale):
        (folder / name).unlink(missing_ok=True)
    for name in sorted(new, key=lambda name: name == LAST):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)


def _holds(path: Path, made: str) -> bool:
    return path.is_file() and file_digest(path) == made


def _manifest(folder: Path) -> tuple[str, dict[str, str]]:
    with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
        key, files = json.loads((folder / _MANIFEST).read_bytes())
        inside = folder.resolve()
        return key, {
            n: d for n, d in files.items() if (folder / n).resolve().is_relative_to(inside)
        }
    return "", {}


def _record(folder: Path, key: str, files: dict[str, str]) -> None:
    write_bytes(folder / _MANIFEST, json.dumps([key, files]).encode())
