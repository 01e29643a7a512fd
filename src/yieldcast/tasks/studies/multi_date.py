"""The multi-date study: a model for each crop at five moments of the season, with its skill."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.workers import each
from yieldcast.imagery.series import BANDS, Series
from yieldcast.models.learner import BASE, Learner
from yieldcast.models.registry import make_learner
from yieldcast.models.search import HalvingSearch, on_one_thread
from yieldcast.skill.bootstrap import bootstrap_scores
from yieldcast.skill.splits import Split
from yieldcast.tasks.studies import validation
from yieldcast.tasks.studies.grids import MULTI_DATE_EFFORTS, PUBLISHED_GRIDS
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.project_samples import scenes_before_harvest
from yieldcast.tasks.studies.samples import FEWEST_ROWS, Moment, Samples, lacking, with_indices
from yieldcast.tasks.studies.scenes import ClearScenes, as_pixels
from yieldcast.tasks.studies.validation import HELD_OUT, PUBLISHED, HoldOut, describe

INDICES = ("NDVI", "NDRE", "RVI", "EVI")
MODEL_DAYS = (80, 50, 35, 15, 5)
"""Days before harvest. Each has a model, which also sees the earlier ones."""
GROUPS = {
    "visible": ("B02", "B03", "B04"),
    "red edge": ("B05", "B06", "B07"),
    "near infrared": ("B08", "B8A"),
    "shortwave": ("B11", "B12"),
    "indices": INDICES,
}
METRICS = ("r2", "mae", "mape", "rmse")
_TEST_SHARE = 0.2
_EXPLAINED_ROWS = 100


@dataclass(frozen=True, eq=False)
class CropModels:
    """What the method found for one crop."""

    crop: str
    samples: Samples
    features: pd.DataFrame
    """Columns by moment, then by band or index."""
    correlations: pd.DataFrame
    """`season, moment, signal, r`: Pearson's, with yield."""
    hold_out: HoldOut
    predictions: pd.DataFrame
    """`split, learner, moment, row, predicted`."""
    scores: pd.DataFrame
    """`split, learner, moment, metric, value, low, high`."""
    importance: pd.DataFrame
    """`learner, moment, seen, signal, share`: `seen` is the feature's own moment."""
    tuning: pd.DataFrame
    """`learner, fit, round, settings, rows, rmse, best`."""


class MultiDate(NamedTuple):
    samples: Samples
    crops: list[CropModels]
    skipped: list[str]


class _Fit(NamedTuple):
    """One search, and the models for every moment that follow from it."""

    name: str
    train: NDArray[np.intp]
    groups: NDArray[np.intp] | None
    tests: dict[str, NDArray[np.intp]]


class _Outcome(NamedTuple):
    search: HalvingSearch
    predicted: dict[tuple[str, Moment], pd.Series]
    importance: dict[Moment, pd.Series]
    note: str = ""


def multi_date_features(
    series: Series, field: Field, harvest: dt.date, dbh: int = 5
) -> pd.DataFrame:
    """What the model at `dbh` days before harvest sees, for each pixel of `field.inside`.

    The columns are named like B04_80. Fit yield in kg/ha to them, on the pixels whose
    `field.edge_m` is 10 or more, with a learner set as in `grids.PUBLISHED_BEST`.
    """
    scenes, layout = ClearScenes(series, field), as_pixels(field.inside)
    days = scenes_before_harvest(scenes, harvest)
    known = (day for day in MODEL_DAYS if day >= dbh)
    return _flat(_features({day: scenes.spectrum(days[day], layout) for day in known}))


def multi_date(samples: Samples, options: StudyOptions) -> MultiDate:
    crops, skipped = [], []
    for crop, own in samples.by_crop():
        if shortfall := own.shortfall():
            skipped.append(f"{crop or 'No crop named'}: {shortfall}")
            continue
        try:
            hold_out = _hold_out(own, options)
        except InputError as error:
            skipped.append(f"{crop}: {error}" if crop else str(error))
            continue
        crops.append(_crop_models(crop, own, hold_out, options))
        skipped += validation.hold_out_caveat(own.rows, hold_out)
    if not crops:
        raise InputError(f"{samples.source}: no crop can be studied. {' '.join(skipped)}")
    skipped += lacking(list(crops[0].features.columns.unique(1)), (*BANDS, *INDICES))
    if len(samples.spectra) == 1:
        skipped.append("Skill through the season: the table has one date. Name others as B04_80.")
    if samples.kg_ha is None:
        skipped.append(
            "Fitting in kg/ha: the target's header names no unit, so it is fitted as it is. "
            "XGBoost's published gamma and alpha assume kg/ha."
        )
    return MultiDate(samples, crops, list(dict.fromkeys(skipped)))


def _features(spectra: Mapping[Moment, pd.DataFrame]) -> pd.DataFrame:
    tables = {at: with_indices(s, BANDS, INDICES, "B08") for at, s in spectra.items()}
    return pd.concat(tables, axis=1)


def _flat(features: pd.DataFrame) -> pd.DataFrame:
    return features.set_axis([f"{signal}_{at}" for at, signal in features.columns], axis=1)


def _modelled(features: pd.DataFrame) -> pd.DataFrame:
    """The published five moments where there are any, else all; less those never seen."""
    moments = [at for at in features.columns.unique(0) if features[at].notna().any(axis=None)]
    published = [at for at in moments if at in MODEL_DAYS]
    return features[published if len(published) > 2 else moments]


def _correlations(features: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    found = {}
    for season, own in features.astype(float).groupby(rows["season"]):
        with np.errstate(divide="ignore", invalid="ignore"):
            r = own.loc[:, own.nunique() > 1].corrwith(rows["observed"])
        found[season] = r.reindex(own.columns)
    return pd.concat(found, names=["season", "moment", "signal"]).reset_index(name="r")


def _hold_out(samples: Samples, options: StudyOptions) -> HoldOut:
    """The last season, as published; with only one season, farms or fields in turn."""
    seasons = samples.rows["season"].to_numpy()
    last = seasons == seasons.max()
    if options.hold_out in (None, "season") and (~last).sum() >= FEWEST_ROWS:
        split = Split(np.flatnonzero(~last), np.flatnonzero(last))
        return HoldOut([split], f"the last season, {seasons.max()}, held out")
    folds = MULTI_DATE_EFFORTS[options.search].folds
    return validation.grouped_hold_out(samples.rows, options.hold_out, folds, options.seed)


def _fits(samples: Samples, hold_out: HoldOut, options: StudyOptions) -> Iterator[_Fit]:
    most, seed = MULTI_DATE_EFFORTS[options.search].rows, options.seed
    last_season = len(hold_out.folds) == 1
    earlier = hold_out.folds[0].train if last_season else np.arange(len(samples))
    shuffled = np.random.default_rng(seed).permutation(earlier)
    test, train = np.split(shuffled, [round(_TEST_SHARE * len(earlier))])
    tests = {PUBLISHED: np.sort(test)} | ({HELD_OUT: hold_out.folds[0].test} if last_season else {})
    yield _Fit(PUBLISHED, np.sort(train[:most]), None, tests)
    for number, split in enumerate([] if last_season else hold_out.folds, start=1):
        train = validation.at_most(split.train, most, seed)
        groups = validation.tuning_groups(samples.rows.iloc[train])
        yield _Fit(f"held-out fold {number}", train, groups, {HELD_OUT: split.test})


def _crop_models(
    crop: str, samples: Samples, hold_out: HoldOut, options: StudyOptions
) -> CropModels:
    features, fits = _features(samples.spectra), list(_fits(samples, hold_out, options))
    modelled, scale = _modelled(features), samples.kg_ha or 1
    learners = validation.chosen_learners(options.learners, list(PUBLISHED_GRIDS))
    tasks = [(learner, fit) for learner in learners for fit in fits]
    work = partial(_run, modelled, samples.observed * scale, options)
    outcomes = each(work, tasks, f"Tuning and testing {crop}".strip())
    predicted, tuning = [], {}
    importance: dict[tuple[str, Moment], pd.Series] = {}
    for (learner, fit), outcome in zip(tasks, outcomes, strict=True):
        own = {(s, learner, at): values / scale for (s, at), values in outcome.predicted.items()}
        predicted.append(pd.concat(own))
        importance |= {(learner, at): shares for at, shares in outcome.importance.items()}
        tuning[learner, fit.name] = _tuning(outcome.search, scale)
        if outcome.note and fit.name == PUBLISHED:
            notify(crop or samples.source, outcome.note)
    predicted += [_baselines(samples, fit, list(modelled.columns.unique(0))) for fit in fits]
    predictions = pd.concat(predicted).rename_axis(["split", "learner", "moment", "row"])
    predictions = predictions.reset_index(name="predicted")
    return CropModels(
        crop,
        samples,
        features,
        _correlations(features, samples.rows),
        hold_out,
        predictions,
        _scores(samples, predictions, options.seed),
        pd.concat(importance, names=["learner", "moment", "seen", "signal"]).reset_index(
            name="share"
        ),
        pd.concat(tuning, names=["learner", "fit"]).reset_index(["learner", "fit"]),
    )


def _run(
    features: pd.DataFrame, y: NDArray, options: StudyOptions, task: tuple[str, _Fit]
) -> _Outcome:
    """Tune once, on every moment, as the method does for each crop; then fit at each moment."""
    (name, fit), effort = task, MULTI_DATE_EFFORTS[options.search]
    learner = on_one_thread(make_learner(name, options.seed))
    grid = effort.grids.get(name, {})
    search = HalvingSearch(learner, grid, 3, effort.sample, options.seed, refit=False, threads=1)
    search.fit(_flat(features).iloc[fit.train], y[fit.train], fit.groups)
    learner.set_params(**search.best_params_)
    outcome, moments = _Outcome(search, {}, {}), list(features.columns.unique(0))
    for count, moment in enumerate(moments, start=1):
        known = features[moments[:count]]
        X = _flat(known)
        learner.fit(X.iloc[fit.train], y[fit.train])
        for split, rows in fit.tests.items():
            outcome.predicted[split, moment] = pd.Series(learner.predict(X.iloc[rows]), rows)
        if fit.name == PUBLISHED:
            shares = _importances(learner, X.iloc[fit.train], options.seed)
            outcome.importance[moment] = pd.Series(shares, known.columns)
    return outcome._replace(note=learner.note_)


def _importances(learner: Learner, X: pd.DataFrame, seed: int) -> NDArray:
    """The trees' own, as published. A learner with no trees gives its shares of mean |SHAP|."""
    if hasattr(learner, "importances"):
        return learner.importances()
    rows = validation.at_most(np.arange(len(X)), _EXPLAINED_ROWS, seed)
    sizes = learner.contributions(X.iloc[rows]).drop(columns=BASE).abs().mean().to_numpy()
    return sizes / (sizes.sum() or 1)


def _baselines(samples: Samples, fit: _Fit, moments: list[Moment]) -> pd.Series:
    return pd.concat(
        {
            (split, name, moment): pd.Series(guessed, rows)
            for split, rows in fit.tests.items()
            for name, guessed in validation.baselines(samples.rows, Split(fit.train, rows)).items()
            for moment in moments
        }
    )


def _tuning(search: HalvingSearch, scale: float) -> pd.DataFrame:
    results = search.results_
    final = results["round"] == results["round"].max()
    return results[["round", "rows"]].assign(
        settings=results["settings"].map(describe),
        rmse=np.sqrt(results["mse"]) / scale,
        best=final & results["settings"].map(search.best_params_.__eq__),
    )


def _scores(samples: Samples, predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The published intervals resample rows. The held-out ones resample whole fields."""
    fields, keys, found = validation.fields_of(samples.rows), ["split", "learner", "moment"], {}
    for key, own in predictions.groupby(keys, sort=False):
        groups = fields[own["row"]] if key[0] == HELD_OUT else None
        scores = bootstrap_scores(samples.observed[own["row"]], own["predicted"], groups, seed=seed)
        found[key] = scores.loc[list(METRICS)]
    return pd.concat(found, names=[*keys, "metric"]).reset_index()
