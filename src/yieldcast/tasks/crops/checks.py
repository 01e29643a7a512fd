"""Held-out judgements of fields, set against their labels and their farms' declarations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.journal import notify
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.skill.classes import class_scores, confusion, reliability
from yieldcast.skill.splits import splits
from yieldcast.tasks.crops.classify import Course
from yieldcast.tasks.crops.lessons import Lessons

_DISAGREEING_SHARE = 0.25
_SURE = 0.8


@dataclass(frozen=True, eq=False)
class CropSkill:
    """How a classifier did on fields that it never learned from."""

    held_out: str
    """Farm, field, declaration or given fold."""
    folds: int
    fields: int
    scores: pd.DataFrame
    """A row for the classifier, and one for always naming the training side's commonest crop."""
    confusion: pd.DataFrame | None
    """True crops by named crops. It needs labels, as do accuracy and macro-F1."""
    reliability: pd.DataFrame | None


def held_out_skill(course: Course) -> CropSkill | None:
    if course.held_out is None:
        notify("scores", "there is too little to hold any out, so the crop map is untested.")
        return None
    (kind, folds), crops = course.folds, course.lessons.crops
    stated = course.lessons.stated.take(course.rows)
    guesses = {"classifier": course.held_out, "commonest crop": _usual_shares(course, folds)}
    labelled = stated.labels != UNKNOWN
    truth, scores = stated.labels[labelled], {}
    for name, probabilities in guesses.items():
        by_labels = class_scores(truth, probabilities[labelled]) if len(truth) else {}
        scores[name] = by_labels | _agreement(stated, probabilities.argmax(axis=1))
    counts = confusion(truth, course.held_out[labelled].argmax(axis=1), len(crops))
    return CropSkill(
        held_out=kind,
        folds=len(set(folds)),
        fields=len(truth) or len(folds),
        scores=pd.DataFrame(scores).T,
        confusion=pd.DataFrame(counts, crops, crops) if len(truth) else None,
        reliability=reliability(truth, course.held_out[labelled]) if len(truth) else None,
    )


def disagreements(lessons: Lessons, probabilities: NDArray, seen: NDArray) -> pd.DataFrame:
    """Farms where a quarter of the land surely bears crops beyond what was declared of them.

    Only fields that the classifier is sure of count, so its own doubt accuses nobody.
    """
    stated = lessons.stated
    sure = seen & (np.nan_to_num(probabilities).max(axis=1) >= _SURE)
    named = np.nan_to_num(probabilities).argmax(axis=1)
    found = stated.bag_totals(np.eye(stated.crops)[named] * (stated.areas * sure)[:, None])
    allowed = np.where(stated.declared == 0, 0, stated.shares * stated.drawn_ha)
    # A farm may declare land that has no boundary here, so its own hectares are allowed too.
    excess = np.nan_to_num(found - np.maximum(allowed, stated.declared)).clip(0)
    shares = excess.sum(axis=1) / stated.drawn_ha[:, 0].clip(1e-9)
    rows, in_bag = [], lessons.units.groupby(stated.bags).indices
    for bag in np.flatnonzero(shares >= _DISAGREEING_SHARE):
        crop, members = excess[bag].argmax(), in_bag[bag]
        units = lessons.units.iloc[members[sure[members] & (named[members] == crop)]]
        hectares = (stated.declared[bag, crop], found[bag, crop])
        farm, season, fields = units["farm"].iloc[0], units["season"].iloc[0], units["field"]
        rows.append((farm, season, shares[bag], lessons.crops[crop], *hectares, "; ".join(fields)))
    columns = ["farm", "season", "share", "crop", "declared_ha", "seen_ha", "fields"]
    table = pd.DataFrame(rows, columns=columns)
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _usual_shares(course: Course, folds: NDArray) -> NDArray[np.float64]:
    """The crops' shares on each fold's training side, as the evidence alone gives them."""
    taught = course.evidence.take(course.rows)
    beliefs = taught.posterior(np.zeros((len(folds), taught.crops)))
    shares = np.empty_like(beliefs)
    for train, test in splits(folds):
        shares[test] = beliefs[train].mean(axis=0)
    return shares


def _agreement(stated: CropEvidence, named: NDArray) -> dict[str, float]:
    """Scores that need no labels: against declared areas, or failing those, declared crops."""
    bags = np.unique(stated.bags[stated.bags != UNKNOWN])
    found = stated.bag_totals(np.eye(stated.crops)[named] * stated.areas[:, None])[bags]
    declared = (stated.shares * stated.drawn_ha)[bags]
    known = np.isfinite(declared).all(axis=1)
    if known.any():
        return {"area_agreement": np.minimum(found, declared)[known].sum() / found[known].sum()}
    if not len(bags):
        return {}
    listed, present = stated.declared[bags] != 0, found > 0
    return {"set_agreement": (listed & present).sum() / (listed | present).sum()}
