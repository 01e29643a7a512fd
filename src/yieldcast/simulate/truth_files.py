"""Writing the truth: maps of yield and its drivers, and their means by field."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from yieldcast.core.journal import track
from yieldcast.simulate.scenes import write_raster
from yieldcast.simulate.truth import FOLDER, map_path
from yieldcast.simulate.world import DRIVERS, Tile, World
from yieldcast.views.exports import write_csv


def write_truth(world: World, folder: Path) -> pd.DataFrame:
    """Write the maps and tables, and return the table of field-seasons."""
    tiles = track(world.tiles(), "Simulating yields")
    means = pd.concat([_map_tile(world, tile, folder) for tile in tiles])
    fields = _field_seasons(world).merge(means, on=["number", "season"])
    fields["production_t"] = fields["yield_t_ha"] * fields["area_ha"]
    write_csv(_driver_shares(fields).round(4), folder / FOLDER / "drivers.csv")
    fields = fields.drop(columns=[f"{driver}_pattern" for driver in DRIVERS])
    decimals = dict.fromkeys(fields.select_dtypes("floating"), 4)
    write_csv(fields.round(decimals), folder / FOLDER / "fields.csv")
    return fields


def _map_tile(world: World, tile: Tile, folder: Path) -> pd.DataFrame:
    owner = world.owners(tile.grid)
    own, means = np.isin(owner, tile.home_of), []
    for row, season in enumerate(world.plan.seasons):
        maps = world.harvest(tile.grid, np.maximum(owner, 0), row) | {"number": owner}
        masked = {name: np.where(own, v, np.nan).astype(np.float32) for name, v in maps.items()}
        write_raster(folder / map_path(tile.name, season), tile.grid, masked)
        pixels = pd.DataFrame({name: values[own] for name, values in maps.items()})
        pixels = pixels.astype(float).astype({"number": int})
        pattern = _contributions(pixels, pixels["number"]).add_suffix("_pattern")
        mean = pixels.join(pattern).groupby("number", as_index=False).mean()
        means.append(mean.assign(season=season, tile=tile.name))
    return pd.concat(means)


def _field_seasons(world: World) -> pd.DataFrame:
    parcels, stands, days = world.parcels, world.stands, world.weather.days
    names = parcels.filter(["field", "farm", "region"])
    return pd.concat(
        names.assign(
            season=season,
            crop=stands.crop[row],
            area_ha=shapely.area(parcels["outline"]) / 10_000,
            sown=days[stands.sown[row]],
            harvested=days[stands.harvested[row]],
            number=parcels.index,
        )
        for row, season in enumerate(world.plan.seasons)
    )


def _contributions(rows: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Terms whose means are each driver's covariance with log yield, inside the groups."""
    drivers = rows[list(DRIVERS)]
    apart = drivers - drivers.groupby(groups).transform("mean")
    return apart.mul(apart.sum(axis=1), axis=0)


def _driver_shares(fields: pd.DataFrame) -> pd.DataFrame:
    """Each driver's share of the variance of log yield, crop for crop. A column sums to 1."""
    seasons = fields.groupby("season")[list(DRIVERS)].mean()
    covariances = pd.DataFrame(
        {
            "within_fields": [fields[f"{driver}_pattern"].mean() for driver in DRIVERS],
            "between_fields": _contributions(fields, fields["season"]).mean(),
            "between_seasons": _contributions(seasons, pd.Series(0, seasons.index)).mean(),
        }
    )
    shares = (covariances / covariances.sum()).fillna(0).rename_axis("driver").reset_index()
    return shares.assign(visible=shares["driver"] != "unseen")
