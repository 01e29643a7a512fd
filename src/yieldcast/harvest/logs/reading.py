"""Reading combine files into logs, whatever their format."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from yieldcast.core.archives import on_disk
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.harvest.logs.attributes import add_attributes, header_down, read_crops
from yieldcast.harvest.logs.clock import read_clock
from yieldcast.harvest.logs.lengths import add_lengths
from yieldcast.harvest.logs.log import Log, Reading
from yieldcast.harvest.logs.measure import YieldColumns
from yieldcast.harvest.logs.positions import has_positions, read_positions
from yieldcast.harvest.logs.sheet import FEWEST_SWATHS, NotALogError, Sheet
from yieldcast.harvest.logs.sources import Source, find_sources
from yieldcast.harvest.logs.tabular import read_tabular
from yieldcast.harvest.logs.vocabulary import Column, load_vocabulary

_MAKERS = {
    "John Deere Operations Center": ("VRYIELDVOL", "VRYIELDMAS"),
    "SMS or AFS": ("Obj Id", "Swth Wdth", "Yld Mass D", "Yld Vol Dr"),
}


def read_logs(settings: MonitorSettings) -> Iterator[Log | InputError]:
    """Each log at or under `settings.path`, and an error in place of each file that gave none.

    A `NotALogError` is a sound file of another kind, and an `AmbiguousError` a log that needs a
    setting. Any other error is a damaged file or a closed format.
    """
    for source in find_sources(settings.path):
        yield from [source] if isinstance(source, InputError) else read_source(source, settings)


def read_source(source: Source, settings: MonitorSettings) -> list[Log | InputError]:
    found: list[Log | InputError] = []
    try:
        for sheet in _sheets(source):
            try:
                found.append(sheet if isinstance(sheet, InputError) else _read(sheet, settings))
            except InputError as error:
                found.append(error.with_traceback(None))
            del sheet  # Before the next is read.
    except InputError as error:
        found.append(error.with_traceback(None))
    except OSError as error:
        found.append(InputError(f"{source.name} cannot be opened: {error.strerror}."))
    pa.default_memory_pool().release_unused()  # A large file's text takes more than its records.
    return found


def _sheets(source: Source) -> Iterator[Sheet | InputError]:
    with on_disk(source.entries) as paths:
        if source.kind == "table":
            yield read_tabular(paths[0], source.name)
        elif source.kind == "vector":
            from yieldcast.harvest.logs.vectors import read_vectors

            yield from read_vectors(paths, source.name)
        else:
            from yieldcast.harvest.logs.isoxml import read_task_data

            yield from read_task_data(paths, source.name)


def _read(sheet: Sheet, settings: MonitorSettings) -> Log:
    table, vocabulary = sheet.table, load_vocabulary(settings.vocabulary)
    columns = vocabulary.columns(map(str, table.columns), sheet.units)
    _refuse_other_tables(sheet, columns, settings)
    try:
        lon, lat, crs = read_positions(sheet, columns, settings.crs)
    except AmbiguousError as error:
        raise _with_unit_question(error, columns, settings) from None
    records = pd.DataFrame({"lon": lon, "lat": lat}, copy=False)
    clock = read_clock(table, columns.get("time", []), settings.day_first)
    if clock.time is not None:
        records["time"] = clock.time.to_numpy()
    add_attributes(records, sheet, columns)
    if clock.counter is not None:
        records["record"] = clock.counter.to_numpy()
    if (crops := read_crops(sheet, columns, settings.crop)) is not None:
        records["crop"] = crops
    units = add_lengths(records, sheet, columns, vocabulary)
    measure = YieldColumns(sheet, columns, settings, vocabulary, records, units).measure()
    records["logged"] = measure.values
    used = {role: f"{columns[role][0].name} [{unit}]" for role, unit in units.items()}
    if "header" in columns:
        down = header_down(table, columns["header"][0].name, measure.values)
        if down is not None:
            records["header_down"], used["header"] = down, columns["header"][0].name
    for role in ("moisture", "pass", "machine", "section", "field"):
        if role in records and role in columns:
            used[role] = columns[role][0].name
    makers = (maker for maker, names in _MAKERS.items() if table.find(*names))
    reading = Reading(
        file=table.name,
        layout=" ".join([*makers, sheet.format]),
        records=len(records),
        column=measure.column,
        unit=measure.unit,
        unit_why=measure.why,
        basis=measure.basis,
        basis_why=measure.basis_why,
        crs=crs,
        crops=[] if crops is None else crops.categories.tolist(),
        first_day=None if clock.time is None else clock.time.min().date(),
        last_day=None if clock.time is None else clock.time.max().date(),
        date_doubt=clock.doubt,
        other_columns=used,
    )
    return Log(reading, records)


def _refuse_other_tables(
    sheet: Sheet, columns: dict[str, list[Column]], settings: MonitorSettings
) -> None:
    table = sheet.table
    listed = ", ".join(map(str, table.columns[:15])) + (" ..." if len(table.columns) > 15 else "")
    if not has_positions(sheet, columns):
        raise NotALogError(
            f"{table.name} is not a combine log: it has no longitude and latitude, nor x and y. "
            f"Its columns are: {listed}."
        )
    if not len(table):
        raise InputError(f"{table.name} has a header but no records.")
    few = len(table) < FEWEST_SWATHS
    if few and "polygons" in sheet.format and not {"distance", "swath"} & set(columns):
        raise NotALogError(f"{table.name} is not a combine log: it looks like field boundaries.")
    if {"yield", "flow"} & set(columns) or settings.column:
        return
    if few or "polygons" in sheet.format or any("rate" in str(c).lower() for c in table.columns):
        raise NotALogError(
            f"{table.name} is not a combine log: no column is known to hold yield. If one does, "
            f"set `column` (--column). Its columns are: {listed}."
        )


def _with_unit_question(
    error: AmbiguousError, columns: dict[str, list[Column]], settings: MonitorSettings
) -> AmbiguousError:
    """A bare table lacks both its CRS and its unit. Saying so at once saves a round."""
    bare = set(columns) <= {"x", "y", "yield"} and not any(c.unit for c in columns.get("yield", []))
    if bare and settings.unit is None:
        error.args = (f"{error} It gives no unit of yield either: set `unit` (--unit) too.",)
    return error
