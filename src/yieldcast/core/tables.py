"""The one table reader: delimited text, workbooks and Parquet, as people really save them."""

import gzip
import io
from collections import Counter
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from yieldcast.core.errors import InputError
from yieldcast.core.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", *WORKBOOKS)
_SAMPLE_LINES = 60


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    return parse_table(path.read_bytes(), path.name)


def parse_table(data: bytes, name: str) -> Table:
    """Read the bytes of a file called `name`, whose ending tells its format."""
    suffix = Path(name).suffix.lower()
    if suffix == ".gz":
        return parse_table(gzip.decompress(data), Path(name).stem)
    if suffix == ".parquet":
        return Table(name, pd.read_parquet(io.BytesIO(data)))
    if suffix in WORKBOOKS:
        return Table(name, pd.read_excel(io.BytesIO(data), engine="calamine"))
    return _parse_text(data, name)


def _parse_text(data: bytes, name: str) -> Table:
    text = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if not text:
        raise InputError(f"{name} is empty, or is not text.")
    data = str(text).encode()
    lines = data[: 1 << 20].splitlines()[:_SAMPLE_LINES]
    separator = max("\t;,", key=lambda mark: lines[0].count(mark.encode()))
    width = Counter(line.count(separator.encode()) for line in lines).most_common(1)[0][0] + 1
    names = [str(column) for column in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    frame = cells.iloc[1:].set_axis(cells.iloc[0].str.strip().tolist(), axis=1)
    return Table(name, frame.reset_index(drop=True))
