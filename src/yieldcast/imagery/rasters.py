"""What every reader of pixels offers, and the reader for whatever GDAL opens."""

import logging
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
import rasterio
import rasterio.errors
from affine import Affine
from numpy.typing import DTypeLike, NDArray
from rasterio.enums import MaskFlags
from rasterio.session import DummySession

from yieldcast.core.errors import InputError, YieldcastError
from yieldcast.imagery.sampling import Box, Lattice, shape_of
from yieldcast.imagery.scene import Location

Task = Callable[[], None]

# A file with no position gets a message of our own.
warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
# It logs flaws that do no harm, such as a no-data value that the pixels' type cannot hold.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Raster(Protocol):
    lattice: Lattice
    nodata: float | None

    def plan(
        self, numbers: Sequence[int], boxes: Sequence[Box]
    ) -> tuple[list[NDArray], list[Task]]:
        """An empty array of these bands for each box, and the tasks that fill them.

        Tasks may run side by side, and with those of other rasters, so that waits overlap.
        """

    def tagged(self, number: int) -> tuple[float, float]:
        """The scale and offset that the file states for a band: (1, 0) if none."""

    def close(self) -> None: ...


def blank(numbers: Sequence[int], boxes: Sequence[Box], dtype: DTypeLike) -> list[NDArray]:
    return [np.zeros((len(numbers), *shape_of(box)), dtype) for box in boxes]


def lattice_of(
    location: Location, crs: int | str | None, transform: Affine | None, shape: tuple[int, int]
) -> Lattice:
    """A file's own position or, where it has none, the one that its catalogue gives."""
    own = None if transform is None or transform.is_identity else tuple(transform)[:6]
    coefficients = own or location.transform
    crs = crs or location.epsg
    if crs is None or coefficients is None:
        raise InputError("it is not georeferenced. Export it again with its coordinate system")
    return Lattice(crs, coefficients, shape)


def on_disk() -> rasterio.Env:
    """Looking for each sidecar is quicker than listing a folder of thousands of scenes."""
    return rasterio.Env(session=DummySession(), GDAL_DISABLE_READDIR_ON_OPEN="TRUE")


def crs_of(file: rasterio.DatasetReader) -> int | str | None:
    """The EPSG code that the file states, or else its WKT. Searching for a code is slow."""
    if not file.crs:
        return None
    wkt = file.crs.to_wkt()
    code = wkt.rpartition('AUTHORITY["EPSG","')[2].removesuffix('"]]')
    return int(code) if code.isdecimal() else wkt


class GdalRaster:
    """`setting` gives what GDAL needs around each call, such as credentials."""

    def __init__(
        self, path: str, location: Location, setting: Callable[[], AbstractContextManager]
    ) -> None:
        self._setting = setting
        with setting():
            self._file = rasterio.open(path, sharing=False)
            try:
                file = self._file
                self.lattice = lattice_of(location, crs_of(file), file.transform, file.shape)
                self._tags = list(zip(file.scales, file.offsets, strict=True))
                self._has_mask = MaskFlags.per_dataset in file.mask_flag_enums[0]
            except InputError:
                self.close()
                raise
        self.nodata = self._file.nodata

    def plan(
        self, numbers: Sequence[int], boxes: Sequence[Box]
    ) -> tuple[list[NDArray], list[Task]]:
        arrays = blank(numbers, boxes, self._file.dtypes[0])

        def read() -> None:
            with self._setting():
                for array, (top, left, bottom, right) in zip(arrays, boxes, strict=True):
                    window = (top, bottom), (left, right)
                    self._file.read(list(numbers), array, window=window)
                    if self._has_mask:
                        array[:, self._file.read_masks(1, window=window) == 0] = 0

        return arrays, [read]

    def tagged(self, number: int) -> tuple[float, float]:
        return self._tags[number - 1]

    def close(self) -> None:
        self._file.close()


def describe_fault(error: Exception) -> str:
    """Why a file could not be read, without any address's query, which may be a secret."""
    if isinstance(error, YieldcastError):
        return str(error).rstrip(".")
    cause = re.sub(r"\?\S+", "", str(error.__cause__ or error)).rstrip(".")
    return f"it is damaged or cannot be opened ({cause or type(error).__name__})"
