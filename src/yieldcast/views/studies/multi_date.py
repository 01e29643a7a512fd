"""The multi-date study's findings as a report, step by step."""

from collections.abc import Callable

import pandas as pd

from yieldcast.core.names import fold
from yieldcast.imagery.series import BANDS
from yieldcast.tasks.studies.charts import Agreement, Bars, Chart, Curves
from yieldcast.tasks.studies.grids import MULTI_DATE_EFFORTS
from yieldcast.tasks.studies.multi_date import GROUPS, CropModels, MultiDate
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.result import Section, Sheet, Study
from yieldcast.tasks.studies.validation import (
    BASELINES,
    HELD_OUT,
    PUBLISHED,
    SPLITS,
    fields_of,
)
from yieldcast.views.studies.describing import BASELINE_WORDS, in_words, statistics, verdict

_METRICS = {"r2": "R²", "mae": "MAE", "mape": "MAPE, %", "rmse": "RMSE"}
_GROUP_OF = {signal: group for group, signals in GROUPS.items() for signal in signals}
_FEW_FIELDS = 10


def multi_date_report(found: MultiDate, options: StudyOptions) -> Study:
    sections = [
        Section("1 and 2. Yields and scenes", [*found.samples.story, *_sizes(found)]),
        _description(found),
        _tuning(found, options),
        _skill(found),
        _through_the_season(found),
    ]
    summary = [sentence for crop in found.crops for sentence in _summary(crop)]
    return Study("Multi-date study", summary, sections, found.skipped)


def _summary(crop: CropModels) -> list[str]:
    last = crop.scores["moment"].iloc[-1]
    r2 = crop.scores[(crop.scores["metric"] == "r2") & (crop.scores["moment"] == last)]
    published, held = (r2[r2["split"] == split].set_index("learner") for split in SPLITS)
    best = held["value"].drop(list(BASELINES)).fillna(-1e9).idxmax()
    when = "With every date" if isinstance(last, str) else f"At {last} days before harvest"
    baseline = held.loc[list(BASELINES), "value"].max()
    said = verdict(
        best, published.loc[best, "value"], held.loc[best], baseline, crop.hold_out.words
    )
    return [f"Studied: {in_words(crop.samples)}.", f"{when}, {said}"]


def _gathered(found: MultiDate, table: Callable[[CropModels], pd.DataFrame]) -> pd.DataFrame:
    """Every crop's table in one."""
    joined = pd.concat({crop.crop: table(crop) for crop in found.crops}, names=["crop"])
    return _moment_named(joined, found).reset_index("crop").reset_index(drop=True)


def _moment_named(table: pd.DataFrame, found: MultiDate) -> pd.DataFrame:
    return table.rename(columns={"moment": "dbh" if _counts_down(found) else "date"})


def _counts_down(found: MultiDate) -> bool:
    return all(isinstance(moment, int) for moment in found.samples.spectra)


def _time_axis(found: MultiDate) -> str:
    return "Days before harvest" if _counts_down(found) else "Date"


def _file(name: str, crop: CropModels) -> str:
    return f"{name}-{fold(crop.crop)}" if crop.crop else name


def _caption(text: str, crop: CropModels) -> str:
    return f"{crop.crop.capitalize()}: {text}" if crop.crop else text[0].upper() + text[1:]


def _sizes(found: MultiDate) -> list[str | Sheet]:
    def by_season(crop: CropModels) -> pd.DataFrame:
        rows = crop.samples.rows.assign(field=fields_of(crop.samples.rows))
        yields = statistics(rows.pivot(columns="season", values="observed"), "season")
        yields.insert(1, "fields", rows.groupby("season")["field"].nunique().to_numpy())
        return yields.rename(columns={"count": "rows"})

    features = found.crops[0].features.columns.unique(1)
    return [
        f"The study has {in_words(found.samples)}. Each date gives {', '.join(features)}.",
        Sheet("yields", f"{found.samples.label('Yield')} by season.", _gathered(found, by_season)),
    ]


def _description(found: MultiDate) -> Section:
    axis, charts = _time_axis(found), []
    for crop in found.crops:
        table = crop.correlations
        bands = table[table["signal"].isin(BANDS)]
        rows = (bands if len(bands) else table).rename(columns={"moment": axis, "r": "Pearson's r"})
        charts.append(
            Curves(
                _file("correlation", crop),
                _caption("each band's correlation with yield, by season.", crop),
                rows,
                x=axis,
                y="Pearson's r",
                series="signal",
                panel="season" if rows["season"].any() else None,
                countdown=_counts_down(found),
            )
        )
    correlations = _gathered(found, lambda crop: crop.correlations)
    described = _gathered(found, lambda crop: statistics(crop.features, ["moment", "signal"]))
    return Section(
        "3. Statistics, and correlation with yield",
        [
            *charts,
            Sheet("correlations", "Pearson's r with yield.", correlations),
            Sheet("statistics", "Each band and index at each date.", described),
        ],
    )


def _tuning(found: MultiDate, options: StudyOptions) -> Section:
    effort, tuning = MULTI_DATE_EFFORTS[options.search], _gathered(found, lambda crop: crop.tuning)
    best = tuning.loc[tuning["best"], ["crop", "learner", "fit", "settings"]]
    moments = ", ".join(map(str, found.crops[0].scores["moment"].unique()))
    rows = f"at most {effort.rows:,} rows, drawn at random" if effort.rows else "every training row"
    trees = " and ".join(
        f"{max(grid['n_estimators']):,} trees for {name}" for name, grid in effort.grids.items()
    )
    return Section(
        "4 and 5. Models and their tuning",
        [
            f"Each crop has a model at each of these dates, which sees the earlier ones too: "
            f"{moments}. Its settings come from successive halving with three folds, on training "
            f"rows only and with every date{', in kg/ha' if found.samples.kg_ha else ''}.",
            f"This search ({options.search}) tries {effort.sample} random points of each published "
            f"grid, with up to {trees}. A model learns from {rows}.",
            Sheet(
                "best-settings",
                "The winners on the published split. The file has any held-out fold's too.",
                best,
                best[best["fit"] == PUBLISHED].drop(columns="fit"),
            ),
            Sheet("halving", "Every candidate in every round.", tuning),
        ],
    )


def _with_intervals(scores: pd.DataFrame) -> pd.DataFrame:
    """The two splits side by side. A baseline is the same at every date, so it has one row."""

    def cell(score: pd.Series) -> str:
        digits = 0 if abs(score["value"]) >= 100 else 1 if abs(score["value"]) >= 10 else 2
        value, low, high = (
            f"{score[key]:z.{digits}f}".replace("-", "\N{MINUS SIGN}")
            for key in ("value", "low", "high")
        )
        return f"{value}\n{low} to {high}" if pd.notna(score["low"]) else value

    baseline = scores["learner"].isin(BASELINES)
    scores = scores.assign(
        cell=scores.apply(cell, axis=1),
        date=scores["moment"].astype("str").mask(baseline, "any"),
        metric=scores["metric"].map(_METRICS),
    )
    cells = scores.groupby(["learner", "date", "split", "metric"], sort=False)["cell"].first()
    return cells.unstack(["split", "metric"], sort=False)[list(SPLITS)].reset_index()


def _skill(found: MultiDate) -> Section:
    parts: list[str | Sheet | Chart] = [
        "The published column is a random fifth of the rows outside any held-out season, with 95% "
        "intervals from 1,000 resamplings of its rows. Rows of one field are near copies, so both "
        "the score and its interval flatter. The held-out column resamples whole fields.",
        BASELINE_WORDS,
    ]
    for crop in found.crops:
        parts += [_scores(crop, found), _agreement(crop)]
    return Section("6. Skill", parts)


def _scores(crop: CropModels, found: MultiDate) -> Sheet:
    held = crop.predictions.loc[crop.predictions["split"] == HELD_OUT, "row"]
    caption = _caption(f"scores and 95% intervals, with {crop.hold_out.words}.", crop)
    caption += f" Errors are in {crop.samples.unit or 'the unit of the target'}."
    if len(set(fields_of(crop.samples.rows)[held])) < _FEW_FIELDS:
        caption += " So few fields are held out that their intervals are rough."
    shown = _with_intervals(crop.scores)
    shown = shown.rename(columns={"date": "DBH"}) if _counts_down(found) else shown
    return Sheet(_file("scores", crop), caption, _moment_named(crop.scores, found), shown)


def _agreement(crop: CropModels) -> Agreement:
    samples, every = crop.samples, crop.predictions
    last = every[every["moment"] == crop.scores["moment"].iloc[-1]]
    last = last[~last["learner"].isin(BASELINES)]
    last = last.sort_values(["learner", "split"], ascending=[True, False])
    x, y = samples.label("Observed yield"), samples.label("Predicted yield")
    dots = {
        "model": last["learner"] + ", " + last["split"],
        x: samples.observed[last["row"]],
        y: last["predicted"],
    }
    caption = _caption("predicted against observed, with every date.", crop)
    return Agreement(_file("predicted", crop), caption, pd.DataFrame(dots), x=x, y=y, panel="model")


def _by_group(crop: CropModels) -> pd.DataFrame:
    groups = crop.importance["signal"].map(_GROUP_OF).fillna("other")
    shares = crop.importance.assign(group=groups).groupby(
        ["learner", "moment", "group"], sort=False
    )
    return shares["share"].sum().reset_index()


def _through_the_season(found: MultiDate) -> Section:
    axis = _time_axis(found)
    parts: list[str | Sheet | Chart] = [
        "A feature's importance is its share of the training error that the trees' splits removed, "
        "in the models of the published split. It says what a model leans on, not what causes "
        "yield."
    ]
    for crop in found.crops:
        shares = _by_group(crop).rename(columns={"moment": axis})
        r2 = crop.scores[crop.scores["metric"] == "r2"]
        r2 = r2.assign(low=r2["low"].mask(r2["learner"].isin(BASELINES)))
        parts += [
            Bars(
                _file("importance", crop),
                _caption("importance by group of features, for the model at each date.", crop),
                shares.assign(**{"Importance (%)": 100 * shares["share"]}),
                x=axis,
                y="Importance (%)",
                series="group",
                panel="learner",
                stacked=True,
            ),
            Curves(
                _file("skill", crop),
                _caption("R² through the season, with 95% intervals. The axis stops at -1.", crop),
                r2.rename(columns={"moment": axis, "value": "R²"}),
                x=axis,
                y="R²",
                series="learner",
                panel="split",
                interval=("low", "high"),
                countdown=_counts_down(found),
                floor=-1,
            ),
        ]
    parts += [
        Sheet("importance-by-group", "Shares by group.", _gathered(found, _by_group)),
        Sheet("importance", "Shares by feature.", _gathered(found, lambda crop: crop.importance)),
    ]
    return Section("7. Importance and skill through the season", parts)
