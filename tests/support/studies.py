"""Tables of pixels whose truth is known, and a search small enough for tests."""

import numpy as np
import pandas as pd

from yieldcast.imagery.series import BANDS
from yieldcast.tasks.studies import grids


def pixel_table(endings=("",), driver=None, fields=24, pixels=10, seasons=(2023,), seed=0):
    """Each field has its own level in every band and in yield, and its pixels vary a little.

    Yield follows the column `driver`. With none it is pure noise, in which a model can still
    recognise a field whose other pixels it has learned.
    """
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(fields * len(seasons)), pixels)

    def noise():
        return rng.uniform(-1, 1, unit[-1] + 1)[unit] + rng.normal(0, 0.05, len(unit))

    table = pd.DataFrame({"plot": unit % fields, "harvest": np.array(seasons)[unit // fields]})
    usual = dict.fromkeys(BANDS[:3], 0.06) | dict.fromkeys(BANDS[3:], 0.3)
    for ending in endings:
        table = table.assign(**{b + ending: usual[b] * (1 + 0.3 * noise()) for b in BANDS})
    signal = (table[driver] / table[driver].mean() - 1) / 0.3 if driver else noise()
    return table.assign(yield_t_ha=7 + 2 * signal + rng.normal(0, 0.1, len(unit)))


def hurry(monkeypatch):
    """Keep every step of the quick and full searches, with fewer candidates and trees."""
    single = {
        "decision-tree": {"max_depth": [2, 8]},
        "random-forest": {"n_estimators": [4, 8]},
        "xgboost": {"n_estimators": [10, 30], "max_depth": [3], "max_bin": [32]},
        "svr": {"C": [0.3, 3]},
        "knn": {"n_neighbors": [3, 20]},
        "mlp": {"alpha": [0.1, 5], "steps": [15]},
    }
    multi = {
        "random-forest": {"n_estimators": [8], "min_samples_leaf": [1, 5], "max_features": [0.5]},
        "xgboost": {"n_estimators": [10, 25], "max_depth": [2, 3], "max_bin": [16]},
    }
    monkeypatch.setitem(grids.SINGLE_DATE_EFFORTS, "quick", grids.Effort(400, single, 2))
    monkeypatch.setitem(grids.MULTI_DATE_EFFORTS, "quick", grids.Effort(500, multi, 3, sample=2))
    for efforts, small in ((grids.SINGLE_DATE_EFFORTS, single), (grids.MULTI_DATE_EFFORTS, multi)):
        monkeypatch.setitem(efforts, "full", efforts["full"]._replace(grids=small))
