"""The clear-sky pixel series of a project's fields, as a table."""

import datetime as dt
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from yieldcast.core.boundaries import read_fields
from yieldcast.core.dates import DayLike, parse_day
from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.files import atomic
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Window
from yieldcast.core.settings.project import Project, read_project
from yieldcast.core.store import Store
from yieldcast.core.workers import each
from yieldcast.imagery.archive import CATALOGUE_SUFFIXES, Archive, Stack, is_service
from yieldcast.imagery.series import Series
from yieldcast.views.exports import defused

_SEARCHED_BY_DEFAULT = dt.timedelta(days=365)
_ROWS_A_GROUP = 1 << 19
_FIELDS_NAMED = 5


class Extracted(NamedTuple):
    """What `extract_to` wrote."""

    path: Path
    rows: int
    fields: int
    dates: int


def extract(
    project: str | Path, start: DayLike = None, end: DayLike = None, *, screen: bool = True
) -> pd.DataFrame:
    """Every clear observation of every 10 m pixel in the project's fields.

    Parameters
    ----------
    project
        A folder with `yieldcast.toml`, or that file.
    start, end
        The first and last day, both included. `end` is today by default. `start` is by default
        the first scene of a local source, and a year before `end` for a catalogue.
    screen
        Also leave out the cloud and shadow that show only against other dates.

    Returns
    -------
    A row for each pixel and date: `field`, `date`, the centre's `x` and `y` in the UTM zone
    `epsg`, and the reflectance of each band. `farm` follows where two farms share a field's name.
    A table of field means gives one row for each field and date, at the field's centre.
    """
    with _tables(project, start, end, screen) as (schema, tables):
        whole = pa.concat_tables([schema.empty_table(), *tables])
    return whole.to_pandas(date_as_object=False)


def extract_to(
    project: str | Path,
    out: str | Path,
    start: DayLike = None,
    end: DayLike = None,
    *,
    screen: bool = True,
) -> Extracted:
    """Write what `extract` returns to `out`, a .parquet or .csv file, a few fields at a time."""
    path = Path(out)
    writer = {".parquet": _write_parquet, ".csv": _write_csv}.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the output's name must end in .parquet or .csv.")
    rows, fields = 0, set()
    dates: set[dt.date] = set()

    def counted(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        nonlocal rows
        for table in tables:
            rows += len(table)
            fields.add(tuple(table[key][0] for key in ("field", "farm") if key in schema.names))
            dates.update(table["date"].unique().to_pylist())
            yield table

    with _tables(project, start, end, screen, path) as (schema, tables), atomic(path) as draft:
        writer(schema, _in_groups(counted(tables)), draft)
    return Extracted(path, rows, len(fields), len(dates))


@contextmanager
def _tables(
    path: str | Path, start: DayLike, end: DayLike, screen: bool, out: Path | None = None
) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """The columns, and the rows of each field that has any."""
    project = read_project(path)
    if project.fields is None or project.imagery is None:
        raise InputError(f"{project.file}: extracting needs both [fields] and [imagery].")
    if out and out.resolve() == Path(project.imagery.source).resolve():
        raise InputError(f"{out} is the project's own imagery. Choose another name for the output.")
    period = _period(start, end, is_service(project.imagery.source))
    fields = read_fields(project.fields)
    wanted = _wanted(fields, project, period)
    with _store(project, project.imagery.source) as store:
        archive = Archive(project.imagery, store, period.end, fields)
        archive.fetch(wanted)
        if not any(archive.days(field, window) for field, window in wanted):
            since = f" from {period.start}" if period.start > dt.date.min else ""
            raise InputError(
                f"{project.file}: no scene{since} up to {period.end} could be read for any field. "
                "Check the dates, and that the imagery covers the boundaries."
            )
        schema = _schema(archive.bands(), [field for field, _ in wanted])
        jobs = ((field, archive.stack(field, window)) for field, window in wanted)
        work = partial(_pixels, schema=schema, screen=screen)
        tables = each(work, jobs, "Extracting pixels", total=len(wanted))
        yield schema, _reporting_empty(wanted, tables)


def _period(start: DayLike, end: DayLike, searched: bool) -> Window:
    last = parse_day(end, "--to")
    if start is None:
        return Window(last - _SEARCHED_BY_DEFAULT if searched else dt.date.min, last)
    first = parse_day(start, "--from")
    if first > last:
        raise InputError(f"--from {first} is after --to {last}.")
    return Window(first, last)


def _wanted(fields: list[Field], project: Project, period: Window) -> list[tuple[Field, Window]]:
    """Each boundary with its days. One drawn for a season holds until the next one's begins."""
    calendar = project.seasons()
    versions: dict[tuple[str, str], dict[dt.date, Field]] = defaultdict(dict)
    for field in fields:
        starts = dt.date.min
        if field.season is not None:
            starts = calendar.window(field.crop, field.season, field.position[1], field.sown).start
        versions[field.farm, field.name][starts] = field
    wanted = []
    for by_start in versions.values():
        changes = sorted(by_start)
        firsts = [period.start, *changes[1:]]
        lasts = [*(day - dt.timedelta(days=1) for day in changes[1:]), period.end]
        for change, first, last in zip(changes, firsts, lasts, strict=True):
            window = Window(max(first, period.start), min(last, period.end))
            if window.start <= window.end:
                wanted.append((by_start[change], window))
    return wanted


@contextmanager
def _store(project: Project, source: str) -> Iterator[Store]:
    """The project's store. None is started beside local files, whose folder may be read-only."""
    location = project.store_location(None)
    downloads = is_service(source) or source.lower().endswith(CATALOGUE_SUFFIXES)
    with ExitStack() as exits:
        if not (downloads or project.store or Path(location).is_dir()):
            location = exits.enter_context(tempfile.TemporaryDirectory())
        yield exits.enter_context(Store(location))


def _schema(bands: Iterable[str], fields: list[Field]) -> pa.Schema:
    place = {"x": pa.float64(), "y": pa.float64(), "epsg": pa.int32()}
    columns = {"field": pa.string(), "date": pa.date32(), **place}
    columns |= dict.fromkeys(bands, pa.float32())
    farms_by_name = Counter(name for _, name in {(field.farm, field.name) for field in fields})
    return pa.schema(columns | ({"farm": pa.string()} if max(farms_by_name.values()) > 1 else {}))


def _pixels(job: tuple[Field, Stack], schema: pa.Schema, screen: bool) -> pa.Table:
    field, stack = job
    series = stack.open()
    step, row, column = np.nonzero(_clear(series, field, screen))
    if series.per_pixel:
        x, y = field.grid.x[column], field.grid.y[row]
    else:
        x, y = (np.full(len(step), at) for at in field.outline.centroid.coords[0])
    constants = {"field": field.name, "farm": field.farm, "epsg": field.grid.epsg}
    columns = {"date": series.days[step], "x": x, "y": y}
    for name, kind in zip(schema.names, schema.types, strict=True):
        if name in constants:
            columns[name] = pa.repeat(pa.scalar(constants[name], kind), len(step))
        elif name not in columns:
            columns[name] = pa.array(series.band(name)[step, row, column], from_pandas=True)
    return pa.table(columns, schema)


def _clear(series: Series, field: Field, screen: bool) -> np.ndarray:
    clear = np.logical_or.reduce(~np.isnan(series.reflectance), axis=1)
    if screen:
        from yieldcast.features.screen import NEVER, doubted_from

        clear &= doubted_from(series, field.inside) == NEVER
    return clear & field.inside if series.per_pixel else clear


def _reporting_empty(
    wanted: list[tuple[Field, Window]], tables: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    empty = {field.label for field, _ in wanted}
    for (field, _), table in zip(wanted, tables, strict=True):
        if len(table):
            empty.discard(field.label)
            yield table
    if empty:
        names = ", ".join(sorted(empty)[:_FIELDS_NAMED]) + (", ..." * (len(empty) > _FIELDS_NAMED))
        notify(names, f"no clear pixel on these dates, so no rows ({len(empty)} of the fields).")


def _in_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Writers are slow on many small tables."""
    waiting, rows = [], 0
    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows >= _ROWS_A_GROUP:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _write_parquet(schema: pa.Schema, tables: Iterable[pa.Table], path: Path) -> None:
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for table in tables:
            writer.write_table(table)


def _write_csv(schema: pa.Schema, tables: Iterable[pa.Table], path: Path) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False)
    with path.open("wb") as file:
        file.write(f"{','.join(schema.names)}\n".encode())
        for table in tables:
            for name in {"field", "farm"} & {*schema.names}:
                text = pa.array(defused(table[name].to_pandas()), pa.string())
                table = table.set_column(schema.get_field_index(name), name, text)
            pyarrow.csv.write_csv(table, file, options)
