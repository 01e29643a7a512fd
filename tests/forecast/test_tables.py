import numpy as np
import pandas as pd
import pytest

import yieldcast
from yieldcast import InputError

ROLES = {"target": "Yield", "field": "Plot", "season": "Year"}


def made_table(plots=60, seasons=8, seed=0):
    """Yield is rain, soil, a lasting level for each plot, a trend and noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"Plot": f"{plot:03}", "Year": 2010 + year, "soil": soil, "level": level}
        for plot, (soil, level) in enumerate(
            zip(rng.choice(["sand", "loam"], plots), rng.normal(0, 6, plots), strict=True)
        )
        for year in range(seasons)
    )
    table["rain"], table["junk"] = rng.normal(0, 1, (2, len(table)))
    table["Yield"] = (
        60 + 5 * table["rain"] + 8 * (table["soil"] == "loam") + table.pop("level")
        + 2 * (table["Year"] - 2010) + rng.normal(0, 2, len(table))
    )  # fmt: skip
    table.loc[::17, "junk"] = np.nan
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def hidden(table, folder, rows, name="table.csv"):
    shown = table.assign(Yield=table["Yield"].mask(rows))
    writer = {"csv": shown.to_csv, "xlsx": shown.to_excel, "parquet": shown.to_parquet}
    writer[name.partition(".")[2]](folder / name, index=False)
    return folder / name


@pytest.fixture(scope="module")
def last_season(tmp_path_factory):
    table = made_table()
    path = hidden(table, tmp_path_factory.mktemp("table"), table["Year"] == 2017)
    return table[table["Year"] == 2017], path, yieldcast.run(path, **ROLES)


def test_history_trend_and_categories_are_used_by_themselves(last_season):
    truth, path, result = last_season
    written = pd.read_csv(path.parent / "out" / "forecast.csv", dtype={"Plot": str})
    assert written["Plot"].tolist() == truth["Plot"].tolist()
    assert list(written.columns) == [*truth.columns, "forecast", "low", "high", "flags"]
    errors = result.rows["forecast"] - truth["Yield"]
    assert errors.abs().mean() < 2.6  # The noise alone gives 1.6; without history it is 5.
    assert abs(errors.mean()) < 1.5
    assert truth["Yield"].between(result.rows["low"], result.rows["high"]).mean() > 0.8


def test_explanations_add_up_and_find_the_planted_drivers(last_season):
    _, _, result = last_season
    shares = result.contributions
    assert np.allclose(shares.sum(axis=1), result.rows["forecast"], atol=1e-3)
    assert shares["rain"].abs().mean() > 10 * shares["junk"].abs().mean()


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_every_format_gives_the_same_forecast(last_season, tmp_path, name):
    table = made_table()
    result = yieldcast.run(hidden(table, tmp_path, table["Year"] == 2017, name), **ROLES)
    assert np.allclose(result.rows["forecast"], last_season[2].rows["forecast"], rtol=1e-4)


def test_a_saved_model_gives_the_same_forecast_and_names_missing_columns(last_season, tmp_path):
    truth, path, result = last_season
    model = result.folder / "model.yieldcast"
    again = yieldcast.run(path, model=model, out=tmp_path)
    pd.testing.assert_frame_equal(again.rows, result.rows)
    truth.drop(columns=["rain", "Yield"]).to_csv(tmp_path / "less.csv", index=False)
    with pytest.raises(InputError, match=r"lacks what the model learned from.*rain"):
        yieldcast.run(tmp_path / "less.csv", model=model)


def test_a_data_frame_gives_the_same_forecast(last_season, tmp_path):
    table = made_table()
    result = yieldcast.run(
        table.assign(Yield=table["Yield"].mask(table["Year"] == 2017)), out=tmp_path, **ROLES
    )
    assert np.allclose(result.rows["forecast"], last_season[2].rows["forecast"], rtol=1e-4)
    assert result.explain(result.rows.head(2))[1].sum(axis=1).to_numpy() == pytest.approx(
        result.rows["forecast"][:2].to_numpy()
    )
    assert len(repr(result)) < 100


def test_as_of_hides_the_yields_that_came_later(last_season, tmp_path):
    made_table().to_csv(tmp_path / "full.csv", index=False)
    result = yieldcast.run(tmp_path / "full.csv", as_of="2017-06-01", **ROLES)
    assert np.allclose(result.rows["forecast"], last_season[2].rows["forecast"])


def test_a_column_filled_in_with_the_yield_is_not_learned_from(last_season, tmp_path):
    table = made_table()
    table["tonnes"] = table["Yield"].mask(table["Year"] == 2017) * 10
    result = yieldcast.run(hidden(table, tmp_path, table["Year"] == 2017), **ROLES)
    assert np.allclose(result.rows["forecast"], last_season[2].rows["forecast"])
    assert "tonnes" in result.notices[0].message


@pytest.mark.parametrize("hold_out", ["season", "field", "random"])
def test_pure_noise_shows_no_skill(tmp_path, hold_out):
    table = made_table(seasons=5)
    table["Yield"] = np.random.default_rng(1).normal(50, 5, len(table))
    table.to_csv(tmp_path / "noise.csv", index=False)
    scores = yieldcast.evaluate(tmp_path / "noise.csv", hold_out=hold_out, **ROLES)
    assert (scores["r2"] < 0.02).all()


def test_many_rows_of_a_field_are_its_pixels_and_never_stand_on_both_sides(tmp_path):
    rng = np.random.default_rng(0)
    plot = np.repeat(np.arange(20), 100)
    marks, green = rng.normal(0, 1, (20, 6))[plot], rng.normal(0, 1, len(plot))
    table = pd.DataFrame(marks).add_prefix("mark").assign(Plot=plot, green=green)
    table["Yield"] = 20 + rng.normal(0, 2, 20)[plot] + green + rng.normal(0, 0.3, len(plot))
    result = yieldcast.run(hidden(table, tmp_path, plot < 2), target="Yield", field="Plot")
    r2 = result.skill.query("forecast == 'model'").set_index("scale")["r2"]
    assert r2["pattern"] > 0.85
    assert r2["field"] < 0.2  # The marks tell the plots apart, and nothing else.
    assert np.corrcoef(result.rows["forecast"][:100], green[:100])[0, 1] > 0.95
    assert np.allclose(result.contributions.sum(axis=1), result.rows["forecast"], atol=1e-3)


def test_a_saved_table_model_refuses_a_date_before_its_last_harvest(last_season, tmp_path):
    _, path, result = last_season
    with pytest.raises(InputError, match="harvest of 2016-10-31"):
        yieldcast.run(
            path, model=result.folder / "model.yieldcast", as_of="2014-06-01", out=tmp_path
        )


def test_kinds_of_one_crop_stay_apart_and_seasons_may_be_written_as_two_years(tmp_path):
    table = made_table(seasons=3).drop(columns="Plot")
    table["crop"] = "Wheat, " + table.pop("soil")
    last = table["Year"] == 2012
    table["Year"] = [f"{year - 1}/{year % 100}" for year in table["Year"]]
    rows = yieldcast.run(hidden(table, tmp_path, last), target="Yield").rows
    means = rows.groupby("crop")["forecast"].mean()
    assert means["Wheat, loam"] - means["Wheat, sand"] > 4


@pytest.mark.parametrize("learner", ["random-forest", "xgboost", "svr", "mlp"])
def test_every_learner_forecasts_a_table_with_gaps(tmp_path, learner):
    table = made_table(plots=12, seasons=3)
    result = yieldcast.run(hidden(table, tmp_path, table["Year"] == 2012), learner=learner, **ROLES)
    assert result.rows["forecast"].between(40, 90).all()
    assert np.allclose(result.contributions.sum(axis=1), result.rows["forecast"], atol=1e-2)


def test_another_learner_can_be_run_and_compared(tmp_path, command):
    table = made_table(plots=12, seasons=3)
    path = hidden(table, tmp_path, table["Year"] == 2012)
    options = ["--target", "yield", "--field", "plot", "--season", "year"]
    assert command("run", path, *options, "--learner", "knn").returncode == 0
    assert command("evaluate", path, *options, "--learner", "default,decision-tree").returncode == 0
    learners = pd.read_csv(tmp_path / "out" / "evaluation.csv")["learner"]
    assert sorted(learners) == ["baseline", "decision-tree", "default"]


@pytest.mark.parametrize(
    ("spoil", "roles", "words"),
    [
        (lambda t: t, {}, "--target"),
        (lambda t: t, {"target": "harvest"}, "no column 'harvest'"),
        (lambda t: t.head(2), {"target": "Yield"}, "too few"),
        (lambda t: t.assign(rain=t["rain"].astype(str).mask(t.index == 5, "wet")), ROLES, "line 7"),
    ],
)
def test_bad_tables_get_a_clear_message(tmp_path, spoil, roles, words):
    spoil(made_table()).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=words):
        yieldcast.run(tmp_path / "bad.csv", **roles)


@pytest.mark.parametrize("name", ["history", "trend", "neighbours", "(base)", "a = b", "NDVI@30"])
def test_a_column_named_like_one_of_the_models_own_is_just_a_column(tmp_path, last_season, name):
    table = pd.read_csv(last_season[1], dtype={"Plot": str}).rename(columns={"rain": name})
    trained = yieldcast.run(table, out=tmp_path, **ROLES)
    saved = yieldcast.run(table, out=tmp_path / "again", model=tmp_path / "model.yieldcast")
    for result in (trained, saved):
        np.testing.assert_allclose(result.rows["forecast"], last_season[2].rows["forecast"], 1e-5)
        np.testing.assert_allclose(result.contributions.sum(axis=1), result.rows["forecast"], 1e-5)


def test_the_target_retold_does_not_flatter_the_scores(tmp_path):
    table = made_table()
    table["area"] = np.random.default_rng(0).uniform(5, 9, len(table)).round(2)
    retold = table.assign(
        tonnes=(table["Yield"] * table["area"]).round(), other_unit=(table["Yield"] * 67).round()
    )
    honest, same = (yieldcast.evaluate(t, out=tmp_path, **ROLES) for t in (table, retold))
    pd.testing.assert_frame_equal(honest, same)


def test_rows_from_a_text_file_come_back_as_numbers_and_are_written_as_typed(tmp_path):
    table = made_table().assign(junk="1.50")
    result = yieldcast.run(hidden(table, tmp_path, table["Year"] == 2017), **ROLES)
    assert result.rows["rain"].sum() == pytest.approx(table.query("Year == 2017")["rain"].sum())
    assert len(result.rows.query("Year == 2017 and Plot == '007'")) == 1
    assert ",1.50," in (result.folder / "forecast.csv").read_text()


def test_earth_engines_own_columns_teach_nothing(tmp_path, last_season):
    table = pd.read_csv(last_season[1], dtype={"Plot": str})
    table[".geo"], table["system:index"] = '{"at": ' + table["Plot"] + "}", table.index
    result = yieldcast.run(table, out=tmp_path, **ROLES)
    assert list(result.contributions) == list(last_season[2].contributions)


def test_forecast_sends_a_table_to_run(last_season):
    with pytest.raises(InputError, match="give it to `run`"):
        yieldcast.forecast(last_season[1])
