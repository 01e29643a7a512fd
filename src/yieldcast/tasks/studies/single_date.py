"""The single-date study: one scene, six learners, and SHAP values for the best of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from yieldcast.core.errors import InputError
from yieldcast.core.names import fold
from yieldcast.core.workers import each
from yieldcast.models.learner import BASE
from yieldcast.models.recipe import LEARNER, Recipe
from yieldcast.models.registry import make_learner
from yieldcast.models.resamplers import IqrRemoval, Smoter
from yieldcast.models.search import Grid, GridSearch, on_one_thread
from yieldcast.models.transformers import SpearmanPruner
from yieldcast.skill.bootstrap import bootstrap_scores
from yieldcast.skill.metrics import r2, scores
from yieldcast.skill.splits import FOLDS, Split, fold_numbers, splits
from yieldcast.tasks.studies import validation
from yieldcast.tasks.studies.grids import SINGLE_DATE_EFFORTS
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.samples import Samples, lacking, with_indices
from yieldcast.tasks.studies.validation import HELD_OUT, PUBLISHED, SPLITS, HoldOut, describe

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B8A", "B11", "B12")
INDICES = (
    *("NDVI", "EVI", "SR", "GDVI", "GNDVI", "NDWI", "GRVI"),
    *("MSAVI", "OSAVI", "SAVI", "SBI", "WI", "WDRVI"),
)
PUBLISHED_FEATURES = (
    *("B03", "B12", "EVI", "GRVI", "MSAVI", "NDVI", "NDWI"),
    *("OSAVI", "SAVI", "SBI", "SR", "WI", "WDRVI"),
)
_METRICS = ("mae", "mse", "rmse", "r2")
_EXPLAINED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class SingleDate:
    """Everything that the method found, before it is put into words."""

    samples: Samples
    """The rows that were studied, out of `available`."""
    available: int
    features: pd.DataFrame
    hold_out: HoldOut
    predictions: pd.DataFrame
    """`split, fold, learner, row, predicted, observed`."""
    scores_by_fold: pd.DataFrame
    scores: pd.DataFrame
    """By split and learner, the means over the folds, and `r2_pooled`."""
    settings: pd.DataFrame
    """`split, fold, learner, settings`: each search's winner."""
    grid_results: pd.DataFrame
    winner: str
    winners_r2: pd.Series
    """Held out and pooled: its `value`, and the `low` and `high` ends of its interval."""
    model: Recipe
    """The winner, fitted on all the rows."""
    contributions: pd.DataFrame
    notes: list[str]
    """How any learner sampled its rows."""
    skipped: list[str]


class _Trial(NamedTuple):
    """One search, and the folds that its winner then predicts."""

    learner: str
    split: str
    tuned_on: NDArray[np.intp]
    groups: NDArray[np.intp] | None
    inner_folds: int
    folds: dict[int, Split]


class _Outcome(NamedTuple):
    search: GridSearch
    predicted: list[NDArray]
    note: str


def single_date(samples: Samples, options: StudyOptions) -> SingleDate:
    effort = SINGLE_DATE_EFFORTS[options.search]
    samples, skipped = _one_crop_and_scene(samples, options)
    if shortfall := samples.shortfall():
        raise InputError(f"{samples.source}: for one crop and date, {shortfall}")
    available = len(samples)
    samples = samples.take(validation.at_most(np.arange(available), effort.rows, options.seed))
    features = with_indices(next(iter(samples.spectra.values())), BANDS, INDICES, "B8A")
    skipped += lacking(list(features), (*BANDS, *INDICES))
    steps = _steps(features, options)
    X = features[_published_features(features)] if options.published_features else features
    recipes = {
        name: Recipe(steps, make_learner(name, options.seed))
        for name in validation.chosen_learners(options.learners, list(effort.grids))
    }
    hold_out = validation.grouped_hold_out(samples.rows, options.hold_out, FOLDS, options.seed)
    trials = _trials(samples, list(recipes), hold_out, effort.folds, options.seed)
    work = partial(_run, recipes, effort.grids, X, samples.observed, options.seed)
    done = list(zip(trials, each(work, trials, "Tuning and testing"), strict=True))
    predictions = _predictions(samples, done)
    by_fold = _scores_by_fold(predictions)
    means = _mean_scores(by_fold, predictions)
    winner = means.loc[HELD_OUT, "r2_pooled"][list(recipes)].idxmax()
    published = {trial.learner: outcome for trial, outcome in done if trial.split == PUBLISHED}
    model = clone(recipes[winner]).set_params(**published[winner].search.best_params_)
    model.fit(X, samples.observed)
    explained = validation.at_most(np.arange(len(X)), _EXPLAINED_ROWS, options.seed)
    return SingleDate(
        samples=samples,
        available=available,
        features=features,
        hold_out=hold_out,
        predictions=predictions,
        scores_by_fold=by_fold,
        scores=means,
        settings=_settings(done),
        grid_results=_grid_results(published),
        winner=winner,
        winners_r2=_held_out_r2(samples, predictions, winner, options.seed),
        model=model,
        contributions=model.contributions(X.iloc[explained]).drop(columns=BASE),
        notes=[outcome.note for outcome in published.values() if outcome.note],
        skipped=skipped + validation.hold_out_caveat(samples.rows, hold_out),
    )


def _one_crop_and_scene(samples: Samples, options: StudyOptions) -> tuple[Samples, list[str]]:
    (_, samples), *others = samples.by_crop()
    skipped = []
    if others:
        names = ", ".join(crop or "unnamed" for crop, _ in others)
        skipped.append(f"Other crops ({names}): the study takes one. Choose it with --crop.")
    moments = {fold(moment): moment for moment in samples.spectra}
    # Without a choice: about grain fill if the days are known, and otherwise the latest.
    moment = min(reversed(moments.values()), key=lambda m: abs(m - 45) if isinstance(m, int) else 0)
    if options.scene:
        if fold(options.scene) not in moments:
            raise InputError(
                f"{samples.source} has no bands that end in {options.scene!r}. "
                f"Its endings: {', '.join(filter(None, moments)) or 'none'}."
            )
        moment = moments[fold(options.scene)]
    elif len(moments) > 1:
        skipped.append(f"Other dates: the study takes one, here {moment}. Choose it with --scene.")
    spectrum = samples.spectra[moment]
    chosen = replace(samples, spectra={moment: spectrum})
    return chosen.take(spectrum.notna().any(axis=1).to_numpy()), skipped


def _steps(features: pd.DataFrame, options: StudyOptions) -> list[Any]:
    names = {fold(name): name for name in (*BANDS, *INDICES, *features)}
    if unknown := [name for name in options.keep if fold(name) not in names]:
        raise InputError(f"--keep {unknown[0]!r}: choose from {', '.join(features)}.")
    keep = PUBLISHED_FEATURES if options.published_features else options.keep
    pruner = SpearmanPruner(keep=[names[fold(name)] for name in keep])
    return [IqrRemoval(), pruner, StandardScaler(), Smoter(seed=options.seed)]


def _published_features(features: pd.DataFrame) -> list[str]:
    if not (there := [name for name in PUBLISHED_FEATURES if name in features]):
        raise InputError("--published-features: the bands allow none of them.")
    return there


def _trials(
    samples: Samples, learners: list[str], hold_out: HoldOut, inner_folds: int, seed: int
) -> list[_Trial]:
    """As published, one search's own folds give the score. Held out, each fold has its search."""
    everything = np.arange(len(samples))
    shuffled = dict(enumerate(splits(fold_numbers(everything, FOLDS, seed)), start=1))
    trials = [_Trial(name, PUBLISHED, everything, None, FOLDS, shuffled) for name in learners]
    for number, split in enumerate(hold_out.folds, start=1):
        groups = validation.tuning_groups(samples.rows.iloc[split.train])
        trials += [
            _Trial(name, HELD_OUT, split.train, groups, inner_folds, {number: split})
            for name in learners
        ]
    return trials


def _run(
    recipes: dict[str, Recipe],
    grids: dict[str, Grid],
    X: pd.DataFrame,
    y: NDArray,
    seed: int,
    trial: _Trial,
) -> _Outcome:
    recipe = on_one_thread(recipes[trial.learner])
    grid = {LEARNER + name: values for name, values in grids.get(trial.learner, {}).items()}
    search = GridSearch(recipe, grid, trial.inner_folds, seed=seed, refit=False, threads=1)
    search.fit(X.iloc[trial.tuned_on], y[trial.tuned_on], trial.groups)
    recipe.set_params(**search.best_params_)
    folds = trial.folds.values()
    predicted = [recipe.fit(X.iloc[a], y[a]).predict(X.iloc[b]) for a, b in folds]
    return _Outcome(search, predicted, recipe.learner_.note_)


def _predictions(samples: Samples, done: list[tuple[_Trial, _Outcome]]) -> pd.DataFrame:
    found, baselines = {}, {}
    for trial, outcome in done:
        for (number, split), predicted in zip(trial.folds.items(), outcome.predicted, strict=True):
            found[trial.split, number, trial.learner] = pd.Series(predicted, split.test)
            for name, guessed in validation.baselines(samples.rows, split).items():
                baselines[trial.split, number, name] = pd.Series(guessed, split.test)
    joined = pd.concat(found | baselines, names=["split", "fold", "learner", "row"])
    table = joined.reset_index(name="predicted")
    return table.assign(observed=samples.observed[table["row"]])


def _scores_by_fold(predictions: pd.DataFrame) -> pd.DataFrame:
    keys = ["split", "learner", "fold"]
    folds = predictions.groupby(keys, sort=False)
    found = folds.apply(lambda own: pd.Series(scores(own["observed"], own["predicted"])))
    return found.assign(rows=folds.size())[["rows", *_METRICS]].reset_index()


def _mean_scores(by_fold: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    keys = ["split", "learner"]
    pooled = predictions.groupby(keys).apply(
        lambda own: r2(own["observed"].to_numpy(), own["predicted"].to_numpy())
    )
    means = by_fold.groupby(keys, sort=False)[list(_METRICS)].mean()
    return means.assign(r2_pooled=pooled).loc[list(SPLITS)]


def _held_out_r2(samples: Samples, predictions: pd.DataFrame, learner: str, seed: int) -> pd.Series:
    own = predictions.groupby(["split", "learner"]).get_group((HELD_OUT, learner))
    fields = validation.fields_of(samples.rows)[own["row"]]
    return bootstrap_scores(own["observed"], own["predicted"], fields, seed=seed).loc["r2"]


def _settings(done: list[tuple[_Trial, _Outcome]]) -> pd.DataFrame:
    rows = []
    for trial, outcome in done:
        number = "all" if trial.split == PUBLISHED else min(trial.folds)
        rows.append((trial.split, number, trial.learner, describe(outcome.search.best_params_)))
    return pd.DataFrame(rows, columns=["split", "fold", "learner", "settings"]).astype("str")


def _grid_results(outcomes: dict[str, _Outcome]) -> pd.DataFrame:
    tables = {learner: outcome.search.results_ for learner, outcome in outcomes.items()}
    joined = pd.concat(tables, names=["learner"]).reset_index("learner")
    joined = joined.assign(settings=joined["settings"].map(describe))
    return joined[["learner", "settings", "mse", "mse_sd"]].reset_index(drop=True)
