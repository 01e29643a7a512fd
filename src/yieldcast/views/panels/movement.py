"""How a forecast has moved through the season."""

import datetime as dt
from collections.abc import Mapping

import pandas as pd

from yieldcast.views.panels.charts import Axis, Chart, Trace, ordinals
from yieldcast.views.panels.colours import Key
from yieldcast.views.panels.measures import Measure

_MOST_LINES = 7


def movement_chart(
    lines: Mapping[str, pd.DataFrame], title: str, measure: Measure, shown: dt.date
) -> Chart | None:
    """Each line's table has the columns `day, middle, low, high`. None if none has two days."""
    known = {name: rows.dropna(subset="middle").sort_values("day") for name, rows in lines.items()}
    known = dict([(name, rows) for name, rows in known.items() if len(rows) > 1][:_MOST_LINES])
    if not known:
        return None
    bands, middles = [], []
    for name, colour in Key.of(sorted(known)).colours.items():
        days = ordinals(known[name]["day"])
        middle, low, high = (measure.of(known[name][part]) for part in ("middle", "low", "high"))
        bands.append(Trace("band", days, low, "", colour, high))
        middles.append(Trace("line", days, middle, name, colour))
    rows = pd.concat(known.values())
    return Chart(
        "The forecast and its range, as they stood on each date",
        Axis.over_days([*ordinals(rows["day"]), shown.toordinal()]),
        Axis.of_numbers(measure.of(rows[["low", "high"]]), title),
        [*bands, *middles[::-1]],
        {shown.toordinal(): "shown"},
    )
