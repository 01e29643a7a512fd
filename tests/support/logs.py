"""Made-up harvests whose truth is known, and the files that displays would write of them."""

import struct
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from yieldcast.api.clean import clean
from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, Grid, reproject, transformer

EPSG, EAST, NORTH = 32632, 600_000.0, 5_350_000.0
SWATH_M, STEP_M = 6.0, 2.0
POOR_PATCH = (70.0, 120.0, 28.0)
"""Metres east and north of the corner, and the radius. It yields 40% of the ground around it."""

FAULTS = ("header up", "fill", "empty", "stop", "spike", "stray", "overlap")


def true_yield(east, north):
    """t/ha at so many metres from the field's corner."""
    rolling = 7 + 1.1 * np.sin(north / 23 + east / 60) + 0.7 * np.cos(east / 31 - north / 90)
    beyond = np.hypot(east - POOR_PATCH[0], north - POOR_PATCH[1]) - POOR_PATCH[2]
    return rolling * (0.4 + 0.6 * np.clip(beyond / 8 + 0.5, 0, 1))


def harvest(
    passes=20,
    length=100,
    faults=(),
    delay=0,
    second_gain=None,
    start="2023-07-20 10:00",
    corner=(0, 0),
    noise=0.04,
    seed=0,
):
    """A combine going up and down, `length` records a pass, one a second.

    Besides a log's columns it has `east`, `north`, `true` and `fault`; `logged` drops those.
    """
    rng = np.random.default_rng(seed)
    number, along = np.divmod(np.arange(passes * length), length)
    across = (number + 0.5) * SWATH_M
    fault = np.full(len(number), "", object)
    share = np.ones(len(number))
    if "overlap" in faults:
        again = number % 7 == 6
        across -= SWATH_M / 2 * ((number + 1) // 7)
        share[again], fault[again] = 0.5, "overlap"
    north = (np.where(number % 2, length - 1 - along, along) + 0.5) * STEP_M
    true = true_yield(across, north)
    yields = true * share * rng.normal(1, noise, len(true))
    if delay:
        yields = np.where(along >= delay, np.roll(yields, delay), 0)
    distance, header = np.full(len(true), STEP_M), np.ones(len(true), int)
    ramps = {"fill": (along - delay + 1) / 7, "empty": (length - along) / 4}
    for name, ramp in ramps.items():
        if name in faults:
            yields *= np.clip(ramp, 0, 1)
            fault[(ramp > 0) & (ramp < 0.85)] = name
    inner = (along > 20) & (along < length - 10)
    chosen = {name: inner & (rng.random(len(true)) < 0.006) & (name in faults) for name in FAULTS}
    distance[chosen["stop"]] *= 0.2
    yields[chosen["stop"]] *= 5
    yields[chosen["spike"]] *= rng.choice([0.15, 2.2], chosen["spike"].sum())
    header[chosen["header up"]] = 0
    east = across + chosen["stray"] * rng.uniform(30, 60, len(true))
    for name in ("stop", "spike", "header up", "stray"):
        fault[chosen[name]] = name
    machine = np.where((number // 2 % 2 == 1) & (second_gain is not None), "B", "A")
    # One reads high and one low. An error that they shared would need a scale to find.
    yields *= (second_gain or 1) ** np.where(machine == "B", 0.5, -0.5)
    lon, lat = lon_lat(east + corner[0], north + corner[1])
    seconds = np.arange(len(true)) + 20 * number
    return pd.DataFrame(
        {
            "lon": lon.round(8),
            "lat": lat.round(8),
            "time": pd.Timestamp(start) + pd.to_timedelta(seconds, "s"),
            "yield_t_ha": yields.round(3),
            "distance_m": distance,
            "swath_m": SWATH_M,
            "header": header,
            "machine": machine,
            "east": across,
            "north": north,
            "true": true,
            "fault": fault,
        }
    )


def logged(records):
    return records.drop(columns=["east", "north", "true", "fault"])


def write_log(path, records=None, **columns):
    """A CSV of `records`, by default a small sound harvest. A column set to None is left out."""
    table = logged(harvest(8, 50) if records is None else records).assign(**columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    table.drop(columns=[c for c, v in columns.items() if v is None]).to_csv(path, index=False)
    return path


def lon_lat(east, north):
    return transformer(EPSG, LON_LAT).transform(EAST + np.asarray(east), NORTH + np.asarray(north))


def boundary(name="Home", corner=(0, 0), size=(48, 100), **facts):
    """By default, the field that `write_log` harvests."""
    left, bottom = EAST + corner[0], NORTH + corner[1]
    box = shapely.box(left, bottom, left + size[0], bottom + size[1])
    return Field(name, reproject(box, EPSG, LON_LAT), **facts)


def gap_filled_error(cleaned, grid, truth):
    """RMSE over the whole field. A gap takes the nearest pixel, as a reader of the map would."""
    made = grid.take(cleaned.grid, cleaned.map)
    nearest = ndimage.distance_transform_edt(np.isnan(made), None, False, return_indices=True)
    return np.sqrt(np.nanmean((made[tuple(nearest)] - truth) ** 2))


def map_error(records, cleaned):
    x, y = EAST + records["east"], NORTH + records["north"]
    grid = Grid.around((x.min(), y.min(), x.max(), y.max()), EPSG)
    return gap_filled_error(cleaned, grid, grid.average(x, y, records["true"]))


def flag_agreement(archive):
    """The shares removed of the records that a desktop tool flagged, and of those that it kept.

    Code 32768 marks normal yields that were removed by hand, so it counts for neither.
    """
    with zipfile.ZipFile(archive) as opened:
        shapes = min((name for name in opened.namelist() if name.endswith(".shp")), key=len)
    codes = gpd.read_file(f"zip://{archive}!{shapes}", columns=["rm_code"])["rm_code"]
    removed = clean(archive, unit="bu/ac").records["removed"] != ""
    return removed[~codes.isin([0, 32768])].mean(), removed[codes == 0].mean()


def as_shapes(records, columns, crs=LON_LAT):
    points = gpd.points_from_xy(records["lon"], records["lat"], crs=LON_LAT)
    return gpd.GeoDataFrame(columns, geometry=points, index=records.index).to_crs(crs)


def zip_up(path, files):
    """`files` maps names in the archive to paths or bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else content.read_bytes())
    return path


TIME_LOG_HEADER = (
    b'<TIM A="" D="4"><PTN A="" B="" C="" D="1" G=""/><DLV A="0043" B="" C="DET1"/>'
    b'<DLV A="0054" B="" C="DET1"/><DLV A="0063" B="" C="DET1"/></TIM>'
)


def time_log(records, moisture=20):
    """Binary records that give the width and moisture once, as a display logging changes does."""
    data = bytearray()
    for row, record in enumerate(records.itertuples()):
        days, ms = divmod((record.time - pd.Timestamp("1980-01-01")).value // 10**6, 86_400_000)
        values = [(1, round(record.yield_t_ha * 100_000))]
        values += [] if row else [(0, round(SWATH_M * 1000)), (2, moisture * 10_000)]
        position = round(record.lat * 1e7), round(record.lon * 1e7), 400_000
        data += struct.pack("<IHiiiBB", ms, days, *position, 9, len(values))
        data += b"".join(struct.pack("<Bi", *value) for value in values)
    return bytes(data)


def write_task_data(folder, records, logs=("TLG00001",)):
    """Task data of wheat that names `logs`, of which only the first is written."""
    folder.mkdir(parents=True, exist_ok=True)
    named = "".join(f'<TLG A="{log}"/>' for log in logs)
    files = {
        "TASKDATA.XML": b'<ISO11783_TaskData><CTP A="CTP1" B="Winterweizen"/>'
        b'<PFD A="PFD1" C="Home" G="CTP1"/><DVC A="DVC1" B="Lexion"><DET A="DET1"/></DVC>'
        b'<XFR A="TSK00001" B="1"/></ISO11783_TaskData>',
        "TSK00001.xml": f'<XFC><TSK A="TSK1" E="PFD1">{named}</TSK></XFC>'.encode(),
        "TLG00001.xml": TIME_LOG_HEADER,
        "TLG00001.bin": time_log(records),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
