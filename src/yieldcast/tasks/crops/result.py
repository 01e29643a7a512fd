"""A crop map, as the Python API returns it and as the views show it."""

import dataclasses
import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from yieldcast.core.journal import Notice
from yieldcast.core.names import name_meant
from yieldcast.tasks.crops.checks import CropSkill

_MEANINGS = {
    "accuracy": "of fields are right",
    "area_agreement": "of the land agrees with the declared areas",
    "set_agreement": "of the crops named or declared on a farm are both",
}


@dataclass(frozen=True, eq=False)
class CropMap:
    """Which crop stands on each field, as it could be known on `as_of`."""

    title: str
    as_of: dt.date
    simulated: bool
    crops: list[str]
    """As the user spelled them."""
    fields: gpd.GeoDataFrame
    """`field, season, crop, probability`, one for each crop, then `farm, area_ha, source`."""
    method: dict[str, Any]
    """`classifier, learned_from, teaching_fields, imagery_until, matched_to_declarations`."""
    skill: CropSkill | None
    """None where there is too little to hold any out."""
    disagreements: pd.DataFrame
    """The farms whose declaration the imagery contradicts, the worst first."""
    attention: pd.DataFrame | None
    """From attention MIL: `farm, field, season, crop, declared, attention`."""
    has_declarations: bool
    notices: list[Notice]
    folder: Path | None = None
    """Where its files were written."""

    @property
    def table(self) -> pd.DataFrame:
        """`fields` without the boundaries, as in crops.csv."""
        return pd.DataFrame(self.fields.drop(columns="geometry"))

    def for_farm(self, farm: str) -> "CropMap":
        """The same map with nothing in it that names another farm."""
        farm = name_meant(farm, set(self.fields["farm"]) - {""}, "farm")

        def own(rows: pd.DataFrame) -> pd.DataFrame:
            return rows[rows["farm"] == farm].reset_index(drop=True)

        return dataclasses.replace(
            self,
            title=farm,
            fields=own(self.fields),
            disagreements=own(self.disagreements),
            attention=None if self.attention is None else own(self.attention),
            notices=[],
        )

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        season = self.fields["season"].max()
        sources = self.fields.loc[self.fields["season"] == season, "source"]
        labelled = (sources == "label").sum()
        lines = [
            f"{season}: {len(sources) - labelled:,} fields classified and {labelled:,} labelled, "
            f"learning from {' and '.join(self.method['learned_from'])} and imagery up to "
            f"{self.method['imagery_until']}."
        ]
        if self.skill:
            scores = self.skill.scores
            score = next(name for name in _MEANINGS if name in scores)
            f1 = f" (macro-F1 {scores['macro_f1'].iloc[0]:.2f})" if "macro_f1" in scores else ""
            lines.append(
                f"With each {self.skill.held_out} held out, {scores[score].iloc[0]:.1%} "
                f"{_MEANINGS[score]}{f1}, against {scores[score].iloc[1]:.1%} for always naming "
                "the commonest crop."
            )
        if len(self.disagreements):
            lines.append(f"Declarations that disagree with the imagery: {len(self.disagreements)}.")
        return lines + ["The data are simulated, so the scores are not accuracy."] * self.simulated
