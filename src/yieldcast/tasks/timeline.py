"""The days on which to look back at how a forecast has moved."""

import datetime as dt

from yieldcast.features.canopy import STEPS
from yieldcast.tasks.forecast.result import Forecast

_MOST_DAYS = 6
_LEAST_GAP = dt.timedelta(days=5)


def earlier_days(forecast: Forecast) -> list[dt.date]:
    """The latest first. They are the calendar's own steps, whose models are trained already."""
    window = forecast.main_window
    if window is None or forecast.details.empty:
        return []
    days = (window.day_at(step) for step in reversed(STEPS))
    return [day for day in days if window.start < day <= forecast.as_of - _LEAST_GAP][:_MOST_DAYS]
