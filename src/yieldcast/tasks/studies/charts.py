"""What a study's figures show, as tables. `views.studies.figures` draws them.

Axes take their labels from the names of the columns.
"""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Chart:
    name: str
    """Names its files, and is unique in a study."""
    caption: str
    rows: pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class Plot(Chart):
    """`y` against `x`, with a colour for each value of `series` and axes for each of `panel`."""

    x: str
    y: str
    series: str | None = None
    panel: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Curves(Plot):
    interval: tuple[str, str] | None = None
    """The columns of the low and high bounds of `y`."""
    countdown: bool = False
    """`x` falls from left to right, as days before harvest do."""
    floor: float | None = None
    """The axis stops here, so that one very poor score does not flatten the rest."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Bars(Plot):
    stacked: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Agreement(Plot):
    """Predicted (`y`) against observed (`x`), about the line on which they are equal."""


@dataclass(frozen=True, eq=False, kw_only=True)
class HeatMap(Chart):
    """A matrix, labelled by its index and columns, and by their names if they have any."""

    scale: str
    correlation: bool = False
    """Values run from -1 to 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapSummary(Chart):
    """Mean |SHAP| bars beside a beeswarm. `rows` holds SHAP values, and `values` the features."""

    values: pd.DataFrame
    unit: str
