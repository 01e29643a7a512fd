"""The farm and field crop networks: masks on and off, common crops and all, bands and indices."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.crop_curves import bands_present, crop_signals
from yieldcast.features.patches import Cut
from yieldcast.models.crop_discriminant import Discriminant
from yieldcast.models.crop_evidence import CropEvidence
from yieldcast.models.networks.images import PATCH, CropNetwork
from yieldcast.skill.classes import confusion, f1_scores
from yieldcast.tasks.studies.charts import HeatMap
from yieldcast.tasks.studies.farm_scale import profiles
from yieldcast.tasks.studies.farm_scale.district import District, by_farm_and_crop
from yieldcast.tasks.studies.farm_scale.lab import Finding, Lab, Skipped, Trial
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.validation import HELD_OUT, SPLITS

COMMONEST, MASKED = "commonest crop", "bands, masked"
_SMALLEST_FIELD_HA = 0.15
_COMMON_SHARE = 0.1
_INDEX_WEEKS = range(15, 31)

Namer = Callable[[Trial], NDArray]
"""Learns from a trial's training rows, and gives the crop numbers of its scored rows."""


class Crops:
    """Some fields or farms of known crop, and the classifiers that can be tried on them."""

    def __init__(self, lab: Lab, district: District, units: pd.DataFrame) -> None:
        self._lab, self._district, self.units = lab, district, units
        self.truth, self.names = pd.factorize(units["crop"], sort=True)
        self.design = lab.design(units)

    def commonest(self, trial: Trial) -> NDArray:
        return np.full(len(trial.scored), np.bincount(self.truth[trial.train]).argmax())

    def network(self, cut: Cut, trial: Trial) -> NDArray:
        lab, rows = self._lab, trial.train
        network = CropNetwork(lab.patches(self.units, cut), lab.seed, lab.schedule)
        kind = "farm crop" if cut.whole else "field crop"
        X = pd.DataFrame({PATCH: self.units.index})
        lab.fit(kind, network, X.iloc[rows], self.truth[rows], self.design.groups[rows])
        return network.predict(X.iloc[trial.scored])

    def discriminant(self, weeks: range, trial: Trial) -> NDArray:
        signals, rows = self.signals(weeks), trial.train
        labelled = CropEvidence.of_labels(self.truth[rows], len(self.names))
        model = Discriminant(self._lab.seed).fit(signals[rows], labelled, self.design.groups[rows])
        return model.probabilities(signals[trial.scored]).argmax(axis=1)

    def signals(self, weeks: range) -> NDArray:
        curves = profiles.weekly_curves(self._district, self.units, weeks)
        return crop_signals(curves, bands_present(curves))

    def counts(self, name: str, namer: Namer) -> dict[str, NDArray]:
        """The confusion matrix on each split."""
        result = self.design.run(f"Crops: {name}", namer)
        sides = {split: result[result["split"] == split] for split in SPLITS}
        return {
            split: confusion(self.truth[side["row"]], side["predicted"].to_numpy(), len(self.names))
            for split, side in sides.items()
        }


def accuracies(counts: Mapping[str, NDArray]) -> dict[str, float]:
    scores = {split: np.trace(matrix) / matrix.sum() for split, matrix in counts.items()}
    return scores | {"held-out macro-F1": float(np.nanmean(f1_scores(counts[HELD_OUT])))}


def by_farm(lab: Lab, district: District) -> Finding:
    plots = by_farm_and_crop(district.pictured(district.crops.query("farm != ''")))
    district.require_pixels()
    if plots["farm"].nunique() < 5:
        raise Skipped("it needs five farms")
    cut = Cut(lab.effort.farm_pixels, whole=True, weeks=district.weeks)
    text = "A sample is one farm's fields of one crop, as if the farm grew nothing else."
    return _compare("farm crop", lab, district, lab.sample(plots), cut, text)


def by_field(lab: Lab, district: District) -> Finding:
    fields = district.pictured(district.crops)
    fields = lab.sample(fields[fields["area_ha"] >= _SMALLEST_FIELD_HA])
    district.require_pixels()
    text = "A sample is 16 by 16 pixels about a field's middle. Fields under 1,500 m² are left out."
    return _compare("field crop", lab, district, fields, Cut(weeks=district.weeks), text)


def _on_indices(lab: Lab, district: District, crops: Crops) -> dict[str, Namer]:
    """The field crop network on three choices of indices and weeks."""
    indices = profiles.weekly_indices(district, crops.units)
    there = tuple(indices.columns.unique("index"))
    namers: dict[str, Namer] = {
        "indices chosen in training": partial(_on_chosen_indices, crops, indices)
    }
    choices = {
        "all indices, weeks 15 to 30": profiles.Choice(there, _INDEX_WEEKS),
        "published indices": profiles.PUBLISHED_CHOICE,
    }
    for name, choice in choices.items():
        if choice.weeks[-1] in district.weeks and set(choice.indices) <= set(there):
            namers[name] = partial(crops.network, Cut(signals=choice.indices, weeks=choice.weeks))
        else:
            lab.skip(f"The field crop network on {name}", "the imagery lacks their bands or weeks")
    return namers


def _on_chosen_indices(crops: Crops, indices: pd.DataFrame, trial: Trial) -> NDArray:
    taught = indices.iloc[trial.train]
    choice = profiles.choose(profiles.separation(taught, crops.units["crop"].iloc[trial.train]))
    return crops.network(Cut(signals=choice.indices, weeks=choice.weeks), trial)


def _compare(
    kind: str, lab: Lab, district: District, units: pd.DataFrame, cut: Cut, text: str
) -> Finding:
    """With masks on and off, for all crops and the common ones. Fields also try indices."""
    sets = {"all": Crops(lab, district, units)}
    shares = units["crop"].map(units["crop"].value_counts(normalize=True))
    common = units[shares >= _COMMON_SHARE].reset_index(drop=True)
    if 2 <= common["crop"].nunique() < units["crop"].nunique():
        sets["common"] = Crops(lab, district, common)
    else:
        lab.skip(
            f"The {kind} network on the common crops", "it needs two common crops and a rare one"
        )
    counts: dict[tuple[str, str], dict[str, NDArray]] = {}
    for which, crops in sets.items():
        namers: dict[str, Namer] = {
            COMMONEST: crops.commonest,
            MASKED: partial(crops.network, cut),
            "bands, unmasked": partial(crops.network, replace(cut, masked=False)),
        }
        if which == "all" and not cut.whole:
            namers |= _on_indices(lab, district, crops)
            namers["default classifier"] = partial(crops.discriminant, cut.weeks)
        counts |= {(which, n): crops.counts(f"{kind}, {n}, {which}", f) for n, f in namers.items()}
    table = pd.DataFrame({key: accuracies(matrices) for key, matrices in counts.items()}).T
    held, names, slug = sets["all"].design.held, sets["all"].names, kind.replace(" ", "-")
    matrix = pd.DataFrame(
        counts["all", MASKED][HELD_OUT], names.rename("true"), names.rename("named")
    )
    caption = f"Accuracy on {len(units):,} samples. A common crop has at least a tenth of them."
    return Finding(
        f"On {held}, the {kind} network is right for {table.loc[('all', MASKED), HELD_OUT]:.0%}, "
        f"against {table.loc[('all', COMMONEST), HELD_OUT]:.0%} for the commonest crop.",
        [
            text,
            *district.caveat,
            Sheet(slug, caption, table.rename_axis(["crops", "model"]).reset_index()),
            HeatMap(f"{slug}-confusion", f"Masked bands, on {held}.", matrix, scale="samples"),
        ],
    )
