"""A table of field, date and bands: each field's mean reflectance, with no pixels."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.table import Table
from yieldcast.core.tables import read_table
from yieldcast.imagery import reflectance
from yieldcast.imagery.naming import CIRRUS, LEVEL_1C_REFUSAL, band_column
from yieldcast.imagery.series import ALL_BANDS, Series

_FIELD_COLUMNS = ("field", "field_id", "field_name", "name", "id", "parcel", "plot")
_DATE_COLUMNS = ("date", "datetime", "day", "time", "timestamp")
_CLOUD_COLUMNS = ("cloud", "cloud_share", "cloud_fraction", "cloud_cover", "cloud_percent", "CLM")
_BRIGHTEST = 2.0
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class MeanStack:
    series: Series

    def open(self) -> Series:
        return self.series


class FieldMeans:
    """The table's rows up to `as_of`, found by the field's name, and its farm if given."""

    def __init__(self, settings: ImagerySettings, as_of: dt.date, fields: Sequence[Field]) -> None:
        table = read_table(Path(settings.source))
        self._name = table.name
        rows = _known_rows(table, settings, as_of)
        self._bands = tuple(band for band in ALL_BANDS if band in rows)
        self._days = rows["day"].to_numpy("datetime64[D]")
        self._values = rows[list(self._bands)].to_numpy(np.float32)
        self._rows: dict[str, dict[str, np.ndarray]] = {}
        for (name, farm), positions in rows.groupby(["field", "farm"]).indices.items():
            self._rows.setdefault(name, {})[farm] = positions
        spellings = pd.Series(list(self._rows), [fold(name) for name in self._rows], object)
        self._spelled = spellings[~spellings.index.duplicated(keep=False)].to_dict()
        self._farm_of: dict[str, str] = {}
        if fields:
            self._report_unmatched(rows, fields)

    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None:
        for field, _ in wanted:
            other = self._farm_of.setdefault(field.name, field.farm)
            if other != field.farm and "" in self._farms(field):
                raise InputError(
                    f"{self._name}: the farms {other!r} and {field.farm!r} both have a field "
                    f"{field.name!r}. Add a `farm` column that says whose each row is."
                )
        absent = sorted({field.label for field, _ in wanted if not self._all_of(field).size})
        if absent:
            shown = ", ".join(absent[:_NAMES_SHOWN])
            notify(self._name, f"has no rows for {len(absent)} of the fields, such as {shown}.")

    def bands(self) -> tuple[str, ...]:
        return self._bands

    def days(self, field: Field, window: Window) -> list[dt.date]:
        return self._days[self._within(field, window)].tolist()

    def key(self, field: Field, window: Window) -> str:
        rows = self._within(field, window)
        return digest(self._bands, self._days[rows].astype(np.int64), self._values[rows])

    def stack(self, field: Field, window: Window) -> MeanStack:
        rows = self._within(field, window)
        rows = rows[~np.isnan(self._values[rows]).all(axis=1)]
        cube = self._values[rows, :, None, None]
        return MeanStack(Series(self._days[rows], self._bands, cube, per_pixel=False))

    def _report_unmatched(self, rows: pd.DataFrame, fields: Sequence[Field]) -> None:
        matched = np.concatenate([self._all_of(field) for field in fields])
        others = rows.drop(index=matched)[["farm", "field"]].drop_duplicates()
        if len(others):
            names = ("/".join(filter(None, pair)) for pair in others.to_numpy()[:_NAMES_SHOWN])
            notify(
                self._name,
                f"no boundary has the name of {len(others)} of its fields, such as "
                f"{', '.join(names)}, so their rows are not used.",
            )

    def _farms(self, field: Field) -> dict[str, np.ndarray]:
        return self._rows.get(field.name) or self._rows.get(self._spelled.get(fold(field.name)), {})

    def _all_of(self, field: Field) -> np.ndarray:
        farms = self._farms(field)
        if not field.farm and len(farms) == 1:
            return next(iter(farms.values()))
        alike = (farm for farm in farms if fold(farm) == fold(field.farm))
        return farms.get(field.farm if field.farm in farms else next(alike, ""), np.empty(0, int))

    def _within(self, field: Field, window: Window) -> np.ndarray:
        rows = self._all_of(field)
        days = self._days[rows]
        return rows[(days >= np.datetime64(window.start)) & (days <= np.datetime64(window.end))]


def is_field_table(table: Table) -> bool:
    """Whether `table` has the columns of field, date and at least one band."""
    has_band = any(band_column(column) for column in table.columns)
    return has_band and bool(table.find(*_FIELD_COLUMNS)) and bool(table.find(*_DATE_COLUMNS))


def _known_rows(table: Table, settings: ImagerySettings, as_of: dt.date) -> pd.DataFrame:
    """One row a field and day, in order. The bands of a cloudy day are NaN."""
    name = table.require(*_FIELD_COLUMNS)
    days = table.dates(table.require(*_DATE_COLUMNS)).dt.normalize()
    unplaced = days.isna() | (table.text(name).isna() & (days <= pd.Timestamp(as_of)))
    if len(table) and unplaced.all():
        raise InputError(f"{table.name}: no row has both a field and a date such as 2024-06-01.")
    if unplaced.any():
        notify(table.name, f"{unplaced.sum()} rows with no field or no date were left out.")
    # Later rows go before any number is read, so that a fault in one of them stops nothing.
    known = ~unplaced & (days <= pd.Timestamp(as_of))
    table, days = table.only(known), days[known]

    values = _reflectance(table, days, settings)
    values.loc[_cloud_share(table) > settings.max_cloud_share] = np.nan
    farm = table.find("farm", "farm_id", "farm_name")
    keys = {"field": table.text(name), "farm": table.text(farm).fillna("") if farm else ""}
    return values.assign(**keys, day=days).groupby([*keys, "day"], as_index=False).mean()


def _reflectance(table: Table, days: pd.Series, settings: ImagerySettings) -> pd.DataFrame:
    columns = {band: c for c in reversed(table.columns) if (band := band_column(c))}
    if CIRRUS in columns:
        raise InputError(f"{table.name} has band B10, so {LEVEL_1C_REFUSAL}")
    if not columns:
        raise InputError(
            f"{table.name} has no column named for a Sentinel-2 band, such as B04 or B8A. "
            f"It has: {', '.join(table.columns)}."
        )
    numbers = pd.DataFrame({band: table.numbers(column) for band, column in columns.items()})
    numbers = numbers.where(reflectance.measured(numbers.to_numpy()))
    scale = settings.scale or reflectance.scale_by_range(numbers.to_numpy())
    if settings.offset is None:
        counts = numbers.to_numpy() * (scale / reflectance.DN_SCALE)
        reflectance.refuse_hidden_offset(
            table.name,
            [(day.date(), rows) for day, rows in numbers.groupby(days).indices.items()],
            lambda rows: reflectance.holds_offset(dict(zip(columns, counts[rows].T, strict=True))),
        )
    values = numbers * scale + (settings.offset or 0)
    impossible = (values.abs() > _BRIGHTEST).any(axis=1)
    if impossible.mean() > 0.5:
        raise InputError(
            f"{table.name}: the bands are neither reflectance from 0 to 1 nor 10000 times it. "
            "Set `scale` under [imagery] to the factor that gives reflectance."
        )
    if impossible.any():
        notify(table.name, f"{impossible.sum()} rows with impossible reflectance were left out.")
    return values.mask(impossible, axis=0)


def _cloud_share(table: Table) -> pd.Series:
    column = table.find(*_CLOUD_COLUMNS)
    if column is None:
        return pd.Series(0.0, table.frame.index)
    text = table.text(column).str.lower()
    words = text.str.rstrip(" %").replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
    share = replace(table, frame=words.to_frame(column)).numbers(column)
    said = "%" in column or "percent" in fold(column) or text.str.endswith("%").any()
    return share / 100 if said or share.max() > 1 else share
