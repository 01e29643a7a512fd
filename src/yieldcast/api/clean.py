"""Cleaning combine files, with no project."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import pandas as pd
from pydantic import ValidationError

from yieldcast.core.errors import InputError
from yieldcast.core.files import write_bytes
from yieldcast.core.journal import Notice, collecting, notify
from yieldcast.core.settings.harvest import Basis, Method, MonitorSettings
from yieldcast.core.workers import each
from yieldcast.harvest.batch import CleanedField, clean_records, in_t_ha, mosaic
from yieldcast.harvest.joining import join
from yieldcast.harvest.logs.log import Log, Reading
from yieldcast.harvest.logs.reading import read_source
from yieldcast.harvest.logs.sheet import NotALogError
from yieldcast.harvest.logs.sources import Source, find_sources
from yieldcast.views import cleaning_files
from yieldcast.views.exports import write_geotiff

if TYPE_CHECKING:
    import xarray

Paths = str | Path | Iterable[str | Path]

_TABLES = {
    ".csv": cleaning_files.write_records_csv,
    ".parquet": cleaning_files.write_records_parquet,
    ".gpkg": cleaning_files.write_records_geopackage,
}
_MAPS, _FIGURES = (".tif", ".tiff"), (".png", ".svg", ".pdf")


@dataclass(frozen=True, eq=False)
class Cleaned:
    """What `clean` read, decided and refused."""

    records: pd.DataFrame
    """Every record in input order: `lon`, `lat`, `yield_t_ha`, `removed` (the reason; empty if
    kept), `raw_t_ha` (before delay, levelling and scaling), `file`, and what else was read."""
    readings: list[Reading]
    """How each file was understood."""
    fields: list[CleanedField]
    refused: list[InputError]
    """Why each file that is missing from the result could not be read."""

    def map(self) -> "xarray.DataArray":
        """The mean kept yield in each 10 m pixel, in UTM, with a layer for each season."""
        import xarray

        grid, layers = mosaic(self.fields)
        coordinates = {"layer": list(layers), "y": grid.y, "x": grid.x}
        facts = {"units": "t/ha", "crs": f"EPSG:{grid.epsg}"}
        return xarray.DataArray(list(layers.values()), coordinates, name="yield", attrs=facts)

    def figure(self, kind: str = "png") -> bytes:
        """The before-and-after figure of the largest fields, as a PNG, SVG or PDF file's bytes."""
        from yieldcast.views.cleaning_figure import MOST_FIELDS, cleaning_figure

        largest = sorted(self.fields, key=lambda field: -len(field.rows))[:MOST_FIELDS]
        if len(largest) < len(self.fields):
            notify("Figure", f"it shows the {len(largest)} largest of {len(self.fields)} fields.")
        drawn = self.records[["lon", "lat", "raw_t_ha", "yield_t_ha", "removed"]]
        titles = (f"{n}. " * (len(largest) > 1) + f.label for n, f in enumerate(largest, start=1))
        parts = (drawn.iloc[field.rows] for field in largest)
        return cleaning_figure(dict(zip(titles, parts, strict=True)), kind)

    def save(self, path: str | Path) -> None:
        """Write the records (.csv, .parquet, .gpkg), the map (.tif) or the figure (.png)."""
        path = Path(path)
        suffix = _output_suffix(path)
        if suffix in _TABLES:
            _TABLES[suffix](self.records, path)
        elif suffix in _MAPS:
            write_geotiff(*mosaic(self.fields), path)
        else:
            write_bytes(path, self.figure(suffix[1:]))


def clean(
    files: Paths,
    out: Paths = (),
    *,
    method: Method = "default",
    crop: str | None = None,
    unit: str | None = None,
    column: str | None = None,
    crs: str | None = None,
    moisture_basis: Basis | None = None,
    flow_unit: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    vocabulary: str | Path | None = None,
    weighed_t: float | None = None,
    weighed_t_ha: float | None = None,
) -> Cleaned:
    """Read combine files as they were exported, and clean them with a reason for each removal.

    Parameters
    ----------
    files
        Files, folders or zip archives.
    out
        Where to write the records (.csv, .parquet, .gpkg), the 10 m map (.tif) and the
        before-and-after figure (.png, .svg, .pdf): any number of them.
    method
        "default" judges records by the machine's motion and by their neighbours. "published" is
        the multi-date study's filters.
    crop, unit, column, crs, moisture_basis, flow_unit, decimal, day_first
        What the files do not say themselves: see docs/combine-files.md.
    vocabulary
        A table of further column names and units.
    weighed_t, weighed_t_ha
        One field's weighed total or yield, at standard moisture, to scale the result to.

    Raises
    ------
    InputError
        If no file can be read. It is an `AmbiguousError` where a setting would settle the doubt.
        If only some cannot, the others finish and `Cleaned.refused` holds the errors.
    """
    if method not in get_args(Method):
        raise InputError(f"`method` (--method) {method!r} is not default or published.")
    if weighed_t is not None and weighed_t_ha is not None:
        raise InputError("Give the weighed total or the weighed yield, not both.")
    options = {"crop": crop, "unit": unit, "column": column, "crs": crs, "flow_unit": flow_unit}
    options |= {"moisture_basis": moisture_basis, "decimal": decimal}
    settings = _settings(day_first=day_first, vocabulary=vocabulary, **options)
    outputs = _paths(out)
    for path in outputs:
        _output_suffix(path)
    records, readings, refused = _read(list(_sources(_paths(files), outputs)), settings)
    records, fields = clean_records(records, method, weighed_t, weighed_t_ha)
    cleaned = Cleaned(records, readings, fields, refused)
    for path in sorted(outputs, key=lambda path: path.suffix.lower() not in _TABLES):
        cleaned.save(path)
    return cleaned


def _paths(given: Paths) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | Path) else given)]


def _settings(**options: object) -> MonitorSettings:
    try:
        return MonitorSettings.model_validate({"path": Path(), **options})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{fault['loc'][0]}`: {fault['msg']}.") from None


def _output_suffix(path: Path) -> str:
    if path.suffix.lower() not in (*_TABLES, *_MAPS, *_FIGURES):
        raise InputError(
            f"{path}: an output ends in .csv, .parquet or .gpkg for the records, .tif for the "
            "map, or .png, .svg or .pdf for the figure."
        )
    return path.suffix.lower()


def _sources(inputs: list[Path], outputs: list[Path]) -> Iterator[Source | InputError]:
    if not inputs:
        raise InputError("No file was given to clean.")
    for source in (source for path in inputs for source in find_sources(path)):
        read = [] if isinstance(source, InputError) else [entry.path for entry in source.entries]
        clash = next((o for o in outputs if o.exists() and any(map(o.samefile, read))), None)
        if clash:
            raise InputError(
                f"{clash} is among the inputs, which are never changed. Write elsewhere."
            )
        yield source


def _read(
    sources: list[Source | InputError], settings: MonitorSettings
) -> tuple[pd.DataFrame, list[Reading], list[InputError]]:
    parts, readings, errors = [], [], []
    jobs = [(source, settings) for source in sources]
    for found, notices in each(_read_one, jobs, "Reading combine files"):
        for notice in notices:
            notify(*notice)
        for item in found:
            if isinstance(item, InputError):
                errors.append(item)
            else:
                readings.append(item[0])
                parts.append(item[1])
    refused = [error for error in errors if not isinstance(error, NotALogError)]
    fatal = None if parts else (refused or errors)[0]
    for error in errors:
        if error is not fatal and (fatal or error not in refused):
            notify("Left out", str(error))
    if fatal:
        raise fatal
    return join(_named_apart(parts)), readings, refused


def _named_apart(parts: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Two folders may each hold a yield.csv, and those are not one log."""
    seen: dict[str, int] = {}
    for part in parts:
        name = part["file"].iloc[0]
        seen[name] = seen.get(name, 0) + 1
        if seen[name] > 1:
            part["file"] = part["file"].cat.rename_categories([f"{name} #{seen[name]}"])
    return parts


def _read_one(
    job: tuple[Source | InputError, MonitorSettings],
) -> tuple[list[tuple[Reading, pd.DataFrame] | InputError], list[Notice]]:
    source, settings = job
    found: list[tuple[Reading, pd.DataFrame] | InputError] = []
    with collecting() as notices:
        for log in [source] if isinstance(source, InputError) else read_source(source, settings):
            try:
                found.append((log.reading, in_t_ha(log)) if isinstance(log, Log) else log)
            except InputError as error:
                found.append(error)
    return found, notices
