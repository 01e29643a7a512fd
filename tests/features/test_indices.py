import numpy as np
import pytest

from yieldcast.core.errors import InputError
from yieldcast.features.indices import INDICES, spectral_index
from yieldcast.imagery.series import BANDS

rng = np.random.default_rng(0)
PIXELS = {band: rng.uniform(0.01, 0.6, 50) for band in BANDS}
SAME_NAME = "NDVI EVI SR GNDVI NDWI MSAVI OSAVI SAVI WDRVI LSWI GRNDVI GARI"
IN_CATALOGUE = {
    **{name: name for name in SAME_NAME.split()},
    "RVI": "SR",
    "NDRE": "NDREI",
    "GRVI": "NGRDI",
    "PVR": "NGRDI",
}
"""The catalogue's own GDVI, GRVI and RVI are other formulas under the same letters."""
LEAF = {"B02": 0.04, "B03": 0.08, "B04": 0.05, "B06": 0.3, "B07": 0.38}
LEAF |= {"B08": 0.4, "B8A": 0.45, "B11": 0.2, "B12": 0.1}
BY_HAND = {
    "GDVI": 0.32,
    "SBI": 1.25,
    "WI": 0.13 / 0.6,
    "SIWSI": 0.25 / 0.65,
    "NDSVI": 0.6,
    "SIPI3": 0.36 / 0.35,
    "NDRE2": 0.08 / 0.68,
}


@pytest.mark.parametrize(("ours", "theirs"), IN_CATALOGUE.items())
def test_agrees_with_spyndex(ours, theirs):
    spyndex = pytest.importorskip("spyndex")
    letters = {"B": "B02", "G": "B03", "R": "B04", "RE1": "B05", "N": "B08", "S1": "B11"}
    constants = {"g": 2.5, "C1": 6, "C2": 7.5, "L": 1 if ours == "EVI" else 0.5, "alpha": 0.1}
    values = {letter: PIXELS[band] for letter, band in letters.items()} | constants
    np.testing.assert_allclose(spectral_index(ours, PIXELS), spyndex.computeIndex(theirs, values))


@pytest.mark.parametrize(("index", "value"), BY_HAND.items())
def test_agrees_with_a_worked_example(index, value):
    assert spectral_index(index, LEAF) == pytest.approx(value)


def test_no_index_goes_unchecked():
    assert set(INDICES) == {*IN_CATALOGUE, *BY_HAND}


def test_the_near_infrared_is_a_choice():
    assert spectral_index("NDVI", LEAF, nir="B8A") == pytest.approx(0.8)


@pytest.mark.filterwarnings("error")
def test_a_zero_denominator_is_a_gap():
    bands = {"B08": np.array([0.0, 0.3]), "B04": np.array([0.0, 0.0])}
    np.testing.assert_array_equal(spectral_index("NDVI", bands), [np.nan, 1])
    assert np.isnan(spectral_index("SR", bands)).all()


def test_a_wrong_name_gets_the_list():
    with pytest.raises(InputError, match="Choose from NDVI, EVI"):
        spectral_index("NDXI", LEAF)
