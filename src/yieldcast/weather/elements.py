"""MET Norway's habits, which its service and the tables saved from it share."""

import pandas as pd

NO_RAIN = -1
RAIN_ELEMENT = "sum(precipitation_amount P1D)"
_OFFSETS = {
    "min(air_temperature P1D)": "PT18H",
    "max(air_temperature P1D)": "PT18H",
    RAIN_ELEMENT: "PT6H",
}


def usual_offset(element: str) -> str:
    """An element may come for several 24-hour periods of one day. This is the standard one."""
    return _OFFSETS.get(element, "PT0H")


def usual_rows(elements: pd.Series, offsets: pd.Series) -> pd.Series:
    """The rows of the standard period, and all rows of an element that lacks it."""
    usual = offsets == elements.map(usual_offset)
    return usual | ~usual.groupby(elements, dropna=False).transform("any")
