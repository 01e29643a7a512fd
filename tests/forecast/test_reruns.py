import dataclasses
import shutil

import pandas as pd
import pytest

from support.farms import AS_OF, edit_csv, wilt
from yieldcast import InputError, StoreError
from yieldcast.skill.intervals import Errors
from yieldcast.tasks.forecast.model import Model

MODEL = f"out/{AS_OF}/model.yieldcast"


def test_a_second_run_redoes_nothing(farm):
    farm.run()  # A copied file is a new file until it has been looked at.
    written = {path: path.stat().st_mtime_ns for path in (farm.folder / "out").rglob("[!.]*.*")}
    assert farm.work_done() == {}
    assert {
        path: path.stat().st_mtime_ns for path in (farm.folder / "out").rglob("[!.]*.*")
    } == written


def test_a_new_scene_is_read_and_mapped_but_trains_nothing(farm):
    farm.run()
    scene = farm.clear_scene_before(AS_OF)
    wilt(shutil.copy(scene, scene.with_name("2024-05-30.tif")))
    work = farm.work_done()
    assert (work["Reading imagery"], work["Mapping fields"]) == (1, 6)
    assert not {"Training and testing", "Cleaning harvests", "Measuring past canopies"} & set(work)


def test_a_changed_log_redoes_its_own_field_and_the_training(farm):
    edit_csv(farm.logs("2023*")[0], lambda rows: rows.assign(yield_t_ha=rows["yield_t_ha"] * 1.1))
    work = farm.work_done()
    assert work["Cleaning harvests"] == work["Measuring past canopies"] == 1
    assert "Training and testing" in work
    assert "Reading imagery" not in work


def test_a_deleted_output_comes_back_and_the_users_files_stay(farm):
    folder = farm.folder / "out" / AS_OF
    report = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    (folder / "my notes.txt").write_text("mine")
    farm.run()
    assert (folder / "report.html").read_bytes() == report
    assert (folder / "my notes.txt").read_text() == "mine"


def test_a_saved_model_gives_the_same_forecast_and_serves_other_dates(finished, farm):
    model = farm.folder / MODEL
    elsewhere = farm.folder / "elsewhere"
    pd.testing.assert_frame_equal(
        farm.forecast(model=model, out=elsewhere).fields, finished.result.fields
    )
    assert "Training and testing" not in farm.work_done("2024-07-20", model=model, out=elsewhere)
    early, late = (farm.forecast(day, model=model) for day in ("2023-12-01", "2024-07-20"))
    assert (early.main_rung, late.main_rung) == (300, 45)
    assert early.fields["low_t_ha"].notna().all()


def test_between_two_horizons_a_saved_model_claims_no_more_than_the_earlier(farm):
    def at(horizon):
        day = farm.forecast(model=model).main_window.day_at(horizon)
        result = farm.forecast(day, model=model)
        wheat = result.details.query("crop == 'wheat'")
        return result.main_rung, set(wheat["rung"]), (wheat["sd"] / wheat["scale"]).median()

    model, saved = farm.folder / "surer.yieldcast", Model.read(farm.folder / MODEL)
    later = saved.rungs[60]
    later.blend = dataclasses.replace(later.blend, errors=Errors(1e-6, 1e-6, 1e-6))
    model.write_bytes(saved.to_bytes())
    scored_at, forecast_with, width = at(65)
    assert (scored_at, forecast_with) == (75, {60})
    assert width == pytest.approx(at(75)[2])
    assert at(60)[2] < 0.9 * width


def test_a_saved_model_needs_no_harvests(farm):
    shutil.rmtree(farm.folder / "harvest")
    (farm.folder / "harvest").mkdir()
    farm.set_fields(farm.fields.query("season == 2024"))
    fields = farm.forecast(model=farm.folder / MODEL).fields
    assert fields["yield_t_ha"].between(3, 12).all()
    assert not fields["flags"].str.contains("unvalidated").any()


def test_a_saved_model_refuses_a_date_before_its_last_harvest(farm):
    with pytest.raises(InputError, match="learned from a harvest of 2023-0"):
        farm.forecast("2023-06-01", model=farm.folder / MODEL)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data.replace(b"format 1", b"format 2", 1), "model of format 2"),
        (lambda data: data[:-100], "damaged or cut short"),
        (lambda data: b"field,yield\n", "not a yieldcast model"),
    ],
)
def test_a_newer_damaged_or_foreign_model_is_refused_by_name(farm, spoil, words):
    model = farm.folder / MODEL
    model.write_bytes(spoil(model.read_bytes()))
    with pytest.raises(StoreError, match=words):
        farm.forecast(model=model)


def test_a_damaged_store_gives_the_same_forecast(finished, farm):
    for number, pack in enumerate(sorted((farm.folder / "out" / "store").rglob("*.pack"))):
        data = bytearray(pack.read_bytes())
        data[len(data) // 3] ^= 0xFF
        pack.write_bytes(data[: len(data) // 2] if number % 2 else data)
    pd.testing.assert_frame_equal(farm.forecast().fields, finished.result.fields)
