"""The files that every simulated project has, and care for a folder that holds others."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd
import tomli_w

from yieldcast.core.errors import InputError
from yieldcast.core.files import atomic, write_bytes
from yieldcast.core.grid import LON_LAT
from yieldcast.core.settings.project import PROJECT_FILE
from yieldcast.simulate.plan import Plan
from yieldcast.simulate.scenes import write_scenes
from yieldcast.simulate.truth import FOLDER, SUMMARY
from yieldcast.simulate.world import World
from yieldcast.views.exports import write_csv

_FORMAT = 1
_PLAN = FOLDER / "plan.json"
_SHARED = (PROJECT_FILE, "README.txt", "fields.geojson", "weather.csv", "imagery", FOLDER.name)
_README = """\
Everything in this folder is SIMULATED by yieldcast. The farms, fields, harvests, imagery and
weather do not exist. Scores on it show that the software works; they are not its accuracy.

truth/ holds what the simulation really grew. Forecasts never read it.
"""


def claim(folder: Path, plan: Plan, names: tuple[str, ...]) -> bool:
    """Whether `plan` is still to be written here. Nobody else's files are ever replaced."""
    described = json.dumps({"format": _FORMAT, **dataclasses.asdict(plan)}, indent=1).encode()
    if (folder / _PLAN).is_file() and (folder / _PLAN).read_bytes() == described:
        return not (folder / SUMMARY).is_file()
    for path in (folder / name for name in (*_SHARED, *names)):
        if path.exists():
            raise InputError(
                f"{path} is already there, and is not part of this simulation. "
                "Choose a new or empty folder."
            )
    if folder.is_file():
        raise InputError(f"{folder} is a file. Choose a new or empty folder.")
    write_bytes(folder / _PLAN, described)
    return True


def write_boundaries(world: World, rows: pd.DataFrame, folder: Path) -> None:
    shapes = gpd.GeoDataFrame(rows, geometry="outline", crs=world.epsg).to_crs(LON_LAT)
    with atomic(folder / "fields.geojson") as draft:
        shapes.to_file(draft, layer="fields", driver="GeoJSON", RFC7946="YES")


def finish(world: World, folder: Path, name: str, sections: Mapping[str, Mapping]) -> None:
    """Write the imagery and the project file, and last the summary that marks the work done."""
    write_csv(write_scenes(world, folder / "imagery"), folder / FOLDER / "scenes.csv")
    settings = {
        "name": name,
        "simulated": True,
        "fields": {"path": "fields.geojson"},
        "imagery": {"source": "imagery", "bands": [*world.plan.bands, "SCL"]},
        "weather": {"source": "weather.csv"},
        **sections,
    }
    write_bytes(folder / PROJECT_FILE, tomli_w.dumps(settings).encode())
    write_bytes(folder / "README.txt", _README.encode())
    write_bytes(folder / SUMMARY, json.dumps({"as_of": world.as_of.isoformat()}).encode())
