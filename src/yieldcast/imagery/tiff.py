"""A GeoTIFF on disk or on a web server: its header once, then only the blocks that fields touch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import tifffile
from affine import Affine
from defusedxml import ElementTree
from fsspec.spec import AbstractBufferedFile
from numpy.typing import NDArray

from yieldcast.imagery.rasters import Task, blank, lattice_of
from yieldcast.imagery.sampling import Box
from yieldcast.imagery.scene import Location

Fetch = Callable[[int, int], bytes]
"""Gives a file's bytes from a start up to a stop."""

_HEADER_BYTES = 16 << 10
_ANY_SIZE = 1 << 60
_LONGEST_GAP_BYTES = 64
"""GDAL leaves a few bytes between blocks, which is no reason for another request."""
_LONGEST_REQUEST_BYTES = 4 << 20
_USER_DEFINED = 32767
_PIXEL_IS_POINT = 2


class _Target(NamedTuple):
    """An array for the pixels in `box`, and which of a block's samples fill its layers."""

    layers: NDArray
    box: Box
    samples: list[int]

    def paste(self, block: NDArray, row: int, column: int) -> None:
        """`block` is rows by columns by samples, and starts at this row and column."""
        top, left, bottom, right = self.box
        piece = block[max(top - row, 0) : bottom - row, max(left - column, 0) : right - column]
        down, across = max(row - top, 0), max(column - left, 0)
        place = self.layers[:, down : down + piece.shape[0], across : across + piece.shape[1]]
        place[:] = piece.transpose(2, 0, 1)[self.samples]


def open_local(location: Location) -> "Tiff":
    file = tifffile.TiffFile(location.href)

    def fetch(start: int, stop: int) -> bytes:
        file.filehandle.seek(start)
        return file.filehandle.read(stop - start)

    return Tiff(location, file, fetch)


def open_remote(location: Location, fetch: Fetch) -> "Tiff":
    header = _RemoteFile(fetch)
    return Tiff(location, tifffile.TiffFile(header, name="remote.tif", size=_ANY_SIZE), fetch)


class _RemoteFile(AbstractBufferedFile):
    """For a parser that hops about in a header: each page of it is fetched once."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch_range = fetch
        super().__init__(
            None, "", block_size=_HEADER_BYTES, cache_type="blockcache", size=_ANY_SIZE
        )


class Tiff:
    """A `Raster`. `file` has parsed the header, and `fetch` gives the blocks."""

    def __init__(self, location: Location, file: tifffile.TiffFile, fetch: Fetch) -> None:
        self._file, self._fetch = file, fetch
        page = self._page = file.pages.first
        self._decode = page.decode
        self._block = (
            (page.tilelength, page.tilewidth)
            if page.is_tiled
            else (page.rowsperstrip, page.imagewidth)
        )
        self._has_planes = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        shape = page.imagelength, page.imagewidth
        self.lattice = location.lattice or lattice_of(location, *_position(page), shape)
        # Not `page.nodata`, which is 0 for 32767 in int16, and for "9999.0" in any whole numbers.
        nodata = page.tags.valueof("GDAL_NODATA")
        self.nodata = float(nodata.replace(",", ".")) if nodata else None

    def plan(
        self, numbers: Sequence[int], boxes: Sequence[Box]
    ) -> tuple[list[NDArray], list[Task]]:
        dtype = np.dtype(self._page.dtype)
        arrays = blank(numbers, boxes, np.float32 if dtype == np.float16 else dtype)
        samples = [number - 1 for number in numbers]
        wanted: dict[int, list[_Target]] = defaultdict(list)
        for array, box in zip(arrays, boxes, strict=True):
            if self._has_planes:
                for layer, plane in enumerate(samples):
                    for block in self._blocks(box, plane):
                        wanted[block].append(_Target(array[layer : layer + 1], box, [0]))
            else:
                for block in self._blocks(box, 0):
                    wanted[block].append(_Target(array, box, samples))
        return arrays, [partial(self._read, run, wanted) for run in self._runs(list(wanted))]

    def tagged(self, number: int) -> tuple[float, float]:
        sample, stated = str(number - 1), self._band_metadata
        return float(stated.get((sample, "scale")) or 1), float(stated.get((sample, "offset")) or 0)

    def close(self) -> None:
        self._file.close()

    @cached_property
    def _band_metadata(self) -> dict[tuple[str, str], str]:
        """What GDAL wrote, by sample and role."""
        text = self._page.tags.valueof("GDAL_METADATA")
        items = ElementTree.fromstring(text) if text else ()
        return {(item.get("sample"), item.get("role")): item.text for item in items}

    def _blocks(self, box: Box, plane: int) -> list[int]:
        (height, width), (rows, columns) = self._block, self.lattice.shape
        down, across = -(-rows // height), -(-columns // width)
        top, left, bottom, right = box
        return [
            (plane * down + row) * across + column
            for row in range(top // height, (bottom - 1) // height + 1)
            for column in range(left // width, (right - 1) // width + 1)
        ]

    def _span(self, block: int) -> tuple[int, int]:
        start = self._page.dataoffsets[block]
        return start, start + self._page.databytecounts[block]

    def _runs(self, blocks: list[int]) -> list[list[int]]:
        """Blocks that follow one another in the file. An unwritten block is all no data."""
        runs: list[list[int]] = []
        run_start = run_stop = -_LONGEST_REQUEST_BYTES
        for block in sorted(filter(self._page.databytecounts.__getitem__, blocks), key=self._span):
            start, stop = self._span(block)
            if start - run_stop > _LONGEST_GAP_BYTES or stop - run_start > _LONGEST_REQUEST_BYTES:
                runs.append([])
                run_start = start
            runs[-1].append(block)
            run_stop = stop
        return runs

    def _read(self, run: list[int], wanted: dict[int, list[_Target]]) -> None:
        first, last = self._span(run[0])[0], self._span(run[-1])[1]
        data = self._fetch(first, last)
        if len(data) < last - first:
            raise EOFError("the file is cut short")
        for block in run:
            start, stop = self._span(block)
            pixels, (_, _, row, column, _), _ = self._decode(
                data[start - first : stop - first], block, jpegtables=self._page.jpegtables
            )
            assert pixels is not None
            for target in wanted[block]:
                target.paste(pixels[0], row, column)


def _position(page: tifffile.TiffPage) -> tuple[int | None, Affine | None]:
    """The EPSG code and the transform in a GeoTIFF's tags."""
    keys = page.geotiff_tags or {}
    code = int(keys.get("ProjectedCSTypeGeoKey") or keys.get("GeographicTypeGeoKey") or 0)
    scale, tie = (page.tags.valueof(f"Model{name}Tag") for name in ("PixelScale", "Tiepoint"))
    if matrix := page.tags.valueof("ModelTransformationTag"):
        transform = Affine(*(matrix[at] for at in (0, 1, 3, 4, 5, 7)))
    elif scale and tie:
        column, row, _, x, y, _ = tie[:6]
        transform = Affine(scale[0], 0, x - column * scale[0], 0, -scale[1], y + row * scale[1])
    else:
        transform = None
    if transform and keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT:
        a, b, c, d, e, f = transform[:6]
        transform = Affine(a, b, c - (a + b) / 2, d, e, f - (d + e) / 2)
    return (code if 0 < code < _USER_DEFINED else None), transform
