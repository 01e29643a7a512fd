"""The one table of spectral indices. Inputs are reflectance; a zero denominator gives NaN."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from yieldcast.core.errors import InputError

Formula = Callable[..., Any]

# A formula's arguments are the bands it needs. N is the near infrared: B08 or B8A, by choice.
INDICES: dict[str, Formula] = {
    "NDVI": lambda N, B04: (N - B04) / (N + B04),
    "EVI": lambda N, B04, B02: 2.5 * (N - B04) / (N + 6 * B04 - 7.5 * B02 + 1),
    "SR": lambda N, B04: N / B04,
    "RVI": lambda N, B04: N / B04,
    "NDRE": lambda N, B05: (N - B05) / (N + B05),
    "GDVI": lambda N, B03: N - B03,
    "GNDVI": lambda N, B03: (N - B03) / (N + B03),
    "NDWI": lambda N, B03: (B03 - N) / (B03 + N),
    "GRVI": lambda B03, B04: (B03 - B04) / (B03 + B04),
    "PVR": lambda B03, B04: (B03 - B04) / (B03 + B04),
    "MSAVI": lambda N, B04: (2 * N + 1 - np.sqrt((2 * N + 1) ** 2 - 8 * (N - B04))) / 2,
    "OSAVI": lambda N, B04: (N - B04) / (N + B04 + 0.16),
    "SAVI": lambda N, B04: 1.5 * (N - B04) / (N + B04 + 0.5),
    "SBI": lambda B12, B03: B12 / B03,
    "WI": lambda N, B03, B04, B11: (B03 + B04) / (N + B11),
    "WDRVI": lambda N, B04: (0.1 * N - B04) / (0.1 * N + B04),
    "LSWI": lambda B08, B11: (B08 - B11) / (B08 + B11),
    "SIWSI": lambda B8A, B11: (B8A - B11) / (B8A + B11),
    "NDSVI": lambda B11, B04: (B11 - B04) / (B11 + B04),
    "GRNDVI": lambda N, B03, B04: (N - (B03 + B04)) / (N + B03 + B04),
    "SIPI3": lambda N, B02, B04: (N - B02) / (N - B04),
    "GARI": lambda N, B02, B03, B04: (N - (B03 - (B02 - B04))) / (N + (B03 - (B02 - B04))),
    # The upper red edge, which still tells canopies apart where NDVI has saturated.
    "NDRE2": lambda B07, B06: (B07 - B06) / (B07 + B06),
}
_NEEDS = {name: tuple(inspect.signature(formula).parameters) for name, formula in INDICES.items()}


def bands_for(index: str, nir: str = "B08") -> list[str]:
    if index not in INDICES:
        raise InputError(f"{index!r} is not an index. Choose from {', '.join(INDICES)}.")
    return [nir if band == "N" else band for band in _NEEDS[index]]


def computable(index: str, bands: Collection[str], nir: str = "B08") -> bool:
    return all(band in bands for band in bands_for(index, nir))


def spectral_index(index: str, bands: Mapping[str, Any], nir: str = "B08") -> np.ndarray:
    """`index` from a table or mapping of reflectance by band name."""
    inputs = [np.asarray(bands[band]) for band in bands_for(index, nir)]
    with np.errstate(divide="ignore", invalid="ignore"):
        values = INDICES[index](*inputs)
    return np.where(np.isfinite(values), values, np.nan)
