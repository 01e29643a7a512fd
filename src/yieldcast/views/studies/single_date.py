"""The single-date study's findings as a report, step by step."""

import numpy as np
import pandas as pd

from yieldcast.tasks.studies.charts import Agreement, Bars, HeatMap, ShapSummary
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.result import Section, Sheet, Study
from yieldcast.tasks.studies.single_date import SingleDate
from yieldcast.tasks.studies.validation import (
    BASELINES,
    HELD_OUT,
    PUBLISHED,
    SPLITS,
)
from yieldcast.views.beeswarm import mean_shap
from yieldcast.views.studies.describing import BASELINE_WORDS, in_words, statistics, verdict

_METRICS = {"mae": "MAE", "mse": "MSE", "rmse": "RMSE", "r2": "R²", "r2_pooled": "pooled R²"}


def single_date_report(found: SingleDate, options: StudyOptions) -> Study:
    sections = [
        _scene(found),
        _outliers(found),
        _pruning(found, options),
        _scaling(found),
        _smoter(found),
        _tuning(found, options),
        _skill(found),
        _shap(found),
    ]
    return Study("Single-date study", _summary(found), sections, found.skipped)


def _summary(found: SingleDate) -> list[str]:
    samples, winner, pooled = found.samples, found.winner, found.scores["r2_pooled"]
    baseline = pooled[HELD_OUT][list(BASELINES)].max()
    said = verdict(
        winner, pooled[PUBLISHED, winner], found.winners_r2, baseline, found.hold_out.words
    )
    leaders = mean_shap(found.contributions).index[:3]
    return [
        f"Studied: {in_words(samples)}.",
        f"As the best learner, {said}",
        f"It leans most on {', '.join(leaders)}.",
    ]


def _scene(found: SingleDate) -> Section:
    samples, parts = found.samples, [f"The study has {in_words(found.samples)}."]
    if len(samples) < found.available:
        parts.append(
            f"They were drawn at random from {found.available:,}; a longer --search takes more."
        )
    if "B8A" in found.features:
        parts.append("The indices take B8A as their near infrared.")
    table = found.features.assign(**{samples.label("yield"): samples.observed})
    return Section(
        "1. The scene and its indices",
        [
            " ".join(parts),
            *samples.story,
            Sheet("statistics", "Each feature, and the yield.", statistics(table)),
        ],
    )


def _outliers(found: SingleDate) -> Section:
    removal = found.model.steps_[0]
    table = removal.fences_.assign(rows_beyond=removal.outliers_.sum().to_numpy())
    return Section(
        "2. Outliers",
        [
            "Steps 2 to 5 are fitted afresh on the training rows of every fold, the folds of each "
            "search included. No test row is dropped or made up. The tables of these four steps "
            "show the final fit, on all the rows.",
            f"{(~removal.kept_).sum():,} of {len(removal.kept_):,} rows lie more than 1.5 "
            "interquartile ranges beyond a quartile of the yield or of some feature, and go.",
            Sheet(
                "outliers",
                "Each variable's fences. A row may lie beyond several.",
                table.rename(index={"target": "yield"}).reset_index(names="variable"),
            ),
        ],
    )


def _pruning(found: SingleDate, options: StudyOptions) -> Section:
    pruner = found.model.steps_[1]
    rule = (
        "The published list of features is taken as it stands, with no pruning."
        if options.published_features
        else f"Of each pair with Spearman's |rho| over {pruner.threshold}, one stays: an index "
        "before a band, else the one better correlated with yield."
        + (f" {' and '.join(pruner.keep)} stay in any case." if pruner.keep else "")
    )
    return Section(
        "3. Correlated features",
        [
            f"{rule} That leaves {', '.join(pruner.columns_)}.",
            HeatMap(
                "spearman",
                "Rank correlation between the features, once the outliers have gone.",
                pruner.correlations_,
                scale="Spearman's rho",
                correlation=True,
            ),
            Sheet(
                "pruning",
                "Each feature's fate.",
                pruner.decisions_.reset_index(names="feature"),
            ),
        ],
    )


def _scaling(found: SingleDate) -> Section:
    scaler = found.model.steps_[2]
    table = {"feature": scaler.get_feature_names_out(), "mean": scaler.mean_, "sd": scaler.scale_}
    return Section(
        "4. Z-scores",
        [
            "The features are centred and scaled. The yield keeps its unit.",
            Sheet("scaling", "What is taken from each, and what divides it.", pd.DataFrame(table)),
        ],
    )


def _smoter(found: SingleDate) -> Section:
    removal, *_, smoter = found.model.steps_
    real, label = found.samples.observed[removal.kept_], found.samples.label("Yield")
    edges = np.histogram_bin_edges(real, smoter.ranges)
    digits = int(np.clip(1 - np.floor(np.log10(edges[1] - edges[0]) + 0.5), 0, 6))
    middles = [f"{middle:.{digits}f}" for middle in (edges[1:] + edges[:-1]) / 2]
    kinds = {"real": real, "synthetic": real[smoter.parents_[:, 0]]}
    counts = pd.concat(
        pd.DataFrame({label: middles, "kind": kind, "Rows": np.histogram(values, edges)[0]})
        for kind, values in kinds.items()
    )
    return Section(
        "5. SMOTER",
        [
            f"{len(smoter.parents_):,} synthetic rows fill the rare ranges of yield. Each lies "
            "between two near neighbours, and its yield is their mean, weighted by inverse "
            "distance.",
            Bars(
                "smoter",
                "Training rows in each range of yield, named by its middle.",
                counts,
                x=label,
                y="Rows",
                series="kind",
                stacked=True,
            ),
        ],
    )


def _tuning(found: SingleDate, options: StudyOptions) -> Section:
    settings = found.settings
    return Section(
        "6. Learners and their tuning",
        [
            f"Each learner's settings come from a grid search ({options.search}) for the least "
            "mean squared error. As published, one search on five shuffled folds both picks the "
            "settings and gives the score. In the held-out column, every fold has a search of its "
            "own, which sees only that fold's training rows and keeps fields whole.",
            *found.notes,
            Sheet(
                "best-settings",
                "The published search's winners. The file has each held-out fold's too.",
                settings,
                settings.loc[settings["split"] == PUBLISHED, ["learner", "settings"]],
            ),
            Sheet("grid-search", "Every candidate of the published search.", found.grid_results),
        ],
    )


def _skill(found: SingleDate) -> Section:
    samples, predictions, means = found.samples, found.predictions, found.scores
    side_by_side = pd.concat({s: means.loc[s].rename(columns=_METRICS) for s in SPLITS}, axis=1)
    learners = predictions[~predictions["learner"].isin(BASELINES)]
    x, y = samples.label("Observed yield"), samples.label("Predicted yield")
    words = {PUBLISHED: "the published shuffled folds", HELD_OUT: found.hold_out.words}
    charts = []
    for split in SPLITS:
        own = learners[learners["split"] == split]
        titles = {name: f"{name}, R² {r:z.2f}" for name, r in means.loc[split, "r2_pooled"].items()}
        dots = {"learner": own["learner"].map(titles), x: own["observed"], y: own["predicted"]}
        caption = f"Predicted against observed, with {words[split]}. R² is pooled."
        name = f"predicted-{split.replace(' ', '-')}"
        charts.append(Agreement(name, caption, pd.DataFrame(dots), x=x, y=y, panel="learner"))
    wide = predictions.pivot(index=["split", "fold", "row"], columns="learner", values="predicted")
    listed = wide.reset_index().join(samples.rows, on="row")
    return Section(
        "7. Skill",
        [
            f"The published column has five shuffled folds. The other has {words[HELD_OUT]}. "
            "Scores are means over the folds. R² within one fold can be far below zero where its "
            "yields are alike, so R² over all the folds' predictions is given too, as pooled.",
            "The best learner is picked by this held-out score, which flatters it a little.",
            BASELINE_WORDS,
            Sheet(
                "scores",
                f"Errors are in {samples.unit or 'the unit of the target'}.",
                means.reset_index(),
                side_by_side.reset_index(),
            ),
            *charts,
            Sheet("scores-by-fold", "The same scores for each fold.", found.scores_by_fold),
            Sheet(
                "predictions",
                "Every out-of-fold prediction.",
                listed[["split", "fold", "row", *samples.rows, *means.loc[PUBLISHED].index]],
            ),
        ],
    )


def _shap(found: SingleDate) -> Section:
    values, samples = found.contributions, found.samples
    return Section(
        "8. What the best learner saw",
        [
            f"The learner with the least held-out error, {found.winner}, was fitted on all the "
            f"rows and explained on {len(values):,} real ones. SHAP values are exact for trees, "
            "and otherwise sampled. They say what the model leans on, not what causes yield, and "
            "mean little where it has no skill.",
            ShapSummary(
                "shap",
                "How far each feature moves a prediction on average, and for each row.",
                values,
                values=found.features.loc[values.index],
                unit=samples.unit,
            ),
            Sheet(
                "shap-importance",
                "Mean absolute SHAP values.",
                mean_shap(values).rename_axis("feature").reset_index(name="mean_abs_shap"),
            ),
        ],
    )
