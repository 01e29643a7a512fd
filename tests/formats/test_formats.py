"""What users stored with a release must open in every later one.

Each numbered folder was written, from simulated data, by the first release of that format. Never
write one again: a change that breaks these tests needs a new format number and a migration.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import yieldcast
from yieldcast.core import store
from yieldcast.core.journal import watching
from yieldcast.tasks.forecast import model

FOLDERS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdigit())


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def saved(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "saved"))


def test_the_current_formats_have_their_sample():
    assert int(FOLDERS[-1].name) == max(store.FORMAT, model.FORMAT)


def test_an_old_store_and_model_give_the_forecast_that_they_gave(saved):
    stages = set()
    with watching(lambda stage, done, total: stages.add(stage)):
        result = yieldcast.run(saved, as_of="2024-06-01", model=saved / "model.yieldcast")
    assert "Mapping fields" in stages and "Reading imagery" not in stages
    columns = ["yield_t_ha", "low_t_ha", "high_t_ha"]
    expected = pd.read_csv(saved / "forecast.csv")[columns].to_numpy()
    assert result.fields[columns].to_numpy() == pytest.approx(expected, abs=2e-3)


def test_an_old_model_of_a_table_gives_the_forecast_that_it_gave(saved):
    table, columns = pd.read_csv(saved / "table.csv"), ["forecast", "low", "high"]
    table.drop(columns=columns).to_csv(saved / "new.csv", index=False)
    rows = yieldcast.run(saved / "new.csv", model=saved / "table-model.yieldcast").rows
    assert rows[columns].to_numpy() == pytest.approx(table[columns].to_numpy(), abs=2e-3)
