"""ESA's SAFE products, unpacked or in their zips."""

import datetime as dt
import math
import re
from collections.abc import Sequence

from defusedxml import ElementTree

from yieldcast.core.errors import InputError
from yieldcast.imagery import naming, reflectance
from yieldcast.imagery.contents import Band, Member, Part, bounds_of
from yieldcast.imagery.headers import read_header
from yieldcast.imagery.series import ALL_BANDS, BANDS

_IMAGE = re.compile(r"/IMG_DATA/.*_(B\w\w|SCL)_([126]0)m\.(?i:jp2|tiff?)$")
_BAND_IDS = {
    str(at): band for at, band in enumerate((*ALL_BANDS[:10], naming.CIRRUS, *ALL_BANDS[10:]))
}


def describe_product(
    name: str, metadata: bytes, members: Sequence[Member], atmosphere_bands: bool
) -> list[Part]:
    """The product `name`, from its MTD_MSIL2A.xml and the files that are really there."""
    root = ElementTree.fromstring(metadata)

    def stated(tag: str) -> str:
        # The namespace changes with the format's version.
        return (root.findtext(f".//{{*}}{tag}") or "").strip()

    if naming.is_level_1c(f"{root.tag} {stated('PRODUCT_TYPE')}"):
        raise InputError(naming.LEVEL_1C_REFUSAL)
    product = naming.product_in(stated("PRODUCT_URI")) or naming.product_in(name)
    baseline = float(stated("PROCESSING_BASELINE") or 0) or (product.baseline if product else None)
    quantification = float(stated("BOA_QUANTIFICATION_VALUE") or 1 / reflectance.DN_SCALE)
    added = {
        _BAND_IDS[element.attrib["band_id"]]: float(element.text)
        for element in root.iterfind(".//{*}BOA_ADD_OFFSET")
        if element.text
    }
    if not (
        1 <= quantification < math.inf and all(-quantification < n <= 0 for n in added.values())
    ):
        raise InputError("its metadata gives an impossible scale or offset. Download it again")
    wanted = {*(ALL_BANDS if atmosphere_bands else BANDS), "SCL"}
    bands = []
    for member in members:
        if (image := _IMAGE.search(member.name)) and image[1] in wanted:
            encoding = reflectance.of_product(quantification, added.get(image[1]), baseline)
            bands.append(Band(image[1], member.href, "", 1, encoding, int(image[2])))
    if not bands:
        raise InputError("it has no images under GRANULE/*/IMG_DATA. Download the whole product")
    lattice = read_header(bands[0].href).lattice
    day = _day(stated("PRODUCT_START_TIME"), name)
    overpass = product.overpass if product else ""
    return [Part(name, name, day, bounds_of(lattice), bands, overpass, baseline)]


def _day(*texts: str) -> dt.date:
    for text in texts:
        if day := naming.day_named(text):
            return day
    raise InputError("neither its metadata nor its name has a date")
