"""A prescription's zones on a map."""

import numpy as np
import pandas as pd

from yieldcast.tasks.zones.prescription import Prescription
from yieldcast.views.panels.colours import Key, Ramp
from yieldcast.views.panels.overview import Layer, Overview, draw

MOST_ZONES = 5000


def zone_map(prescription: Prescription) -> Overview | None:
    """Coloured as yield is, from the poorest class to the best. None where there are too many."""
    zones, rates = pd.DataFrame(prescription.zones), prescription.rates
    if len(zones) > MOST_ZONES:
        return None
    unit = f" {prescription.unit.name}" if prescription.unit else ""
    ends = {0: " (poorest)", len(rates) - 1: " (best)"} if len(rates) > 1 else {}
    names = [f"Class {n + 1}{ends.get(n, '')}: {rate:g}{unit}" for n, rate in enumerate(rates)]
    colours = Ramp(-0.5, len(rates) - 0.5, "").css(np.arange(len(rates)))
    by_zone = zones["class"].map(lambda number: colours[number - 1]).tolist()
    layer = Layer("Rate", Key(dict(zip(names, colours, strict=True))), by_zone)
    rate = zones["rate"].map("{:g}".format)
    return draw(zones.assign(name=rate, tip=zones["field"] + ": " + rate + unit), {"yield": layer})
