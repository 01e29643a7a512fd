"""How well each cleaning method does: on simulated truth, on a desktop tool's flags, and against
imagery of real fields.

python -m benchmarks.clean_accuracy
"""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED_DATA
from tests.support import logs
from yieldcast.api.clean import clean
from yieldcast.core.boundaries import read_fields
from yieldcast.core.grid import LON_LAT, transformer
from yieldcast.core.settings.project import read_project
from yieldcast.core.store import Store
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.project import load_harvests
from yieldcast.imagery.archive import Archive
from yieldcast.simulate.farm import write_farm
from yieldcast.simulate.plan import FarmPlan

METHODS = ("default", "published")
GRAIN_FILL = np.datetime64("2018-05-01"), np.datetime64("2018-06-25")


def planted_faults(folder: Path) -> pd.DataFrame:
    """The tests' field, which has a real poor patch."""
    rows = []
    for seed, delay in enumerate((0, 0, 4, 4, 8, 8, 12, 12), start=10):
        records = logs.harvest(28, 130, logs.FAULTS, delay, second_gain=1.12, seed=seed)
        log = logs.write_log(folder / "log.csv", records)
        fields = {method: clean(log, crop="wheat", method=method).fields[0] for method in METHODS}
        rows.append({"delay_s": delay} | {m: logs.map_error(records, fields[m]) for m in METHODS})
    return pd.DataFrame(rows).groupby("delay_s").mean()


def demo_farm(folder: Path) -> pd.DataFrame:
    """The demo's simulator, whose fields are milder."""
    truth = write_farm(folder, FarmPlan(seed=7, seasons=(2022, 2023), revisit_days=60))
    rows = []
    for field in read_fields(read_project(folder).fields):
        if field.season in (None, 2022):
            true = truth.map(field.name, 2022, field.grid)
            log = folder / "harvest" / f"2022 {field.name}.csv"
            fields = {method: clean(log, method=method).fields[0] for method in METHODS}
            rows.append({m: logs.gap_filled_error(fields[m], field.grid, true) for m in METHODS})
    return pd.DataFrame(rows).mean().to_frame("mean of fields").T


def imagery_agreement(folder: Path) -> pd.DataFrame:
    """Within each field, Pearson's r of the map with NDRE during grain fill, 10 m from the edge."""
    project, as_of = read_project(SHARED_DATA / "bavaria"), dt.date(2018, 8, 1)
    assert project.imagery
    fields, rows = read_fields(project.fields), []
    with Store(folder) as store:
        by_method = [project.harvest.model_copy(update={"method": method}) for method in METHODS]
        harvests = [load_harvests(s, fields, project.seasons(), store, as_of) for s in by_method]
        archive = Archive(project.imagery, store, as_of)
        archive.fetch([(harvest.of.field, harvest.of.window) for harvest in harvests[0]])
        for default, published in zip(*harvests, strict=True):
            maps = {"none": _uncleaned(default), "default": default.load_map()}
            maps |= {"published": published.load_map(), "ndre": _ndre(archive, default)}
            field = default.of.field
            pixels = pd.DataFrame({name: values[field.inside] for name, values in maps.items()})
            pixels = pixels[field.edge_m(np.flatnonzero(field.inside)) >= 10]
            measures = {
                "r, own pixels": pixels.corr()["ndre"],
                "r, shared pixels": pixels.dropna().corr()["ndre"],
                "pixels with a yield": pixels.count() / pixels["none"].count(),
            }
            rows.append(pd.DataFrame(measures).drop("ndre"))
    return pd.concat(rows).groupby(level=0).mean()


def _uncleaned(harvest: Harvest) -> np.ndarray:
    records, grid = harvest.load_records(), harvest.of.field.grid
    x, y = transformer(LON_LAT, grid.epsg).transform(records["lon"], records["lat"])
    return grid.average(x, y, records["raw_t_ha"])


def _ndre(archive: Archive, harvest: Harvest) -> np.ndarray:
    series = archive.stack(harvest.of.field, harvest.of.window).open()
    days = (series.days >= GRAIN_FILL[0]) & (series.days <= GRAIN_FILL[1])
    near, edge = series.band("B08")[days], series.band("B05")[days]
    return np.ma.median(np.ma.masked_invalid((near - edge) / (near + edge)), axis=0).filled(np.nan)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for errors in (planted_faults(folder), demo_farm(folder / "farm")):
            errors["ratio"] = errors["default"] / errors["published"]
            print(f"Map error on simulated harvests, RMSE in t/ha\n{errors.round(2)}\n")
        if not SHARED_DATA.is_dir():
            print("The folder of real data is absent.")
            return
        for archive in sorted((SHARED_DATA / "monitors").glob("flagged-*.zip")):
            flagged, rest = logs.flag_agreement(archive)
            print(f"{archive.name}: removes {flagged:.1%} of the flagged, {rest:.1%} of the rest")
        print(f"\nMean of the Bavarian fields\n{imagery_agreement(folder / 'store').round(3)}")


if __name__ == "__main__":
    main()
