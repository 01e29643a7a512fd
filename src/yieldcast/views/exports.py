"""Tables, shapes and maps as files. Each is written whole or not at all."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.files import atomic, write_bytes
from yieldcast.core.grid import Grid

_FORMULA = r"^(?![+-][\d.,]+$)(?=[=+\-@\t\r])"


def csv_bytes(table: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which text stays text: an apostrophe stops a spreadsheet from running it."""
    safe = table.copy(deep=False)
    for position, (_, cells) in enumerate(table.items()):
        if not (pd.api.types.is_numeric_dtype(cells) or cells.dtype.kind == "M"):
            safe.isetitem(position, defused(cells))
    safe.columns = defused(table.columns.to_series())
    return safe.to_csv(index=False, lineterminator="\n").encode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(path, csv_bytes(table))


def write_geopackage(shapes: pd.DataFrame, path: Path, layer: str) -> None:
    with atomic(path) as draft:
        shapes.to_file(draft, layer=layer, driver="GPKG")


def geotiff_bytes(grid: Grid, bands: Mapping[str, NDArray], unit: str = "t/ha") -> bytes:
    """A cloud-optimised GeoTIFF with named bands, and NaN for no data."""
    import rasterio  # A table's forecast has no maps, and starts sooner without it.

    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="COG",
            width=grid.width,
            height=grid.height,
            count=len(bands),
            dtype="float32",
            crs=rasterio.CRS.from_epsg(grid.epsg),
            transform=grid.transform,
            nodata=np.nan,
            compress="deflate",
            level=1,
            blocksize=128 if max(grid.shape) <= 128 else 512,
        ) as file:
            file.write(np.array(list(bands.values()), np.float32))
            file.descriptions, file.units = tuple(bands), (unit,) * len(bands)
        return memory.read()


def write_geotiff(grid: Grid, bands: Mapping[str, NDArray], path: Path, unit: str = "t/ha") -> None:
    write_bytes(path, geotiff_bytes(grid, bands, unit))


def defused(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct).astype("str").str.replace(_FORMULA, "'", regex=True)
    return pd.Series(text.array.take(codes, allow_fill=True), cells.index)
