"""Finding the imagery files under a path, without opening any."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from yieldcast.core.archives import is_litter
from yieldcast.core.digest import digest

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")
IMAGERY_SUFFIXES = (*RASTER_SUFFIXES, ".nc", ".nc4", ".zip")
PRODUCT_METADATA = ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml")
SIDECARS = (".aux.xml", ".msk")
"""They follow a raster's whole name, and overrule what it says itself."""


class Entry(NamedTuple):
    """What is described as one: a file with its sidecars, or a SAFE folder."""

    name: str
    path: Path
    files: list[Path]
    size: int
    stamp: str


def entries_under(path: Path) -> Iterator[Entry]:
    if path.is_dir():
        yield from _walk(path, path.name, set())
    else:
        beside = {other.name for other in path.parent.iterdir()}
        yield _entry(path.name, path, _with_sidecars(path, beside))


def stamp_of(files: Iterable[Path]) -> tuple[int, str]:
    """The files' total size, and a key that changes when any of them is written or replaced."""
    size, facts = 0, []
    for file in files:
        try:
            stat = file.stat()
        except OSError:
            continue  # It is reported when it is opened.
        size += stat.st_size
        facts.append((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return size, digest(facts)


def _walk(folder: Path, name: str, visited: set[Path]) -> Iterator[Entry]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    with os.scandir(folder) as found:
        is_folder = {child.name: child.is_dir() for child in found if not is_litter([child.name])}
    if any(metadata in is_folder for metadata in PRODUCT_METADATA):
        files = (*folder.glob("MTD_MSIL*.xml"), *folder.glob("GRANULE/*/IMG_DATA/**/*.*"))
        yield _entry(name, folder, sorted(file for file in files if not is_litter([file.name])))
        return
    for child in sorted(is_folder):
        if is_folder[child]:
            yield from _walk(folder / child, f"{name}/{child}", visited)
        elif child.lower().endswith(IMAGERY_SUFFIXES):
            path = folder / child
            yield _entry(f"{name}/{child}", path, _with_sidecars(path, is_folder))


def _with_sidecars(path: Path, beside: Container[str]) -> list[Path]:
    """GDAL takes a file's position, scale, band names and mask from these where they exist."""
    sidecars = (*(path.name + ending for ending in SIDECARS), f"{path.stem}.tfw")
    return [path, *(path.with_name(name) for name in sidecars if name in beside)]


def _entry(name: str, path: Path, files: list[Path]) -> Entry:
    return Entry(name, path, files, *stamp_of(files))
