"""Accuracy on real tables: each later season is forecast by `run` from the earlier ones only.

The rivals are the unit's own earlier mean (else the training mean) and a default XGBRegressor.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from xgboost import XGBRegressor

import yieldcast
from benchmarks.harness import SHARED_DATA


class Case(NamedTuple):
    file: str
    target: str
    field: str
    season: str
    first_forecast: int


CASES = (
    Case("tables/sugarcane.csv", "yield_t_ha", "field", "season", 2020),
    Case("tables/us-maize-2000-2014.csv", "yield", "adm_id", "year", 2008),
    Case("norway/farm-yields-2013-2016.csv", "yield_kg_daa", "farm", "season", 2014),
)


def one_season(case: Case, table: pd.DataFrame, season: int, folder: Path) -> pd.DataFrame:
    """Each row's absolute errors, and whether its interval held."""
    past, now = table[table[case.season] < season], table[table[case.season] == season]
    truth, path = now[case.target], folder / "table.csv"
    pd.concat([past, now.drop(columns=case.target)]).to_csv(path, index=False)
    ours = yieldcast.run(path, target=case.target, field=case.field, season=case.season).rows
    ours.index = now.index
    features = table.columns.drop([case.field, case.target])
    own_mean = now[case.field].map(past.groupby(case.field)[case.target].mean())
    forecasts = {
        "yieldcast": ours["forecast"],
        "own mean": own_mean.fillna(past[case.target].mean()),
        "XGBoost": XGBRegressor().fit(past[features], past[case.target]).predict(now[features]),
    }
    errors = pd.DataFrame(forecasts).sub(truth, axis=0).abs()
    return errors.assign(coverage=truth.between(ours["low"], ours["high"]), season=season)


def score(case: Case, folder: Path) -> dict[str, object]:
    table = pd.read_csv(SHARED_DATA / case.file, dtype={case.field: str})
    seasons = sorted(set(table[case.season][table[case.season] >= case.first_forecast]))
    rows = pd.concat(one_season(case, table, season, folder) for season in seasons)
    pooled, by_season = (
        rows.drop(columns="season").mean(),
        rows.groupby("season")["coverage"].mean(),
    )
    return {
        "table": Path(case.file).stem,
        **pooled,
        "gain %": 100 * (1 - pooled["yieldcast"] / pooled[["own mean", "XGBoost"]].min()),
        "worst season": f"{by_season.idxmin()}: {by_season.min():.2f}",
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scores = pd.DataFrame(score(case, Path(scratch)) for case in CASES)
    print(scores.round(3).to_string(index=False))
    print(f"Mean gain in MAE over the better rival: {scores['gain %'].mean():.1f}%")
