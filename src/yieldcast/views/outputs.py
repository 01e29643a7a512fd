"""The files that a forecast is written as."""

from collections.abc import Iterator
from pathlib import Path

from yieldcast.core.digest import digest
from yieldcast.core.journal import track
from yieldcast.core.workers import each
from yieldcast.tasks.forecast.field_map import FieldMap
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.tabular.forecasting import ADDED, TableForecast
from yieldcast.views.exports import csv_bytes, geotiff_bytes
from yieldcast.views.publishing import MODEL, move_whole_run_aside, publish
from yieldcast.views.skill_file import skill_json

_DECIMALS = 3


def write_forecast(forecast: Forecast, folder: Path, units: str) -> None:
    model = forecast.model.to_bytes()

    def files() -> Iterator[tuple[str, bytes]]:
        from yieldcast.views.report import report_html

        yield from table_files(forecast).items()
        yield "skill.json", skill_json(forecast.model, forecast.main_rung, forecast.main_window)
        if forecast.farm is None:  # A model names the fields that it was tested on.
            yield MODEL, model
        names = forecast.map_names
        layers = filter(None, map(forecast.layers, names))
        maps = each(map_bytes, layers, "Writing maps", total=len(names))
        yield from zip((f"maps/{name}" for name in names.values()), maps, strict=True)
        for _ in track([0], "Writing the report"):
            yield "report.html", report_html(forecast, units).encode()

    if forecast.farm is not None:
        move_whole_run_aside(folder)
    logs = [unit.harvest and unit.harvest.key for unit in forecast.measured]
    facts = forecast.title, forecast.as_of, forecast.farm, forecast.notices, units, logs
    publish(folder, digest(model, forecast.details, forecast.ledger, facts), files)


def table_files(forecast: Forecast) -> dict[str, bytes]:
    tables = {"forecast": forecast.fields, "farms": forecast.farms, "regions": forecast.regions}
    return {f"{name}.csv": csv_bytes(table.round(_DECIMALS)) for name, table in tables.items()}


def map_bytes(layers: FieldMap) -> bytes:
    return geotiff_bytes(layers.grid, layers.bands, layers.unit)


def write_table_forecast(forecast: TableForecast, folder: Path) -> None:
    model = forecast.model.to_bytes()

    def files() -> Iterator[tuple[str, bytes]]:
        from yieldcast.views.report import table_report_html

        numbers = {name: forecast.written[name].astype("float32") for name in ADDED[:3]}
        yield "forecast.csv", csv_bytes(forecast.written.assign(**numbers))
        yield "skill.json", skill_json(forecast.model, 0)
        yield MODEL, model
        yield "report.html", table_report_html(forecast).encode()

    publish(folder, digest(model, forecast.written, forecast.title, forecast.notices), files)
