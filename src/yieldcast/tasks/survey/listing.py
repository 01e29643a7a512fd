"""The files of a folder that may be inputs, each export counted once."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from yieldcast.core.errors import InputError
from yieldcast.core.settings.project import PROJECT_FILE
from yieldcast.imagery.listing import PRODUCT_METADATA

MOST_FILES = 200_000

_OWN_FOLDERS = ("out", "store")
_OWN_FILES = {"model.yieldcast", "skill.json", "yieldcast-store.json"}
_LITTER = (".", "~$", "__", "thumbs.db", "desktop.ini", PROJECT_FILE)
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qmd", ".qpj")
_SIDECARS = (".aux.xml", ".msk", ".ovr", ".tfw", ".shp.xml", "-deere-metadata.json", "-wal", "-shm")


class Listing(NamedTuple):
    files: list[Path]
    products: list[Path]
    """SAFE folders."""
    own: list[Path]
    """Folders that yieldcast wrote."""


def list_folder(folder: Path) -> Listing:
    listing = Listing([], [], [])
    visited: set[Path] = set()
    for name, folders, files in os.walk(folder, followlinks=True):
        here = Path(name)
        folders[:] = sorted(child for child in folders if not child.lower().startswith(_LITTER))
        if here.resolve() in visited:
            folders.clear()
        elif here != folder and _is_own(here, folder, files):
            listing.own.append(here)
            folders.clear()
        elif any(metadata in files for metadata in PRODUCT_METADATA):
            listing.products.append(here)
            folders.clear()
        else:
            listing.files.extend(here / file for file in _main_files(files))
        visited.add(here.resolve())
        if len(listing.files) > MOST_FILES:
            raise InputError(
                f"{folder} holds over {MOST_FILES:,} files. Give the farm's own folder."
            )
    return listing


def is_simulated_truth(folder: Path) -> bool:
    """A person's own folder of ground truth has no plan in it."""
    return folder.name == "truth" and (folder / "plan.json").is_file()


def _is_own(here: Path, top: Path, files: list[str]) -> bool:
    by_name = here.parent == top and here.name in _OWN_FOLDERS
    return by_name or bool(_OWN_FILES & set(files)) or is_simulated_truth(here)


def _main_files(names: list[str]) -> Iterator[str]:
    lower = {name.lower() for name in names}
    for name in sorted(names):
        low = name.lower()
        stem, suffix = Path(low).stem, Path(low).suffix
        of_shapefile = suffix in _SHAPEFILE_PARTS and f"{stem}.shp" in lower
        of_task = "taskdata.xml" in lower and suffix in (".xml", ".bin") and stem != "taskdata"
        if not (of_shapefile or of_task or low.startswith(_LITTER) or low.endswith(_SIDECARS)):
            yield name
