"""Opening each kind of local file to learn what it holds."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from yieldcast.core.archives import is_litter
from yieldcast.core.digest import digest, file_digest
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery import naming
from yieldcast.imagery.contents import Contents, Member, Part, Problem
from yieldcast.imagery.geotiff import day_in_path, describe_raster
from yieldcast.imagery.listing import PRODUCT_METADATA, RASTER_SUFFIXES, Entry
from yieldcast.imagery.rasters import describe_fault
from yieldcast.imagery.safe import describe_product

_MOST_BYTES_HASHED = 64 << 20
"""Larger files are known by size and times alone: fields need only a sliver of them."""
_MOST_METADATA_BYTES = 5_000_000
"""A product's own is about 55 kB."""

Describer = tuple[str, Callable[[], list[Part]]]


def describe(entry: Entry, settings: ImagerySettings) -> Contents:
    contents = Contents(entry.stamp, entry.stamp, [], [])
    try:
        if entry.size <= _MOST_BYTES_HASHED:
            contents = contents._replace(key=digest(*map(file_digest, entry.files)))
        for name, describer in _describers(entry, settings):
            try:
                if naming.is_level_1c(name):
                    raise InputError(naming.LEVEL_1C_REFUSAL)
                contents.parts.extend(describer())
            except Exception as error:  # Decoders raise all kinds of errors at a damaged file.
                contents.problems.append(_problem(name, error))
    except Exception as error:  # And so does a damaged zip.
        contents.problems.append(_problem(entry.name, error))
    return contents


def _problem(name: str, error: Exception) -> Problem:
    needs_bands = isinstance(error, AmbiguousError)
    return Problem(name, f"{describe_fault(error)}.", day_in_path(name), needs_bands)


def _describers(entry: Entry, settings: ImagerySettings) -> Iterator[Describer]:
    suffix = entry.path.suffix.lower()
    if entry.path.is_dir():
        members = [
            Member(f"{entry.name}/{file.relative_to(entry.path).as_posix()}", str(file))
            for file in entry.files
        ]
        yield from _among(members, _open_file, settings)
    elif suffix == ".zip":
        with zipfile.ZipFile(entry.path) as archive:
            members = [
                Member(f"{entry.name}/{name}", f"/vsizip/{{{entry.path.as_posix()}}}/{name}")
                for name in sorted(archive.namelist())
                if not is_litter(name.split("/"))
            ]
            inside = len(entry.name) + 1
            yield from _among(members, lambda member: archive.open(member.name[inside:]), settings)
    elif suffix in RASTER_SUFFIXES:
        yield entry.name, partial(describe_raster, Member(entry.name, str(entry.path)), settings)
    else:
        from yieldcast.imagery.netcdf import describe_cube

        yield entry.name, partial(describe_cube, Member(entry.name, str(entry.path)))


def _among(
    members: list[Member], opener: Callable[[Member], IO[bytes]], settings: ImagerySettings
) -> Iterator[Describer]:
    """The SAFE products among `members`, then the rasters that belong to none."""

    def product(folder: str, metadata: Member, own: list[Member]) -> list[Part]:
        with opener(metadata) as stream:
            text = stream.read(_MOST_METADATA_BYTES + 1)
        if len(text) > _MOST_METADATA_BYTES:
            raise InputError(f"its metadata is over {_MOST_METADATA_BYTES / 1e6:g} MB")
        return describe_product(folder, text, own, settings.atmosphere_bands)

    loose = set(members)
    for member in members:
        folder, _, name = member.name.rpartition("/")
        if name in PRODUCT_METADATA:
            own = [other for other in members if other.name.startswith(f"{folder}/")]
            loose -= set(own)
            yield folder, partial(product, folder, member, own)
    for member in sorted(loose):
        if member.name.lower().endswith(RASTER_SUFFIXES):
            yield member.name, partial(describe_raster, member, settings)
        elif member.name.lower().endswith((".nc", ".zip")):
            yield member.name, _refuse_packed


def _open_file(member: Member) -> IO[bytes]:
    return Path(member.href).open("rb")


def _refuse_packed() -> list[Part]:
    raise InputError("it cannot be read inside a zip. Unpack it")
