"""A simulated farm with combine logs, as ordinary files."""

from pathlib import Path

import numpy as np
import pandas as pd

from yieldcast.core.grid import LON_LAT, transformer, utm_epsg
from yieldcast.simulate import project
from yieldcast.simulate.chance import stream
from yieldcast.simulate.combine import write_logs
from yieldcast.simulate.landscape import field_names, lay_out
from yieldcast.simulate.plan import TINY_FARM, FarmPlan
from yieldcast.simulate.truth import Truth
from yieldcast.simulate.truth_files import write_truth
from yieldcast.simulate.world import World, make_world
from yieldcast.views.exports import write_csv

__all__ = ["TINY_FARM", "FarmPlan", "Truth", "write_farm"]

_ELEVATION_M = 120


def write_farm(folder: Path, plan: FarmPlan = FarmPlan()) -> Truth:  # noqa: B008 (it is frozen)
    """Write a project with boundaries, combine logs, imagery, weather and the truth behind them.

    A folder that already holds this plan's farm is left as it is. One that holds other files of
    the same names raises `InputError`.
    """
    if project.claim(folder, plan, ("harvest",)):
        world = _farm_world(plan)
        fields = write_truth(world, folder)
        outlines = world.parcels["outline"].to_numpy()[fields["number"]]
        boundaries = fields[["field", "farm", "season", "crop"]].assign(outline=outlines)
        project.write_boundaries(world, boundaries, folder)
        write_csv(world.weather.table(0), folder / "weather.csv")
        write_logs(world, plan, folder)
        harvest = {"harvest": {"monitors": ["harvest"]}} if plan.seasons_with_logs else {}
        project.finish(world, folder, "Simulated farm", harvest)
    return Truth(folder)


def _farm_world(plan: FarmPlan) -> World:
    rng, numbers = stream(plan.seed, "land"), np.arange(plan.fields)
    x, y = transformer(LON_LAT, utm_epsg(plan.lon, plan.lat)).transform(plan.lon, plan.lat)
    parcels = pd.DataFrame(
        {
            "field": field_names(rng, plan.fields),
            "farm": [f"Simulated Farm {n * plan.farms // plan.fields + 1}" for n in numbers],
            "station": 0,
            "outline": lay_out(rng, rng.uniform(*plan.field_ha, plan.fields), x, y),
        }
    )
    rotation = np.add.outer(np.arange(len(plan.seasons)), numbers) % len(plan.crops)
    return make_world(plan, parcels, np.array(plan.crops)[rotation], np.array([_ELEVATION_M]))
