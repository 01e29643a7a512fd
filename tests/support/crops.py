"""A small project of farms whose crops are known, and differ plainly in when they are green."""

import datetime as dt

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

PEAKS = {"Winter Wheat": 130, "Mais": 205, "Hafer": 165}
"""Each crop's greenest day of the year."""
_SOIL = np.array([0.07, 0.1, 0.13, 0.17, 0.19, 0.21, 0.22, 0.24, 0.3, 0.25])
_LEAF = np.array([0.03, 0.06, 0.03, 0.09, 0.33, 0.44, 0.46, 0.47, 0.17, 0.08])
_BANDS = ["B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"]


def reflectance(crop, days, rng, noise=0.004):
    green = np.exp(-0.5 * ((days - PEAKS[crop] - rng.normal(0, 4)) / 35) ** 2)[:, None]
    return _SOIL + green * (_LEAF - _SOIL) + rng.normal(0, noise, (len(days), len(_BANDS)))


def write_farms(folder, farms=15, seasons=(2023,), seed=0):
    """Write boundaries, imagery, labels and declarations. Return `farm, field, season, crop`."""
    rng, rows, shapes, views = np.random.default_rng(seed), [], [], []
    for farm in range(farms):
        for place in range(4):
            x, y = 600_000 + 400 * place, 5_400_000 + 400 * farm
            shapes.append(
                (
                    f"farm {farm}",
                    f"{farm}-{place}",
                    shapely.box(x, y, x + rng.uniform(60, 300), y + 100),
                )
            )
    for season in seasons:
        mixes = {f"farm {farm}": rng.choice(list(PEAKS), 2, replace=False) for farm in range(farms)}
        days = np.arange(65, 200, 10)
        dates = [dt.date(season, 1, 1) + dt.timedelta(int(day)) for day in days]
        for farm, field, shape in shapes:
            crop = rng.choice(mixes[farm])
            rows.append((farm, field, season, crop, shape.area / 1e4))
            bands = pd.DataFrame(reflectance(crop, days, rng), columns=_BANDS).round(4)
            views.append(bands.assign(field=field, date=dates))
    truth = pd.DataFrame(rows, columns=["farm", "field", "season", "crop", "area_ha"])
    boundaries = gpd.GeoDataFrame(shapes, columns=["farm", "field", "geometry"], crs=32632)
    boundaries.to_crs(4326).to_file(folder / "fields.geojson")
    pd.concat(views).to_csv(folder / "views.csv", index=False)
    truth.drop(columns="area_ha").to_csv(folder / "labels.csv", index=False)
    declared = truth.groupby(["farm", "season", "crop"], as_index=False)["area_ha"].sum()
    declared.to_csv(folder / "declarations.csv", index=False)
    return truth.drop(columns="area_ha")


def write_project(folder, *lines):
    """A project file with these lines under [crops]."""
    head = ["[fields]", 'path = "fields.geojson"', "[imagery]", 'source = "views.csv"', "[crops]"]
    (folder / "yieldcast.toml").write_text("\n".join([*head, *lines]), encoding="utf-8")
    return folder


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)
