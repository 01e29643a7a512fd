"""What the two pixel studies learn from, whether it came from a project or from a table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.errors import InputError
from yieldcast.features.indices import computable, spectral_index
from yieldcast.tasks.studies.result import Sheet

Moment = int | str
"""When a scene was taken: days before harvest, or a table's own label, such as "dec"."""

DAYS_BEFORE_HARVEST = (110, 95, 80, 65, 50, 35, 15, 5)
"""The multi-date study's moments."""
FEWEST_ROWS = 15
"""Three for each of five folds."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows with a measured yield, and their reflectance at one or more moments."""

    source: str
    rows: pd.DataFrame
    """`farm, field, season, crop, observed`. What is not known is empty text, or season 0."""
    spectra: Mapping[Moment, pd.DataFrame]
    """In time order, each with the same rows, and a column for each band."""
    noun: str
    """What the rows are, such as "pixels (10 m)"."""
    unit: str
    """Of `observed`; empty if a table does not say."""
    kg_ha: float | None
    """How many kg/ha one `unit` is."""
    story: Sequence[str | Sheet] = ()
    """How the rows were made, for the report."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def observed(self) -> NDArray[np.float64]:
        return self.rows["observed"].to_numpy(float)

    def label(self, quantity: str) -> str:
        return f"{quantity} ({self.unit})" if self.unit else quantity

    def shortfall(self) -> str | None:
        """Why nothing can be learned from these rows, if that is so."""
        if len(self) < FEWEST_ROWS:
            return (
                f"{len(self)} {self.noun} to learn from are too few; a study needs {FEWEST_ROWS}."
            )
        return "every yield is the same." if np.ptp(self.observed) == 0 else None

    def take(self, rows: NDArray) -> Self:
        """Those rows, given as positions or as a mask."""
        spectra = {at: s.iloc[rows].reset_index(drop=True) for at, s in self.spectra.items()}
        return replace(self, rows=self.rows.iloc[rows].reset_index(drop=True), spectra=spectra)

    def by_crop(self) -> Iterator[tuple[str, Self]]:
        """The crop with the most rows comes first."""
        crops = self.rows["crop"]
        for crop, _ in Counter(sorted(crops)).most_common():
            yield crop, self.take((crops == crop).to_numpy())


def crop_labels(spellings: pd.Series) -> pd.Series:
    """Each crop under one of the user's spellings, the commonest."""
    names = spellings.map({spelling: crop_named(spelling).name for spelling in spellings.unique()})
    return names.map(spellings.groupby(names).agg(lambda group: group.mode().iloc[0]))


def of_crop(spellings: pd.Series, crop: str | None, source: str) -> NDArray[np.bool_]:
    """Which of `spellings` name `crop`; all of them, if it is None."""
    if crop is None:
        return np.ones(len(spellings), bool)
    there = sorted(set(spellings) - {""})
    matching = [spelling for spelling in there if crop_named(spelling) == crop_named(crop)]
    if not matching:
        raise InputError(
            f"{source} has no yield of {crop!r}. Its crops: {', '.join(there) or 'none is named'}."
        )
    return spellings.isin(matching).to_numpy()


def with_indices(
    spectrum: pd.DataFrame, bands: Sequence[str], indices: Sequence[str], nir: str
) -> pd.DataFrame:
    """Those of a method's bands and indices that the spectrum has or allows.

    Where it lacks the method's near infrared, the other one stands in. A table with no band or
    index at all is taken as it is.
    """
    if nir not in spectrum:
        nir = "B08" if nir == "B8A" else "B8A"
        bands = list(dict.fromkeys([*bands, nir]))
    columns = {band: spectrum[band] for band in bands if band in spectrum}
    for index in indices:
        if computable(index, spectrum.columns, nir):
            columns[index] = spectral_index(index, spectrum, nir)
        elif index in spectrum:
            columns[index] = spectrum[index]
    return pd.DataFrame(columns or spectrum, spectrum.index).astype(np.float32)


def lacking(features: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """A line for the report on the method's features that the data do not allow, if any."""
    absent = [name for name in wanted if name not in features]
    if len(absent) == len(wanted):
        return ["Bands and indices: no column is named for one, so every numeric column is used."]
    return [f"{', '.join(absent)}: the data lack the bands for these."] if absent else []
