"""Cleaned records as CSV, Parquet or GeoPackage. Arrow writes them, as there may be millions."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from yieldcast.core.files import atomic
from yieldcast.core.workers import CORES
from yieldcast.views.exports import defused

_BATCH = 100_000
_DECIMALS = {"lon": 9, "lat": 9, "yield_t_ha": 6, "raw_t_ha": 6}


def write_records_csv(records: pd.DataFrame, path: Path) -> None:
    time = records["time"].to_numpy() if "time" in records else np.empty(0, "datetime64[s]")
    time = time[~np.isnat(time)]
    tick = next(
        unit for unit in ("D", "s", "ms", "us") if (time.astype(f"M8[{unit}]") == time).all()
    )

    def text(start: int) -> pa.Buffer:
        batch, sink = records.iloc[start : start + _BATCH], pa.BufferOutputStream()
        table = pa.table({name: _cells(batch[name], tick) for name in batch})
        pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=False))
        return sink.getvalue()

    with atomic(path) as draft, draft.open("wb") as file, ThreadPoolExecutor(CORES) as pool:
        file.write(",".join(records.columns).encode() + b"\n")
        for first in range(0, len(records), CORES * _BATCH):
            starts = range(first, min(first + CORES * _BATCH, len(records)), _BATCH)
            file.writelines(pool.map(text, starts))


def write_records_parquet(records: pd.DataFrame, path: Path) -> None:
    with atomic(path) as draft:
        records.astype({"removed": "str"}).to_parquet(draft, index=False)


def write_records_geopackage(records: pd.DataFrame, path: Path) -> None:
    import pyogrio
    import shapely

    points = shapely.points(records["lon"].to_numpy(), records["lat"].to_numpy())
    points[records["lon"].isna().to_numpy()] = None
    plain = records.astype(dict.fromkeys(records.select_dtypes("category"), "str"))
    table = pa.Table.from_pandas(plain, preserve_index=False).replace_schema_metadata()
    table = table.append_column("geometry", pa.array(shapely.to_wkb(points), pa.binary()))
    with atomic(path) as draft:
        pyogrio.write_arrow(
            table, draft, "records", "GPKG", "geometry", geometry_type="Point", crs="EPSG:4326"
        )


def _cells(column: pd.Series, tick: str) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = defused(column.cat.categories.to_series()).tolist()
        codes = column.cat.codes.to_numpy()
        texts = pa.array([label or None for label in labels], pa.string())
        return texts.take(pa.array(codes, mask=codes < 0))
    if column.dtype.kind == "M":
        return pa.array(column).cast(pa.date32() if tick == "D" else pa.timestamp(tick))
    if column.dtype.kind == "f":
        column = column.round(_DECIMALS.get(str(column.name), 3))
    return pa.array(column)
