"""How each simulated crop grows and looks. The values are plausible, not measured."""

from typing import NamedTuple


class Cultivar(NamedTuple):
    """Stages run from 0 at sowing to 1 at ripeness, in degree days."""

    potential_t_ha: float
    """The yield on average ground with all the water it wants."""
    sown_after_days: int
    """Counted from the start of the crop's season."""
    peak_leaf_area: float
    closes: float
    """The stage at which half of the leaf area has grown."""
    flowers: float
    fades: float
    """The stage at which half of the leaves have died."""
    paleness: float
    """0 for dark green leaves, 1 for yellowish ones."""
    gloss: float
    """Extra near infrared from the build of the canopy."""
    ears: float
    """The share of the canopy that pale ears hide after flowering."""
    petals: float
    """The same for yellow petals, while it flowers."""


CULTIVARS = {
    "wheat": Cultivar(8.6, 18, 4.6, 0.37, 0.64, 0.85, 0.10, 0.0, 0.05, 0.0),
    "barley": Cultivar(7.4, 20, 4.2, 0.35, 0.60, 0.82, 0.32, 0.5, 0.15, 0.0),
    "oats": Cultivar(6.4, 20, 4.4, 0.38, 0.65, 0.87, 0.14, 0.2, 0.07, 0.0),
    "rye": Cultivar(7.2, 15, 3.9, 0.35, 0.57, 0.84, 0.16, -0.5, 0.16, 0.0),
    "lupin": Cultivar(3.5, 14, 3.6, 0.47, 0.62, 0.87, 0.22, 0.9, 0.0, 0.03),
    "peas": Cultivar(4.4, 24, 3.8, 0.45, 0.62, 0.86, 0.42, 1.0, 0.0, 0.03),
    "rapeseed": Cultivar(4.3, 12, 4.2, 0.30, 0.60, 0.88, 0.25, 0.9, 0.0, 0.35),
    "maize": Cultivar(12.0, 22, 4.8, 0.34, 0.55, 0.88, 0.08, 0.1, 0.03, 0.0),
    "soybean": Cultivar(4.0, 18, 5.0, 0.38, 0.55, 0.88, 0.15, 1.1, 0.0, 0.0),
}
