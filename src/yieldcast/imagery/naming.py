"""What names tell: the band, the day, the pass of the satellite and the processing level."""

import datetime as dt
import functools
import re
from typing import NamedTuple

from yieldcast.core.names import fold
from yieldcast.imagery.series import ALL_BANDS

CIRRUS = "B10"
"""Only Level-1C has this band."""

_ALIASES = {
    "B01": "coastal",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08 b08a",
    "B09": "nir09",
    "B11": "swir16 swir1",
    "B12": "swir22 swir2",
    CIRRUS: "",
    "SCL": "",
    "CLM": "cloudmask",
    "QA60": "",
    "MSK_CLDPRB": "cldprb",
    "dataMask": "",
}
_LAYERS = {
    alias: name
    for name, aliases in _ALIASES.items()
    for alias in (fold(name).replace("_", ""), name.lower().replace("b0", "b"), *aliases.split())
}
_CODE = re.compile(
    r"(?<![a-z0-9])(b0?8a|b1[012]|b0?[1-9]|scl|clm|qa60|msk_cldprb|datamask)(?![a-z0-9])", re.I
)
_DAY = re.compile(r"(?<!\d)(20[1-9]\d)([-_.]?)(0[1-9]|1[012])\2([0-3]\d)(?=\d{6}(?!\d)|\D|$)")
_PRODUCT = re.compile(r"(S2[A-Z])_MSIL2A_(\d{8}T\d{6})(?:_N(\d{4}))?")
_LEVEL_1C = re.compile(r"(?<![a-z0-9])(msil1c|s2msi1c|l1c|level[-_ ]?1c)(?![a-z0-9])", re.I)
_RESOLUTION = re.compile(r"r?[126]0m")

LEVEL_1C_REFUSAL = (
    "this is Level-1C, which is measured at the top of the atmosphere. Use Level-2A (surface "
    "reflectance): MSIL2A products, or COPERNICUS/S2_SR_HARMONIZED in Earth Engine."
)


class Product(NamedTuple):
    """What ESA's name for a product says."""

    overpass: str
    """The same for every tile and every reprocessing of one pass."""
    baseline: float | None


@functools.lru_cache(maxsize=4096)
def layer_named(text: str) -> str | None:
    """Our name for the band or mask that `text` means: "B4", "red", "S2-L2A-B04" give "B04"."""
    if exact := _LAYERS.get(fold(text).replace("_", "")):
        return exact
    codes = _CODE.findall(text)
    return _LAYERS[fold(codes[0]).replace("_", "")] if len(codes) == 1 else None


def band_column(text: str) -> str | None:
    """The band of a table's column. A mean or median is the band; a deviation or count is not."""
    bare = re.sub(r"^(mean|median|s2|sr)_|_(mean|median)$", "", fold(text))
    name = _LAYERS.get(bare.replace("_", ""))
    return name if name in (*ALL_BANDS, CIRRUS) else None


def split_layer(path: str) -> tuple[str | None, str]:
    """The layer that a one-band file's path names, and what its scene's other files share."""
    *folders, stem = (fold(part).split("_") for part in path.split("/"))
    named = [at for at, word in enumerate(stem) if word in _LAYERS]
    if named:
        word = stem.pop(named[-1])
    elif folders and "".join(folders[-1]) in _LAYERS:
        word = "".join(folders.pop())
    else:
        word = ""
    return _LAYERS.get(word), family("/".join("_".join(words) for words in (*folders, stem)))


def family(path: str) -> str:
    """`path` without the resolution, so that a scene's 10 m and 20 m files come together."""
    parts = (fold(part).split("_") for part in path.split("/"))
    kept = ("_".join(word for word in words if not _RESOLUTION.fullmatch(word)) for words in parts)
    return "/".join(filter(None, kept))


def day_named(text: str) -> dt.date | None:
    """The day of a scene called `text`.

    In ESA's and Earth Engine's names the first stamp is the sensing and the second the
    processing. Any other range is a composite, which is not known before its last day.
    """
    days = days_in(text)
    if not days:
        return None
    return days[0] if re.search(r"\d{8}T\d{6}", text) else max(days)


def days_in(text: str) -> list[dt.date]:
    """The dates in `text`, written year first."""
    days = []
    for year, _, month, day in _DAY.findall(text):
        try:
            days.append(dt.date(int(year), int(month), int(day)))
        except ValueError:
            continue
    return days


def product_in(text: str) -> Product | None:
    found = _PRODUCT.search(text)
    if found is None:
        return None
    platform, start, baseline = found.groups()
    return Product(f"{platform}_{start}", int(baseline) / 100 if baseline else None)


def is_level_1c(text: str) -> bool:
    return bool(_LEVEL_1C.search(text))
