"""A made-up patch of ground whose reflectance is known everywhere, written in every format.

Reflectance is a plane in each band, so interpolation must give it back exactly, and a shift of
half a pixel shows as an error of 0.0005.
"""

import datetime as dt
import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine

from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, reproject, transformer
from yieldcast.core.journal import collecting
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.store import Store
from yieldcast.imagery.archive import Archive
from yieldcast.imagery.series import BANDS

EPSG, LEFT, TOP, SIDE_M = 32632, 690_000, 5_360_040, 1280
LEVELS = dict(zip(BANDS, (0.02, 0.05, 0.03, 0.1, 0.25, 0.3, 0.35, 0.36, 0.18, 0.09), strict=True))
TEN_METRE = ("B02", "B03", "B04", "B08")
TOLERANCE = 1.6e-4
"""Two roundings to 0.0001, and a little."""
DAY = dt.date(2023, 6, 1)
YEAR = Window(dt.date(2023, 1, 1), dt.date(2023, 12, 31))


def field_at(east, south, name="north", size=120, **facts):
    """A square field whose corner is so many metres from the patch's."""
    box = shapely.box(
        LEFT + east + 1, TOP - south - size + 1, LEFT + east + size - 1, TOP - south - 1
    )
    return Field(name, reproject(box, EPSG, LON_LAT), **facts)


FIELD = field_at(200, 100)
FAR_FIELD = field_at(900, 900, "south")


def truth(band, x, y):
    slope = 1e-5 if band in ("B02", "B03", "B04") else 1e-4
    return LEVELS.get(band, 0.04) + slope * (x - LEFT) + slope / 3 * (TOP - y)


def assert_true_to_ground(series, field=FIELD, bands=BANDS, tolerance=TOLERANCE):
    assert series.bands == tuple(bands)
    assert len(series.days)
    for band in bands:
        expected = np.broadcast_to(truth(band, *field.grid.centres()), series.band(band).shape)
        np.testing.assert_allclose(
            series.band(band), expected, atol=tolerance, rtol=0, err_msg=band
        )


@dataclass(frozen=True)
class Frame:
    """The pixels of a file."""

    epsg: int = EPSG
    left: float = LEFT
    top: float = TOP
    step: float = 10
    size: int = SIDE_M // 10

    @classmethod
    def in_system(cls, epsg, step):
        x, y = transformer(EPSG, epsg).transform(LEFT - 100, TOP + 100)
        return cls(epsg, x, y, step, 120)

    @property
    def transform(self):
        return Affine(self.step, 0, self.left, 0, -self.step, self.top)

    @property
    def outline(self):
        side = self.step * self.size
        box = shapely.box(self.left, self.top - side, self.left + side, self.top)
        return reproject(box, self.epsg, LON_LAT)

    def native(self, band):
        """At the band's own resolution."""
        return self if band in TEN_METRE else replace(self, step=self.step * 2, size=self.size // 2)

    def centres(self):
        offsets = (np.arange(self.size) + 0.5) * self.step
        x, y = np.meshgrid(self.left + offsets, self.top - offsets)
        return transformer(self.epsg, EPSG).transform(x, y)

    def reflectance(self, band):
        return truth(band, *self.centres())

    def numbers(self, band, added=0, cloud=None):
        """As ESA stores them. `cloud` is a function of metres east and south of the corner."""
        x, y = self.centres()
        clouded = cloud(x - LEFT, TOP - y) if cloud else np.zeros(x.shape, bool)
        if band == "SCL":
            return np.where(clouded, 9, 4).astype("uint8")
        return np.rint(np.where(clouded, 0.6, truth(band, x, y)) * 1e4 + added).astype("uint16")


FRAME = Frame()


def write_raster(path, layers, frame=FRAME, names=None, scale=None, offset=0, tags=None, **options):
    values = np.array(layers)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jp2":
        options |= {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}
    profile = {"driver": "GTiff", "crs": f"EPSG:{frame.epsg}", "transform": frame.transform}
    count, height, width = values.shape
    with rasterio.open(
        path, "w", width=width, height=height, count=count, dtype=values.dtype, **profile | options
    ) as file:
        file.write(values)
        file.update_tags(**tags or {})
        if names:
            file.descriptions = tuple(names)
        if scale:
            file.scales, file.offsets = [scale] * count, [offset] * count
    return path


def write_export(path, bands=BANDS, frame=FRAME, added=0, cloud=None, **options):
    """One file of all bands, named, in whole numbers."""
    layers = [frame.numbers(band, added, cloud) for band in bands]
    return write_raster(path, layers, frame, **{"names": bands} | options)


def write_safe(
    folder, day=DAY, baseline="05.09", level="2A", frame=FRAME, tile="32UPU", zipped=False
):
    stamp = f"{day:%Y%m%d}T101559"
    name = f"S2A_MSIL{level}_{stamp}_N{baseline.replace('.', '')}_R065_T{tile}_20240101T000000.SAFE"
    added = 1000 if float(baseline) >= 4 else 0
    images = folder / name / "GRANULE" / f"L2A_T{tile}_A000001_{stamp}" / "IMG_DATA"
    for band in (*BANDS, "SCL"):
        own = frame.native(band)
        path = images / f"R{own.step}m" / f"T{tile}_{stamp}_{band}_{own.step}m.jp2"
        write_raster(path, [own.numbers(band, added)], own)
    coarse = frame.native("SCL")
    write_raster(images / "R20m" / f"T{tile}_{stamp}_B04_20m.jp2", [coarse.numbers("B08")], coarse)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
    (folder / name / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Level-{level}_User_Product xmlns:n1="https://example.org/psd-15"><n1:General_Info>'
        f"<PRODUCT_START_TIME>{day}T10:15:59.024Z</PRODUCT_START_TIME>"
        f"<PRODUCT_URI>{name}</PRODUCT_URI><PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>"
        f"<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{offsets if added else ''}"
        f"</n1:General_Info></n1:Level-{level}_User_Product>"
    )
    if not zipped:
        return folder / name
    archive = shutil.make_archive(folder / name.removesuffix(".SAFE"), "zip", folder, name)
    shutil.rmtree(folder / name)
    return Path(archive)


def write_project(folder, fields=(FIELD,), **imagery):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(field.geometry),
            "properties": {"field": field.name, "farm": field.farm or None, "season": field.season},
        }
        for field in fields
    ]
    folder.mkdir(exist_ok=True)
    (folder / "fields.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    settings = "".join(
        f"{key} = {json.dumps(value, default=str)}\n" for key, value in imagery.items()
    )
    (folder / "yieldcast.toml").write_text(
        f'[fields]\npath = "fields.geojson"\n[imagery]\n{settings}'
    )
    return folder


@dataclass
class Loaded:
    series: object
    days: list
    key: str
    notices: str


def load(source, store, field=FIELD, as_of=YEAR.end, window=YEAR, others=(), **settings):
    """One run's view of a field."""
    with Store(store) as opened, collecting() as notices:
        archive = Archive(ImagerySettings(source=str(source), **settings), opened, as_of)
        archive.fetch([(each, window) for each in (field, *others)])
        key, series = archive.key(field, window), archive.stack(field, window).open()
        return Loaded(series, archive.days(field, window), key, "\n".join(map(str, notices)))
