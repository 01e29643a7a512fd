"""A ready-made table as samples. Its columns name a band and a moment: B04, B04_dec or B04_80."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from yieldcast.core.cells.seasons import read_seasons
from yieldcast.core.errors import InputError
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.table import Table
from yieldcast.features.indices import INDICES
from yieldcast.harvest.records.columns import read_heading
from yieldcast.imagery import reflectance
from yieldcast.imagery.naming import band_column
from yieldcast.imagery.series import ALL_BANDS
from yieldcast.tasks.studies.samples import (
    DAYS_BEFORE_HARVEST,
    Moment,
    Samples,
    crop_labels,
    of_crop,
)
from yieldcast.tasks.tabular.rows import Roles

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS_BY_KG_HA = {1000: "t/ha", 100: "dt/ha", 10: "kg/daa", 1: "kg/ha", 1.121: "lb/ac"}


class Columns(NamedTuple):
    """The columns that the user names. Each is otherwise found under its usual name."""

    target: str | None = None
    field: str | None = None
    season: str | None = None


def table_samples(table: Table, named: Columns, crop: str | None = None) -> Samples:
    """The table's rows that have a yield, and are of `crop` if one is given."""
    roles = Roles.find(table, named.target or _yield_column(table), named.field, named.season)
    rows = _who(table, roles)
    spectra, story = _spectra(table, [column for column in table.columns if column not in roles])
    usable = rows["observed"].notna() & pd.concat(spectra, axis=1).notna().any(axis=1)
    for known in (rows["field"] != "", rows["season"] != 0):
        usable &= known | (not known.any())
    if not usable.all():
        lacks = "a yield, a field, a season or every feature"
        notify(table.name, f"{(~usable).sum():,} rows lack {lacks}, and were left out.")
    samples = Samples(table.name, rows, spectra, "rows", *_unit(roles.target), story)
    samples = samples.take(usable.to_numpy() & of_crop(rows["crop"], crop, table.name))
    if shortfall := samples.shortfall():
        raise InputError(f"{table.name}: {shortfall}")
    return samples


def _who(table: Table, roles: Roles) -> pd.DataFrame:
    """As `Samples.rows`."""

    def text(column: str | None) -> pd.Series:
        return table.text(column).fillna("") if column else pd.Series("", table.frame.index, "str")

    seasons = read_seasons(table, roles.season).fillna(0).astype(int) if roles.season else 0
    who = {"farm": text(roles.farm), "field": text(roles.field), "season": seasons}
    return pd.DataFrame(who).assign(
        crop=crop_labels(text(roles.crop)), observed=table.numbers(roles.target)
    )


def _yield_column(table: Table) -> str:
    found = [column for column in table.columns if read_heading(column).role == "yield"]
    if len(found) != 1:
        choices = ", ".join(map(str, found or table.columns[:30]))
        raise InputError(
            f"{table.name}: name the column of yields with --target. It has: {choices}."
        )
    return found[0]


def _unit(target: str) -> tuple[str, float | None]:
    unit = read_heading(target).unit
    if not (isinstance(unit.mass, float) and unit.area):
        return "", None
    kg_ha = 1000 * unit.mass / unit.area
    return _UNITS_BY_KG_HA.get(round(kg_ha, 3), ""), kg_ha


def _spectra(table: Table, columns: Sequence[str]) -> tuple[dict[Moment, pd.DataFrame], list[str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if parsed := _signal_and_moment(column):
            signal, moment = parsed
            if (other := found[moment].setdefault(signal, column)) != column:
                raise InputError(
                    f"{table.name}: {other!r} and {column!r} are both {signal}. Keep one."
                )
    if not found:
        return {"": _any_numbers(table, columns)}, []
    found = _scenes_among(found)
    used = {column for signals in found.values() for column in signals.values()}
    unused = [str(column) for column in columns if column not in used]
    story = [f"These columns are no part of the method: {', '.join(unused)}."] if unused else []
    spectra = {
        moment: pd.DataFrame({signal: table.numbers(c) for signal, c in found[label].items()})
        for label, moment in _in_time_order(list(found)).items()
    }
    spectra = {at: own for at, own in spectra.items() if own.notna().any(axis=None)} or spectra
    if len(spectra) > 1:
        kind = "days before harvest" if isinstance(next(iter(spectra)), int) else "dates in order"
        story.append(f"The columns' endings are read as {kind}: {', '.join(map(str, spectra))}.")
    return _as_reflectance(spectra, table.name), story


def _scenes_among(found: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """Beside dated bands, a column such as NDVI_peak or a bare B04 is a summary, not a scene."""
    with_bands = {label: own for label, own in found.items() if set(own) & set(ALL_BANDS)} or found
    return {label: own for label, own in with_bands.items() if label} or with_bands


def _signal_and_moment(column: str) -> tuple[str, str] | None:
    """The band or index at the start or end of a name, and the rest of the name."""
    words = [word for word in fold(column).split("_") if word not in ("mean", "median", "dbh")]
    for signal, rest in ((words[:1], words[1:]), (words[-1:], words[:-1])):
        name = "".join(signal).upper()
        known = name if name in INDICES else band_column(name)
        if known and not {"std", "stddev", "sd", "var", "min", "max", "count"} & set(rest):
            return known, re.sub(r"^(?:dbh)?(\d+)(?:dbh)?$", r"\1", "_".join(rest))
    return None


def _in_time_order(labels: list[str]) -> dict[str, Moment]:
    """Numbers count down to harvest if they fall from left to right, or are the published days."""
    if all(label.isdecimal() for label in labels):
        numbers = [int(label) for label in labels]
        falling = numbers == sorted(numbers, reverse=True) and max(numbers) <= 366
        if set(numbers) <= set(DAYS_BEFORE_HARVEST) or (falling and len(numbers) > 1):
            return {label: int(label) for label in sorted(labels, key=int, reverse=True)}
        labels = sorted(labels, key=int)
    elif all(re.fullmatch(r"\d{4}(_\d\d){1,2}", label) for label in labels):
        labels = sorted(labels)
    elif all(label[:3] in _MONTHS and label.isalpha() for label in labels) and len(labels) < 12:
        labels = _from_the_longest_gap(labels)
    return {label: label for label in labels}


def _from_the_longest_gap(labels: list[str]) -> list[str]:
    """Months in the season's order, which may run over New Year, however the columns are sorted."""
    labels = sorted(labels, key=lambda label: _MONTHS.index(label[:3]))
    months = np.array([_MONTHS.index(label[:3]) for label in labels])
    start = int(np.argmax((months - np.roll(months, 1)) % 12))
    return labels[start:] + labels[:start]


def _as_reflectance(spectra: dict[Moment, pd.DataFrame], name: str) -> dict[Moment, pd.DataFrame]:
    joined = pd.concat(spectra, axis=1)
    is_band = joined.columns.get_level_values(1).isin(ALL_BANDS)
    bands = joined.loc[:, is_band]
    bands = bands.where(reflectance.measured(bands.to_numpy()))
    scale = reflectance.scale_by_range(bands.to_numpy())
    if scale != 1:
        notify(name, "the bands are read as 10000 times reflectance, with no offset.")
    joined.loc[:, is_band] = bands * scale
    return {moment: joined[moment] for moment in spectra}


def _any_numbers(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    numbers = pd.DataFrame({str(c): table.typed(c) for c in columns}).select_dtypes("number")
    if numbers.empty:
        raise InputError(
            f"{table.name} has nothing to learn from. Name its columns for Sentinel-2 bands, such "
            "as B04, B04_dec or B04_80."
        )
    return numbers
