"""What really happened on a simulated farm or district, for tests to compare results with."""

import datetime as dt
import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from numpy.typing import NDArray

from yieldcast.core.grid import Grid

FOLDER = Path("truth")
RECORDS = FOLDER / "records"
SUMMARY = FOLDER / "truth.json"


def log_name(field: str, season: int) -> str:
    return f"{season} {field}"


def map_path(tile: str, season: int) -> Path:
    return FOLDER / "maps" / f"{season} {tile}.tif"


@dataclass(frozen=True)
class Truth:
    """A view of the truth/ folder of the simulated project in `folder`."""

    folder: Path

    @functools.cached_property
    def as_of(self) -> dt.date:
        """A day in the middle of the last season."""
        return dt.date.fromisoformat(json.loads((self.folder / SUMMARY).read_bytes())["as_of"])

    @functools.cached_property
    def fields(self) -> pd.DataFrame:
        """A row a field and season: crop, area, dates, mean yield and each driver's mean."""
        return self.table("fields", "sown", "harvested")

    @functools.cached_property
    def drivers(self) -> pd.DataFrame:
        """By driver: whether imagery shows it, and its share of the variance at each scale."""
        return self.table("drivers").set_index("driver")

    @functools.cached_property
    def scenes(self) -> pd.DataFrame:
        """A row a scene: the share under cloud or shadow, and the share where SCL missed that."""
        return self.table("scenes", "date")

    def table(self, name: str, *dates: str) -> pd.DataFrame:
        """Any table of the folder. A district adds "declarations" and "deliveries"."""
        path = self.folder / FOLDER / f"{name}.csv"
        return pd.read_csv(path, parse_dates=list(dates), keep_default_na=False)

    def map(self, field: str, season: int, grid: Grid, layer: str = "yield_t_ha") -> NDArray:
        """A field's true yield, or a driver of it, laid on `grid`; NaN outside the field."""
        row = self.fields.set_index(["field", "season"]).loc[field, season]
        with rasterio.open(self.folder / map_path(row["tile"], season)) as file:
            tile = Grid.around(tuple(file.bounds), file.crs.to_epsg())
            values, owner = file.read([file.descriptions.index(n) + 1 for n in (layer, "number")])
        return grid.take(tile, np.where(owner == row["number"], values, np.nan))

    def records(self, field: str, season: int) -> pd.DataFrame:
        """A log as written, with each record's `true_t_ha`, `fault` and its machine's `gain`."""
        name = log_name(field, season)
        log = pd.read_csv(self.folder / "harvest" / f"{name}.csv", parse_dates=["time"])
        return log.join(pd.read_parquet(self.folder / RECORDS / f"{name}.parquet"))
