import dataclasses

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

from yieldcast.api.opening import open_inputs
from yieldcast.core.errors import InputError
from yieldcast.simulate.district import TINY_DISTRICT, write_district
from yieldcast.tasks.studies.farm_scale import farm_scale
from yieldcast.tasks.studies.farm_scale.district import District
from yieldcast.tasks.studies.farm_scale.lab import Effort, Lab
from yieldcast.tasks.studies.farm_scale.predictors import OWN_MEAN, static_features
from yieldcast.tasks.studies.farm_scale.profiles import choose
from yieldcast.tasks.studies.farm_scale.yields import BASELINE, hybrid
from yieldcast.tasks.studies.options import StudyOptions

BRIEF = Effort(epochs=1, rate=0.003, farm_pixels=8, most_samples=150, fewest_scored=1)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    plan = dataclasses.replace(
        TINY_DISTRICT,
        farms=10,
        seasons=(2021, 2022, 2023, 2024),
        crops=("barley", "oats", "wheat", "peas"),
        crop_shares=(0.45, 0.25, 0.25, 0.05),
    )
    return write_district(tmp_path_factory.mktemp("district"), plan)


@pytest.fixture(scope="module")
def study(truth):
    with open_inputs(truth.folder, truth.as_of, None) as inputs:
        return farm_scale(inputs, StudyOptions(), BRIEF)


def test_every_experiment_runs_on_the_district(study):
    assert study.skipped == []
    assert len(study.sections) == 10
    scored = [table for table in study.tables.values() if "held out" in table]
    assert len(scored) == 6
    assert np.isfinite(pd.concat(scored)[["published", "held out"]]).all(axis=None)


def test_the_chain_is_scored_against_true_crops(study):
    chain = study.tables["early-chain"].set_index(["weeks", "forecast"]).loc["10 to 26"]
    wrong = chain.loc["field network's crops"]
    assert chain.loc["true crops", "fields right"] == 1 > wrong["fields right"]
    assert chain.loc["true crops", "by crop"] < wrong["by crop"]


def test_an_early_hybrid_is_given_nothing_from_later(truth):
    seen = []
    for as_of in ("2023-05-23", truth.as_of):  # The last day of week 21, and a year later.
        with open_inputs(truth.folder, as_of, None) as inputs:
            district, lab = District(inputs, None), Lab(inputs, StudyOptions(), BRIEF)
            unit = district.harvests.query("season == 2022").head(1).reset_index(drop=True)
            unit = unit.assign(
                season=2023, spring=district.spring(2023), fields=[(inputs.fields[0],)]
            )
            make, X = hybrid(lab, district, unit, range(10, 22))
            seen.append((X, make().patches[0].frames))
    pd.testing.assert_frame_equal(seen[0][0], seen[1][0])
    assert len(seen[0][1]) and np.array_equal(seen[0][1], seen[1][1])


def test_records_alone_give_the_table_experiments_and_a_line_for_each_other(tmp_path):
    rows = [
        (f"f{n}", 2020 + year, "oats", 10, 3 + n / 5 + year)
        for n in range(15)
        for year in (0, 1, 2)
    ]
    columns = ["farm", "season", "crop", "area_ha", "yield_t_ha"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "records.csv", index=False)
    (tmp_path / "yieldcast.toml").write_text('[harvest]\nrecords = ["records.csv"]')
    with open_inputs(tmp_path, None, None) as inputs:
        study = farm_scale(inputs, StudyOptions(), BRIEF)
    later = study.tables["later-seasons"].set_index("model")
    assert later.loc[BASELINE].tolist() == pytest.approx([1, 1.5])
    assert sum("needs boundaries and imagery" in line for line in study.skipped) == 6


def test_a_project_that_allows_nothing_is_refused(tmp_path):
    (tmp_path / "yieldcast.toml").write_text("")
    with (
        open_inputs(tmp_path, None, None) as inputs,
        pytest.raises(InputError, match="no measured"),
    ):
        farm_scale(inputs, StudyOptions())


def test_history_is_of_earlier_seasons_alone():
    harvests = pd.DataFrame({"season": [2020, 2022, 2023], "observed": [2.0, 4.0, 9.0]}).assign(
        farm="a", field="", crop="oats", area_ha=1.0, lon=1.0, lat=1.0, fields=[()] * 3
    )
    features = static_features(harvests, harvests).fillna(0)
    assert features[OWN_MEAN].tolist() == [0, 2, 3]
    assert features.filter(like="own yield").iloc[2].tolist() == [4, 0, 2, 0]


def test_held_out_farms_never_teach_and_no_row_is_on_two_sides():
    units = pd.DataFrame({"farm": np.arange(200) // 8, "field": "", "season": np.arange(200) % 8})
    design = Lab(None, StudyOptions(), dataclasses.replace(BRIEF, fewest_scored=100)).design(units)
    assert len(design.trials) == 3
    for trial in design.trials:
        assert sorted(np.concatenate(trial)) == list(range(200))
        assert not set(units["farm"][trial.train]) & set(units["farm"][trial.held_out])


def test_a_held_out_season_is_taught_by_earlier_ones_alone():
    units = pd.DataFrame({"farm": np.arange(40) // 4, "field": "", "season": np.arange(40) % 4})
    lab = Lab(None, StudyOptions(hold_out="season"), dataclasses.replace(BRIEF, fewest_scored=100))
    sides = [
        (set(units["season"][trial.train]), set(units["season"][trial.held_out]))
        for trial in lab.design(units).trials
    ]
    assert sides == [({0, 1, 2}, {3}), ({0, 1}, {2}), ({0}, {1})]


def test_the_choice_finds_the_indices_and_weeks_that_part_the_crops():
    shares = pd.DataFrame(0.1, list("abcdef"), range(10, 40))
    shares.loc[list("bcef"), 20:25] = 0.8
    choice = choose(shares)
    assert (sorted(choice.indices), choice.weeks) == (list("bcef"), range(20, 26))
