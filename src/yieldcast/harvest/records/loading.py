"""From a project's `records` entries to one table."""

import datetime as dt
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from yieldcast.core import journal
from yieldcast.core.archives import is_litter
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.table import Table
from yieldcast.core.tables import TABLE_SUFFIXES, read_table
from yieldcast.harvest.records.columns import find_columns, holds_amounts
from yieldcast.harvest.records.limits import set_aside_impossible
from yieldcast.harvest.records.norway import AgencyFile, is_agency_table, join_agency_files
from yieldcast.harvest.records.rows import read_rows
from yieldcast.harvest.records.totals import add_up

RECORD_COLUMNS = {
    "farm": "str",
    "field": "str",
    "region": "str",
    "season": "int64",
    "crop": "str",
    "area_ha": "float64",
    "yield_t_ha": "float64",
    "production_t": "float64",
    "known_on": "datetime64[s]",
    "lon": "float64",
    "lat": "float64",
    "set_aside": "str",
}
"""Text is empty where not given; a row with no `field` is its farm's total for that crop."""

_MOST_OTHER_MEASURES = 8
_MOST_POSITIONS_A_FIELD = 10


def load_records(
    entries: Sequence[RecordSettings], calendar: Calendar, as_of: dt.date, lat: float | None = None
) -> pd.DataFrame:
    """One row for each field or farm, season and crop, as far as it is known on `as_of`.

    A crop whose season has begun but whose yield is not known has NaN for yield and production,
    and no `known_on`. A production with no area has no yield. `lat` tells the hemisphere of rows
    with no position.
    """
    rows, agency_files = [], []
    for table, settings in _tables(entries):
        if is_agency_table(table):
            agency_files.append(AgencyFile(table, settings))
        else:
            rows.append(read_rows(table, settings).assign(source=str(settings.path)))
    if agency_files:
        rows.append(join_agency_files(agency_files))
    if not any(map(len, rows)):
        return pd.DataFrame(columns=list(RECORD_COLUMNS)).astype(RECORD_COLUMNS)
    records = add_up(pd.concat(rows, ignore_index=True), calendar, as_of, lat)
    return set_aside_impossible(records[list(RECORD_COLUMNS)].astype(RECORD_COLUMNS))


def is_records_table(table: Table) -> bool:
    """Whether `table` looks like records, and not like a combine log or a table of features."""
    if is_agency_table(table):
        return True
    if not holds_amounts(table):
        return False
    try:
        columns = find_columns(table, {})
    except InputError:
        return False
    names = [table.text(column) for role, column in columns.items() if role in ("farm", "field")]
    if not names:
        return False
    if "lat" in columns:
        positions = table.text(columns["lat"]).groupby(names, dropna=False).nunique()
        if positions.median() > _MOST_POSITIONS_A_FIELD:
            return False
    head = Table(table.name, table.frame.head(100))
    others = [column for column in table.columns if column not in columns.values()]
    measures = sum(head.numbers(column, strict=False).notna().any() for column in others)
    return bool(measures <= _MOST_OTHER_MEASURES)


def _tables(entries: Sequence[RecordSettings]) -> Iterator[tuple[Table, RecordSettings]]:
    """Each table once. A file's own entry comes before that of a folder which holds it."""
    seen: set[tuple[object, ...]] = set()
    for entry in sorted(entries, key=lambda entry: entry.path.is_dir()):
        in_folder = entry.path.is_dir()
        for path in _files_in(entry.path) if in_folder else [entry.path]:
            key = (path.resolve(), entry.sheet, *entry.columns.values())
            if key in seen or (in_folder and any(key[0] == other[0] for other in seen)):
                continue
            seen.add(key)
            table = _read_from_folder(path, entry) if in_folder else read_table(path, entry.sheet)
            if table is not None:
                yield table, entry.model_copy(update={"path": path})


def _files_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in TABLE_SUFFIXES
        and path.is_file()
        and not is_litter(path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} holds no tables. Records are CSV, text, Excel or Parquet.")
    return files


def _read_from_folder(path: Path, entry: RecordSettings) -> Table | None:
    """None for a file that is plainly something else, such as notes or weather."""
    try:
        table = read_table(path, entry.sheet)
    except InputError as error:
        if path.suffix.lower() != ".txt" or isinstance(error, AmbiguousError):
            raise
        journal.notify(path.name, f"Not read as records. {error}")
        return None
    named = entry.columns and all(table.find(name) for name in entry.columns.values())
    if named or is_agency_table(table) or holds_amounts(table):
        return table
    journal.notify(path.name, "Not read as records: it has no column of yield or production.")
    return None
