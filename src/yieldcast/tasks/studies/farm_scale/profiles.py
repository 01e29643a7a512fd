"""Each crop's indices through the season, and the indices and weeks that part the crops best."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.features.indices import computable, spectral_index
from yieldcast.features.patches import Cut
from yieldcast.imagery.series import BANDS
from yieldcast.tasks.studies.charts import Curves, HeatMap
from yieldcast.tasks.studies.farm_scale.district import District
from yieldcast.tasks.studies.farm_scale.lab import Finding, Lab, Skipped
from yieldcast.tasks.studies.result import Sheet

TEN_INDICES = ("NDVI", "EVI", "NDRE", "PVR", "LSWI", "SIWSI", "NDSVI", "GRNDVI", "SIPI3", "GARI")


@dataclass(frozen=True)
class Choice:
    indices: tuple[str, ...]
    weeks: range

    def __str__(self) -> str:
        return f"{', '.join(self.indices)} in weeks {self.weeks[0]} to {self.weeks[-1]}"


PUBLISHED_CHOICE = Choice(("SIWSI", "LSWI", "NDRE", "GRNDVI"), range(19, 25))


def weekly_curves(district: District, fields: pd.DataFrame, weeks: range) -> NDArray:
    """Fields by `weeks` by BANDS, from no scene after the last of them."""
    windows = map(Cut(weeks=weeks).window, fields["spring"])
    spans = [(field, window) for (field,), window in zip(fields["fields"], windows, strict=True)]
    return district.lessons.imagery.traced(spans, len(weeks))


def weekly_indices(district: District, fields: pd.DataFrame) -> pd.DataFrame:
    """A row a field, and a column for each index and week."""
    curves = weekly_curves(district, fields, district.weeks)
    bands = {b: curves[..., n] for n, b in enumerate(BANDS) if np.isfinite(curves[..., n]).any()}
    indices = {
        name: pd.DataFrame(spectral_index(name, bands).clip(-3, 3), fields.index, district.weeks)
        for name in TEN_INDICES
        if computable(name, bands)
    }
    if not indices:
        raise Skipped("the imagery has the bands of no index")
    return pd.concat(indices, axis=1, names=["index", "week"])


def separation(indices: pd.DataFrame, crops: pd.Series) -> pd.DataFrame:
    """Indices by weeks: the share of the variance among fields that lies between crops."""
    between = indices.groupby(crops).transform("mean").var() / indices.var()
    return between.fillna(0).unstack(sort=False)


def choose(shares: pd.DataFrame) -> Choice:
    """The run of weeks, and the indices, that part the crops best, as many as were published."""
    count = len(PUBLISHED_CHOICE.indices)
    length = min(len(PUBLISHED_CHOICE.weeks), shares.shape[1])
    runs = shares.T.rolling(length).mean().dropna()
    last = runs.apply(lambda run: run.nlargest(count).sum(), axis=1).idxmax()
    return Choice(tuple(runs.loc[last].nlargest(count).index), range(last - length + 1, last + 1))


def index_profiles(lab: Lab, district: District) -> Finding:
    fields = district.pictured(district.crops)
    if fields["crop"].nunique() < 2:
        raise Skipped("it needs fields of at least two crops")
    indices = weekly_indices(district, fields)
    means = indices.groupby(fields["crop"]).mean().T.stack().rename("mean").reset_index()
    shares = separation(indices, fields["crop"])
    choice, scale = choose(shares), "share of variance between crops"
    choices = {"here": choice, "published": PUBLISHED_CHOICE}
    rows = [(name, str(own), _mean(shares, own)) for name, own in choices.items()]
    columns = ["choice", "indices and weeks", scale]
    caption = "The best four indices and six weeks here, beside the published choice."
    return Finding(
        f"The crops differ most in {choice}.",
        [
            *district.caveat,
            Curves(
                "index-profiles",
                "Each crop's mean index through the season. Week 10 starts on 1 March.",
                means,
                x="week",
                y="mean",
                series="crop",
                panel="index",
            ),
            HeatMap("index-separation", "How far each index parts the crops.", shares, scale=scale),
            Sheet("index-choice", caption, pd.DataFrame(rows, columns=columns)),
        ],
    )


def _mean(shares: pd.DataFrame, choice: Choice) -> float:
    return shares.reindex(index=choice.indices, columns=choice.weeks).to_numpy().mean()
