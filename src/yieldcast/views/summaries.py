"""A result in a few lines, for the terminal."""

import pandas as pd

from yieldcast.core.flags import Flag, split_flags
from yieldcast.core.units import yield_unit
from yieldcast.models.forecaster import Forecaster
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.tabular.forecasting import ADDED, TableForecast
from yieldcast.views.panels.measures import Measure, Measures
from yieldcast.views.panels.totals import crop_totals

_MOST_ROWS = 15
_YIELDS = {"yield_t_ha": "yield", "low_t_ha": "low", "high_t_ha": "high"}
_SIMULATED = "This data is simulated: its scores test the code, and say nothing of real accuracy."
_HELD_OUT = {"season": "seasons", "farm": "farms", "field": "fields", "random": "random rows"}


def forecast_text(result: Forecast | TableForecast, units: str = "t/ha") -> str:
    if isinstance(result, Forecast):
        measures = Measures(yield_unit(units))
        rows, sums = _in_units(result.fields, measures), _total_lines(result)
        measure = measures.for_crops(*result.fields["crop"].unique())
    else:
        roles = (result.model.columns or {}).values()
        named = [name for name in result.written if name in roles and name != result.target]
        rows, measure, sums = result.written[[*named, *ADDED]], Measure(""), []
    lines = [*[_SIMULATED] * result.model.simulated, *_table_lines(rows), *sums]
    if result.forecaster:
        lines.append(_skill_line(result.forecaster, measure))
    return "\n".join([*lines, f"Report: {result.folder / 'report.html'}"])


def evaluation_text(scores: pd.DataFrame) -> str:
    lines = [_SIMULATED] * bool(scores.get("simulated", pd.Series([False])).any())
    lines.append(f"Held out: {_HELD_OUT[scores['hold_out'].iloc[0]]}.")
    if scores["same_season"].any():
        lines.append("The same season stands on both sides, so its own error is left out.")
    when = ["date"] if "date" in scores else []
    for scale, rows in scores.groupby("scale", sort=False):
        table = rows[[*when, "learner", "r2", "rmse", "mae", "mape", "bias", "coverage"]]
        if when:  # The baseline sees nothing of the season, so one row says it all.
            repeats = (table["learner"] == "baseline") & table.duplicated("learner")
            table = table[~repeats]
        lines += [
            f"\n{scale.capitalize()}",
            table.to_string(index=False, float_format="{:.2f}".format),
        ]
    fields = scores[scores["scale"] == "field"].groupby("learner", sort=False)["mae"].last()
    ranking = ", ".join(f"{name} {error:.3g}" for name, error in fields.sort_values().items())
    at = " at the last date" * bool(when)
    return "\n".join(
        [
            *lines,
            f"\nMean error of a field{at}, best first: {ranking}.",
            "All of it is in evaluation.csv.",
        ]
    )


def _in_units(fields: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """The columns of forecast.csv. In another unit each row names its own, as bushels differ."""
    rows = fields.drop(columns="area_ha")
    if measures.units == "t/ha":
        return rows
    by_crop = {crop: measures.for_crops(crop) for crop in set(rows["crop"])}
    own = [by_crop[crop] for crop in rows["crop"]]
    for column in _YIELDS:
        rows[column] = [
            measure.text(value) for measure, value in zip(own, rows[column], strict=True)
        ]
    rows.insert(list(rows).index("production_t"), "unit", [measure.name for measure in own])
    return rows.rename(columns=_YIELDS)


def _table_lines(rows: pd.DataFrame) -> list[str]:
    """The first rows, less any empty column, and what their flags mean."""
    if rows.empty:
        return []
    first = rows.head(_MOST_ROWS)
    filled = first.loc[:, (first != "").any()]
    lines = [filled.to_string(index=False, float_format="{:.2f}".format, na_rep="-")]
    if len(rows) > len(first):
        lines.append(f"and {len(rows) - len(first):,} more, in forecast.csv")
    flags = dict.fromkeys(flag for cell in first["flags"] for flag in split_flags(cell))
    return [*lines, *(f"{flag}: {flag.meaning}" for flag in flags)]


def _total_lines(forecast: Forecast) -> list[str]:
    crops = crop_totals(forecast).head(_MOST_ROWS)
    return [
        f"In all, {row.crop or 'unknown crop'} {row.season}: {row.total_t:,.0f} t "
        f"({forecast.model.interval:.0%} range {row.low_t:,.0f} to {row.high_t:,.0f})"
        + ", leaving out what has no area or no yield"
        * (Flag.INCOMPLETE in split_flags(row.flags))
        for row in crops[crops["forecast_t"] > 0].itertuples()
    ]


def _skill_line(forecaster: Forecaster, measure: Measure) -> str:
    skill = forecaster.skill
    model, baseline = (measure.of(skill.mean_errors[name]) for name in ("model", "baseline"))
    error = f"{_rounded(model)} {measure.name}".strip()
    return (
        f"With {_HELD_OUT[skill.hold_out]} held out, the mean error was "
        f"{error}, against {_rounded(baseline)} for the baseline."
    )


def _rounded(error: float) -> str:
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"
