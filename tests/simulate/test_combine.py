from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from yieldcast.simulate.combine import FAULTS
from yieldcast.simulate.farm import TINY_FARM, write_farm


@pytest.fixture(scope="module")
def records(small_farm):
    logged = small_farm.fields.query("season < 2024")
    logs = {(r.field, r.season): small_farm.records(r.field, r.season) for r in logged.itertuples()}
    rows = pd.concat(logs, names=["field", "season", "row"])
    return rows.assign(ratio=rows["yield_t_ha"] / rows["true_t_ha"])


def test_every_fault_is_planted_and_most_records_have_none(records):
    assert set(records["fault"]) == {"", *FAULTS}
    assert 0.6 < (records["fault"] == "").mean() < 0.9


def test_sound_records_read_the_truth_times_their_machines_error(records):
    ratios = records.query("fault == ''").groupby("machine")["ratio"].mean()
    assert ratios.tolist() == pytest.approx([1, 1.07], abs=0.015)


def test_faults_bend_the_reading_the_way_they_do_in_life(records):
    ratio = records.groupby("fault")["ratio"]
    assert ratio.median()[["header up", "overlap", "pass start"]].max() < 0.4
    assert 0.3 < ratio.median()["partial swath"] < 0.8
    assert ratio.max()["stop"] > 5
    assert (records.query("fault == 'header up'")["header"] == "up").all()


def test_the_grain_logged_adds_up_to_the_fields_production(small_farm, records):
    tonnes = records.eval("yield_t_ha / gain * distance_m * swath_m / 10000")
    true = small_farm.fields.set_index(["field", "season"])["production_t"]
    shares = (tonnes.groupby(["field", "season"]).sum() / true).dropna()
    assert shares.between(0.9, 1.05).all()


@pytest.mark.parametrize("delay_s", [0, 12])
def test_grain_arrives_late_by_the_planned_delay(tmp_path, delay_s):
    plan = replace(TINY_FARM, fields=2, seasons=(2023, 2024), record_s=1, flow_delay_s=delay_s)
    truth = write_farm(tmp_path, replace(plan, revisit_days=200))
    log = truth.records(truth.fields["field"][1], 2023)
    flow, cutting = log["yield_t_ha"] * log["distance_m"], (log["header"] == "down").astype(float)
    lag = np.argmax([flow.shift(-seconds).corr(cutting) for seconds in range(18)])
    assert abs(lag - delay_s) <= 2
