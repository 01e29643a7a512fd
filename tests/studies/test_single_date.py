import numpy as np
import pytest

from support.studies import pixel_table
from yieldcast.api.study import study
from yieldcast.core.errors import InputError
from yieldcast.tasks.studies.single_date import BANDS, INDICES, PUBLISHED_FEATURES

PLANTED = pixel_table(driver="B05")


def run(table, learners="knn", **options):
    return study("single-date", table, field="plot", learners=learners, **options)


def scores(result, split, metric="r2_pooled"):
    return result.tables["scores"].query("split == @split").set_index("learner")[metric]


def test_pure_noise_shows_no_held_out_skill_with_smoter_and_tuning_on():
    table = pixel_table(fields=50, pixels=5)
    result = run(table.assign(yield_t_ha=np.exp(table["yield_t_ha"] / 3)), learners=())
    held_out = scores(result, "held out")
    assert len(held_out) == 6 + 2
    assert held_out.max() < 0.02
    assert scores(result, "held out", "r2").max() < 0.02
    assert scores(result, "published")[["svr", "knn", "field's mean"]].min() > 0.5
    assert "no skill" in result.summary[1]
    assert int(result.sections[4].parts[0].split()[0]) > 10, "SMOTER must have added rows"


def test_finds_a_planted_driver():
    result = run(PLANTED, "xgboost, knn")
    assert scores(result, "held out")["xgboost"] > 0.8
    assert "best learner, xgboost" in result.summary[1]
    assert result.tables["shap-importance"]["feature"].iloc[0] == "B05"
    assert list(result.tables["statistics"]["variable"]) == [*BANDS, *INDICES, "yield (t/ha)"]


def test_a_held_out_fields_yield_moves_nothing_in_its_fold_and_is_still_scored():
    spoiled = PLANTED.assign(yield_t_ha=PLANTED["yield_t_ha"].mask(PLANTED["plot"] == 3, 70))
    before, after = (
        run(table).tables["predictions"].query("split == 'held out'")
        for table in (PLANTED, spoiled)
    )
    assert sorted(after["row"]) == list(range(len(PLANTED)))
    assert (after.groupby("field")["fold"].nunique() == 1).all()
    own = after["fold"] == after.loc[after["field"] == "3", "fold"].iloc[0]
    np.testing.assert_array_equal(before.loc[own, "knn"], after.loc[own, "knn"])
    assert not np.allclose(before.loc[~own, "knn"], after.loc[~own, "knn"])


def test_the_published_features_are_taken_unpruned():
    kept = run(PLANTED, published_features=True).tables["scaling"]["feature"]
    assert list(kept) == list(PUBLISHED_FEATURES)


def test_seasons_are_held_out_and_one_crop_and_date_are_studied():
    table = pixel_table(("_80", "_50", "_5"), fields=6, seasons=(2021, 2022, 2023))
    table["crop"] = np.where(
        table["plot"] < 2, "Barley", np.where(table["plot"] < 5, "Wheat", "Weizen")
    )
    result = run(table, season="harvest")
    assert result.summary[0] == "Studied: 120 rows of Wheat from 4 fields in 2021 to 2023."
    assert "whole seasons held out (3 in 3 folds)" in result.summary[1]
    assert [line.split(":")[0] for line in result.skipped] == [
        "Other crops (Barley)",
        "Other dates",
    ]
    assert "here 50" in result.skipped[1]


def test_any_table_of_numbers_can_be_studied_and_says_what_it_lacks():
    table = PLANTED[["B05", "B11", "yield_t_ha"]].set_axis(["a", "b", "tonnes"], axis=1)
    result = study("single-date", table, target="tonnes", learners="knn")
    assert scores(result, "held out")["knn"] > 0.8
    assert [line.split(":")[0] for line in result.skipped] == [
        "Bands and indices",
        "Held-out groups",
    ]


def test_fields_in_a_data_frames_index_are_held_out():
    result = study("single-date", PLANTED.set_index("plot").rename_axis("field"), learners="knn")
    assert "whole fields held out (24 in 5 folds)" in result.summary[1]


def test_one_field_with_nearly_every_row_cannot_be_held_out():
    with pytest.raises(InputError, match="largest field leaves only 2 of the rows"):
        run(PLANTED.assign(plot=PLANTED.index < 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scene": "dec"}, "no bands that end in 'dec'"),
        ({"keep": "NDXI"}, "--keep 'NDXI': choose from B02"),
        ({"hold_out": "season"}, "at least two seasons"),
        ({"hold_out": "county"}, "Choose from season"),
        ({"search": "huge"}, "choose from quick, long, full"),
        ({"learners": "lasso"}, "not a learner"),
        ({"crop": "oats"}, "no yield of 'oats'"),
        ({"as_of": "2023-05-01"}, "--as-of"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        run(PLANTED, **options)
