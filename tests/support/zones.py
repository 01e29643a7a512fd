"""Fields and maps whose zones are known beforehand."""

import datetime as dt

import numpy as np
import scipy.ndimage
import shapely

from yieldcast.core.fields import Field
from yieldcast.core.grid import LON_LAT, reproject
from yieldcast.tasks.zones.options import ZoneOptions
from yieldcast.tasks.zones.prescription import prescribe
from yieldcast.tasks.zones.rates import rate_unit
from yieldcast.tasks.zones.surfaces import Surface

EPSG, EAST, NORTH = 32632, 500_000, 5_400_000
SQUARE = shapely.box(0, 0, 300, 300)


def placed(shape, epsg=EPSG):
    """A shape in local metres, in longitude and latitude."""
    return reproject(shapely.affinity.translate(shape, EAST, NORTH), epsg, LON_LAT)


def field_of(shape=SQUARE, name="Home", epsg=EPSG, **facts):
    return Field(name, placed(shape, epsg), **facts)


def map_of(field, value_at):
    """`value_at(x, y)` in local metres, on the field's grid."""
    x, y = field.grid.centres()
    return np.where(field.inside, value_at(x - EAST, y - NORTH), np.nan)


def thirds(x, y):
    """Poor in the west, good in the east."""
    return 4.0 + 2 * (x // 100)


def patchy(field, seed, patch_pixels=3):
    noise = np.random.default_rng(seed).normal(size=(2, *field.grid.shape))
    patches = scipy.ndimage.gaussian_filter(noise[0], patch_pixels) * patch_pixels
    return np.where(field.inside, 8 + 4 * patches + 0.3 * noise[1], np.nan)


def prescription_of(maps, rates=(100, 150, 200), unit="kg/ha"):
    surfaces = [Surface(field, 2024, "wheat", values, "forecast") for field, values in maps]
    return prescribe(surfaces, ZoneOptions(rates, rate_unit(unit)), dt.date(2024, 6, 1))
