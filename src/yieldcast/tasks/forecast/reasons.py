"""Explanations in plain words. They say what the model saw, which need not be the cause."""

import calendar
import datetime as dt
from collections import ChainMap, defaultdict
from typing import NamedTuple

import pandas as pd

from yieldcast.core.seasons import Window
from yieldcast.features.topics import signal_of
from yieldcast.features.weather import SOIL_WORDS, WEATHER_WORDS, Words
from yieldcast.models.learner import BASE

_MOST_REASONS = 4
_LEAST_SHARE = 0.005
_STEP_DAYS = 30
_HISTORY = Words("this ground's yield in earlier seasons", "higher", "lower")
_LABELS = {
    "neighbours": "harvests so far this season",
    "history": "earlier yields",
    "recent history": "the latest yields",
    "trend": "trend over the seasons",
}
_SUMMARIES = {"peak": "at its peak", "mean": "over the season so far"}


Effects = dict[str, float]
"""SHAP values by feature."""


class Reason(NamedTuple):
    text: str
    effect_t_ha: float


def reasons(inputs: pd.Series, shares: pd.Series, window: Window, as_of: dt.date) -> list[Reason]:
    """The few things that moved one field's forecast most, from its inputs and SHAP values."""
    effects, seen = shares.to_dict(), inputs.to_dict()
    least = _LEAST_SHARE * abs(effects.pop(BASE))
    found = []
    for story in _stories(effects, least):
        effect = sum(story.values())
        if abs(effect) >= least:
            leader = _leader(story, seen, effect)
            found.append(Reason(_sentence(leader, seen.get(leader), effect, window, as_of), effect))
    return sorted(found, key=lambda reason: -abs(reason.effect_t_ha))[:_MOST_REASONS]


def feature_label(feature: str, window: Window | None) -> str:
    """A feature's name for a figure, such as "NDRE, late May"."""
    if (dated := signal_of(feature)) and window:
        when = _SUMMARIES.get(dated[1]) or _part_of_month(window.day_at(int(dated[1])))
        return f"{feature.partition('@')[0]}, {when}"
    return (
        WEATHER_WORDS[feature].phrase if feature in WEATHER_WORDS else _LABELS.get(feature, feature)
    )


def _stories(effects: Effects, least: float) -> list[Effects]:
    """Features that tell one story are told together: the canopy by month, history as one.

    Months look much alike, so a model may set one against another. Then only their sum means
    anything.
    """
    months: dict[object, Effects] = defaultdict(dict)
    others: dict[str, Effects] = defaultdict(dict)
    for feature, effect in effects.items():
        if dated := signal_of(feature):
            months[int(dated[1]) // _STEP_DAYS if dated[1].isdigit() else None][feature] = effect
        else:
            subject = "history" if feature == "recent history" else feature.partition(" = ")[0]
            others[subject][feature] = effect
    canopy, sums = list(months.values()), [sum(month.values()) for month in months.values()]
    if canopy and min(sums) <= -least and max(sums) >= least:
        canopy = [dict(ChainMap(*canopy))]
    return [*canopy, *others.values()]


def _leader(story: Effects, seen: dict[str, float], effect: float) -> str:
    """The feature that speaks for a story: that of the signal which pulls hardest its way.

    Of the canopy's, a mean over the season comes first, and then one that points the story's way.
    """
    pulls: Effects = defaultdict(float)
    for feature, own in story.items():
        pulls[feature.partition("@")[0]] += own * effect

    def rank(feature: str) -> tuple[bool, bool, float, float]:
        signal, _, when = feature.partition("@")
        points_that_way = bool(when) and seen[feature] * effect > 0
        return when == "mean", points_that_way, pulls[signal], story[feature] * effect

    return max(story, key=rank)


def _sentence(
    feature: str, seen: float | None, effect: float, window: Window, as_of: dt.date
) -> str:
    side = "better" if effect > 0 else "worse"
    if feature == "neighbours":
        return f"fields already harvested this season did {side} than they looked"
    if feature == "trend":
        return f"yields have tended to get {side} over the seasons"
    words = _words(feature, window, as_of)
    if seen is None or pd.isna(seen):
        return f"{words.phrase} is not known"
    if " = " in feature:
        # A category that the field is not in goes unnamed: it may be another client's.
        return feature.replace(" = ", " is ") if seen > 0 else f"its {feature.partition(' = ')[0]}"
    return f"{words.phrase} was {words.more if seen > 0 else words.less} than usual"


def _words(feature: str, window: Window, as_of: dt.date) -> Words:
    if dated := signal_of(feature):
        signal, when = dated
        period = (
            _SUMMARIES.get(when) or f"in {_part_of_month(min(window.day_at(int(when)), as_of))}"
        )
        return signal.words._replace(phrase=f"{signal.words.phrase} {period}")
    if feature in WEATHER_WORDS:
        return WEATHER_WORDS[feature]
    return _HISTORY if feature.endswith("history") else SOIL_WORDS.get(feature, Words(feature))


def _part_of_month(day: dt.date) -> str:
    part = ("early ", "mid-", "late ")[min((day.day - 1) // 10, 2)]
    return part + calendar.month_name[day.month]
