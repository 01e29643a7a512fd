"""Which column of a user's weather table is which, and in what unit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.settings.weather import WeatherSettings
from yieldcast.core.table import Table
from yieldcast.weather.elements import NO_RAIN, RAIN_ELEMENT, usual_rows
from yieldcast.weather.quantities import GROUND, QUANTITIES, RAIN, TEMPERATURES, Quantity, Unit

_FILL_VALUES = (-99, -99.9, -999, -999.9, -9999, 99.99, 999, 999.9, 9999, 9999.9)
_LISTED_LABELS = 30
_SEASON_DAYS = 180
_WARM_DAY_C = 10
# NASA POWER's files state these above the table, and have no others. Its radiation has several.
_STANDARD_UNITS = {"T2M": "C", "T2M_MIN": "C", "T2M_MAX": "C", "PRECTOTCORR": "mm"}


class _Series(NamedTuple):
    """One column of a wide table, or the rows of one element and unit in a long one."""

    quantity: Quantity
    label: str
    unit: str
    values: pd.Series


def is_weather_table(table: Table) -> bool:
    """Whether any column, or any element of a long table, is weather that is known by name."""
    long = _long_columns(table)
    labels = table.text(long[0]).dropna().unique() if long else table.columns
    return any(_split(label, each)[0] in each.aliases for label in labels for each in QUANTITIES)


def read_quantities(table: Table, days: pd.Series, settings: WeatherSettings) -> pd.DataFrame:
    """What each row of `table` measures, in our units. `days` has each row's day."""
    if not len(table):
        return pd.DataFrame(index=days.index)
    long = _long_columns(table)
    readings = defaultdict(list)
    for series in _long(table, *long, settings) if long else _wide(table, settings):
        values = _converted(table.name, series, days, settings)
        readings[series.quantity.column].append(pd.Series(values, series.values.index))
    return pd.DataFrame({name: pd.concat(parts) for name, parts in readings.items()}, days.index)


def _long_columns(table: Table) -> tuple[str, str] | None:
    """Those of element and value, in a table with a row for each reading."""
    element = table.find("elementId", "element_id", "element", "variable", "parameter")
    value = table.find("value")
    return (element, value) if element and value else None


def _wide(table: Table, settings: WeatherSettings) -> Iterator[_Series]:
    chosen: dict[str, str] = {role: table.require(name) for role, name in settings.columns.items()}
    for quantity, (column, unit) in _recognise(table.name, table.columns, chosen).items():
        yield _Series(quantity, column, unit, table.numbers(column, decimal=settings.decimal))


def _long(table: Table, element: str, value: str, settings: WeatherSettings) -> Iterator[_Series]:
    elements, values = table.text(element), table.numbers(value, decimal=settings.decimal)
    values = values.mask((elements == RAIN_ELEMENT) & (values == NO_RAIN), 0)
    unit_column, offset = table.find("unit", "units"), table.find("timeOffset")
    units = table.text(unit_column).fillna("") if unit_column else pd.Series("", elements.index)
    usual = usual_rows(elements, table.text(offset)) if offset else True
    labels = _recognise(table.name, elements.dropna().unique(), dict(settings.columns.items()))
    for quantity, (label, unit) in labels.items():
        for stated, part in values[(elements == label) & usual].groupby(units):
            yield _Series(quantity, label, str(stated) or unit, part)


def _recognise(
    file: str, labels: Iterable[str], chosen: dict[str, str]
) -> dict[Quantity, tuple[str, str]]:
    """For each quantity that is there, its label and whatever the label says of its unit."""
    labels, found = list(labels), {}
    for quantity in QUANTITIES:
        if quantity.name in chosen:
            label = chosen[quantity.name]
            if label not in labels:
                raise InputError(f"{file} has no {label!r}. It has: {', '.join(labels)}.")
            matches = [(label, _split(label, quantity)[1])]
        else:
            parts = ((label, *_split(label, quantity)) for label in labels)
            matches = [
                (label, unit)
                for label, name, unit in parts
                if name in quantity.aliases and label not in chosen.values()
            ]
        if len(matches) > 1:
            names, setting = tuple(label for label, _ in matches), f"columns.{quantity.name}"
            raise AmbiguousError(
                f"{file}: {' and '.join(map(repr, names))} could each be {quantity.name}. Set "
                f'`{setting} = "{names[0]}"` under [weather].',
                f"weather.{setting}",
                names,
            )
        if matches:
            found[quantity] = matches[0]
    _check_essentials(file, labels, set(found))
    return found


def _check_essentials(file: str, labels: list[str], found: set[Quantity]) -> None:
    advice = (
        f"It has: {', '.join(labels[:_LISTED_LABELS])}. Use names such as temp_max_c and rain_mm, "
        'or set `columns = { rain = "YOUR NAME" }` under [weather].'
    )
    if not found:
        raise InputError(f"{file} has no weather that is known by name. {advice}")
    if RAIN not in found:
        notify(file, f"no rain was found. {advice}")
    if found.isdisjoint(TEMPERATURES):
        notify(file, f"no temperature was found. {advice}")


def _split(label: str, quantity: Quantity) -> tuple[str, str]:
    """The name and the unit in a label such as `Rain (mm)` or `rain_mm`."""
    words = fold(label).split("_")
    for cut in range(1, len(words)):
        name, unit = "_".join(words[:cut]), "_".join(words[cut:])
        if quantity.unit(unit):
            return name.removesuffix("_in"), unit
    name, _, bracketed = label.replace("[", "(").rpartition("(")
    if fold(name) in quantity.aliases:
        return fold(name), bracketed.rstrip(")] ")
    return fold(label), _STANDARD_UNITS.get(label, "")


def _converted(
    file: str, series: _Series, days: pd.Series, settings: WeatherSettings
) -> NDArray[np.float64]:
    given = series.values.mask(series.values.isin(_FILL_VALUES))
    if given.isna().all():
        return given.to_numpy()
    values = series.quantity.convert(
        given, _unit(file, series._replace(values=given), days, settings)
    )
    impossible = given[np.isnan(values)].dropna()
    if len(impossible):
        first = f"{impossible.iloc[0]:g} on {days[impossible.index[0]]:%Y-%m-%d}"
        fault = f"{len(impossible)} impossible values of {series.label!r}, such as {first}"
        if len(impossible) > max(0.2 * given.count(), 1):
            raise InputError(f"{file} has {fault}. Check its unit, and that it is a day's value.")
        notify(file, f"left out {fault}.")
    return values


def _unit(file: str, series: _Series, days: pd.Series, settings: WeatherSettings) -> Unit:
    quantity, is_temperature = series.quantity, series.quantity in TEMPERATURES
    key = "temperature" if is_temperature else quantity.name
    asked: dict[str, str] = dict(settings.units.items())
    spelling = asked.get(quantity.name) or asked.get(key) or series.unit
    unit = quantity.units[0] if quantity is GROUND else quantity.unit(spelling)
    if (
        not spelling
        and is_temperature
        and days[series.values.dropna().index].nunique() >= _SEASON_DAYS
    ):
        unit = _only_scale_that_fits(series)
    if unit is None:
        fault = f"has the unknown unit {spelling!r}" if spelling else "does not state its unit"
        raise AmbiguousError(
            f"{file}: {series.label!r} {fault}. Name the column {quantity.column} if that is "
            f"right, or set `units.{key}` under [weather] to {' or '.join(quantity.unit_names)}.",
            f"weather.units.{key}",
            quantity.unit_names,
        )
    return unit


def _only_scale_that_fits(series: _Series) -> Unit | None:
    """The one scale on which a whole season is possible, and ever warm enough for a crop."""
    readings = {
        unit: series.quantity.convert(series.values.dropna(), unit)
        for unit in series.quantity.units
    }
    fitting = [unit for unit, values in readings.items() if values.max() >= _WARM_DAY_C]
    return fitting[0] if len(fitting) == 1 else None
