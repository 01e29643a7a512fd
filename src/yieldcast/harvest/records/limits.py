"""Which yields cannot be true."""

import numpy as np
import pandas as pd

from yieldcast.core import journal
from yieldcast.core.crops import crop_named

_LOWEST_T_HA = 0.03
_HIGHEST_OF_ANY_CROP_T_HA = 300.0
_TIMES_THE_MEDIAN = 3
_FEWEST_FOR_A_MEDIAN = 30


def set_aside_impossible(records: pd.DataFrame) -> pd.DataFrame:
    """`records` with a reason in `set_aside` for each impossible yield, and one notice of all.

    Call it again after dividing productions by areas from elsewhere.
    """
    yields, crops = records["yield_t_ha"], records["crop"]
    amounts = yields.fillna(records["production_t"])
    highest = crops.map({c: crop_named(c).highest_t_ha for c in crops.unique()}).astype(float)
    # A crop with no known limit is judged by its own season, so later ones cannot move it.
    peers = yields.where(yields > 0).groupby([crops, records["season"]])
    usual = peers.transform("median").where(peers.transform("count") >= _FEWEST_FOR_A_MEDIAN)
    rules = {
        "area is not above zero": records["area_ha"] <= 0,
        "negative yield": amounts < 0,
        "nothing harvested or delivered": amounts == 0,
        "too little for a harvest; check the unit": yields < _LOWEST_T_HA,
        "more than the crop can yield": yields > highest.fillna(_HIGHEST_OF_ANY_CROP_T_HA),
        f"over {_TIMES_THE_MEDIAN} times the season's median": highest.isna()
        & (yields > _TIMES_THE_MEDIAN * usual),
    }
    found = np.select(list(rules.values()), list(rules), "")
    reasons = records["set_aside"].where(records["set_aside"] != "", found).astype("str")
    counts = reasons[reasons != ""].value_counts()
    if len(counts):
        listed = "; ".join(f"{reason} ({count:,})" for reason, count in counts.items())
        journal.notify("Records", f"Set aside {counts.sum():,} of {len(records):,}: {listed}.")
    return records.assign(set_aside=reasons)
