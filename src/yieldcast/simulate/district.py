"""A simulated district with declarations and deliveries, as ordinary files."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from yieldcast.core.grid import LON_LAT, transformer, utm_epsg
from yieldcast.simulate import paperwork, project
from yieldcast.simulate.chance import Patches, stream
from yieldcast.simulate.landscape import field_names, lay_out
from yieldcast.simulate.plan import TINY_DISTRICT, DistrictPlan
from yieldcast.simulate.truth import FOLDER, Truth
from yieldcast.simulate.truth_files import write_truth
from yieldcast.simulate.world import World, make_world
from yieldcast.views.exports import write_csv

__all__ = ["TINY_DISTRICT", "DistrictPlan", "Truth", "write_district"]

_TABLES = ("labels.csv", "declarations.csv", "deliveries.csv")
_REGIONS_APART_M = 30_000
_LIKENESS = 6  # The lower, the more each farm keeps to crops of its own.
_SOIL_CLASSES_MM = (150, 120)


def write_district(folder: Path, plan: DistrictPlan = DistrictPlan()) -> Truth:  # noqa: B008
    """Write a project with boundaries, farm records, imagery, weather and the truth behind them.

    A folder that already holds this plan's district is left as it is. One that holds other files
    of the same names raises `InputError`.
    """
    if project.claim(folder, plan, _TABLES):
        stations = _stations(plan)
        parcels = _parcels(plan, stations)
        crops = _crops(plan, parcels["farm"])
        world = make_world(plan, parcels, crops, stations["elevation_m"].to_numpy())
        fields = write_truth(world, folder)
        project.write_boundaries(world, _surveyed(world, stations, fields), folder)
        write_csv(_station_weather(world, stations), folder / "weather.csv")
        _write_records(world, plan, fields, folder)
        project.finish(world, folder, "Simulated district", _sections(plan))
    return Truth(folder)


def _stations(plan: DistrictPlan) -> pd.DataFrame:
    """One in the middle of each region. The regions lie on a loose square lattice."""
    rng, epsg = stream(plan.seed, "regions"), utm_epsg(plan.lon, plan.lat)
    lattice = np.column_stack(np.divmod(range(plan.regions), np.ceil(np.sqrt(plan.regions))))
    steps = lattice - lattice.mean(axis=0) + rng.uniform(-0.15, 0.15, lattice.shape)
    x, y = (transformer(LON_LAT, epsg).transform(plan.lon, plan.lat) + _REGIONS_APART_M * steps).T
    lon, lat = transformer(epsg, LON_LAT).transform(x, y)
    elevation = rng.permutation(np.linspace(30, 230, plan.regions))
    return pd.DataFrame({"x": x, "y": y, "lon": lon, "lat": lat, "elevation_m": elevation})


def _parcels(plan: DistrictPlan, stations: pd.DataFrame) -> pd.DataFrame:
    rng = stream(plan.seed, "land")
    sizes = rng.integers(*plan.fields_per_farm, plan.farms, endpoint=True)
    farm = np.repeat(np.arange(plan.farms), sizes)
    station = farm * plan.regions // plan.farms
    areas = rng.uniform(*plan.field_ha, len(farm))
    outlines = [lay_out(rng, areas[station == s.Index], s.x, s.y) for s in stations.itertuples()]
    return pd.DataFrame(
        {
            "field": field_names(rng, len(farm)),
            "farm": [f"Simulated Farm {n + 1:0{len(str(plan.farms))}d}" for n in farm],
            "region": [f"Simulated Region {n + 1}" for n in station],
            "station": station,
            "outline": np.concatenate(outlines),
        }
    )


def _crops(plan: DistrictPlan, farms: pd.Series) -> NDArray:
    """By season and field, drawn from each farm's own lasting mix."""
    rng, (farm, names) = stream(plan.seed, "crops"), pd.factorize(farms)
    shares = np.array(plan.crop_shares) / sum(plan.crop_shares)
    mixes = rng.dirichlet(_LIKENESS * shares, len(names))[farm]
    drawn = rng.multinomial(1, mixes, (len(plan.seasons), len(farm))).argmax(axis=-1)
    return np.array(plan.crops)[drawn]


def _surveyed(world: World, stations: pd.DataFrame, fields: pd.DataFrame) -> pd.DataFrame:
    """The boundaries, with a height and a rough class of soil from 1 (best) to 3."""
    rng, parcels = stream(world.plan.seed, "survey"), world.parcels
    relief = 12 * Patches.draw(rng, 900).at(*_centres(parcels).T)
    elevation = stations["elevation_m"].to_numpy()[parcels["station"]] + relief
    judged = fields.groupby("number")["capacity_mm"].mean() + rng.normal(0, 10, len(parcels))
    return parcels.drop(columns="station").assign(
        elevation_m=elevation.clip(1).round(),
        soil_quality=1 + np.digitize(judged, _SOIL_CLASSES_MM),
    )


def _station_weather(world: World, stations: pd.DataFrame) -> pd.DataFrame:
    weather, places = world.weather, stations[["lon", "lat"]].round(4)
    return pd.concat(
        weather.table(n).join(weather.ground_table(n)).assign(lon=lon, lat=lat)
        for n, lon, lat in places.itertuples()
    )


def _write_records(world: World, plan: DistrictPlan, fields: pd.DataFrame, folder: Path) -> None:
    write_csv(fields[["field", "farm", "season", "crop"]], folder / "labels.csv")
    lon, lat = transformer(world.epsg, LON_LAT).transform(*_centres(world.parcels).T)
    homes = pd.DataFrame({"lon": lon, "lat": lat}).groupby(world.parcels["farm"]).mean().round(5)
    records = {
        "declarations.csv": paperwork.declarations(plan, fields),
        "deliveries.csv": paperwork.deliveries(plan, fields).join(homes, on="farm"),
    }
    for name, rows in records.items():
        write_csv(rows, folder / FOLDER / name)
        write_csv(rows.drop(columns=rows.filter(regex="^(fault|true_)").columns), folder / name)


def _centres(parcels: pd.DataFrame) -> NDArray:
    return shapely.get_coordinates(shapely.centroid(parcels["outline"].to_numpy()))


def _sections(plan: DistrictPlan) -> dict[str, dict]:
    crops = {"labels": "labels.csv"} if plan.use_labels else {"declarations": "declarations.csv"}
    seasons = plan.calendar().overrides.items()
    return {
        "fields": {"path": "fields.geojson", "features": ["elevation_m", "soil_quality"]},
        "harvest": {"records": ["deliveries.csv"]},
        "crops": crops,
        "calendar": {crop: {"start": start, "end": end} for crop, (start, end) in seasons},
    }
