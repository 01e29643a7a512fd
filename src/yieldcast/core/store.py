"""The store: what was fetched or read, kept for good, beside caches of what was derived."""

import json
import re
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from yieldcast.core.digest import code_digest
from yieldcast.core.errors import InputError, StoreError
from yieldcast.core.files import write_bytes
from yieldcast.core.shelf import Shelf

FORMAT = 1
_MARKER = "yieldcast-store.json"


class Store:
    """A folder, or an S3 address, of shelves. Use it in a `with` block, which saves at its end.

    `kept` shelves hold what one scene, reply or file determines, and carry the store's format.
    `cache` shelves hold anything derived, keyed by content; another release starts them afresh.
    Shelves only ever gain files, under names of their own, so runs may share a store at once.
    """

    def __init__(self, location: str | Path) -> None:
        self.location = str(location)
        self._fs, self._root = _file_system(self.location)
        self._shelves: dict[str, Shelf] = {}

    def __enter__(self) -> Self:
        self._check_format()
        self._drop_stale_caches()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.save()

    def kept(self, name: str) -> Shelf:
        return self._shelf(name)

    def cache(self, name: str) -> Shelf:
        return self._shelf(f"cache/{code_digest()[:12]}/{name}")

    def save(self) -> None:
        for shelf in self._shelves.values():
            shelf.save()

    def _shelf(self, folder: str) -> Shelf:
        if folder not in self._shelves:
            self._shelves[folder] = Shelf(self._fs, f"{self._root}/{folder}")
        return self._shelves[folder]

    def _check_format(self) -> None:
        marker = f"{self._root}/{_MARKER}"
        if not self._fs.exists(marker):
            self._mark(marker)
            return
        try:
            found = int(json.loads(self._fs.cat_file(marker))["format"])
        except (ValueError, KeyError, TypeError):
            raise StoreError(
                f"{marker} is damaged, so the store's format is unknown. If this release wrote "
                "the store, delete that one file and run again."
            ) from None
        if found > FORMAT:
            raise StoreError(
                f"{self.location} is a store of format {found}, and this release reads up to "
                f"format {FORMAT}. Upgrade yieldcast."
            )

    def _mark(self, marker: str) -> None:
        content = json.dumps({"format": FORMAT}).encode()
        if isinstance(self._fs, LocalFileSystem):
            write_bytes(Path(marker), content)
        else:
            self._fs.pipe_file(marker, content)

    def _drop_stale_caches(self) -> None:
        caches = f"{self._root}/cache"
        for folder in self._fs.ls(caches, detail=False) if self._fs.exists(caches) else ():
            release = folder.rpartition("/")[2]
            if re.fullmatch("[0-9a-f]{12}", release) and release != code_digest()[:12]:
                with suppress(OSError):  # Another run may be dropping it too.
                    self._fs.rm(folder, recursive=True)


def _file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if "://" not in location:
        return LocalFileSystem(), Path(location).absolute().as_posix()
    if not location.startswith("s3://"):
        raise InputError(f"{location}: `store` is a folder, or an address that starts with s3://.")
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False, skip_instance_cache=True)
    except ImportError:
        raise InputError('A store on S3 needs: pip install "yieldcast[cluster]"') from None
