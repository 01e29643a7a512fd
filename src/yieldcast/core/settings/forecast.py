"""The [forecast] and [calendar] sections."""

import datetime as dt
from typing import Annotated

from pydantic import AfterValidator, Field

from yieldcast.core.settings.section import Section


def _month_day(text: str) -> str:
    try:
        return dt.datetime.strptime(f"2001-{text}", "%Y-%m-%d").strftime("%m-%d")
    except ValueError:
        raise ValueError(f'{text!r} is not a month and day, such as "10-31"') from None


MonthDay = Annotated[str, AfterValidator(_month_day)]


class SeasonSettings(Section):
    start: MonthDay
    end: MonthDay


class ForecastSettings(Section):
    learner: str = "default"
    interval: float = Field(default=0.9, ge=0.5, le=0.99)
    training_pixels: int = Field(default=40_000, ge=1000)
    """The memory budget: training samples this many pixels, spread over the field-seasons."""
    seed: int = Field(default=0, ge=0)
