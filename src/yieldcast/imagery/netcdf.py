"""NetCDF cubes as openEO writes them: a variable for each band, over time, y and x."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyproj
import xarray as xr
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.grid import LON_LAT
from yieldcast.imagery import naming, reflectance
from yieldcast.imagery.contents import Band, Member, Part, bounds_of
from yieldcast.imagery.geotiff import day_in_path
from yieldcast.imagery.rasters import Task, blank
from yieldcast.imagery.sampling import Box, Lattice
from yieldcast.imagery.scene import Location

_X_NAMES, _Y_NAMES = ("x", "lon", "longitude"), ("y", "lat", "latitude")


def describe_cube(member: Member) -> list[Part]:
    with _open(member.href) as cube:
        variables = {
            layer: cube[name]
            for name in reversed(list(cube.data_vars))
            if (layer := naming.layer_named(str(name))) and cube[name].ndim in (2, 3)
        }
        if naming.CIRRUS in variables or any(naming.is_level_1c(str(name)) for name in cube):
            raise InputError(naming.LEVEL_1C_REFUSAL)
        if not variables:
            found = ", ".join(map(str, cube.data_vars))
            raise InputError(f"no variable is named for a Sentinel-2 band. It has: {found}")
        first = next(iter(variables.values()))
        bounds = bounds_of(_lattice(cube, first))
        parts = []
        for step, day in enumerate(_days(first, member.name), start=1):
            bands = [
                Band(layer, member.href, str(variable.name), step, _encoding(variable), 0)
                for layer, variable in variables.items()
            ]
            if day:
                parts.append(
                    Part(f"{member.name}, {day}", f"{member.name}/{step}", day, bounds, bands)
                )
        return parts


class NetcdfRaster:
    """One variable. Its time steps stand for bands."""

    def __init__(self, location: Location) -> None:
        self._cube = _open(location.href)
        variable = self._cube[location.variable]
        self.lattice = _lattice(self._cube, variable)
        self._steps = variable.variable.transpose(..., *_axes(variable))
        fill = variable.attrs.get("_FillValue", variable.attrs.get("missing_value"))
        self._unsigned = str(variable.attrs.get("_Unsigned")).lower() == "true"
        self.nodata = None if fill is None or np.isnan(fill) else float(fill)

    def plan(
        self, numbers: Sequence[int], boxes: Sequence[Box]
    ) -> tuple[list[NDArray], list[Task]]:
        arrays = blank(numbers, boxes, self._steps.dtype)

        def read() -> None:
            for array, (top, left, bottom, right) in zip(arrays, boxes, strict=True):
                for layer, number in zip(array, numbers, strict=True):
                    step = self._steps[number - 1] if self._steps.ndim == 3 else self._steps
                    layer[:] = step[top:bottom, left:right].to_numpy()
                if self._unsigned:
                    array[array < 0] = 0  # Past 32767: saturated, or a fill value.

        return arrays, [read]

    def tagged(self, number: int) -> tuple[float, float]:
        return _tagged(self._steps.attrs)

    def close(self) -> None:
        self._cube.close()


def _open(path: str) -> xr.Dataset:
    return xr.open_dataset(path, mask_and_scale=False, cache=False)


def _tagged(attributes: Mapping) -> tuple[float, float]:
    return float(attributes.get("scale_factor", 1)), float(attributes.get("add_offset", 0))


def _encoding(variable: xr.DataArray) -> reflectance.Encoding | None:
    return reflectance.of_export(str(variable.dtype), _tagged(variable.attrs))


def _days(variable: xr.DataArray, name: str) -> list:
    for coordinate in variable.coords.values():
        if coordinate.dtype.kind == "M" and coordinate.ndim == variable.ndim - 2:
            return coordinate.to_numpy().astype("datetime64[D]").ravel().tolist()
    if variable.ndim == 2 and (day := day_in_path(name)):
        return [day]
    raise InputError("it has no time coordinate, so its scenes have no dates")


def _axes(variable: xr.DataArray) -> tuple[str, str]:
    y, x = (
        next((str(name) for name in variable.dims if str(name).lower() in names), "")
        for names in (_Y_NAMES, _X_NAMES)
    )
    if not (y in variable.coords and x in variable.coords):
        raise InputError(f"{variable.name} has no x and y coordinates")
    return y, x


def _lattice(cube: xr.Dataset, variable: xr.DataArray) -> Lattice:
    """Coordinates are the centres of pixels, so the corner is half a step before the first."""
    y, x = (variable[axis].to_numpy().astype(float) for axis in _axes(variable))
    if min(len(x), len(y)) < 2:
        raise InputError("it is one pixel wide, so its pixel size is unknown")
    down, across = ((axis[-1] - axis[0]) / (len(axis) - 1) for axis in (y, x))
    transform = (across, 0, x[0] - across / 2, 0, down, y[0] - down / 2)
    return Lattice(_crs(cube, variable), transform, (len(y), len(x)))


def _crs(cube: xr.Dataset, variable: xr.DataArray) -> int | str:
    for name in (variable.attrs.get("grid_mapping"), "crs", "spatial_ref"):
        if name in cube.variables:
            crs = pyproj.CRS.from_cf(cube[name].attrs)
            return crs.to_epsg(min_confidence=90) or crs.to_wkt()
    if _axes(variable)[1].lower() != "x":
        return LON_LAT
    raise InputError("it does not state its coordinate system")
