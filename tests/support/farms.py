"""A small simulated farm that a test may alter at will."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd
import rasterio

import yieldcast
from yieldcast.core.journal import watching
from yieldcast.simulate.truth import Truth

AS_OF = "2024-06-01"


@dataclass
class Farm:
    folder: Path

    @property
    def truth(self):
        return Truth(self.folder)

    def copy(self, folder):
        return Farm(Path(shutil.copytree(self.folder, folder / "farm")))

    def forecast(self, as_of=AS_OF, **options):
        return yieldcast.forecast(self.folder, as_of=as_of, **options)

    def run(self, as_of=AS_OF, **options):
        return yieldcast.run(self.folder, as_of=as_of, **options)

    def work_done(self, as_of=AS_OF, **options):
        """The stages that a run went through, with the steps of each."""
        stages = {}
        with watching(lambda stage, done, total: stages.update({stage: done})):
            self.run(as_of, **options)
        return stages

    @property
    def fields(self):
        return gpd.read_file(self.folder / "fields.geojson")

    def set_fields(self, shapes):
        shapes.to_file(self.folder / "fields.geojson")

    def logs(self, pattern="*"):
        return sorted((self.folder / "harvest").glob(f"{pattern}.csv"))

    def scenes(self, first="0", last="9"):
        return [
            p
            for p in sorted((self.folder / "imagery").glob("*.tif"))
            if first <= p.stem[:10] <= last
        ]

    def clear_scene_before(self, day):
        scenes = self.truth.scenes
        clear = scenes[(scenes["date"] < day) & (scenes.select_dtypes("number").sum(axis=1) == 0)]
        day = str(clear["date"].max().date())
        return self.scenes(day, day)[0]

    def add_settings(self, text):
        with (self.folder / "yieldcast.toml").open("a") as file:
            file.write(f"\n{text}\n")


def wilt(scene):
    """Lower a scene's near infrared, as a poor crop would."""
    with rasterio.open(scene, "r+") as file:
        for name in ("B07", "B08", "B8A"):
            band = file.descriptions.index(name) + 1
            file.write((file.read(band) * 0.85).astype("uint16"), band)


def edit_csv(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def flags_of(forecast, field):
    return set(forecast.fields.set_index("field").at[field, "flags"].split(";"))
