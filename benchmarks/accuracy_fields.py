"""Accuracy on the Bavarian fields: the default forecast beside the multi-date study's forest.

Both sides get the same folds, and are scored on the same pixels against the same labels: every
10 m pixel that holds a record which the default cleaner kept, as the plain mean of those records.

    python -m benchmarks.accuracy_fields [--seeds N] [--no-forest]
"""

import argparse
import dataclasses
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from benchmarks.harness import SHARED_DATA
from benchmarks.study_peer import FOREST, TREES
from yieldcast.api.opening import open_inputs
from yieldcast.harvest.harvest import Harvest
from yieldcast.skill.metrics import coverage, r2, rmse
from yieldcast.skill.splits import fold_numbers
from yieldcast.tasks.forecast.evidence import Evidence
from yieldcast.tasks.forecast.forecasting import forecast
from yieldcast.tasks.forecast.roster import measured_units
from yieldcast.tasks.forecast.training import train_model
from yieldcast.tasks.inputs import Inputs
from yieldcast.tasks.studies.multi_date import multi_date_features
from yieldcast.tasks.studies.project_samples import EDGE_M

AS_OF = "2018-08-01"
FORESTS = {"forest": "study_label", "forest, our labels": "label"}
"""Each forest, and the labels that it trains on."""


def pixel_table(inputs: Inputs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every labelled pixel, and the study's features for it."""
    settings = inputs.project.harvest.model_copy(update={"method": "published"})
    study = dataclasses.replace(
        inputs, project=inputs.project.model_copy(update={"harvest": settings})
    )
    published = {harvest.of.key: harvest.load_map() for harvest in study.harvests}
    inputs.imagery.fetch([(harvest.of.field, harvest.of.window) for harvest in inputs.harvests])
    rows, features = [], []
    for harvest in inputs.harvests:
        field, labels = harvest.of.field, harvest.load_map()
        cells = np.flatnonzero(np.isfinite(labels))
        inner = field.edge_m(cells) >= EDGE_M
        rows.append(
            pd.DataFrame({"field": field.name, "farm": field.farm, "cell": cells}).assign(
                label=labels.flat[cells],
                study_label=np.where(inner, published[harvest.of.key].flat[cells], np.nan),
            )
        )
        features.append(study_features(inputs, harvest, np.isfinite(labels)))
    return pd.concat(rows, ignore_index=True), pd.concat(features, ignore_index=True)


def study_features(inputs: Inputs, harvest: Harvest, pixels: np.ndarray) -> pd.DataFrame:
    field = harvest.of.field
    series = inputs.imagery.stack(field, harvest.of.window).open()
    return multi_date_features(series, field, harvest.known_on)[pixels[field.inside]]


def forest(features: pd.DataFrame, labels: pd.Series, test: pd.Series) -> np.ndarray:
    train = ~test & labels.notna()
    model = RandomForestRegressor(TREES, **FOREST, n_jobs=-1, random_state=0)
    return model.fit(features[train], labels[train]).predict(features[test])


def default(inputs: Inputs, pixels: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The maps that `run` gives for these fields when their logs are taken away."""
    fewer = dataclasses.replace(inputs)
    fewer.imagery = inputs.imagery
    fewer.harvests = [h for h in inputs.harvests if h.of.field.name not in set(pixels["field"])]
    horizons = {harvest.of.window.horizon_on(inputs.as_of) for harvest in inputs.harvests}
    settings = inputs.project.forecast
    model = train_model(Evidence(fewer, measured_units(fewer).teachers), horizons, settings)
    result = forecast(fewer, settings, model)
    for name, own in pixels.groupby("field"):
        bands = result.layers(result.row_of(name)).bands
        yield pd.DataFrame({k: band.flat[own["cell"]] for k, band in bands.items()}, own.index)


def compare(inputs: Inputs, seeds: int, forests: dict[str, str]) -> Iterator[dict[str, object]]:
    pixels, features = pixel_table(inputs)
    print(f"{len(pixels):,} pixels in {pixels['field'].nunique()} fields", file=sys.stderr)
    fields = pixels.drop_duplicates("field").set_index("field")
    plans = [("fields", fold_numbers(fields.index, seed=seed)) for seed in range(seeds)]
    for held_out, folds in [*plans, ("sites", pd.factorize(fields["farm"])[0])]:
        fold = pixels["field"].map(dict(zip(fields.index, folds, strict=True)))
        tests = [fold == number for number in sorted(set(folds))]
        ours = pd.concat(m for test in tests for m in default(inputs, pixels[test])).sort_index()
        sides = {"yieldcast": ours["yield"]}
        for name, labels in forests.items():
            sides[name] = pd.concat(
                pd.Series(forest(features, pixels[labels], test), pixels.index[test])
                for test in tests
            ).sort_index()
        for name, predicted in sides.items():
            both = pd.DataFrame({"observed": pixels["label"], "predicted": predicted})
            means = both.groupby(pixels["field"])
            yield {
                "held out": held_out,
                "method": name,
                "pixel R2": r2(*both.to_numpy().T),
                "pixel RMSE": rmse(*both.to_numpy().T),
                "field R2": r2(*means.mean().to_numpy().T),
                "pattern R2": r2(*(both - means.transform("mean")).to_numpy().T),
                "coverage": coverage(pixels["label"], ours["low"], ours["high"])
                if name == "yieldcast"
                else np.nan,
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=1, help="ways of dealing fields into folds")
    parser.add_argument("--no-forest", action="store_true", help="it takes most of the time")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as out,
        open_inputs(SHARED_DATA / "bavaria", AS_OF, out) as bavaria,
    ):
        table = pd.DataFrame(compare(bavaria, options.seeds, {} if options.no_forest else FORESTS))
    print(table.groupby(["held out", "method"], sort=False).mean().round(3).to_string())
