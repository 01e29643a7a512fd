"""What a district's farms declare and deliver, with the slips that such records have."""

import numpy as np
import pandas as pd

from yieldcast.simulate.chance import stream
from yieldcast.simulate.plan import DistrictPlan

_KEYS = ["farm", "season", "crop"]
_KG_PER_T = 1000


def declarations(plan: DistrictPlan, fields: pd.DataFrame) -> pd.DataFrame:
    """Each farm's area of each crop. `fault` is "crop" or "area" where it is misdeclared."""
    rng, rows = stream(plan.seed, "declarations"), _totals(fields).drop(columns="production_t")
    rows = rows.assign(fault="", true_crop=rows["crop"], true_area_ha=rows["area_ha"])
    rows["area_ha"] *= rng.normal(1, 0.015, len(rows))
    for row in _some(rng, rows, plan.misdeclared_share):
        same_form = (rows["farm"] == rows["farm"][row]) & (rows["season"] == rows["season"][row])
        listed = rows.loc[same_form, ["crop", "true_crop"]].to_numpy()
        absent = [crop for crop in plan.crops if crop not in listed]
        if absent and rng.random() < 0.5:
            rows.loc[row, ["crop", "fault"]] = str(rng.choice(absent)), "crop"
        else:
            rows.loc[row, "area_ha"] *= rng.choice([0.4, 2.2])
            rows.loc[row, "fault"] = "area"
    return rows.round(2)


def deliveries(plan: DistrictPlan, fields: pd.DataFrame) -> pd.DataFrame:
    """Tonnes by farm and crop in every season but the last. `fault` marks the impossible ones."""
    rng, rows = stream(plan.seed, "deliveries"), _totals(fields)
    rows = rows[rows["season"] < plan.seasons[-1]].reset_index(drop=True)
    rows = rows.assign(fault="", true_production_t=rows["production_t"])
    rows["production_t"] *= 1 - rng.uniform(0, 0.06, len(rows))  # Kept for seed and feed.
    slips = _some(rng, rows, plan.impossible_share)
    rows.loc[slips[::2], "production_t"] *= _KG_PER_T
    rows.loc[slips[::2], "fault"] = "kilograms"
    rows.loc[slips[1::2], "area_ha"] /= 10
    rows.loc[slips[1::2], "fault"] = "decimal point"
    return rows.round(2)


def _totals(fields: pd.DataFrame) -> pd.DataFrame:
    return fields.groupby(_KEYS, as_index=False)[["production_t", "area_ha"]].sum()


def _some(rng: np.random.Generator, rows: pd.DataFrame, share: float) -> pd.Index:
    return rows.index[rng.permutation(len(rows))[: int(np.ceil(share * len(rows)))]]
