"""Every experiment that the data allow, in order, and a line for each that they do not."""

from collections.abc import Callable

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.charts import Curves
from yieldcast.tasks.studies.farm_scale import bags, chain, classifiers, profiles, yields
from yieldcast.tasks.studies.farm_scale.district import District
from yieldcast.tasks.studies.farm_scale.lab import EFFORTS, Effort, Finding, Lab, Skipped
from yieldcast.tasks.studies.options import StudyOptions
from yieldcast.tasks.studies.result import Section, Study


def farm_scale(inputs: Inputs, options: StudyOptions, effort: Effort | None = None) -> Study:
    """Run the study, with the effort that `options.search` names unless one is given."""
    lab = Lab(inputs, options, effort or EFFORTS[options.search])
    district = District(inputs, options.crop)
    findings = []
    for title, experiment in _EXPERIMENTS.items():
        try:
            findings.append((title, experiment(lab, district)))
        except Skipped as reason:
            lab.skip(title, str(reason))
    if not findings:
        reasons = " ".join(lab.skipped)
        raise InputError(f"{inputs.project.file} allows no farm-scale experiment. {reasons}")
    sections = [Section(title, finding.parts) for title, finding in findings]
    summary = [finding.sentence for _, finding in findings if finding.sentence]
    return Study("The farm-scale method", summary, [_design(lab), *sections], lab.skipped)


def _learning_curves(lab: Lab, district: District) -> Finding:
    if not lab.losses:
        raise Skipped("no network was trained")
    table = pd.concat(lab.losses, names=["network"]).reset_index()
    rows = table.melt(["network", "epoch"], var_name="rows", value_name="loss")
    caption = (
        "Each network's loss on its training rows, with dropout and augmentation, and on the rows "
        "that it stops on. It keeps the weights of the lowest stopping loss."
    )
    curves = Curves(
        "learning-curves", caption, rows, x="epoch", y="loss", series="rows", panel="network"
    )
    return Finding("", [curves])


def _design(lab: Lab) -> Section:
    effort = lab.effort
    return Section(
        "Design",
        [
            "Each model is scored twice. A fifth of the farms (or fields, or a season) is held out "
            "whole, and a random fifth of the rows that remain is set aside, as was published. The "
            "model learns from the rest, and stops early on farms of its own. Where that scores "
            f"fewer than {effort.fewest_scored} held-out rows, further fifths take their turn. "
            "Only earlier seasons teach for a held-out season.",
            f"Networks that see images train for at most {effort.epochs} epochs at a rate of "
            f"{effort.rate}, and a farm's image is {effort.farm_pixels} pixels a side. The "
            "published effort, with 100 pixels and a rate of 0.001, is --search full.",
        ],
    )


_EXPERIMENTS: dict[str, Callable[[Lab, District], Finding]] = {
    "Yield from weather and records": yields.from_tables,
    "Forecasting the later seasons": yields.later_seasons,
    "Yield from imagery: the hybrid": yields.from_imagery,
    "Index profiles": profiles.index_profiles,
    "The farm crop network": classifiers.by_farm,
    "The field crop network": classifiers.by_field,
    "Attention MIL": bags.by_number_of_bags,
    "The early chain": chain.early_chain,
    "Learning curves": _learning_curves,
}
