import json
import shutil
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from support.crops import PEAKS, edit, write_farms, write_project
from yieldcast.api.crops import crops
from yieldcast.api.opening import open_inputs
from yieldcast.core.journal import collecting, watching
from yieldcast.models import deep
from yieldcast.tasks.crops import crop_probabilities

LABELS, DECLARATIONS = 'labels = "labels.csv"', 'declarations = "declarations.csv"'
JULY = "2023-07-01"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farms")
    return folder, write_farms(folder, seasons=(2022, 2023))


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written[0], tmp_path / "farms")


@pytest.fixture
def share_right(written):
    def score(table):
        both = table.merge(written[1], on=["field", "season"])
        assert len(both) == len(table) > 0
        return (both["crop_x"] == both["crop_y"]).mean()

    return score


def test_the_command_writes_its_files_from_declared_areas(folder, command, share_right):
    done = command("crops", write_project(folder, DECLARATIONS), "--as-of", JULY)
    out = folder / "out" / JULY
    table = pd.read_csv(out / "crops.csv")
    assert done.returncode == 0 and "commonest crop" in done.stdout
    assert list(table)[:7] == ["field", "season", "crop", "probability", *sorted(PEAKS)]
    assert table[list(PEAKS)].sum(axis=1).tolist() == pytest.approx([1] * 120, abs=1e-5)
    assert share_right(table) > 0.97
    assert gpd.read_file(out / "crops.gpkg")["crop"].tolist() == table["crop"].tolist()
    skill = json.loads((out / "crops-skill.json").read_text())
    assert skill["held_out"] == "farm" and "accuracy" not in skill
    assert skill["area_agreement"] > 0.95 > 0.5 > skill["commonest_crop"]["area_agreement"]


def test_what_has_a_label_teaches_and_the_rest_is_classified(folder, share_right):
    edit(folder / "labels.csv", lambda rows: rows[rows["season"] == 2022])
    result = crops(write_project(folder, LABELS), JULY)
    sources = result.table.groupby("season")["source"].unique().map(list).to_dict()
    assert sources == {2022: ["label"], 2023: ["imagery"]}
    assert share_right(result.table.query("season == 2023")) > 0.97
    assert result.skill.confusion.to_numpy().sum() == 60
    assert result.skill.scores["accuracy"].tolist() == pytest.approx([1, 0.33], abs=0.15)


@pytest.mark.skipif(not deep.installed(), reason="it needs PyTorch")
def test_crop_sets_are_learned_by_attention(folder, share_right):
    edit(folder / "declarations.csv", lambda rows: rows[rows["season"] == 2023].iloc[:, :3])
    result = crops(write_project(folder, DECLARATIONS), JULY)
    assert result.method["classifier"] == "mil" and share_right(result.table) > 0.85
    attention = pd.read_csv(result.folder / "crops-attention.csv")
    per_crop = attention.groupby(["farm", "season", "crop"])["attention"]
    assert per_crop.sum().to_numpy() == pytest.approx(1, abs=1e-4)
    assert share_right(attention.loc[per_crop.idxmax()].query("declared")) > 0.9


def test_without_pytorch_sets_still_teach(folder, monkeypatch, share_right):
    monkeypatch.setattr(deep, "installed", lambda: False)
    result = crops(write_project(folder, DECLARATIONS), JULY, learn_from="sets")
    assert result.method["classifier"] == "discriminant" and share_right(result.table) > 0.95
    assert any("yieldcast[deep]" in notice.message for notice in result.notices)


def test_without_pytorch_asking_for_a_network_says_how_to_install_it(folder, command, monkeypatch):
    monkeypatch.setattr(deep, "installed", lambda: False)
    for name in [name for name in sys.modules if name.startswith("yieldcast.models.networks")]:
        monkeypatch.delitem(sys.modules, name)
    done = command("crops", write_project(folder, DECLARATIONS), "--classifier", "mil")
    assert done.returncode == 2 and 'pip install "yieldcast[deep]"' in done.stderr


def test_labels_that_only_score_do_not_teach(folder):
    project = write_project(folder, LABELS, DECLARATIONS, 'learn_from = "areas"')
    before = crops(project, JULY)
    shuffled = np.random.default_rng(0).permutation
    edit(folder / "labels.csv", lambda rows: rows.assign(crop=shuffled(rows["crop"])))
    after = crops(project, JULY)
    pd.testing.assert_frame_equal(before.table, after.table)
    assert (
        before.skill.scores["accuracy"].iloc[0]
        > 0.95
        > 0.5
        > after.skill.scores["accuracy"].iloc[0]
    )


def test_given_folds_are_held_out(folder):
    """Each fold is one crop, so a classifier that has not seen the fold cannot name it."""
    edit(folder / "labels.csv", lambda rows: rows.assign(fold=rows["crop"]))
    skill = crops(write_project(folder, LABELS), JULY).skill
    assert (skill.held_out, skill.folds) == ("given fold", 3)
    assert skill.scores["accuracy"].iloc[0] < 0.1


def test_a_false_declaration_is_listed_and_followed_only_on_request(folder, written):
    def misdeclare(rows):
        false = (rows["farm"] == "farm 3") & (rows["season"] == 2023)
        (absent, *_) = set(PEAKS) - set(rows["crop"][false])
        return rows.assign(crop=rows["crop"].mask(false, absent))

    edit(folder / "declarations.csv", misdeclare)
    result = crops(write_project(folder, DECLARATIONS), JULY)
    assert result.disagreements[["farm", "season"]].to_numpy().tolist() == [["farm 3", 2023]]
    farm = (result.table["farm"] == "farm 3") & (result.table["season"] == 2023)
    assert result.table["crop"][farm].tolist() == written[1]["crop"][farm].tolist()
    matched = crops(folder, JULY, match_areas=True).table
    assert (matched["probability"][farm] < result.table["probability"][farm]).all()


def test_matching_settles_a_field_that_cloud_hid(folder, written):
    edit(folder / "views.csv", lambda rows: rows[rows["field"] != "2-1"])
    project, truth = write_project(folder, DECLARATIONS), written[1].query("field == '2-1'")
    plain, matched = (
        crops(project, JULY, match_areas=m).table.loc[truth.index] for m in (False, True)
    )
    assert set(plain["source"]) == {"not_seen"} and plain["probability"].max() < 0.5
    assert matched["crop"].tolist() == truth["crop"].tolist()


def test_later_data_does_not_move_the_map(folder):
    project, day = write_project(folder, DECLARATIONS), "2022-05-20"
    crops(project, JULY)
    before = crops(project, day).table
    edit(folder / "views.csv", lambda rows: rows[rows["date"] <= day])
    edit(
        folder / "declarations.csv",
        lambda rows: rows.assign(crop=rows["crop"].mask(rows["season"] > 2022, "rye")),
    )
    pd.testing.assert_frame_equal(before, crops(project, day, folder / "fresh").table)


def test_a_rerun_does_no_work(folder):
    first, stages = crops(write_project(folder, DECLARATIONS), JULY), []
    with watching(lambda stage, *_: stages.append(stage)):
        pd.testing.assert_frame_equal(first.table, crops(folder, JULY).table)
    assert stages == []


def test_labels_with_no_season_are_of_the_last_one_with_imagery(folder):
    edit(folder / "labels.csv", lambda rows: rows.query("season == 2023").drop(columns="season"))
    result = crops(write_project(folder, LABELS), "2026-01-20")
    assert set(result.table["season"]) == {2023} and result.skill.scores["accuracy"].iloc[0] > 0.95


def test_the_forecast_is_given_more_doubt_early_in_the_season(folder, written):
    edit(folder / "labels.csv", lambda rows: rows[rows["season"] == 2022])
    truth, given = written[1].query("season == 2023")["crop"], {}
    for day in ("2023-03-01", JULY):
        with open_inputs(write_project(folder, LABELS), day, None) as inputs:
            chances = crop_probabilities(inputs, [(f, 2023) for f in inputs.fields_in(2023)])
        given[day] = np.mean([chances[crop][row] for row, crop in enumerate(truth)])
    assert given["2023-03-01"] < 0.45 and given[JULY] > 0.9


def test_farm_records_teach_where_nothing_is_declared(folder, share_right):
    edit(
        folder / "declarations.csv", lambda rows: rows.query("season == 2022").assign(yield_t_ha=5)
    )
    project = write_project(folder, "[harvest]", 'records = ["declarations.csv"]')
    assert share_right(crops(project, JULY).table.query("season == 2023")) > 0.95


def test_with_nothing_to_learn_from(folder, command):
    with open_inputs(write_project(folder), JULY, None) as inputs, collecting() as notices:
        assert crop_probabilities(inputs, [(inputs.fields[0], 2023)]) is None
    assert "cannot be recognised" in notices[-1].message
    done = command("crops", folder, "--as-of", JULY)
    assert done.returncode == 2 and "`labels` or `declarations`" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--as-of", "2021-06-01"], "no field with imagery has a known crop"),
        (["--learn-from", "area"], "'all', 'labels', 'areas' or 'sets'"),
        (["--seed", "-1"], "--seed -1"),
        (["--farm", "Ash"], "There is no farm 'Ash'"),
    ],
)
def test_bad_options_are_explained(folder, command, options, message):
    done = command("crops", write_project(folder, DECLARATIONS), *options)
    assert done.returncode == 2 and message in done.stderr


def test_one_clients_files_name_no_other_and_text_stays_text(folder):
    edit(
        folder / "declarations.csv",
        lambda rows: rows.replace({"Hafer": "=<b>Hafer", "Mais": "Field"}),
    )
    out = crops(write_project(folder, DECLARATIONS), JULY, farm="farm 2").folder
    assert out.name == str(JULY)
    page, text = (
        (out / name).read_text(encoding="utf-8") for name in ("crops-report.html", "crops.csv")
    )
    assert "<b>Hafer" not in page and "'=<b>Hafer" in text and "Field (crop)" in text
    assert "farm 2" in page and "farm 1" not in page + text


@pytest.mark.parametrize(
    ("learn_from", "day", "least"),
    [("areas", "05-27", 0.85), ("areas", "07-01", 0.91), ("labels", "07-01", 0.92)],
)
def test_bavarian_fields(real_data, tmp_path, learn_from, day, least):
    for file in (real_data / "crops").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    settings = write_project(tmp_path, LABELS, DECLARATIONS) / "yieldcast.toml"
    settings.write_text(settings.read_text().replace("views.csv", "observations.csv.gz"))
    skill = crops(tmp_path, f"2018-{day}", learn_from=learn_from).skill
    assert skill.held_out == "given fold" and skill.scores["accuracy"].iloc[0] >= least
