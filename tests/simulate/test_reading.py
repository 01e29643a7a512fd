"""The ordinary readers get back what the simulator wrote."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio

from yieldcast.api.opening import open_inputs
from yieldcast.core.grid import Grid
from yieldcast.core.seasons import Window
from yieldcast.simulate.district import TINY_DISTRICT, write_district
from yieldcast.weather.archive import WeatherArchive

SPRING = Window(dt.date(2023, 4, 1), dt.date(2023, 6, 30))


@pytest.fixture
def inputs(small_farm, tmp_path):
    with open_inputs(small_farm.folder, small_farm.as_of, tmp_path) as opened:
        yield opened


def test_cleaned_logs_come_close_to_the_true_maps(small_farm, inputs):
    assert len(inputs.harvests) == 12
    for harvest in inputs.harvests:
        field = harvest.of.field
        true = small_farm.map(field.name, harvest.of.season, field.grid)
        assert harvest.mean_t_ha == pytest.approx(np.nanmean(true), rel=0.06)
        assert np.nanmedian(abs(harvest.load_map() / true - 1)) < 0.08


def test_scenes_are_read_at_their_scale_and_place(small_farm, inputs):
    field, clear = inputs.fields[0], small_farm.scenes.query("spoilt_share == 0")
    day = clear.query("date > '2023-04-01'")["date"].iloc[0]
    inputs.imagery.fetch([(field, SPRING)])
    series = inputs.imagery.stack(field, SPRING).open()
    with rasterio.open(small_farm.folder / "imagery" / f"{day:%Y-%m-%d}.tif") as file:
        tile = Grid.around(file.bounds, field.grid.epsg)
        written = field.grid.take(tile, file.read(file.descriptions.index("B08") + 1)) / 10_000
    read = series.band("B08")[series.days.tolist().index(day.date())]
    assert read[field.inside] == pytest.approx(written[field.inside], abs=2e-4)


def test_a_district_field_gets_the_weather_of_its_own_region(tmp_path):
    truth = write_district(tmp_path, replace(TINY_DISTRICT, farms=2, revisit_days=200))
    written = pd.read_csv(tmp_path / "weather.csv").query("'2023-04-01' <= date <= '2023-06-30'")
    with open_inputs(tmp_path, truth.as_of, None) as inputs:
        archive = WeatherArchive(inputs.project.weather, inputs.store, inputs.as_of)
        ends = [inputs.fields[0], inputs.fields[-1]]
        archive.fetch([(field.position, SPRING) for field in ends])
        for field, (_, own) in zip(ends, written.groupby("lat", sort=False), strict=True):
            daily = archive.daily(field.position, SPRING)
            for column in ("temp_mean_c", "rain_mm", "sunshine_h", "radiation_mj_m2"):
                assert daily[column].tolist() == pytest.approx(own[column].tolist(), abs=0.05)
            assert daily["ground_state"].tolist() == own["state_of_ground"].tolist()
