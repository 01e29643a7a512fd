"""A table as records, imagery, a log, weather, labels or declarations."""

import datetime as dt
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from yieldcast.core.boundaries import ID_COLUMNS
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.names import fold
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.crops import CropSettings
from yieldcast.core.settings.records import RecordSettings
from yieldcast.core.settings.weather import WeatherSettings
from yieldcast.core.table import Table
from yieldcast.core.tables import read_table
from yieldcast.harvest.labels import read_declarations, read_labels
from yieldcast.harvest.records import is_records_table, load_records
from yieldcast.harvest.records.columns import find_columns, holds_amounts
from yieldcast.harvest.records.norway import is_agency_table
from yieldcast.imagery.means import is_field_table
from yieldcast.tasks.survey.candidate import Candidate, counted, listed
from yieldcast.tasks.survey.findings import Finding, Kind, on_offer
from yieldcast.tasks.survey.logs import as_logs
from yieldcast.weather.columns import is_weather_table
from yieldcast.weather.table import TableWeather

_ANY_DAY = dt.date(2199, 12, 31)
_WIDEST_RECORDS = 20
_OF_HARVEST = re.compile("yield|yld|ertrag|ernte|harvest|recolte|cosecha|produc[tc]i|deliver|rend")
_OF_INPUTS = re.compile(
    r"fertili|dung|engrais|gjodsel|manure|spray|seed|saat|applied|(^|_)(produ[ck]t|rate|dose)(_|$)"
)


def as_table(candidate: Candidate) -> Finding:
    try:
        table = read_table(candidate.path, candidate.answers.get("sheet") or None)
    except AmbiguousError as error:
        return candidate.unknown(str(error))
    except InputError:
        return _as_logs_or_unknown(candidate)
    if is_field_table(table) and not holds_amounts(table):
        return Finding(candidate.file, Kind.IMAGERY, {"layout": _shape(table, "field means")})
    if is_records_table(table) and not table.find("x", "easting"):
        found = _as_records(candidate, table)
        if _may_be_inputs(table) and not candidate.wanted:
            why = (
                "Its amounts may be fertiliser or seed. If they are harvests, add it to `records`."
            )
            return on_offer(found, why)
        return found
    logs = as_logs(candidate)
    if logs.kind is Kind.LOGS and (logs.how or not is_weather_table(table)):
        return logs
    if holds_amounts(table):
        return _with_amounts(candidate, table)
    if is_weather_table(table):
        return candidate.read(Kind.WEATHER, WeatherSettings, lambda s: _weather(s, table), "source")
    if logs.questions:
        return logs
    return _as_crops(candidate, table) or candidate.unknown(
        f"Its columns fit nothing that yieldcast reads: {listed(table.columns)}."
        if table.has_header
        else "It is no table with a header, and no combine log."
    )


def _may_be_inputs(table: Table) -> bool:
    """A field diary has fields, dates and kilograms too, and must not be learned from as yield."""
    if is_agency_table(table) or any(_OF_HARVEST.search(fold(name)) for name in table.columns):
        return False
    suggestive = any(_OF_INPUTS.search(fold(name)) for name in (table.name, *table.columns))
    return suggestive or not (
        "crop" in find_columns(table, {}) or _OF_HARVEST.search(fold(table.name))
    )


def _as_logs_or_unknown(candidate: Candidate) -> Finding:
    found = as_logs(candidate)
    return candidate.unknown(found.problem) if found.problem and not found.questions else found


def _shape(table: Table, what: str) -> str:
    return f"{counted(len(table), 'row')} of {what}"


def _with_amounts(candidate: Candidate, table: Table) -> Finding:
    if len(table.columns) <= _WIDEST_RECORDS:
        try:
            find_columns(table, {})
        except AmbiguousError:
            return _as_records(candidate, table)
    return candidate.unknown(
        "It has yields, but is not records of fields or farms. A table of features needs no "
        "project: use `yieldcast run TABLE --target COLUMN`."
    )


def _as_records(candidate: Candidate, table: Table) -> Finding:
    def read(settings: RecordSettings) -> dict[str, str]:
        rows = load_records([settings], Calendar({}), _ANY_DAY, lat=0)
        how = {"seasons": listed(rows["season"]), "crops": listed(rows["crop"]) or "not named"}
        if is_agency_table(table):
            return {"layout": _shape(table, "the Norwegian agency's records"), **how}
        columns = find_columns(table, settings.columns).items()
        roles = ", ".join(role if role == name else f"{role} from {name}" for role, name in columns)
        return {"layout": _shape(table, "records"), "columns": roles, **how}

    found = candidate.read(Kind.RECORDS, RecordSettings, read)
    if is_agency_table(table):
        found.how.pop("notes", None)  # Alone, each of these files misses its other half.
    return found


def _weather(settings: WeatherSettings, table: Table) -> dict[str, str]:
    TableWeather(settings, _ANY_DAY)
    return {"layout": _shape(table, "daily weather"), "columns": listed(table.columns, 12)}


def _as_crops(candidate: Candidate, table: Table) -> Finding | None:
    """With a column of fields it is labels; with only farms, declarations."""
    try:
        roles = find_columns(table, {})
    except InputError:
        return None
    by_field = "field" in roles or (table.find(*ID_COLUMNS) and "area" not in roles)
    if "crop" not in roles or not (by_field or "farm" in roles):
        return None
    kind = Kind.LABELS if by_field else Kind.DECLARATIONS
    reader: Callable[[Path], pd.DataFrame] = read_labels if by_field else read_declarations

    def read(_: CropSettings) -> dict[str, str]:
        crops = reader(candidate.path)["crop"].dropna()
        return {"layout": _shape(table, kind), "crops": listed(crops)}

    return candidate.read(kind, CropSettings, read, "labels")
