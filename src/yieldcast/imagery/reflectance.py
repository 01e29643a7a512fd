"""From stored numbers to reflectance. Every source's scale and offset is decided here.

ESA adds 1000 to its numbers from processing baseline 04.00 on. The baseline decides, never the
date, since old scenes have been reprocessed. Some distributors take the 1000 off again.
"""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.errors import AmbiguousError
from yieldcast.core.settings.imagery import ImagerySettings

T = TypeVar("T")

DN_SCALE = 1e-4
ESA_OFFSET = -0.1
FIRST_BASELINE_WITH_OFFSET = 4.0
OFFSET_BANDS = ("B02", "B03", "B04", "B08", "B8A")
"""Those that `holds_offset` looks at."""

_VISIBLE = OFFSET_BANDS[:3]
_FIRST_DAY_WITH_OFFSET = dt.date(2022, 1, 25)
_SATURATED = 65535
_HIGHEST_FILL = -9999
_HIGHEST_FRACTION = 20
"""Numbers past this are not reflectance from 0 to 1, even in sun glint."""
_ADDED_DN = 1000
_DARK_DN = 900
_GREEN_CONTRAST_DN = 1500
_FEWEST_PIXELS = 4
_FEWEST_SUSPECT_SCENES = 3
_BROWSER_RAW = re.compile(r"Sentinel-2.*\(Raw\)")
_ESA_BAND_FILE = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}_B\w\w_[126]0m")
_BROWSER_SCALES = {"uint8": 1 / 255, "uint16": 1 / 65535}


class Encoding(NamedTuple):
    """Reflectance is the number times `scale`, plus `offset`. None leaves it to the pixels."""

    scale: float | None = None
    offset: float | None = 0.0


def of_baseline(baseline: float | None) -> Encoding:
    """ESA's own numbers."""
    if baseline is None:
        return Encoding(DN_SCALE, None)
    return Encoding(DN_SCALE, ESA_OFFSET if baseline >= FIRST_BASELINE_WITH_OFFSET else 0.0)


def of_product(quantification: float, added: float | None, baseline: float | None) -> Encoding:
    """A SAFE product, by its BOA_QUANTIFICATION_VALUE and BOA_ADD_OFFSET."""
    offset = of_baseline(baseline).offset if added is None else added / quantification
    return Encoding(1 / quantification, offset)


def of_asset(
    scale: float | None, offset: float | None, baseline: float | None, removed: bool | None
) -> Encoding:
    """A STAC asset, by what it states, and Earth Search's flag that the offset was `removed`.

    Items with that flag state an offset of -0.1 whether or not their pixels hold it. Where the
    flag is false on a baseline with the offset, the pixels go both ways.
    """
    if removed:
        return Encoding(DN_SCALE, 0.0)
    if removed is not None:
        return _perhaps_removed(baseline)
    if offset is None and baseline is not None:
        return of_baseline(baseline)._replace(scale=scale or DN_SCALE)
    return Encoding(scale, offset or 0.0)


def of_export(
    dtype: str, tagged: tuple[float, float] = (1, 0), name: str = "", baseline: float | None = None
) -> Encoding | None:
    """A band of a GeoTIFF or NetCDF file. None if nothing says, as in Earth Engine's exports."""
    scale, offset = tagged
    if scale != 1:
        return Encoding(scale, offset)
    if offset:
        return Encoding(DN_SCALE, offset * DN_SCALE)
    if _BROWSER_RAW.search(name):
        return Encoding(_BROWSER_SCALES.get(dtype, 1.0))
    if dtype == "uint16" and _ESA_BAND_FILE.match(name):
        return of_baseline(baseline)
    if dtype == "uint16" and baseline is not None:
        return _perhaps_removed(baseline)
    return None


def _perhaps_removed(baseline: float | None) -> Encoding:
    return Encoding(DN_SCALE, 0.0 if of_baseline(baseline).offset == 0 else None)


def as_set(encoding: Sequence[float | None] | None, settings: ImagerySettings) -> Encoding:
    """`encoding` under the project's own `scale` and `offset`."""
    scale, offset = encoding or Encoding()
    return Encoding(settings.scale or scale, offset if settings.offset is None else settings.offset)


def or_tagged(encoding: Encoding, tagged: tuple[float, float]) -> Encoding:
    """An `encoding` with no scale, completed by the file's own tags if it has them."""
    scale, offset = tagged
    return encoding if scale == 1 else Encoding(scale, encoding.offset or offset)


def measured(numbers: NDArray, nodata: float | None = None) -> NDArray[np.bool_]:
    """Where a band holds a measurement. The usual fill values count as none, tagged or not."""
    real = (numbers != 0) & (numbers < _SATURATED)
    if numbers.dtype.kind != "u":
        real &= numbers > _HIGHEST_FILL
    return real & (numbers != nodata) if nodata else real


def scale_by_range(numbers: NDArray) -> float:
    """For numbers with no stated scale: they are either reflectance or 10000 times it."""
    real = measured(numbers)
    large = real & (numbers > _HIGHEST_FRACTION)
    return DN_SCALE if 2 * np.count_nonzero(large) > np.count_nonzero(real) else 1.0


def holds_offset(bands: Mapping[str, NDArray]) -> bool | None:
    """Whether these numbers, of the same clear pixels, hold ESA's 1000. None if they don't tell.

    With it, hardly any number is under 1000. Without it, green plants are far under 1000 in
    blue and red. Bare soil and cloud can be over 1000 either way.
    """
    visible = [bands[name] for name in _VISIBLE if name in bands]
    if not visible:
        return None
    darkest = np.min(visible, axis=0)
    real = measured(darkest)
    if (real & (darkest < _DARK_DN)).sum() >= max(_FEWEST_PIXELS, real.sum() / 100):
        return False
    nir = bands.get("B08", bands.get("B8A"))
    if nir is None:
        return None
    brightest = np.max(visible, axis=0).astype(np.float32)
    plants = real & measured(nir) & (nir - brightest > _GREEN_CONTRAST_DN)
    if "B03" in bands:
        plants &= bands["B03"] == brightest
    enough = plants.sum() >= _FEWEST_PIXELS
    return True if enough and np.median(darkest[plants]) > _ADDED_DN else None


def refuse_hidden_offset(
    source: str, scenes: Sequence[tuple[dt.date, T]], judge: Callable[[T], bool | None]
) -> None:
    """Stop where exports that state no offset look as if they hold one, and none disproves it.

    Scenes from before the offset began are judged apart: they hold it only if reprocessed.
    """
    for recent in (False, True):
        era = (pair for pair in scenes if (pair[0] >= _FIRST_DAY_WITH_OFFSET) == recent)
        suspect = _suspect_days((day, judge(scene)) for day, scene in era)
        if len(suspect) >= _FEWEST_SUSPECT_SCENES:
            raise AmbiguousError(
                f"{source}: from {min(suspect)} on, even green crops reflect over 0.1 of the blue "
                "and red, so these numbers seem to hold the 1000 that ESA adds. If they do, set "
                "`offset = -0.1` under [imagery]; if only some do, export them again from "
                "COPERNICUS/S2_SR_HARMONIZED. If they do not, set `offset = 0`.",
                "imagery.offset",
                ("-0.1", "0"),
            )


def _suspect_days(evidence: Iterable[tuple[dt.date, bool | None]]) -> set[dt.date]:
    suspect = set()
    for day, holds in evidence:
        if holds is False:
            return set()
        if holds:
            suspect.add(day)
    return suspect
