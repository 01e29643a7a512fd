"""How far a forecast can be trusted: its held-out errors beside the baseline's, in plain words."""

import datetime as dt
from dataclasses import dataclass, replace

import pandas as pd

from yieldcast.models.forecaster import Forecaster, Skill
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.views.pages import counted, day, percent
from yieldcast.views.panels.charts import Axis, Chart, Trace, ordinals
from yieldcast.views.panels.colours import Key
from yieldcast.views.panels.measures import Measure, Measures
from yieldcast.views.style import MUTED, PALETTE

_MOST_DOTS = 600
_CLEAR_GAIN = 0.05
"""An error this share smaller than the baseline's counts as better."""
_CLEAR_SHORTFALL = 0.1
_BASELINE = "The baseline goes on past yields alone: the ground's own, or else the crop's mean."


@dataclass(frozen=True)
class Trust:
    verdict: str
    sentences: list[str]
    caveats: list[str]
    scores: pd.DataFrame
    measure: Measure
    agreement: Chart | None
    dots_left_out: int
    through_season: Chart | None = None


def forecast_trust(forecast: Forecast, measures: Measures) -> Trust | None:
    """None where nothing could be tested."""
    if forecast.forecaster is None:
        return None
    skill = forecast.forecaster.skill
    measure = measures.for_crops(*skill.units["crop"].unique())
    thing = "farm's crop" if (skill.units["field"] == "").all() else "field"
    trust = trust_of(forecast.forecaster, forecast.model.interval, measure, thing, forecast.farm)
    errors = _errors_by_date(forecast)
    if len(errors) < 2:
        return trust
    return replace(
        trust,
        sentences=[*trust.sentences, *_from_when(errors)],
        through_season=_season_chart(errors, forecast.as_of, measure),
    )


def trust_of(
    forecaster: Forecaster, interval: float, measure: Measure, thing: str, farm: str | None = None
) -> Trust:
    """`thing` is what has one yield. With `farm`, only that farm's are drawn."""
    skill = forecaster.skill
    whole = skill.scores[skill.scores["scale"] == "field"].set_index("forecast")
    model, baseline = whole.loc["model"], whole.loc["baseline"]
    tested = skill.units if farm is None else skill.units[skill.units["farm"] == farm]
    sentences = [
        _method(skill),
        f"The model missed a {thing} by {measure.error(model['mae'])} on average, and the baseline "
        f"by {measure.error(baseline['mae'])}. {_BASELINE}",
        f"The {percent(interval)} range held the real figure in {percent(model['coverage'])} of "
        f"{counted(int(model['count']), 'test')}.",
    ]
    return Trust(
        _verdict(model["mae"], baseline["mae"], measure),
        sentences,
        _caveats(forecaster, interval - model["coverage"]),
        skill.scores,
        measure,
        _agreement(tested, measure) if len(tested) else None,
        max(len(tested) - _MOST_DOTS, 0),
    )


def _verdict(error: float, baseline: float, measure: Measure) -> str:
    gain = 1 - error / baseline if baseline > 0 else 0
    start = f"Expect to be out by about {measure.error(error)}"
    if gain >= _CLEAR_GAIN:
        return f"{start}, which is {percent(gain)} less than by going on past yields alone."
    if gain > -_CLEAR_GAIN:
        return f"{start}. That is no better than going on past yields alone."
    return f"{start}. Going on past yields alone did better in tests."


def _method(skill: Skill) -> str:
    if skill.hold_out == "random":
        return "Rows were held out at random, and forecast by a model that had never seen them."
    return (
        f"Whole {skill.hold_out}s were held out, {skill.groups:,} in all. Each was forecast by a "
        "model that had never seen it, and compared with what was really harvested."
    )


def _caveats(forecaster: Forecaster, shortfall: float) -> list[str]:
    skill, caveats = forecaster.skill, []
    if shortfall > _CLEAR_SHORTFALL:
        caveats.append("In tests the range held less often than it should. Allow for a wider one.")
    if skill.hold_out == "random":
        caveats.append("A random split flatters a model if the rows are neighbours.")
    elif skill.same_season and skill.seasons:
        caveats.append(
            "The model was taught and tested in the same season, so these scores leave out how "
            "seasons differ. Expect larger errors in a new one."
        )
    return [*caveats, *sorted(forecaster.notes)]


def _errors_by_date(forecast: Forecast) -> pd.DataFrame:
    window, skill = forecast.main_window, forecast.skill
    assert window is not None
    whole = skill[skill["scale"] == "field"].pivot(index="horizon", columns="forecast")
    errors = whole["mae"].assign(coverage=whole["coverage"]["model"]).sort_index(ascending=False)
    return errors.assign(date=[window.day_at(int(horizon)) for horizon in errors.index])


def _from_when(errors: pd.DataFrame) -> list[str]:
    better = errors["model"] <= (1 - _CLEAR_GAIN) * errors["baseline"]
    stays_better = better[::-1].cummin()[::-1]
    if stays_better.all():
        return ["The model beat the baseline all through the season."]
    if stays_better.any():
        first = day(errors["date"][stays_better].iloc[0], year=False)
        return [f"From about {first} to harvest, the model beat the baseline at every date."]
    return [] if better.any() else ["At no date did the model clearly beat the baseline."]


def _season_chart(errors: pd.DataFrame, as_of: dt.date, measure: Measure) -> Chart:
    days, shown = ordinals(errors["date"]), measure.of(errors[["model", "baseline"]])
    x = Axis.over_days(days)
    return Chart(
        "Mean held-out error by date, for the model and the baseline",
        x,
        Axis.of_numbers(shown, f"Mean error, {measure.name}", from_zero=True),
        [
            Trace("dashed", days, shown["baseline"], "Baseline, from past yields", MUTED),
            Trace("line", days, shown["model"], "Model"),
        ],
        {as_of.toordinal(): "this forecast"} if x.low <= as_of.toordinal() <= x.high else {},
    )


def _agreement(tested: pd.DataFrame, measure: Measure) -> Chart:
    dots = tested.sample(min(len(tested), _MOST_DOTS), random_state=0)
    unit = f", {measure.name}" if measure.name else ""
    x = Axis.of_numbers(measure.of(dots[["observed", "predicted"]]), f"Observed{unit}")
    traces = [Trace("dashed", [x.low, x.high], [x.low, x.high], "Exactly right", MUTED)]
    key = Key.of_commonest(dots["crop"])
    for colour, crops in key.entries.items():
        own = dots[dots["crop"].map(key.colours) == colour]
        names = [
            " ".join([u.farm, u.field, f"{u.season:.0f}" if u.season > 0 else ""]).strip()
            for u in own.itertuples()
        ]
        observed, predicted = measure.of(own["observed"]), measure.of(own["predicted"])
        label = "other crops" if colour == PALETTE[-1] else crops
        traces.append(Trace("dots", observed, predicted, label, colour, names=names))
    return Chart("Predicted against observed", x, x._replace(title=f"Predicted{unit}"), traces)
