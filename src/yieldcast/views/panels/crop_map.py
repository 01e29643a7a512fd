"""One field on the crop map: how likely each crop is, and what stands around it."""

from dataclasses import dataclass

import pandas as pd
import shapely

from yieldcast.tasks.forecast.unit import Unit
from yieldcast.views.panels.overview import Overview, crop_layer, draw

_MOST_AROUND, _FARTHEST_DEGREES = 40, 0.015


@dataclass(frozen=True)
class CropCard:
    chances: pd.Series
    """By crop, the likeliest first."""
    is_label: bool
    around: Overview


def crop_card(unit: Unit, fields: pd.DataFrame, crops: list[str]) -> CropCard | None:
    """`fields` is a crop map's, and `crops` its columns of probabilities."""
    fields = fields[fields["season"] == unit.season]
    is_own = (fields["field"] == unit.field) & (fields["farm"] == unit.farm)
    if not is_own.any():
        return None
    own = fields[is_own].iloc[0]
    distance = pd.Series(shapely.distance(fields["geometry"].to_numpy(), own["geometry"]))
    near = fields.iloc[distance[distance < _FARTHEST_DEGREES].nsmallest(_MOST_AROUND).index]
    near = near.assign(
        name=near["field"].where(is_own, ""), tip=near["field"] + ": " + near["crop"]
    )
    chances = own[crops].astype(float).sort_values(ascending=False)
    return CropCard(chances, own["source"] == "label", draw(near, {"crop": crop_layer(near)}))
