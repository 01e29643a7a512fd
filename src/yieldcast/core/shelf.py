"""Many named values in few large files, which a killed run cannot spoil.

Values are appended to a `.pack` file. Its `.index` file is written after it, so a pack counts only
once it is whole. Packs never change, which lets them live on an object store as well as a disk.
"""

import io
import json
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import fsspec
import xxhash
from fsspec.implementations.local import LocalFileSystem

from yieldcast.core.packing import pack, unpack
from yieldcast.core.workers import each

T = TypeVar("T")

_PACK_BYTES = 64 << 20
_PACK_SECONDS = 5.0  # The most work that a kill can lose.


class Slot(NamedTuple):
    """Where a value lies, and the checksum of its bytes."""

    pack: str
    start: int
    end: int
    checksum: str


class Shelf:
    """Values by key. Damaged ones read as missing, so they are made or fetched again."""

    def __init__(self, fs: fsspec.AbstractFileSystem, folder: str) -> None:
        self._fs, self._folder = fs, folder
        # A request for each value would be slow, and a pack never changes, so it is fetched once.
        local = isinstance(fs, LocalFileSystem)
        self._open = io.FileIO if local else fsspec.filesystem("simplecache", fs=fs).open
        self._lock = threading.RLock()
        self._slots: dict[str, Slot] = {}
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_bytes = 0
        self._saved_at = time.monotonic()
        for index in sorted(fs.find(folder)):
            if index.endswith(".index"):
                self._load_index(index)

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return key in self._unsaved or key in self._slots

    def names(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`."""
        with self._lock:
            return sorted(key for key in {*self._slots, *self._unsaved} if key.startswith(prefix))

    def get(self, key: str) -> Any:
        """The value under `key`, or None."""
        data = self.get_packed(key)
        return None if data is None else unpack(data)

    def get_packed(self, key: str) -> bytes | None:
        """The value's bytes, for a worker to unpack, or None."""
        with self._lock:
            if key in self._unsaved:
                return self._unsaved[key]
            slot = self._slots.get(key)
        if slot is None:
            return None
        data = self._read(slot)
        if xxhash.xxh3_64_hexdigest(data) == slot.checksum:
            return data
        with self._lock:
            self._slots.pop(key, None)
        return None

    def put(self, key: str, value: object) -> None:
        self.put_packed(key, pack(value))

    def put_packed(self, key: str, data: bytes) -> None:
        with self._lock:
            self._unsaved[key] = data
            self._unsaved_bytes += len(data)
            overdue = time.monotonic() - self._saved_at > _PACK_SECONDS
            if overdue or self._unsaved_bytes > _PACK_BYTES:
                self.save()

    def cached(self, key: str, build: Callable[[], object]) -> Any:
        """The value under `key`, built first if need be. It reads the same either way."""
        data = self.get_packed(key)
        if data is None:
            data = pack(build())
            self.put_packed(key, data)
        return unpack(data)

    def fill(
        self, jobs: Mapping[str, Callable[[], T]], work: Callable[[T], object], stage: str
    ) -> None:
        """Make every value that is missing, in parallel, as `work` on what its job prepares.

        Jobs are prepared here, one at a time as they fall due; `work` may run in another process.
        """
        missing = [key for key in jobs if self.get_packed(key) is None]
        prepared = (jobs[key]() for key in missing)
        made = each(partial(_packed, work), prepared, stage, total=len(missing))
        for key, data in zip(missing, made, strict=True):
            self.put_packed(key, data)

    def save(self) -> None:
        """Write what has been put since the last save."""
        with self._lock:
            self._saved_at = time.monotonic()
            if not self._unsaved:
                return
            name = f"{time.time_ns():020d}-{secrets.token_hex(4)}"
            entries, offset = {}, 0
            for key, data in self._unsaved.items():
                entries[key] = (offset, offset + len(data), xxhash.xxh3_64_hexdigest(data))
                offset += len(data)
            index = json.dumps(entries).encode()
            self._fs.makedirs(self._folder, exist_ok=True)
            self._fs.pipe_file(f"{self._folder}/{name}.pack", b"".join(self._unsaved.values()))
            self._fs.pipe_file(f"{self._folder}/{name}.index", xxhash.xxh3_64_digest(index) + index)
            self._slots.update({key: Slot(name, *entry) for key, entry in entries.items()})
            self._unsaved, self._unsaved_bytes = {}, 0

    def _load_index(self, path: str) -> None:
        data = self._fs.cat_file(path)
        checksum, index = data[:8], data[8:]
        if xxhash.xxh3_64_digest(index) == checksum:
            name = path.rpartition("/")[2].removesuffix(".index")
            self._slots.update({key: Slot(name, *at) for key, at in json.loads(index).items()})

    def _read(self, slot: Slot) -> bytes:
        try:
            with self._open(f"{self._folder}/{slot.pack}.pack") as file:
                file.seek(slot.start)
                return file.read(slot.end - slot.start)
        except FileNotFoundError:
            return b""


def _packed(work: Callable[[T], object], job: T) -> bytes:
    return pack(work(job))
