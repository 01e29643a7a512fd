"""Opening vector files, loose or zipped, each only as the format that its name says."""

import struct
import warnings
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import pyogrio
import shapely

from yieldcast.core.archives import SHAPEFILE, beside, list_files, on_disk, shapefile_parts
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.tables import MAX_BYTES, too_large

VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".kml", ".fgb", ".parquet")
_IN_A_BUNDLE = (".geojson", ".gpkg", ".shp", ".kml", ".fgb")
"""What counts among other files, where a .json is more likely a note."""
_FORMATS = {
    ".shp": ("shapefile", b"\0\0\x27\x0a"),
    ".gpkg": ("GeoPackage", b"SQLite format 3"),
    ".fgb": ("FlatGeobuf", b"fgb"),
}
DAMAGE = (RuntimeError, ValueError, OSError, shapely.errors.ShapelyError)


def read_layers(
    path: Path, layer: str | None = None, most: int | None = None
) -> Iterator[tuple[str, gpd.GeoDataFrame]]:
    """The name and `most` first shapes of each layer in a file, or in a folder's or zip's files."""
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    entries = []
    for entry in list_files(path, beside(path, SHAPEFILE) if path.suffix.lower() == ".shp" else []):
        if isinstance(entry, InputError):
            raise entry
        entries.append(entry)
    files = {str(entry.name).lower(): entry for entry in entries}
    for entry in entries:
        if (entry.path == path and not entry.members) or entry.name.suffix.lower() in _IN_A_BUNDLE:
            is_shapefile = entry.name.suffix.lower() == ".shp"
            with on_disk(shapefile_parts(entry, files) if is_shapefile else [entry]) as paths:
                yield from _layers(paths, str(entry.name), layer, most)


def _layers(
    paths: list[Path], name: str, wanted: str | None, most: int | None
) -> list[tuple[str, gpd.GeoDataFrame]]:
    if paths[0].stat().st_size > MAX_BYTES:
        raise too_large(name)
    try:
        if paths[0].suffix.lower() == ".parquet":
            return [(name, gpd.read_parquet(paths[0])[:most])]
        kind, address = identify(paths, name)
        with warnings.catch_warnings(action="ignore"):
            layers = {layer: shape for layer, shape in pyogrio.list_layers(address) if shape}
            chosen = _one_of(layers, wanted, name) if kind == "GeoPackage" else layers
            return [
                (name, pyogrio.read_dataframe(address, layer, max_features=most))
                for layer in chosen
            ]
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(name, str(error)) from None


def _one_of(layers: dict[str, str], wanted: str | None, name: str) -> list[str]:
    """A GeoPackage's layers are different things, such as fields and soil zones."""
    areas = [layer for layer, shape in layers.items() if not ("Point" in shape or "Line" in shape)]
    if wanted in layers:
        return [wanted]
    if len(areas) > 1:
        message = f"{name} has several layers: {', '.join(areas)}. Set `layer` under [fields]."
        raise AmbiguousError(message, "layer", tuple(areas))
    return areas or list(layers)


def identify(paths: list[Path], name: str) -> tuple[str, str]:
    """The format, and an address that opens only as that: GDAL would follow a disguised link."""
    with paths[0].open("rb") as file:
        opening = file.read(4096)
    if not opening.strip():
        raise InputError(f"{name} is empty.")
    if paths[0].suffix.lower() == ".kml" and b"<kml" in opening and b"<OGRVRT" not in opening:
        return "KML", str(paths[0].absolute())
    if paths[0].suffix.lower() not in _FORMATS:
        return "GeoJSON", f"GeoJSON:{paths[0].absolute()}"
    kind, signature = _FORMATS[paths[0].suffix.lower()]
    if not opening.startswith(signature):
        raise InputError(f"{name} is not a {kind}, whatever its name says. Export it again.")
    if kind == "shapefile":
        _refuse_short(paths, name)
    return kind, str(paths[0].absolute())


def _refuse_short(paths: list[Path], name: str) -> None:
    """Each part of a shapefile states its own length. GDAL reads a short one without a word."""
    for path in paths[:3]:
        with path.open("rb") as file:
            head = file.read(28).ljust(28, b"\xff")
        if path.suffix.lower() == ".dbf":
            count, start, width = struct.unpack_from("<IHH", head, 4)
            stated = start + count * width
        else:
            stated = 2 * struct.unpack_from(">I", head, 24)[0]
        if path.stat().st_size < stated:
            raise damaged(name, f"its {path.suffix} is shorter than its header says")


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged or cut short ({cause[:160]}). Copy or export it again.")
