"""A study as files: each table as CSV, each figure as PNG, PDF and its data, and one report."""

import base64
import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from yieldcast.core.files import safe_name, write_bytes
from yieldcast.core.journal import track
from yieldcast.tasks.studies.charts import Chart, HeatMap
from yieldcast.tasks.studies.result import Sheet, Study
from yieldcast.views.exports import csv_bytes
from yieldcast.views.study_figures import chart_files

_OPEN_ROWS, _MOST_ROWS = 16, 60
"""A longer table starts folded, and the report shows only the start of a much longer one."""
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
        image = base64.b64encode(files[f"{_figure_path(part)}.png"]).decode()
        return {"kind": "figure", "caption": part.caption, "path": _figure_path(part), "png": image}

    sections = [(section.title, [*map(shown, section.parts)]) for section in study.sections]
    env = jinja2.Environment(loader=jinja2.PackageLoader("yieldcast.views"), autoescape=True)
    return env.get_template("study.html.j2").render(study=study, sections=sections)


def _laid_out(sheet: Sheet) -> dict[str, Any]:
    table = sheet.rows if sheet.shown is None else sheet.shown
    head = table if len(table) <= _MOST_ROWS else table.head(_OPEN_ROWS)
    columns = [column for _, column in head.items()]
    return {
        "path": _table_path(sheet),
        "headers": list(_headers(table.columns)),
        "rows": list(zip(*map(_cells, columns), strict=True)),
        "numeric": [_cells(column).str.match(r"[-\N{MINUS SIGN}\d]|$").all() for column in columns],
        "length": len(table),
        "folded": len(table) > _OPEN_ROWS and sheet.shown is None,
    }


def _headers(columns: pd.Index) -> Iterator[list[tuple[str, int]]]:
    """Each row of the header as names and spans. A name with none under it sits in the last row."""
    names = [[str(level) for level in c] if isinstance(c, tuple) else [str(c)] for c in columns]
    names = [sorted(levels, key=bool) for levels in names]
    for depth in range(columns.nlevels - 1):
        yield [(name, len(list(run))) for name, run in groupby(levels[depth] for levels in names)]
    yield [(levels[-1].replace("_", " "), 1) for levels in names]


def _cells(column: pd.Series) -> pd.Series:
    """Text to show. A column of measures has one number of decimals, to suit its usual size."""
    if pd.api.types.is_bool_dtype(column):
        return column.map({True: "yes", False: "no"}).astype("str")
    if not pd.api.types.is_float_dtype(column):
        return column.astype("str").fillna("")
    sizes = column.abs()
    usual = sizes[(sizes > 0) & (sizes < math.inf)].median()
    digits = min(max(2 - math.floor(math.log10(usual)), 0), 4) if usual > 0 else 0
    text = column.map(lambda value: f"{value:z,.{digits}f}" if math.isfinite(value) else "")
    return text.astype("str").str.replace("-", "\N{MINUS SIGN}")
