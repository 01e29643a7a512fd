"""`run` on a large table of pixels, beside one fit of the multi-date study's two learners."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

import yieldcast
from benchmarks.harness import YIELDCAST, Comparison, Timing, print_table, time_call, time_command
from benchmarks.study_peer import FOREST, TREES, XGBOOST
from yieldcast.skill.metrics import rmse

_TIMED_TREES = 4


def pixel_table(fields: int, seasons: int, pixels: int, seed: int = 11) -> pd.DataFrame:
    """Seventy noisy, saturating views of six causes, which vary by season, field and pixel."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(fields * seasons), pixels)
    season, field = np.divmod(unit, fields)

    def varying(columns: int, *spreads: float) -> np.ndarray:
        scales = zip((season, field, unit, np.arange(len(unit))), spreads, strict=True)
        return sum(rng.normal(0, sd, (by.max() + 1, columns))[by] for by, sd in scales)

    causes = varying(6, 0.3, 0.4, 0.4, 0.7)
    seen = np.tanh(causes @ rng.normal(0, 0.35, (6, 70))) + varying(70, 0.05, 0, 0.08, 0.15)
    one, two, three = causes.T[:3]
    yields = 6 + 1.6 * np.tanh(one) + 0.6 * np.minimum(two, 0.5) + 0.25 * one * three
    table = pd.DataFrame(seen.astype(np.float32)).add_prefix("feature")
    noise = varying(1, 0.2, 0.2, 0.25, 0.4)[:, 0]
    return table.assign(field=field, season=2020 + season, yield_kg_ha=1000 * (yields + noise))


def run() -> Iterator[Comparison]:
    table = pixel_table(fields=75, seasons=5, pixels=900)
    last = table["season"] == 2024
    X, y = table.filter(like="feature"), table["yield_kg_ha"]
    with tempfile.TemporaryDirectory() as scratch:
        path, small = Path(scratch) / "pixels.parquet", Path(scratch) / "small.csv"
        table.assign(yield_kg_ha=y.mask(last)).to_parquet(path)
        table[::900].assign(yield_kg_ha=y.mask(last)).to_csv(small, index=False)
        time_command(*YIELDCAST, "run", small, "--target", "yield_kg_ha")
        yield Comparison(
            "`run`, a table of 375 rows",
            time_command(
                *YIELDCAST, "run", small, "--target", "yield_kg_ha", "--out", Path(scratch) / "s"
            ),
        )
        # Numba compiles the explainer of large tables once after installing.
        time_command(*YIELDCAST, "run", path, "--target", "yield_kg_ha", "--out", path.parent / "w")
        ours = time_command(*YIELDCAST, "run", path, "--target", "yield_kg_ha")
        error = rmse(
            y[last].to_numpy(),
            pd.read_csv(path.parent / "out" / "forecast.csv")["forecast"].to_numpy(),
        )
        work = yieldcast.run
        called = time_call(lambda: work(path, target="yield_kg_ha", out=path.parent / "called"))

    boosted = XGBRegressor(**XGBOOST)
    boosting = time_call(lambda: boosted.fit(X[~last], y[~last]))
    theirs = rmse(y[last].to_numpy(), boosted.predict(X[last]))
    forest = RandomForestRegressor(_TIMED_TREES, **FOREST, n_jobs=-1)
    growing = Timing(
        time_call(lambda: forest.fit(X[~last], y[~last])).seconds * TREES / _TIMED_TREES
    )
    size = f"a table of {(~last).sum():,} measured pixels by 70 features"
    note = f"RMSE in the held-out season: {error:.0f} against {theirs:.0f} kg/ha"
    yield Comparison(f"`run`, {size}", ours, "one fit of the study's XGBoost", boosting, note)
    yield Comparison(
        "The same",
        ours,
        "one fit of its forest",
        growing,
        f"timed on {_TIMED_TREES} of {TREES} trees",
    )
    yield Comparison("`run()`, the same", called, "one fit of the study's XGBoost", boosting)


if __name__ == "__main__":
    print_table(run())
