import json

import numpy as np
import pandas as pd
import pytest
import rasterio

from support.farms import AS_OF
from yieldcast import InputError
from yieldcast.core.journal import watching
from yieldcast.features.topics import TOPICS


def test_only_the_unharvested_season_is_forecast_and_the_truth_is_in_range(finished):
    table = pd.read_csv(finished.folder / "out" / AS_OF / "forecast.csv")
    assert " ".join(table.columns) == (
        "field farm season crop area_ha yield_t_ha low_t_ha high_t_ha production_t flags"
    )
    assert table["season"].tolist() == [2024] * 6
    truth = finished.truth.fields.query("season == 2024").set_index("field")["yield_t_ha"]
    assert truth[table["field"]].between(table["low_t_ha"].array, table["high_t_ha"].array).all()
    assert np.allclose(table["production_t"], table["area_ha"] * table["yield_t_ha"], rtol=2e-3)


def test_maps_lie_on_sentinel_2s_grid_and_average_to_the_fields_figure(finished):
    for row in finished.result.fields.itertuples():
        with rasterio.open(finished.result.folder / "maps" / "2024" / f"{row.field}.tif") as file:
            assert file.descriptions == ("yield", "low", "high")
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            assert (file.crs.to_epsg(), file.res) == (32631, (10, 10))
            assert file.bounds.left % 10 == file.bounds.top % 10 == 0
            middle, low, high = file.read(masked=True)
        assert middle.mean() == pytest.approx(row.yield_t_ha, rel=1e-4)
        assert (low < middle).all()
        assert (high - middle).min() >= row.high_t_ha - row.yield_t_ha - 1e-4


def test_maps_show_the_true_pattern(finished):
    result = finished.result
    agreement = []
    for row, name in result.fields["field"].items():
        layers = result.layers(row)
        pair = [layers.bands["yield"], finished.truth.map(name, 2024, layers.grid)]
        agreement.append(pd.DataFrame([part.ravel() for part in pair]).T.corr().iloc[0, 1])
    assert np.mean(agreement) > 0.6
    assert result.map(name)["yield"].mean() == pytest.approx(result.fields.at[row, "yield_t_ha"])


def test_a_total_is_wider_than_independent_fields_would_make_it(finished):
    fields, total = finished.result.fields, finished.result.regions.iloc[0]
    reach = (fields["high_t_ha"] - fields["yield_t_ha"]) * fields["area_ha"]
    assert total["forecast_t"] == pytest.approx(fields["production_t"].sum())
    assert 1.3 * np.hypot.reduce(reach) < total["high_t"] - total["total_t"] <= reach.sum() + 1e-6


def test_skill_says_what_was_held_out_and_stands_beside_the_baseline(finished):
    skill = json.loads((finished.result.folder / "skill.json").read_text())
    assert (skill["hold_out"], skill["simulated"]) == ("season", True)
    assert set(skill["model"]) == set(skill["baseline"]) == {"field", "pixel", "pattern"}
    assert {"r2", "rmse", "mae", "mape", "bias", "coverage"} <= set(skill["model"]["pixel"])
    first, *_, last = (step["model"]["pattern"]["r2"] for step in skill["through_the_season"])
    assert last > first + 0.1


def test_explanations_add_up_to_the_forecast(finished):
    result = finished.result
    assert np.allclose(result.contributions.sum(axis=1), result.fields["yield_t_ha"], atol=1e-4)
    drivers = np.concatenate([result.outlook(row).driver for row in result.fields.index])
    assert TOPICS[np.bincount(drivers).argmax()].startswith("canopy")


def test_reasons_are_asked_for_by_name_and_a_wrong_row_is_an_error(finished):
    result = finished.result
    row, name = next(result.fields["field"].items())
    assert result.reasons(name) == result.reasons(row) != []
    with pytest.raises(InputError, match="no row 0"):
        result.reasons(0)


def test_a_band_order_that_hides_every_field_stops_the_run(farm):
    for scene in farm.scenes("2023-10"):
        with rasterio.open(scene, "r+") as file:
            file.write(np.full(file.shape, 9, "uint16"), file.count)
    with pytest.raises(InputError, match="order of `bands`"):
        farm.run()


def test_one_clients_outputs_hold_nothing_of_another(farm):
    mine, theirs = farm.fields["farm"].unique()
    result = farm.run(farm=mine, out=farm.folder / "client")
    others = set(farm.fields.query("farm == @theirs")["field"])
    written = [path for path in result.folder.rglob("*") if path.is_file()]
    assert len(result.fields) == 3
    assert not any(path.suffix == ".yieldcast" for path in written)
    for path in written:
        assert not any(
            name.encode() in path.read_bytes() or name in path.name for name in (theirs, *others)
        )


def test_a_clients_run_moves_the_whole_run_out_of_its_way(farm):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    for suffix in ("all farms", "all farms 2"):
        dated = farm.run().folder
        whole = files(dated)
        client = farm.run(farm=farm.fields["farm"].iloc[0].upper())
        assert client.folder == dated
        assert len(pd.read_csv(dated / "forecast.csv")) == len(list(dated.rglob("*.tif"))) == 3
        assert not (dated / "model.yieldcast").exists()
        assert files(dated.with_name(f"{dated.name} {suffix}")) == whole


def test_a_misspelt_farm_is_refused_before_any_imagery_is_read(farm):
    stages = set()
    with watching(lambda stage, *_: stages.add(stage)), pytest.raises(InputError, match="Nobody"):
        farm.run(farm="Nobody", out=farm.folder / "afresh")
    assert "Cleaning harvests" in stages
    assert "Reading imagery" not in stages


def test_names_stay_text_in_spreadsheets_and_paths(farm):
    shapes = farm.fields
    names = ["=1+1", "../x", "<script>", "CON", "same", "SAME"]
    farm.set_fields(
        shapes.replace({"field": dict(zip(shapes["field"].unique(), names, strict=True))})
    )
    result = farm.run()
    assert "'=1+1," in (result.folder / "forecast.csv").read_text()
    maps = sorted((result.folder / "maps").rglob("*.tif"))
    assert {path.parent.name for path in maps} == {"2024"}
    assert len({path.name.casefold() for path in maps}) == 6  # The old names' maps are gone too.
    assert set(result.fields["field"]) == set(names)


def test_the_command_runs_and_evaluates(finished, command):
    ran = command("run", finished.folder, "--as-of", AS_OF)
    assert ran.returncode == 0
    assert "simulated" in ran.stdout and "seasons held out" in ran.stdout
    scored = command("evaluate", finished.folder, "--as-of", AS_OF)
    assert "Held out: seasons" in scored.stdout
    scores = pd.read_csv(finished.result.folder / "evaluation.csv")
    assert set(scores["learner"]) == {"default", "baseline"}
    assert scores["date"].nunique() > 10


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--as-of", "1 June"], "not a date"),
        (["--units", "stones"], "not a unit"),
        (["--learner", "oracle"], "not a learner"),
        (["--target", "yield"], "for a table"),
        (["--model", "none.yieldcast"], "no such file"),
    ],
)
def test_bad_options_exit_with_a_message(finished, command, options, words):
    ran = command("run", finished.folder, *options)
    assert ran.returncode == 2
    assert words in ran.stderr
