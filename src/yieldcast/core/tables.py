"""The one table reader: delimited text, workbooks and Parquet, as people really save them."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from yieldcast.core.cells.delimited import Opener, read_delimited
from yieldcast.core.errors import InputError
from yieldcast.core.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", *WORKBOOKS)

MAX_BYTES = 4_000_000_000
MAX_EXPANSION = 200
"""Tables shrink some 5 to 30 times. A file that unpacks to far more holds something else."""
MAX_PARQUET_CELLS = 1_000_000_000

_ALWAYS_UNPACKED_BYTES = 50_000_000
_FEWEST_POSITIONS = 5
_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SPOILED_NOTE = (LookupError, TypeError, ValueError, AttributeError, AssertionError, SyntaxError)
_DAMAGE = (
    pa.ArrowException,
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    zipfile.BadZipFile,
    NotImplementedError,
    json.JSONDecodeError,
)


def read_table(path: Path, sheet: str | None = None) -> Table:
    """Read the table in a file. `sheet` names a workbook's sheet; by default, the fullest."""
    if not path.is_file():
        problem = "is a folder, not a table" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {problem}.")
    return _read(path.name, lambda: path.open("rb"), path.stat().st_size, sheet)


def parse_table(data: bytes, name: str, sheet: str | None = None) -> Table:
    """Read the bytes of a file, which messages will call `name`."""
    return _read(name, lambda: io.BytesIO(data), len(data), sheet)


def is_prose(path: Path) -> bool:
    """Whether it is a .txt file of mostly words, without the long numbers of positions."""
    if path.suffix.lower() != ".txt":
        return False
    with path.open("rb") as file:
        opening = file.read(8192).replace(b"\0", b"")
    digits, letters, long = (
        len(re.findall(kind, opening)) for kind in (rb"\d", rb"[A-Za-z]", rb"[.,]\d{4}|\d{5}")
    )
    return digits < letters / 2 and long < _FEWEST_POSITIONS


def too_large(name: str) -> InputError:
    return InputError(f"{name} is larger than {MAX_BYTES / 1e9:g} GB. Split it into parts.")


def _read(name: str, opener: Opener, size: int, sheet: str | None) -> Table:
    if size > MAX_BYTES:
        raise too_large(name)
    try:
        return _read_by_content(name, opener, size, sheet)
    except PermissionError:
        raise InputError(f"{name} cannot be opened. Close it, or check who may read it.") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Split it into parts.") from None
    except csv.Error:
        raise InputError(f"{name} is not a table, or has a quote that is not closed.") from None
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            f"{name} is damaged or cut short ({cause}). Copy or export it again."
        ) from None


def _read_by_content(name: str, opener: Opener, size: int, sheet: str | None) -> Table:
    """A file's first bytes tell its format; many an "Excel export" is text."""
    with opener() as stream:
        opening = stream.read(4)
        if opening == _PARQUET:
            return _read_parquet(name, opener)
        if opening in (_ZIP, _OLD_EXCEL):
            from yieldcast.core.cells.workbook import read_workbook

            return read_workbook(name, opening + stream.read(), sheet)
        if not opening.startswith(_GZIP):
            return read_delimited(name, opener, MAX_BYTES)
        packed = opening + stream.read()
    limit = min(max(size * MAX_EXPANSION, _ALWAYS_UNPACKED_BYTES), MAX_BYTES)
    return read_delimited(name, lambda: cast(IO[bytes], gzip.open(io.BytesIO(packed))), limit)


def _read_parquet(name: str, opener: Opener) -> Table:
    import pyarrow.parquet

    with opener() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
            raise InputError(f"{name} has over {MAX_PARQUET_CELLS:,} cells. Split it into parts.")
        cells = file.read()
    try:
        frame = cells.to_pandas(date_as_object=False)
    except _SPOILED_NOTE as error:
        raise OSError(f"its note for pandas is spoiled: {error}") from None
    has_named_index = any(level is not None for level in frame.index.names)
    return Table(name, frame.reset_index(drop=not has_named_index).rename(columns=str))
