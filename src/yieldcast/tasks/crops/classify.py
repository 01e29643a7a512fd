"""Teaching a classifier at a point of the season, and asking it about fields."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.digest import digest
from yieldcast.core.journal import notify, track
from yieldcast.core.shelf import Shelf
from yieldcast.features.crop_curves import bands_present, crop_signals, ever_seen
from yieldcast.models import deep
from yieldcast.models.crop_discriminant import Discriminant
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.skill.splits import splits
from yieldcast.tasks.crops.imagery import FieldInSeason
from yieldcast.tasks.crops.lessons import Lessons, crop_settings, gather_lessons
from yieldcast.tasks.inputs import Inputs


class Classifier(Protocol):
    def fit(self, signals: NDArray, evidence: CropEvidence, groups: NDArray) -> Self: ...

    def probabilities(self, signals: NDArray) -> NDArray: ...


class Course:
    """What teaches for one season's fields: every season that has come as far, cut there."""

    def __init__(self, inputs: Inputs, lessons: Lessons, season: int) -> None:
        self.lessons, self.season, self._settings = lessons, season, crop_settings(inputs)
        self._seed, self._shelf = inputs.project.forecast.seed, inputs.store.cache("crops")
        self.evidence = lessons.evidence(self._settings.learn_from)
        self.matches = self._settings.match_areas
        imagery, seasons = lessons.imagery, lessons.units["season"]
        horizons = seasons.map({s: imagery.horizon(s) for s in seasons.unique()}).to_numpy()
        self.horizon = int(max(imagery.seen_to(season), horizons[self.evidence.teaches].min()))
        self.rows = np.flatnonzero(self.evidence.teaches & (horizons <= self.horizon))
        """The rows of the lessons that teach."""

    @cached_property
    def classifier(self) -> str:
        choice = self._settings.classifier
        if choice != "auto" or not self.evidence.take(self.rows).only_sets:
            return "discriminant" if choice == "auto" else choice
        if not deep.installed():
            notify("crop sets", f"the discriminant stands in for attention MIL. {deep.HOW}")
        return "mil" if deep.installed() else "discriminant"

    @cached_property
    def folds(self) -> tuple[str, NDArray[np.intp]]:
        return self.lessons.folds(self.rows, self.evidence, self._seed)

    @cached_property
    def held_out(self) -> NDArray[np.float64] | None:
        """For `rows`, the probabilities from classifiers that never saw their fold."""
        if len(set(self.folds[1])) < 2:
            return None
        return self._shelf.cached(digest(self._key, self.folds[1]), self._hold_out)

    def probabilities(
        self, wanted: Sequence[FieldInSeason], matched: bool = True
    ) -> NDArray[np.float64]:
        """A field that teaches is judged without its own farm's word, unless it is `matched`."""
        places = {_identity(pair): n for n, pair in enumerate(self.lessons.take(self.rows))}
        place = np.array([places.get(_identity(pair), UNKNOWN) for pair in wanted], np.intp)
        result = np.empty((len(wanted), len(self.lessons.crops)))
        taught = place != UNKNOWN
        if taught.any():
            judged = self._predict(self._curves) if self.held_out is None else self.held_out
            if matched and self.matches:
                judged = self.evidence.take(self.rows).posterior(np.log(judged.clip(1e-12)))
            result[taught] = judged[place[taught]]
        if not taught.all():
            others = [pair for pair, done in zip(wanted, taught, strict=True) if not done]
            result[~taught] = self._predict(self.lessons.imagery.curves(others, self.horizon))
        return result

    def attention(self) -> NDArray[np.float64] | None:
        """For `rows`, by crop, each field's weight in its farm's bag. Only MIL has it."""
        if self.classifier != "mil":
            return None
        return self._shelf.cached(
            digest(self._key, "attention"),
            lambda: self._model.attention(self._signals, self.evidence.bags[self.rows]),  # type: ignore[attr-defined]
        )

    def seen(self, wanted: Sequence[FieldInSeason]) -> NDArray[np.bool_]:
        return ever_seen(self.lessons.imagery.curves(wanted, self.horizon))

    @cached_property
    def _curves(self) -> NDArray[np.float32]:
        return self.lessons.imagery.curves(self.lessons.take(self.rows), self.horizon)

    @cached_property
    def _signals(self) -> NDArray[np.float32]:
        return crop_signals(self._curves, self._bands)

    @cached_property
    def _bands(self) -> NDArray[np.bool_]:
        return bands_present(self._curves)

    @cached_property
    def _key(self) -> str:
        taught = self.evidence.take(self.rows)
        facts = (taught.labels, taught.bags, taught.areas, taught.declared, self._groups(self.rows))
        return digest(self.classifier, self._seed, self._curves, *facts)

    @cached_property
    def _model(self) -> Classifier:
        (model,) = [self._fit(rows) for rows in track([slice(None)], "Learning the crops")]
        return model

    def _predict(self, curves: NDArray) -> NDArray[np.float64]:
        return self._shelf.cached(
            digest(self._key, curves),
            lambda: self._model.probabilities(crop_signals(curves, self._bands)),
        )

    def _hold_out(self) -> NDArray[np.float64]:
        result = np.empty((len(self.rows), len(self.lessons.crops)))
        for train, test in track(list(splits(self.folds[1])), "Testing on held-out farms"):
            result[test] = self._fit(train).probabilities(self._signals[test])
        return result

    def _fit(self, among: NDArray | slice) -> Classifier:
        rows = self.rows[among]
        model: Classifier = Discriminant(self._seed)
        if self.classifier == "mil":
            model = _attention_mil(self._seed, self._shelf, digest(self._key, rows))
        return model.fit(self._signals[among], self.evidence.take(rows), self._groups(rows))

    def _groups(self, rows: NDArray) -> NDArray:
        """A season that does not teach is calibrated on other seasons held out whole."""
        seasons = self.lessons.units["season"].to_numpy()[rows]
        is_new = self.season not in seasons and len(set(seasons)) > 1
        return seasons if is_new else self.lessons.groups(rows)[1]


def crop_probabilities(inputs: Inputs, wanted: Sequence[FieldInSeason]) -> pd.DataFrame | None:
    """Calibrated probabilities: a row for each of `wanted`, and a column for each crop.

    They rest on the scenes up to the as-of date, and a field never seen gets the crops' usual
    shares. None, with a notice, where nothing can teach.
    """
    lessons = gather_lessons(inputs)
    if lessons is None or not lessons.evidence(crop_settings(inputs).learn_from).teaches.any():
        notify(
            "crops",
            "they cannot be recognised without imagery of fields whose crop, or whose farm's "
            "declaration, is known.",
        )
        return None
    if len(lessons.crops) == 1:
        notify(
            "crops", f"{lessons.crops[0]} is the only one known, so every field is taken for it."
        )
    result = np.empty((len(wanted), len(lessons.crops)))
    for season in {season for _, season in wanted}:
        rows = [n for n, pair in enumerate(wanted) if pair[1] == season]
        result[rows] = Course(inputs, lessons, season).probabilities([wanted[n] for n in rows])
    return pd.DataFrame(result, columns=lessons.crops)


def _attention_mil(seed: int, shelf: Shelf, key: str) -> Classifier:
    from yieldcast.models.networks.mil import AttentionMIL  # Loads PyTorch.
    from yieldcast.models.networks.training import Checkpoint

    model = AttentionMIL(seed)
    model.checkpoint = Checkpoint(shelf, key)
    return model


def _identity(pair: FieldInSeason) -> tuple[str, str, int]:
    return pair[0].name, pair[0].ground, pair[1]
