"""The multi-date study from raw files to maps, scripted with pandas, SciPy, rasterio and sklearn.

    python -m benchmarks.study_peer PROJECT AS_OF OUT TREES

It is given every advantage: the published best settings in place of the search, one model for
all crops, one date, no validation and no intervals. It leaves its forest's seconds in OUT.
"""

import io
import sys
import time
import zipfile
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import rasterio.warp
from sklearn.ensemble import RandomForestRegressor

from benchmarks.clean_peer import published_reasons

FOREST = {"min_samples_split": 8, "min_samples_leaf": 5, "max_features": 0.3, "bootstrap": False}
TREES = 600
XGBOOST = {
    "n_estimators": 900,
    "learning_rate": 0.15,
    "max_depth": 10,
    "colsample_bytree": 0.9,
    "gamma": 0.2,
    "reg_alpha": 0.1,
    "reg_lambda": 0.5,
}
DAYS_BEFORE_HARVEST = (80, 50, 35, 15, 5)


def read_logs(project):
    """Each log's lon, lat, yield and harvest day."""
    for path in sorted(project.glob("harvest/*.csv")):
        log = pd.read_csv(path, usecols=["lon", "lat", "time", "yield_t_ha"], engine="pyarrow")
        yield log["lon"], log["lat"], log["yield_t_ha"].to_numpy(), pd.Timestamp(log["time"].max())
    for path in project.glob("harvest*.zip"):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                text = io.BytesIO(archive.read(name).replace(b",", b"."))
                log = pd.read_csv(text, sep="\t", encoding="latin1")
                day = pd.to_datetime(log["Zeit"].iloc[0], dayfirst="." in log["Zeit"].iloc[0])
                yields = log["Ertr.masse (Tr.)(tonne/ha)"].to_numpy()
                yield log["Longitude"], log["Latitude"], yields, day


@cache
def scenes_of(folder):
    paths = sorted(folder.glob("*.tif"))
    with rasterio.open(paths[0]) as file:
        bounds = rasterio.warp.transform_bounds(file.crs, 4326, *file.bounds)
    return bounds, pd.Series(paths, pd.to_datetime([path.stem[:10] for path in paths]))


def read_scene(path, crs, transform, shape):
    """Ten bands on the field's grid, and which pixels are clear."""
    with rasterio.open(path) as file:
        if file.descriptions[-1] == "SCL":
            window = file.window(*rasterio.transform.array_bounds(*shape, transform))
            values = file.read(window=window.round_offsets().round_lengths())
            return values[:10] / 1e4, np.isin(values[10], (4, 5))
        values = np.zeros((12, *shape), np.float32)
        bands = rasterio.band(file, [1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14])
        rasterio.warp.reproject(bands, values, dst_transform=transform, dst_crs=crs, resampling=1)
        return values[2:], (values[0] < 0.5) & (values[1] > 0.5)


def features(scenes, harvest, crs, transform, inside):
    columns = []
    for days in DAYS_BEFORE_HARVEST:
        for path in scenes.iloc[np.argsort(abs(scenes.index - harvest + pd.Timedelta(days=days)))]:
            bands, clear = read_scene(path, crs, transform, inside.shape)
            if clear[inside].mean() > 0.8:
                break
        blue, _, red, edge, _, _, nir, *_ = bands = bands[:, inside] + 1e-6
        evi = 2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)
        columns += [*bands, (nir - red) / (nir + red), (nir - edge) / (nir + edge), nir / red, evi]
    return np.array(columns, np.float32).T


def field_rows(project, field, outline, crs, log, as_of):
    left, bottom = np.floor(np.array(outline.bounds[:2]) / 10) * 10
    right, top = np.ceil(np.array(outline.bounds[2:]) / 10) * 10
    shape = int(top - bottom) // 10, int(right - left) // 10
    transform = rasterio.Affine(10, 0, left, 0, -10, top)
    ground = outline.buffer(-10) if log else outline
    inside = rasterio.features.geometry_mask([ground], shape, transform, invert=True)
    folders = [path for path in (project / "imagery").iterdir() if path.is_dir()]
    named = [folder for folder in folders if folder.name == field.get("name")]
    x0, y0, x1, y1 = field.geometry.bounds
    scenes = next(
        paths[:as_of]
        for (w, s, e, n), paths in map(scenes_of, named or folders or [project / "imagery"])
        if named or (w <= x0 and s <= y0 and e >= x1 and n >= y1)
    )
    X = features(scenes, log[3] if log else as_of, crs, transform, inside)
    if not log:
        return X, inside, transform
    x, y = map(np.array, rasterio.warp.transform(4326, crs, log[0], log[1]))
    kept = published_reasons(x, y, log[2]) == ""
    bins = [np.arange(-top, -bottom + 1, 10), np.arange(left, right + 1, 10)]
    totals, counts = (
        np.histogram2d(-y[kept], x[kept], bins, weights=w)[0][inside] for w in (log[2][kept], None)
    )
    return X[counts > 0], totals[counts > 0] / counts[counts > 0] * 1000


def main(project, as_of, out, trees):
    fields = gpd.read_file(project / "fields.geojson")
    crs = fields.estimate_utm_crs()
    outlines, logs = fields.to_crs(crs).geometry, {}
    for log in read_logs(project):
        points = gpd.points_from_xy(log[0][::50], log[1][::50])
        hits = pd.Series(fields.sindex.query(points, predicate="within")[1])
        logs[hits[fields["season"].to_numpy()[hits] == log[3].year].mode()[0]] = log
    rows = {
        row: field_rows(project, field, outlines[row], crs, logs.get(row), as_of)
        for row, field in fields.iterrows()
    }
    X, y = (np.concatenate(part) for part in zip(*(rows[row] for row in logs), strict=True))
    started = time.perf_counter()
    forest = RandomForestRegressor(trees, **FOREST, n_jobs=-1).fit(X, y)
    (out / "forest_seconds").write_text(str(time.perf_counter() - started))
    for row in rows.keys() - logs.keys():
        X, inside, transform = rows[row]
        image = np.full(inside.shape, np.nan, np.float32)
        image[inside] = forest.predict(X) / 1000
        size = {"height": image.shape[0], "width": image.shape[1], "count": 1, "dtype": "float32"}
        with rasterio.open(out / f"{row}.tif", "w", crs=crs, transform=transform, **size) as file:
            file.write(image, 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), pd.Timestamp(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
