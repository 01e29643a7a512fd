"""From stored numbers to reflectance. Every source's scale and offset is decided here.

ESA adds 1000 to its numbers from processing baseline 04.00 on. The baseline decides, never the
date, since old scenes have been reprocessed. Some distributors take the 1000 off again.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yieldcast.core.errors import AmbiguousError
from yieldcast.core.settings.imagery import ImagerySettings

DN_SCALE = 1e-4
ESA_OFFSET = -0.1
FIRST_BASELINE_WITH_OFFSET = 4.0
FIRST_DAY_WITH_OFFSET = dt.date(2022, 1, 25)
VISIBLE = ("B02", "B03", "B04")

_SATURATED = 65535
_HIGHEST_FILL = -9999
_HIGHEST_FRACTION = 20
"""Numbers past this are not reflectance from 0 to 1, even in sun glint."""
_ADDED_DN = 1000
_DARK_DN = 900
_GREEN_CONTRAST_DN = 1500
_FEWEST_PIXELS = 4
_FEWEST_SUSPECT_SCENES = 3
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
        return Encoding(DN_SCALE, 0.0 if of_baseline(baseline).offset == 0 else None)
    if offset is None and baseline is not None:
        return of_baseline(baseline)._replace(scale=scale or DN_SCALE)
    return Encoding(scale, offset or 0.0)


def of_export(
    dtype: str,
    tagged: tuple[float, float] = (1, 0),
    baseline: float | None = None,
    browser: bool = False,
) -> Encoding | None:
    """A band of a GeoTIFF or NetCDF file. None if nothing says, as in Earth Engine's exports."""
    scale, offset = tagged
    if scale != 1:
        return Encoding(scale, offset)
    if offset:
        return Encoding(DN_SCALE, offset * DN_SCALE)
    if browser:
        return Encoding(_BROWSER_SCALES.get(dtype, 1.0))
    if baseline is not None and dtype == "uint16":
        return of_baseline(baseline)
    return None


def as_set(encoding: Encoding | None, settings: ImagerySettings) -> Encoding:
    """`encoding` under the project's own `scale` and `offset`."""
    scale, offset = encoding or Encoding()
    return Encoding(settings.scale or scale, offset if settings.offset is None else settings.offset)


def measured(numbers: NDArray, nodata: float | None = None) -> NDArray[np.bool_]:
    """Where a band holds a measurement. The usual fill values count as none, tagged or not."""
    real = (numbers != 0) & (numbers < _SATURATED)
    if numbers.dtype.kind != "u":
        real &= numbers > _HIGHEST_FILL
    return real & (numbers != nodata) if nodata else real


def scale_by_range(numbers: NDArray) -> float:
    """For numbers with no stated scale: they are either reflectance or 10000 times it."""
    real = numbers[measured(numbers)]
    return DN_SCALE if real.size and np.median(real) > _HIGHEST_FRACTION else 1.0


def holds_offset(bands: Mapping[str, NDArray]) -> bool | None:
    """Whether these numbers, of the same clear pixels, hold ESA's 1000. None if they don't tell.

    With it, hardly any number is under 1000. Without it, green plants are far under 1000 in
    blue and red. Bare soil and cloud can be over 1000 either way.
    """
    visible = [bands[name] for name in VISIBLE if name in bands]
    if not visible:
        return None
    darkest = np.min(visible, axis=0)
    real = measured(darkest)
    if (real & (darkest < _DARK_DN)).sum() >= max(_FEWEST_PIXELS, real.sum() / 100):
        return False
    nir = bands.get("B08", bands.get("B8A"))
    if nir is None:
        return None
    contrast = nir.astype(np.float32) - np.max(visible, axis=0)
    green = darkest[real & measured(nir) & (contrast > _GREEN_CONTRAST_DN)]
    return True if green.size >= _FEWEST_PIXELS and np.median(green) > _ADDED_DN else None


def refuse_hidden_offset(source: str, evidence: Sequence[tuple[dt.date, bool | None]]) -> None:
    """Stop where exports that state no offset all look as if they hold one."""
    for first in (FIRST_DAY_WITH_OFFSET, dt.date.min):
        suspect = {day for day, holds in evidence if day >= first and holds}
        cleared = any(holds is False for day, holds in evidence if day >= first)
        if len(suspect) >= _FEWEST_SUSPECT_SCENES and not cleared:
            raise AmbiguousError(
                f"{source}: from {min(suspect)} on, even green crops are over 1000 in the visible "
                "bands, so these numbers seem to hold the 1000 that ESA adds. If they do, set "
                "`offset = -0.1` under [imagery], or export from COPERNICUS/S2_SR_HARMONIZED if "
                "only some do. If they do not, set `offset = 0`.",
                "imagery.offset",
                ("-0.1", "0"),
            )
