"""Attention MIL by the number of bags, with each farm and season as a bag."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.models.networks.mil import AttentionMIL
from yieldcast.tasks.studies.charts import Curves
from yieldcast.tasks.studies.farm_scale.classifiers import COMMONEST, Crops, accuracies
from yieldcast.tasks.studies.farm_scale.district import District
from yieldcast.tasks.studies.farm_scale.lab import Finding, Lab, Skipped, Trial
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.validation import HELD_OUT

_SHARES = (0.25, 0.5, 1.0)
_FEWEST_BAGS = 4
_MODELS = {"attention MIL": False, "attention MIL, guided": True}


def by_number_of_bags(lab: Lab, district: District) -> Finding:
    fields = lab.sample(district.pictured(district.crops.query("farm != ''")))
    bags, farm_seasons = whole_farms(fields)
    if farm_seasons["farm"].nunique() < 5:
        raise Skipped("it needs five farms")
    crops, design = Crops(lab, district, fields), lab.design(farm_seasons)
    crops.design = crops.design._replace(trials=[of_members(t, bags) for t in design.trials])
    grown = np.zeros((len(farm_seasons), len(crops.names)))
    grown[bags, crops.truth] = np.nan
    sets = CropEvidence(np.full(len(bags), UNKNOWN), bags, fields["area_ha"].to_numpy(), grown)
    signals, most = crops.signals(district.weeks), min(len(t.train) for t in design.trials)
    verdicts: list[NDArray] = []

    def named(guided: bool, count: int, trial: Trial) -> NDArray:
        chosen = np.random.default_rng(lab.seed).permutation(np.unique(bags[trial.train]))[:count]
        rows, held = np.flatnonzero(np.isin(bags, chosen)), trial.held_out
        model = AttentionMIL(lab.seed, guided, lab.effort.epochs * 5)
        model.checkpoint = lab.checkpoint(guided, signals[rows], bags[rows], grown)
        model.fit(signals[rows], sets.take(rows), crops.design.groups[rows])
        lab.losses["attention MIL"] = model.losses_
        right = model.presence(signals[held], bags[held]) == (grown[bags[held]] != 0)
        verdicts.append(right[np.unique(bags[held], return_index=True)[1]])
        return model.probabilities(signals[trial.scored]).argmax(axis=1)

    rows = [
        {"model": COMMONEST, "bags": most, **accuracies(crops.counts(COMMONEST, crops.commonest))}
    ]
    counts = sorted({min(max(round(share * most), _FEWEST_BAGS), most) for share in _SHARES})
    for name, guided in _MODELS.items():
        for count in counts:
            verdicts.clear()
            namer = partial(named, guided, count)
            scores = accuracies(crops.counts(f"{name}, {count} bags", namer))
            in_bag = {"held-out crop in bag": np.concatenate(verdicts).mean()}
            rows.append({"model": name, "bags": count, **scores, **in_bag})
    table = pd.DataFrame(rows)
    best, y = table.groupby("model")[HELD_OUT].last(), "share of held-out fields right"
    caption = (
        "The share of fields named rightly, and of answers to whether a crop is in a bag. The "
        "guided form, which `yieldcast crops` uses, also learns from the default classifier."
    )
    curves = table[table["model"] != COMMONEST].rename(columns={HELD_OUT: y})[["model", "bags", y]]
    return Finding(
        f"From farms' sets of crops alone, attention MIL names {best['attention MIL']:.0%} of "
        f"fields rightly on {design.held}, against {best[COMMONEST]:.0%} for the commonest crop.",
        [
            *district.caveat,
            Sheet("mil", caption, table),
            Curves("mil", "Accuracy by the number of bags.", curves, x="bags", y=y, series="model"),
        ],
    )


def whole_farms(fields: pd.DataFrame) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Each row's farm-season, and the table of those."""
    numbers, keys = pd.MultiIndex.from_frame(fields[["farm", "season"]]).factorize()
    return numbers, keys.to_frame(index=False, name=["farm", "season"]).assign(field="")


def of_members(trial: Trial, farm_seasons: NDArray) -> Trial:
    """From a trial of farm-seasons, the same trial of the rows that belong to them."""
    return Trial(*(np.flatnonzero(np.isin(farm_seasons, side)) for side in trial))
