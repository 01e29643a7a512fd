"""Yield per farm and crop, or per field: the dense network and the hybrid, beside baselines."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.patches import Cut
from yieldcast.models.learner import Learner
from yieldcast.models.networks.images import PATCH, HybridLearner
from yieldcast.models.registry import make_learner
from yieldcast.skill.bootstrap import bootstrap_scores
from yieldcast.skill.metrics import mae
from yieldcast.tasks.studies.charts import Agreement, Bars
from yieldcast.tasks.studies.farm_scale.district import SEASON_DAYS, District
from yieldcast.tasks.studies.farm_scale.lab import (
    Design,
    Finding,
    Lab,
    Skipped,
    Trial,
)
from yieldcast.tasks.studies.farm_scale.predictors import (
    EXTRA_WEATHER,
    OWN_MEAN,
    static_features,
    weather_table,
)
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.validation import HELD_OUT, PUBLISHED, SPLITS

BASELINE, DEFAULT, DENSE, HYBRID = "own mean, else the crop's", "default learner", "dense", "hybrid"
_LATER_SEASONS = 2
_UNITS = "Errors are in t/ha; 1 t/ha is 100 kg/daa."

Model = Callable[[Trial], NDArray]
"""Learns from a trial's training rows, and forecasts its scored rows."""


class Yields:
    """Some measured yields, and the models that can be tried on them."""

    def __init__(self, lab: Lab, district: District, units: pd.DataFrame) -> None:
        self._lab, self.units, self.design = lab, units, lab.design(units)
        self.observed = units["observed"].to_numpy()
        self.static = static_features(units, district.harvests)
        self.daily = weather_table(lab.inputs, units, SEASON_DAYS, 1)

    def models(self) -> dict[str, Model]:
        weekly = weather_table(self._lab.inputs, self.units, SEASON_DAYS // 7, 7)
        return {
            BASELINE: self._baseline,
            DEFAULT: self.model("default", weekly),
            DENSE: self.model("dense", self.daily),
        }

    def model(self, learner: str, weather: pd.DataFrame | None = None) -> Model:
        make = partial(make_learner, learner, self._lab.seed)
        return partial(self.forecast, learner, make, pd.concat([self.static, weather], axis=1))

    def forecast(
        self, kind: str, make: Callable[[], Learner], X: pd.DataFrame, trial: Trial
    ) -> NDArray:
        rows, groups = trial.train, self.design.groups
        learner = self._lab.fit(kind, make(), X.iloc[rows], self.observed[rows], groups[rows])
        return learner.predict(X.iloc[trial.scored])

    def compare(self, models: Mapping[str, Model], name: str) -> tuple[Sheet, pd.DataFrame]:
        """Each model's MAE on both splits, and all their forecasts."""
        results = {model: self.design.run(f"Yield: {model}", run) for model, run in models.items()}
        table = pd.concat(results, names=["model"]).reset_index(level=0)
        table["observed"] = self.observed[table["row"]]
        rows = [
            {"model": model, **errors(result, self.design)}
            for model, result in table.groupby("model", sort=False)
        ]
        caption = (
            f"Mean absolute error, on {len(self.units):,} yields. The 95% interval is that of the "
            f"{self.design.held}. {_UNITS}"
        )
        return Sheet(name, caption, pd.DataFrame(rows)), table

    def _baseline(self, trial: Trial) -> NDArray:
        own, taught = self.static[OWN_MEAN], self.units.iloc[trial.train]
        return baseline(own, self.units["crop"], taught).to_numpy()[trial.scored]


def baseline(own_means: pd.Series, crops: pd.Series, taught: pd.DataFrame) -> pd.Series:
    """Each row's own mean of earlier seasons, or else its crop's mean among `taught`."""
    usual = crops.map(taught.groupby("crop")["observed"].mean())
    return own_means.fillna(usual).fillna(taught["observed"].mean())


def errors(result: pd.DataFrame, design: Design) -> dict[str, float]:
    """From `row, split, observed, predicted`: MAE on each split, with an interval for held out."""
    random, held = (result[result["split"] == split] for split in SPLITS)
    scores = bootstrap_scores(held["observed"], held["predicted"], design.groups[held["row"]])
    error, low, high = scores.loc["mae"]
    published = mae(random["observed"].to_numpy(), random["predicted"].to_numpy())
    return {PUBLISHED: published, HELD_OUT: error, "low": low, "high": high}


def from_tables(lab: Lab, district: District) -> Finding:
    yields = Yields(lab, district, district.harvests)
    models, weather = yields.models(), yields.daily
    basic = weather.loc[:, [name.partition("@")[0] not in EXTRA_WEATHER for name in weather]]
    if weather.columns.size > basic.columns.size:
        models[f"{DENSE}, without the extra weather"] = yields.model("dense", basic)
        models[f"{DENSE}, without weather"] = yields.model("dense")
    else:
        lab.skip("With and without the extra weather", "the project has no such weather")
    seasons = yields.units["season"].to_numpy()
    if all(len(set(seasons[trial.train])) > 2 for trial in yields.design.trials):
        models[f"{DENSE}, one season fewer"] = partial(_less_a_season, models[DENSE], seasons)
    else:
        lab.skip("With and without one more season", "it needs three seasons to learn from")
    sheet, _ = yields.compare(models, "yield-from-tables")
    text = (
        "The dense network sees 214 days of weather, position, area, crop, the boundaries' "
        "features and the four seasons before. The extra weather is sunshine, degree days and the "
        "state of the ground. The default learner sees the same weather by the week."
    )
    return Finding(_verdict(sheet, DENSE, yields.design), [text, sheet, _bars(sheet)])


def later_seasons(lab: Lab, district: District) -> Finding:
    """The test that a real forecast faces: nothing of the season itself teaches."""
    yields = Yields(lab, district, district.harvests)
    seasons, models, rows = yields.units["season"].to_numpy(), yields.models(), []
    if yields.daily.columns.size:
        for learner, name in (("default", DEFAULT), ("dense", DENSE)):
            models[f"{name}, without weather"] = yields.model(learner)
    for season in np.unique(seasons)[1:][-_LATER_SEASONS:]:
        earlier, later = np.flatnonzero(seasons < season), np.flatnonzero(seasons == season)
        if len(earlier) >= 2:
            design = yields.design._replace(trials=[Trial(earlier, later[:0], later)])
            forecasts = {n: design.run(f"{season}: {n}", run) for n, run in models.items()}
            scores = {n: mae(yields.observed[later], f["predicted"]) for n, f in forecasts.items()}
            rows.append(pd.Series(scores, name=str(season)))
    if not rows:
        raise Skipped("it needs yields of two seasons")
    table = pd.concat(rows, axis=1)
    caption = f"Mean absolute error in each season, learning from the earlier ones alone. {_UNITS}"
    last = table.iloc[:, -1]
    return Finding(
        f"Forecasting {last.name} from earlier seasons, MAE is {last[DENSE]:.2f} t/ha for the "
        f"dense network, {last[DEFAULT]:.2f} for the default learner and {last[BASELINE]:.2f} for "
        "the baseline.",
        [Sheet("later-seasons", caption, table.rename_axis("model").reset_index())],
    )


def from_imagery(lab: Lab, district: District) -> Finding:
    units = lab.sample(district.pictured(district.harvests))
    district.require_pixels()
    yields, weeks = Yields(lab, district, units), district.weeks
    make, X = hybrid(lab, district, units, weeks)
    models = yields.models() | {HYBRID: partial(yields.forecast, HYBRID, make, X)}
    sheet, table = yields.compare(models, "yield-from-imagery")
    shown = table[(table["split"] == HELD_OUT) & table["model"].isin([BASELINE, DENSE, HYBRID])]
    x, y = "observed, t/ha", "forecast, t/ha"
    points = shown.rename(columns={"observed": x, "predicted": y})[["model", x, y]]
    caption = f"Forecast against observed yield on {yields.design.held}."
    text = f"The hybrid also sees each crop's fields, masked, in weeks {weeks[0]} to {weeks[-1]}."
    return Finding(
        _verdict(sheet, HYBRID, yields.design),
        [text, sheet, Agreement("hybrid-agreement", caption, points, x=x, y=y, panel="model")],
    )


def hybrid(
    lab: Lab, district: District, units: pd.DataFrame, weeks: range
) -> tuple[Callable[[], Learner], pd.DataFrame]:
    """A maker of hybrids for `units`, and their table, with nothing from after `weeks`."""
    patches = lab.patches(units, Cut(lab.effort.farm_pixels, whole=True, weeks=weeks))
    weather = weather_table(lab.inputs, units, len(weeks), 7)
    numbers = pd.Series(range(len(units)), units.index, name=PATCH)
    X = pd.concat([static_features(units, district.harvests), weather, numbers], axis=1)
    return partial(HybridLearner, patches, lab.seed, lab.schedule), X


def _less_a_season(model: Model, seasons: NDArray, trial: Trial) -> NDArray:
    taught = seasons[trial.train]
    return model(trial._replace(train=trial.train[taught < taught.max()]))


def _verdict(sheet: Sheet, network: str, design: Design) -> str:
    scores = sheet.rows.set_index("model")[HELD_OUT]
    return (
        f"On {design.held}, the {network} network's MAE is {scores[network]:.2f} t/ha, against "
        f"{scores[BASELINE]:.2f} for the baseline and {scores[DEFAULT]:.2f} for the default "
        "learner."
    )


def _bars(sheet: Sheet) -> Bars:
    rows = sheet.rows.melt("model", list(SPLITS), "split", "MAE, t/ha")
    caption = "Mean absolute error on the published split and held out."
    return Bars(sheet.name, caption, rows, x="model", y="MAE, t/ha", series="split")
