"""A study as files: each table as CSV, each figure as PNG, PDF and its data, and one report."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from yieldcast.core.files import safe_name, write_bytes
from yieldcast.core.journal import track
from yieldcast.tasks.studies.charts import Chart, HeatMap
from yieldcast.tasks.studies.result import Sheet, Study
from yieldcast.views.exports import csv_bytes
from yieldcast.views.pages import decimals_for, number, render_page
from yieldcast.views.studies.figures import chart_files

_OPEN_ROWS, _MOST_ROWS = 16, 80
"""A longer table starts folded, and a much longer one is left to its file."""
_MOST_DECIMALS = 3
_NUMBER = re.compile(r"(?:[-+\N{MINUS SIGN}\N{EN DASH}\d.,%\s]|to)*")
_WRITTEN = ".written"


def write_study(study: Study, folder: Path) -> Path:
    """Write `tables/`, `figures/` and `report.html`, which opens offline and on its own."""
    parts = [part for section in study.sections for part in section.parts]
    files = {_table_path(p): csv_bytes(p.rows) for p in parts if isinstance(p, Sheet)}
    for chart in track([part for part in parts if isinstance(part, Chart)], "Drawing"):
        rows = chart.rows.reset_index() if isinstance(chart, HeatMap) else chart.rows
        versions = chart_files(chart) | {"csv": csv_bytes(rows)}
        files |= {f"{_figure_path(chart)}.{kind}": data for kind, data in versions.items()}
    files["report.html"] = _report(study, files).encode()
    for name, data in files.items():
        write_bytes(folder / name, data)
    _remove_earlier(folder, list(files))
    return folder / "report.html"


def _table_path(sheet: Sheet) -> str:
    return f"tables/{safe_name(sheet.name)}.csv"


def _figure_path(chart: Chart) -> str:
    return f"figures/{safe_name(chart.name)}"


def _remove_earlier(folder: Path, written: list[str]) -> None:
    """What an earlier run wrote and this one did not would pass for this one's."""
    record = folder / _WRITTEN
    earlier = record.read_text(encoding="utf-8").splitlines() if record.is_file() else []
    for path in folder.glob("*/*"):
        if path.relative_to(folder).as_posix() in set(earlier) - set(written):
            path.unlink()
    write_bytes(record, "\n".join(written).encode())


def _report(study: Study, files: dict[str, bytes]) -> str:
    def shown(part: str | Sheet | Chart) -> dict[str, Any]:
        if isinstance(part, str):
            return {"kind": "text", "text": part}
        if isinstance(part, Sheet):
            return {"kind": "table", "caption": part.caption, **_laid_out(part)}
        path = _figure_path(part)
        return {
            "kind": "figure",
            "caption": part.caption,
            "path": path,
            "png": files[f"{path}.png"],
        }

    sections = [(section.title, [*map(shown, section.parts)]) for section in study.sections]
    return render_page(
        "study.html.j2",
        title=study.title,
        simulated=study.simulated,
        study=study,
        sections=sections,
    )


def _laid_out(sheet: Sheet) -> dict[str, Any]:
    table = sheet.rows if sheet.shown is None else sheet.shown
    facts = {"path": _table_path(sheet), "length": len(sheet.rows)}
    if len(table) > _MOST_ROWS:
        return facts
    table = table.loc[:, ~(table == "").all()]
    columns = [_cells(column) for _, column in table.items()]
    return facts | {
        "spanners": _spanners(table.columns),
        "names": [_levels(column)[-1].replace("_", " ") for column in table.columns],
        "rows": list(zip(*columns, strict=True)),
        "numeric": [all(map(_NUMBER.fullmatch, column)) for column in columns],
        "folded": len(table) > _OPEN_ROWS and sheet.shown is None,
    }


def _levels(column: object) -> list[str]:
    """A column's names from the top. One with no name under it sinks to the last row."""
    return sorted(map(str, column if isinstance(column, tuple) else [column]), key=bool)


def _spanners(columns: pd.Index) -> list[tuple[str, int]]:
    """The upper row of a header of two, as names and how many columns each spans."""
    tops = [_levels(column)[0] for column in columns] if columns.nlevels > 1 else []
    return [(name, len(list(run))) for name, run in groupby(tops)]


def _cells(column: pd.Series) -> list[str]:
    """Text to show. A column of measures has one number of decimals, to suit its usual size."""
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if value else "no" for value in column]
    if not pd.api.types.is_float_dtype(column):
        return list(column.astype("str").fillna(""))
    decimals = min(decimals_for(column[column != 0].abs().median()), _MOST_DECIMALS)
    return [number(value, decimals) for value in column.astype(float)]
