"""The early chain: classify fields, build each farm's area and mask per crop, and forecast."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.features.patches import FIRST_WEEK, Cut
from yieldcast.tasks.studies.charts import Bars
from yieldcast.tasks.studies.farm_scale.bags import of_members, whole_farms
from yieldcast.tasks.studies.farm_scale.classifiers import Crops
from yieldcast.tasks.studies.farm_scale.district import District, by_farm_and_crop
from yieldcast.tasks.studies.farm_scale.lab import Finding, Lab, Skipped, Trial
from yieldcast.tasks.studies.farm_scale.predictors import OWN_MEAN, static_features
from yieldcast.tasks.studies.farm_scale.yields import BASELINE, baseline, errors, hybrid
from yieldcast.tasks.studies.result import Sheet
from yieldcast.tasks.studies.validation import HELD_OUT

_LAST_WEEKS = (21, 26)
_TRUE, _NETWORK, _DEFAULT = "true crops", "field network's crops", "default classifier's crops"
_AREA_SLACK = 0.15
_KEY = ["farm", "season"]


def early_chain(lab: Lab, district: District) -> Finding:
    chain = _Chain(lab, district)
    rows = []
    for last in _LAST_WEEKS:
        if last in district.weeks:
            rows += chain.scores(range(FIRST_WEEK, last + 1))
        else:
            lab.skip(f"The early chain to week {last}", "the imagery stops before it")
    if not rows:
        raise Skipped("the imagery stops too early")
    table = pd.DataFrame(rows)
    scores = table[table["weeks"] == table["weeks"].iloc[-1]].set_index("forecast")[HELD_OUT]
    text = (
        "A farm's tonnes are forecast from early weeks alone, with no declaration or delivery of "
        "that season. One hybrid makes every forecast: only the crops, and so the areas and masks, "
        "differ. The baseline is given the true crops."
    )
    caption = (
        "Mean absolute error of a farm's tonnes, for each hectare of the farm (t/ha). The last "
        "columns are for held-out farms: the error in tonnes of each crop, added up and also per "
        "hectare, and the share of fields named rightly."
    )
    bars = table.rename(columns={HELD_OUT: "MAE, t/ha"})[["weeks", "forecast", "MAE, t/ha"]]
    return Finding(
        f"From weeks {table['weeks'].iloc[-1]}, a held-out farm's yield is off by "
        f"{scores[_NETWORK]:.2f} t/ha with the field network's crops, {scores[_TRUE]:.2f} with the "
        f"true crops, and {scores[BASELINE]:.2f} for the baseline.",
        [
            text,
            *district.caveat,
            Sheet("early-chain", caption, table),
            Bars(
                "early-chain",
                "The chain, held out.",
                bars,
                x="weeks",
                y="MAE, t/ha",
                series="forecast",
            ),
        ],
    )


class _Chain:
    """On the farm-seasons whose measured yields account for all the fields of those crops."""

    def __init__(self, lab: Lab, district: District) -> None:
        self._lab, self._district = lab, district
        harvests = district.pictured(district.harvests)
        fields = district.pictured(district.crops.query("farm != ''"))
        district.require_pixels()
        fields["crop"] = [crop_named(crop).name for crop in fields["crop"]]
        self._delivered = set(harvests["crop"])
        drawn = fields[fields["crop"].isin(self._delivered)].groupby(_KEY)["area_ha"].sum()
        share = harvests.groupby(_KEY)["area_ha"].sum() / drawn
        whole = share.index[(share - 1).abs() <= _AREA_SLACK].to_frame(index=False)
        self._fields = lab.sample(fields.merge(whole))
        self._farm_of_field, self._farms = whole_farms(self._fields)
        if self._farms["farm"].nunique() < 5:
            raise Skipped(
                "it needs five farms with boundaries, crops and yields of the same season"
            )
        self._design = lab.design(self._farms)
        self._crops = Crops(lab, district, self._fields)
        numbered = self._farms[_KEY].assign(number=self._farms.index)
        self._measured = _farm_totals(harvests.merge(numbered))
        self._places = harvests.groupby(_KEY)[["lon", "lat"]].mean().reset_index().merge(numbered)

    def scores(self, weeks: range) -> list[dict[str, object]]:
        results = pd.concat([self._trial(weeks, trial) for trial in self._design.trials])
        rows = []
        for forecast, result in results.groupby("forecast", sort=False):
            held = result[result["split"] == HELD_OUT]
            rows.append(
                {
                    "weeks": f"{weeks[0]} to {weeks[-1]}",
                    "forecast": forecast,
                    **errors(result, self._design),
                    "by crop": held["by crop"].mean(),
                    "fields right": np.average(held["right"], weights=held["fields"]),
                }
            )
        return rows

    def _trial(self, weeks: range, trial: Trial) -> pd.DataFrame:
        crops, among = self._crops, of_members(trial, self._farm_of_field)
        named = {
            _TRUE: crops.truth[among.scored],
            _NETWORK: crops.network(Cut(weeks=weeks), among),
            _DEFAULT: crops.discriminant(weeks, among),
        }
        taught = self._plots(among.train, crops.truth[among.train])
        taught = taught.merge(self._measured[["number", "crop", "observed"]])
        plots = {name: self._plots(among.scored, numbers) for name, numbers in named.items()}
        units = pd.concat({"taught": taught, **plots}, names=["forecast"]).reset_index(level=0)
        units = units.reset_index(drop=True)
        make, X = hybrid(self._lab, self._district, units, weeks)
        groups, observed = self._design.groups[taught["number"]], taught["observed"].to_numpy()
        model = self._lab.fit("hybrid", make(), X.iloc[: len(taught)], observed, groups)
        units = units.iloc[len(taught) :].assign(predicted=model.predict(X.iloc[len(taught) :]))
        true = plots[_TRUE]
        own = static_features(true, self._district.harvests)[OWN_MEAN]
        forecasts = {BASELINE: true.assign(predicted=baseline(own, true["crop"], taught))}
        forecasts |= {name: units[units["forecast"] == name] for name in named}
        score = partial(self._by_farm, trial, among.scored)
        return pd.concat(
            score(plot, named.get(name, named[_TRUE])).assign(forecast=name)
            for name, plot in forecasts.items()
        )

    def _plots(self, rows: NDArray, numbers: NDArray) -> pd.DataFrame:
        """Each farm's area and fields of each delivered crop, if its fields bear these crops."""
        fields = self._fields.iloc[rows].assign(crop=self._crops.names[numbers])
        return by_farm_and_crop(fields[fields["crop"].isin(self._delivered)]).merge(self._places)

    def _by_farm(
        self, trial: Trial, rows: NDArray, plots: pd.DataFrame, named: NDArray
    ) -> pd.DataFrame:
        key, measured = ["number", "crop"], self._measured
        forecast = (plots["predicted"] * plots["area_ha"]).groupby([plots[k] for k in key]).sum()
        delivered = measured.set_index(key)["tonnes"]
        tonnes = pd.DataFrame({"observed": delivered, "predicted": forecast}).fillna(0)
        tonnes["by crop"] = (tonnes["predicted"] - tonnes["observed"]).abs()
        hectares = measured.groupby("number")["area_ha"].sum()
        farms = tonnes.groupby("number").sum().div(hectares, axis=0)
        right = pd.Series(named == self._crops.truth[rows]).groupby(self._farm_of_field[rows])
        farms = farms.assign(right=right.mean(), fields=right.size()).loc[trial.scored]
        return farms.assign(row=trial.scored, split=trial.splits)


def _farm_totals(harvests: pd.DataFrame) -> pd.DataFrame:
    weighed = harvests.assign(tonnes=harvests["observed"] * harvests["area_ha"])
    totals = weighed.groupby(["number", "crop"], as_index=False)[["tonnes", "area_ha"]].sum()
    return totals.assign(observed=totals["tonnes"] / totals["area_ha"])
