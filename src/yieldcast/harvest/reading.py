"""Delimited combine logs, loose or zipped, as tables of records in yieldcast's own columns."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from yieldcast.core.errors import AmbiguousError
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.core.table import Table
from yieldcast.core.tables import parse_table
from yieldcast.core.units import t_ha_per

_NUMBERS = {
    "lon": ("longitude", "lon"),
    "lat": ("latitude", "lat"),
    "distance_m": ("Entfernung(m)", "distance_m"),
    "interval_s": ("Dauer(s)", "interval_s"),
    "swath_m": ("Schw.breite(m)", "swath_m"),
    "pass": ("Durchg.nr.", "pass"),
}
_YIELDS_T_HA = ("Ertr.masse (Tr.)(tonne/ha)", "yield_t_ha")


def log_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each log in a file, folder or archive."""
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from log_files(child)
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from ((name, archive.read(name)) for name in archive.namelist())
    elif re.fullmatch(r"\.(csv|txt)", path.suffix.lower()):
        yield path.name, path.read_bytes()


def read_log(name: str, data: bytes, settings: MonitorSettings) -> pd.DataFrame:
    table = parse_table(data, name)
    found = {ours: table.find(*theirs) for ours, theirs in _NUMBERS.items()}
    records = pd.DataFrame({ours: table.numbers(c) for ours, c in found.items() if c})
    records["yield_t_ha"] = _yield(table, settings)
    crop, day = table.find("crop", "produkt"), table.find("date", "datum", "zeit")
    records["crop"] = settings.crop or (table.text(crop) if crop else "")
    records["day"] = table.dates(day) if day else pd.NaT
    return records


def _yield(table: Table, settings: MonitorSettings) -> pd.Series:
    if column := table.find(*_YIELDS_T_HA):
        return table.numbers(column)
    if settings.unit is None:
        raise AmbiguousError(f"{table.name} does not give its unit. Set `unit`.", "unit")
    return table.numbers(table.require("yield")) * t_ha_per(settings.unit, settings.crop)
