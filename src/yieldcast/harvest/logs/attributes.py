"""The columns that say what a record belongs to, and what state the machine was in."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.crops import crop_named, known_crop
from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.journal import notify
from yieldcast.core.names import fold
from yieldcast.core.table import Table
from yieldcast.harvest.cleaner.track import typical
from yieldcast.harvest.logs.sheet import Sheet
from yieldcast.harvest.logs.vocabulary import Column

_DEERE_CROPS = {"173": "maize", "174": "soybean"}
_MOST_STATES, _MOST_SECTIONS = 4, 200
_DOWN = {"1", "33"}


def constant(value: str, count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(count, np.int8), [value], validate=False)


def add_attributes(records: pd.DataFrame, sheet: Sheet, columns: dict[str, list[Column]]) -> None:
    table = sheet.table
    for role in ("field", "machine", "load", "section"):
        if role in columns and len((labels := _labels(table, columns[role][0].name)).categories):
            records[role] = labels
    if "field" in records:  # Spreadsheets often name it only where it changes.
        records["field"] = records["field"].ffill().bfill()
    if "section" in records and len(records["section"].cat.categories) > _MOST_SECTIONS:
        del records["section"]  # It numbers something other than the parts of a header.
    if "machine" not in records and "load" in records:
        # Case IH and New Holland put the display's serial number in the name of each load.
        serials = records["load"].cat.categories.str.extract(r"\((\d{4,})\)$")[0]
        if serials.notna().all():
            names = dict(zip(records["load"].cat.categories, serials, strict=True))
            records["machine"] = records["load"].map(names).astype("category")
    for role in ("pass", "record"):
        if role in columns and (numbers := table.numbers(columns[role][0].name, False)).any():
            records[role] = numbers.to_numpy()
    if "moisture" in columns:
        _add_moisture(records, table.numbers(columns["moisture"][0].name, strict=False).to_numpy())
    _add_season(records, sheet, columns)


def _add_moisture(records: pd.DataFrame, logged: NDArray) -> None:
    moisture = np.where((logged > 0) & (logged < 100), logged, np.nan)
    if not np.isnan(moisture).all():
        is_fraction = np.nanmax(moisture) < 1
        records["moisture"] = (moisture * (100 if is_fraction else 1)).astype(np.float32)


def _add_season(records: pd.DataFrame, sheet: Sheet, columns: dict[str, list[Column]]) -> None:
    if "season" in columns:
        years = sheet.table.numbers(columns["season"][0].name, strict=False)
        years = years.where(years.between(FIRST_YEAR, LAST_YEAR) & (years % 1 == 0))
        if years.notna().any():
            records["season"] = years.astype("Int16").array
    if sheet.season and "season" not in records and FIRST_YEAR <= sheet.season <= LAST_YEAR:
        records["season"] = pd.array(np.full(len(records), sheet.season), "Int16")


def read_crops(
    sheet: Sheet, columns: dict[str, list[Column]], given: str | None
) -> pd.Categorical | None:
    """Each record's crop. `given` overrules a file that names one, and fills in for several."""
    named = _named_crops(sheet, columns)
    distinct = {crop_named(crop).name for crop in named.categories} if named is not None else set()
    if given is None:
        return named
    if named is not None and len(distinct) > 1:
        notify(sheet.table.name, f"it names several crops, so `crop` ({given}) only fills gaps.")
        return pd.Categorical(pd.Series(named).astype("str").fillna(given))
    if distinct - {crop_named(given).name}:
        notify(sheet.table.name, f"it names {distinct.pop()}, but was read as {given}, as set.")
    return constant(given, len(sheet.table))


def header_down(table: Table, name: str, yields: NDArray) -> pd.arrays.BooleanArray | None:
    """Makers use many words and codes, in both senses. The state that cuts most grain is down."""
    states = _labels(table, name)
    counted = (yields > 0) & (states.codes >= 0)
    grain = np.minimum(yields[counted], typical(yields, 0.9))
    cutting = np.bincount(states.codes[counted], grain, minlength=1)
    if not cutting.any() or len(states.categories) > _MOST_STATES:
        return None
    working = states.categories[cutting.argmax()]
    down = states.isin(_DOWN if working in _DOWN else [working])
    return pd.arrays.BooleanArray(down, states.codes < 0)


def _labels(table: Table, name: str) -> pd.Categorical:
    """Text as categories, in which "North" and "north." are one, as first spelled."""
    codes, distinct = pd.factorize(table.frame[name])
    text = Table(table.name, pd.DataFrame({name: distinct})).text(name).fillna("").tolist()
    first: dict[str, str] = {}
    return _renamed(codes, [label and first.setdefault(_alike(label), label) for label in text])


def _alike(label: str) -> str:
    return fold(label) if label[0].isalpha() else label


def _renamed(codes: NDArray, names: list[str]) -> pd.Categorical:
    """The name for each code. Names may repeat, and an empty one is missing."""
    places = {name: at for at, name in enumerate(dict.fromkeys(filter(None, names)))}
    own = np.array([*(places.get(name, -1) for name in names), -1], np.int32)
    return pd.Categorical.from_codes(own[codes], pd.Index(list(places), "str"), validate=False)


def _named_crops(sheet: Sheet, columns: dict[str, list[Column]]) -> pd.Categorical | None:
    if sheet.crop:
        known = known_crop(sheet.crop)
        return constant(known.name if known else sheet.crop, len(sheet.table))
    codes = _DEERE_CROPS if sheet.table.find("VRYIELDVOL", "VRYIELDMAS") else {}
    for column in [*columns.get("crop", []), *columns.get("product", [])]:
        labels = _labels(sheet.table, column.name)
        spelt = [codes.get(label, label) for label in labels.categories]
        # A product is as often a variety as a crop, and a bare number is some maker's code.
        if any(crops := [_as_crop(label, column.role) for label in spelt]):
            return _renamed(labels.codes, crops)
    return None


def _as_crop(label: str, role: str) -> str:
    wordy = role == "crop" and label.replace(" ", "").isalpha()
    empty = label.lower() in ("na", "none", "unknown", "null", "nan")
    return label if known_crop(label) or (wordy and not empty) else ""
