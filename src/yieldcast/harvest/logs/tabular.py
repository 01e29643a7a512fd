"""Logs that are plain tables, with or without a header."""

import dataclasses
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from yieldcast.core.table import Table
from yieldcast.core.tables import is_prose, read_table
from yieldcast.harvest.logs.sheet import NotALogError, Sheet

AG_LEADER_TEXT = "Ag Leader advanced text"
_AG_LEADER_COLUMNS = (
    *("Longitude", "Latitude", "Flow", "Time", "Interval (s)", "Distance", "Swath", "Moisture"),
    *("Header status", "Pass", "Serial", "Field", "Load", "Crop"),
)


def read_tabular(path: Path, name: str) -> Sheet:
    if _is_geoparquet(path):
        from yieldcast.harvest.logs.vectors import read_geoparquet

        return read_geoparquet(path, name)
    if is_prose(path):
        raise NotALogError(f"{name} is text for people to read, and not a combine log.")
    table = dataclasses.replace(read_table(path), name=name)
    if table.has_header:
        return Sheet(table, "table")
    if _is_ag_leader(table):
        return Sheet(_named(table, _AG_LEADER_COLUMNS), AG_LEADER_TEXT)
    names = ("X", "Y", "Yield") if len(table.columns) == 3 else ("X", "Y")
    return Sheet(_named(table, names), "table with no header")


def _is_geoparquet(path: Path) -> bool:
    if path.suffix.lower() not in (".parquet", ".geoparquet"):
        return False
    try:
        return b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False  # The table reader will say what is wrong.


def _is_ag_leader(table: Table) -> bool:
    """Whether the fourth column is a clock, the fifth an interval and the eighth a moisture."""
    if len(table.columns) < 10:
        return False
    head = Table(table.name, table.frame.head(500))
    clock, interval, moisture = (head.numbers(head.columns[at], False).median() for at in (3, 4, 7))
    return bool(clock > 1000 and 0 < interval <= 10 and 0 <= moisture < 100)


def _named(table: Table, names: tuple[str, ...]) -> Table:
    frame = table.frame.rename(columns=dict(zip(table.columns, names, strict=False)))
    return dataclasses.replace(table, frame=frame)
