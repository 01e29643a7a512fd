"""What each feature is about, in the words that explanations use."""

import functools
from typing import NamedTuple

from yieldcast.features.canopy import EDGE_FEATURES
from yieldcast.features.weather import Words


class Signal(NamedTuple):
    topic: str
    spectrum: str
    words: Words


_COVER = Words("canopy", "thicker", "thinner")
_GREEN = Words("canopy", "greener", "paler")
SIGNAL_FACTS = {
    "NDVI": Signal("canopy cover", "near infrared", _COVER),
    "EVI": Signal("canopy cover", "near infrared", _COVER),
    "GNDVI": Signal("canopy greenness", "near infrared", _GREEN),
    "GRVI": Signal("canopy greenness", "visible", _GREEN),
    "NDRE": Signal("canopy greenness", "red edge", _GREEN),
    "NDRE2": Signal("canopy greenness", "red edge", _GREEN),
    "SIWSI": Signal("canopy water", "shortwave", Words("canopy", "moister", "drier")),
}
TOPICS = ("canopy cover", "canopy greenness", "canopy water", "field edge", "past yields", "soil")
"""What can move a pixel within its field."""


def signal_of(feature: str) -> tuple[Signal, str] | None:
    """For an imagery feature, its signal and the WHEN of its name."""
    name, _, when = feature.partition("@")
    signal = SIGNAL_FACTS.get(name.rstrip("~"))
    return (signal, when) if signal and when else None


@functools.cache
def topic_of(feature: str) -> str:
    """The one of TOPICS that a pattern feature belongs to."""
    if dated := signal_of(feature):
        return dated[0].topic
    if feature in EDGE_FEATURES:
        return "field edge"
    return "past yields" if feature == "history" else "soil"
