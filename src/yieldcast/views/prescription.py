"""A prescription as files for a terminal or a GIS, and in words."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal, get_args

from yieldcast.core.errors import InputError
from yieldcast.core.files import atomic, safe_name, write_bytes
from yieldcast.tasks.zones.options import ZoneOptions
from yieldcast.tasks.zones.prescription import Prescription
from yieldcast.tasks.zones.rates import needed
from yieldcast.views import isoxml
from yieldcast.views.panels.measures import area_measure

Format = Literal["gpkg", "shapefile", "geojson", "isoxml"]
FORMATS: tuple[Format, ...] = get_args(Format)

_BY_ENDING: dict[str, Format] = {
    ".gpkg": "gpkg",
    ".geojson": "geojson",
    ".json": "geojson",
    ".shp": "shapefile",
    ".shp.zip": "shapefile",
    ".zip": "isoxml",
    isoxml.TASK_FILE.lower(): "isoxml",
}
_DRIVERS = {
    "gpkg": ("GPKG", ".gpkg"),
    "geojson": ("GeoJSON", ".geojson"),
    "shapefile": ("ESRI Shapefile", ".shp"),
}
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")


def format_of(path: Path) -> Format:
    """What a name asks for. A folder, or a name with no ending, asks for ISOXML."""
    if path.is_dir() or not path.suffix:
        return "isoxml"
    for ending, kind in _BY_ENDING.items():
        if path.name.lower().endswith(ending):
            return kind
    raise InputError(
        f"{path.name}: zones are not written as {path.suffix}. End the name in .gpkg, .geojson, "
        f".shp or .shp.zip; for ISOXML give a folder, a .zip or {isoxml.TASK_FILE}."
    )


def check_target(path: Path, options: ZoneOptions) -> None:
    """Refuse what could not be written, before the work of making it."""
    if format_of(path) == "isoxml":
        isoxml.setpoints(options.rates, needed(options.unit))
        _refuse_other_tasks(path)


def write_prescription(prescription: Prescription, path: Path) -> None:
    """Write the format that the name asks for."""
    kind = format_of(path)
    stem = Path(path.stem).stem if path.name.lower().endswith(".shp.zip") else path.stem
    if _is_zip(path):
        with atomic(path) as draft, draft.open("wb") as file:
            _zip(prescription, kind, stem, file)
    elif kind == "isoxml":
        _refuse_other_tasks(path)
        folder = _task_folder(path)
        files = dict(isoxml.task_files(prescription))
        # Without its task file, a folder that is half rewritten gives no field another's rates.
        for stale in (folder / isoxml.TASK_FILE, *folder.glob("GRD?????.bin")):
            stale.unlink(missing_ok=True)
        for name, content in files.items():
            write_bytes(folder / name, content)
    elif kind == "shapefile":
        files = dict(_vector_files(prescription, kind, stem))
        for stale in (path, *map(path.with_suffix, _SHAPEFILE_INDEXES)):
            stale.unlink(missing_ok=True)
        for name, content in files.items():
            write_bytes(path.with_name(name), content)
    else:
        [(_, content)] = _vector_files(prescription, kind, stem)
        write_bytes(path, content)


def download(prescription: Prescription, kind: str) -> tuple[str, bytes]:
    """The name and content of one file: a zip where the format has several."""
    if kind not in FORMATS:
        raise InputError(f"{kind!r} is not a format of zones. Use one of {', '.join(FORMATS)}.")
    (first, _), *others = prescription.boundaries
    stem = "zones" if others else f"zones-{safe_name(first.name).replace('.', '_')}"
    if kind in ("gpkg", "geojson"):
        return next(_vector_files(prescription, kind, stem))
    buffer = io.BytesIO()
    _zip(prescription, kind, stem, buffer)
    return f"{stem}{'-isoxml' if kind == 'isoxml' else '.shp'}.zip", buffer.getvalue()


def prescription_text(prescription: Prescription) -> str:
    zones, unit = prescription.zones, prescription.unit
    (first, _), *others = prescription.boundaries
    where = f"{len(others) + 1} fields" if others else first.label
    sources = sorted({source.split()[0] for source in zones["source"]})
    source = " and ".join(sources) if others else zones["source"].iloc[0]
    seasons = zones["season"].dropna()
    where += f", season {seasons.max()}" if seasons.nunique() == 1 else ""
    area = area_measure(unit.name if unit else "")
    table = prescription.classes.rename(
        columns={"rate": unit.name if unit else "rate", "area_ha": f"area_{area.name}"}
    )
    shown = {f"area_{area.name}": lambda ha: f"{area.of(ha):,.2f}", "amount": "{:,.1f}".format}
    lines = [
        *["These zones are of simulated fields."] * prescription.simulated,
        f"{where}: {len(zones)} zone{'s' * (len(zones) > 1)} "
        f"on {area.of(zones['area_ha'].sum()):,.2f} {area.name}, "
        f"as of {prescription.as_of}. Drawn from: {source}.",
        table.to_string(index=False, formatters=shown, float_format="{:.10g}".format),
        f"Total product: {prescription.total:,.1f} "
        + (unit.amount if unit else f"({prescription.total_unit}; give --unit to name it)"),
    ]
    return "\n".join(lines)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def _task_folder(path: Path) -> Path:
    """Terminals look for a folder of this very name."""
    if path.suffix.lower() == ".xml":
        return path.parent
    return path if path.name.upper() == isoxml.FOLDER else path / isoxml.FOLDER


def _refuse_other_tasks(path: Path) -> None:
    """A terminal's stick holds its harvest logs under the same name."""
    folder = _task_folder(path)
    for file in folder.iterdir() if folder.is_dir() else ():
        if file.name.upper() == isoxml.TASK_FILE and not isoxml.is_own_plan(file):
            raise InputError(
                f"{file} holds tasks or logs from another program, which would be lost. Move "
                "that folder away, or give another -o."
            )


def _zip(prescription: Prescription, kind: str, stem: str, file: IO[bytes]) -> None:
    tasks = ((f"{isoxml.FOLDER}/{name}", data) for name, data in isoxml.task_files(prescription))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in tasks if kind == "isoxml" else _vector_files(prescription, kind, stem):
            archive.writestr(name, content)


def _vector_files(prescription: Prescription, kind: str, stem: str) -> Iterator[tuple[str, bytes]]:
    """The main file comes last, so that a set which is cut short does not open."""
    driver, suffix = _DRIVERS[kind]
    zones = prescription.zones
    zones = zones.assign(simulated=1) if prescription.simulated else zones
    zones = zones.set_geometry(zones.orient_polygons()) if kind == "geojson" else zones
    with tempfile.TemporaryDirectory(prefix="yieldcast-") as folder:
        zones.to_file(Path(folder, f"zones{suffix}"), driver=driver)
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.suffix == suffix):
            yield f"{stem}{file.suffix}", file.read_bytes()
