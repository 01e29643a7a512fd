"""Every field-season of a project, with all that can teach a classifier its crop."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.settings.crops import CropSettings
from yieldcast.harvest.labels import loose_name
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.skill.splits import fold_numbers
from yieldcast.tasks.crops.imagery import CropImagery, FieldInSeason
from yieldcast.tasks.inputs import Inputs

_FEWEST_FARMS = 3


@dataclass(frozen=True, eq=False)
class Lessons:
    """A row for each field in each season that has imagery."""

    crops: list[str]
    """As the user spelled them. A crop's number is its place here."""
    fields: list[Field]
    units: pd.DataFrame
    """`farm, field, season, fold`."""
    stated: CropEvidence
    """All that the project says, whether or not it is to teach."""
    imagery: CropImagery

    def take(self, rows: NDArray) -> list[FieldInSeason]:
        seasons = self.units["season"].to_numpy()
        return [(self.fields[row], int(seasons[row])) for row in rows]

    def evidence(self, learn_from: str) -> CropEvidence:
        """The part of what is stated that is to teach."""
        stated, nothing = self.stated, np.full(len(self.fields), UNKNOWN)
        if learn_from == "all":
            return stated
        if learn_from == "labels":
            return dataclasses.replace(stated, bags=nothing)
        sets = np.where(stated.declared != 0, np.nan, 0)
        declared = sets if learn_from == "sets" else stated.declared
        return dataclasses.replace(stated, labels=nothing, declared=declared)

    def groups(self, rows: NDArray) -> tuple[str, NDArray[np.intp]]:
        """What to hold out together among `rows`: farms, or fields where farms are too few."""
        units = self.units.iloc[rows]
        farms = units.groupby(["farm", units["field"].where(units["farm"] == "", "")]).ngroup()
        if (units["farm"] != "").any() and farms.nunique() >= _FEWEST_FARMS:
            return "farm", farms.to_numpy()
        return "field", units.groupby(["farm", "field"]).ngroup().to_numpy()

    def folds(
        self, rows: NDArray, evidence: CropEvidence, seed: int
    ) -> tuple[str, NDArray[np.intp]]:
        """The kind of hold-out and a fold for each of `rows`; the labels' own where they serve."""
        kind, groups = self.groups(rows)
        bags = evidence.bags[rows]
        given = self.units["fold"].iloc[rows].reset_index(drop=True)
        given = given.fillna(given.groupby(groups).transform("first")).fillna("")
        if given.nunique() > 1:
            if not (given[bags != UNKNOWN].groupby(bags[bags != UNKNOWN]).nunique() > 1).any():
                return "given fold", pd.factorize(given, sort=True)[0]
            notify("fold", "it splits farms, whose declarations teach whole, so it is not used.")
        if kind == "field" and (bags != UNKNOWN).any():
            # A declaration says nothing certain of a part of its farm.
            kind = "declaration"
            groups = np.where(bags != UNKNOWN, -1 - bags, groups)
        return kind, fold_numbers(groups, seed=seed)


def crop_settings(inputs: Inputs) -> CropSettings:
    return inputs.project.crops or CropSettings()


def gather_lessons(inputs: Inputs) -> Lessons | None:
    """None where the project has no imagery, no fields, or no word of any crop."""
    if inputs.imagery is None:
        return None
    fields, declarations, logged = inputs.fields, _declarations(inputs), _harvested_crops(inputs)
    given = {field: field.crop for field in fields if field.crop and _begun(field, inputs)}
    classes = _Classes([*given.values(), *declarations["crop"]], logged.values())
    if not (fields and classes.names):
        return None
    imagery = CropImagery(inputs, inputs.imagery, classes.names)
    latest = imagery.latest_season()
    named = {*(f.season for f in fields), *declarations["season"], *(s for *_, s in logged), latest}
    seasons = [int(season) for season in sorted(filter(None, named)) if imagery.last_day(season)]
    rows = [(field, season) for season in seasons for field in inputs.fields_in(season)]
    units = pd.DataFrame(
        [(field.farm, field.name, season, inputs.folds[field]) for field, season in rows],
        columns=["farm", "field", "season", "fold"],
    )
    # Crops rotate, so one with no season is trusted for the latest season alone.
    crops = [
        (given.get(field) if field.season or season == latest else None)
        or logged.get((field.farm, field.name, season))
        or logged.get(("", field.name, season))
        for field, season in rows
    ]
    labels = np.array([classes.number(crop) if crop else UNKNOWN for crop in crops], np.intp)
    bags, declared = _bags(units, declarations, classes, fields)
    areas = np.array([field.area_ha for field, _ in rows])
    stated = CropEvidence(labels, bags, areas, declared)
    return Lessons(classes.names, [field for field, _ in rows], units, stated, imagery)


def _harvested_crops(inputs: Inputs) -> dict[tuple[str, str, int], str]:
    """By farm, field and season, the crops that records and combine logs name."""
    records = inputs.records.query("field != '' and crop != ''")
    crops = {(r.farm, r.field, r.season): r.crop for r in records.itertuples()}
    return crops | {h.of.key[:3]: h.of.crop for h in inputs.harvests if h.of.crop}


def _declarations(inputs: Inputs) -> pd.DataFrame:
    """In a project that has none, farms' records of each crop stand in for them."""
    if crop_settings(inputs).declarations:
        return inputs.declarations
    farms = {field.farm for field in inputs.fields} - {""}
    totals = inputs.records.query("field == '' and crop != ''")
    totals = totals[totals["farm"].isin(farms) & (totals["area_ha"] != 0)]
    # A season's deliveries come in crop by crop, and half a list would mislead.
    open_seasons = {
        season
        for season, crop in itertools.product(totals["season"].unique(), totals["crop"].unique())
        if inputs.calendar.window(crop, season, inputs.lat or 0).end > inputs.as_of
    }
    return totals[~totals["season"].isin(open_seasons)]


def _begun(field: Field, inputs: Inputs) -> bool:
    if field.season is None:
        return True
    return inputs.calendar.window(field.crop, field.season, inputs.lat or 0).start <= inputs.as_of


class _Classes:
    """The user's classes, each in its commonest spelling. A log's "Weizen" joins "wheat"."""

    def __init__(self, stated: Sequence[str], logged: Iterable[str]) -> None:
        spelled: dict[str, str] = {}
        for spelling, _ in Counter(stated).most_common():
            spelled.setdefault(loose_name(spelling), spelling)
        self._spelled = {spelling: spelled[loose_name(spelling)] for spelling in set(stated)}
        for spelling in sorted(set(logged)):
            alike = (name for name in spelled.values() if crop_named(name) == crop_named(spelling))
            key = loose_name(spelling)
            self._spelled[spelling] = spelled.setdefault(key, next(alike, spelling))
        self.names = sorted(set(self._spelled.values()), key=loose_name)
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def number(self, spelling: str) -> int:
        return self._numbers[self._spelled[spelling]]


def _bags(
    units: pd.DataFrame, declarations: pd.DataFrame, classes: _Classes, fields: Sequence[Field]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each unit's declaration, and the declarations as bags by crops."""
    if declarations.empty:
        return np.full(len(units), UNKNOWN), np.zeros((0, len(classes.names)))
    farms = _farms_as_drawn(declarations["farm"], {field.farm for field in fields} - {""})
    bag, keys = pd.MultiIndex.from_arrays([farms, declarations["season"]]).factorize()
    declared = np.zeros((len(keys), len(classes.names)))
    crops = declarations["crop"].map(classes.number).to_numpy()
    np.add.at(declared, (bag, crops), declarations["area_ha"].to_numpy())
    return keys.get_indexer(pd.MultiIndex.from_frame(units[["farm", "season"]])), declared


def _farms_as_drawn(declaring: pd.Series, drawn: set[str]) -> pd.Series:
    loose = {loose_name(farm): farm for farm in sorted(drawn)}
    farms = declaring.map(lambda farm: farm if farm in drawn else loose.get(loose_name(farm), farm))
    strays = sorted(set(farms) - drawn)
    if len(strays) == farms.nunique():
        raise InputError(
            f"No field belongs to a farm in the declarations, such as {strays[0]!r}. Give the "
            "boundaries a `farm` column with those names, or a `labels` table of field and farm."
        )
    if strays:
        notify("declarations", f"{len(strays)} farms have no boundary, such as {strays[0]!r}.")
    return farms
