"""Why a record is removed, and what each reason means in plain words."""

from yieldcast.core.flags import Explained


class Reason(Explained):
    NO_POSITION = ("no position", "The record has no usable position.")
    NO_YIELD = ("no yield", "The monitor logged no yield here.")
    DUPLICATE = ("duplicate", "The same record came in another file.")
    STRAY = ("stray position", "The position jumped off the combine's path, or is far from others.")
    HEADER_UP = ("header up", "The header was raised, so nothing was being cut.")
    FLOW_DELAY = ("flow delay", "Logging stopped before the grain cut here reached the sensor.")
    LIMITS = ("limits", "The yield is next to nothing, or more than this crop can give.")
    NARROW_SWATH = ("narrow swath", "Half of the header or less was in the crop.")
    SPEED = ("speed", "The combine was crawling or racing, which distorts yield per area.")
    JOLT = ("speed change", "The speed changed abruptly, and the flow of grain lags behind it.")
    PASS_START = ("start of pass", "The combine was still filling with grain.")
    PASS_END = ("end of pass", "The combine was running empty.")
    OVERLAP = ("overlap", "Part of the header ran over ground that was already cut.")
    FIELD_OUTLIER = (
        "field outlier",
        "The yield is more than one interquartile range from the field's median.",
    )
    NEIGHBOURS = ("neighbours", "The yield is far from that of the records around it.")


REMOVED = ("", *(reason.value for reason in Reason))
"""Every value of the column `removed`, in the order of their codes. Empty means kept."""
