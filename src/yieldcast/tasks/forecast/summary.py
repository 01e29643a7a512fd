"""From each unit's prediction to the rows of forecast.csv, with any doubt about the crop."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from yieldcast.core.flags import Flag, join_flags, raised
from yieldcast.skill.intervals import PARTS, normal_reach
from yieldcast.tasks.forecast.unit import Unit, naming_table

FORECAST_COLUMNS = [
    "field",
    "farm",
    "season",
    "crop",
    "area_ha",
    "yield_t_ha",
    "low_t_ha",
    "high_t_ha",
    "production_t",
    "flags",
]


def option_table(targets: Sequence[Sequence[Unit]], predicted: pd.DataFrame) -> pd.DataFrame:
    """`predicted`, with what each of its units is, and which `target` it is an option for."""
    options = [(number, unit) for number, units in enumerate(targets) for unit in units]
    facts = pd.DataFrame(
        [(number, unit is targets[number][0], unit.chance) for number, unit in options],
        columns=["target", "likeliest", "chance"],
    ).astype({"likeliest": bool, "chance": float})
    facts = facts.join(naming_table([unit for _, unit in options])).set_axis(predicted.index)
    table = facts.join(predicted)
    table["flags"] = [
        join_flags(
            [*flags, *unit.flags, *raised({Flag.UNKNOWN_CROP: unit.ground and not unit.crop})]
        )
        for flags, (_, unit) in zip(predicted["flags"], options, strict=True)
    ]
    table["predicted"] = table["predicted"].clip(lower=0)
    table["sd"] = np.sqrt((table[PARTS] ** 2).sum(axis=1, skipna=False))
    return table


def field_table(options: pd.DataFrame, interval: float) -> pd.DataFrame:
    """A row for each target, as its likeliest crop. `below` and `above` are its interval's arms."""
    table = options[options["likeliest"]].copy()
    table["below"] = table["above"] = normal_reach(interval) * table["sd"]
    doubtful = options[options["chance"] < 1].dropna(subset="predicted")
    for _, crops in doubtful.groupby("target"):
        if crops["likeliest"].iloc[0]:
            row, middle = crops.index[0], crops["predicted"].iloc[0]
            low, high = (_quantile(crops, (1 + side * interval) / 2) for side in (-1, 1))
            table.loc[row, "below"] = max(table.at[row, "below"], middle - low)
            table.loc[row, "above"] = max(table.at[row, "above"], high - middle)
    return table.assign(
        yield_t_ha=table["predicted"],
        low_t_ha=(table["predicted"] - table["below"]).clip(lower=0),
        high_t_ha=table["predicted"] + table["above"],
        production_t=table["predicted"] * table["area_ha"],
    )


def _quantile(crops: pd.DataFrame, share: float) -> float:
    """Of the mixture of each crop's own forecast, weighted by its probability."""
    from scipy.optimize import brentq

    middle, chance = crops["predicted"].to_numpy(), crops["chance"].to_numpy()
    sd = np.maximum(crops["sd"].to_numpy(), 1e-9)
    return brentq(
        lambda value: chance @ ndtr((value - middle) / sd) / chance.sum() - share,
        (middle - 9 * sd).min(),
        (middle + 9 * sd).max(),
    )
