"""The forecast as files: of the date shown, and of one farm alone if one is chosen."""

import io
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from yieldcast.app.pages.answering import attachment, page, view_of
from yieldcast.app.pages.field import asked_field
from yieldcast.app.results import View
from yieldcast.core.files import safe_name
from yieldcast.core.grid import LON_LAT
from yieldcast.views.exports import write_geopackage
from yieldcast.views.outputs import map_bytes, table_files
from yieldcast.views.report import report_html

_LONGEST_TITLE = 20
"""In letters of up to four bytes, which leaves a file's name room for its ending."""


def show(request: Request) -> Response:
    return page(request, "downloads", view=view_of(request))


def download(request: Request) -> Response:
    view, name = view_of(request), request.path_params["name"]
    content = _MAKERS[name](view) if name in _MAKERS else table_files(view.forecast).get(name)
    if content is None:
        raise HTTPException(404, "There is no such download.")
    return attachment(_named(view.forecast.title, view, name), content)


def field_map(request: Request) -> Response:
    view = view_of(request)
    unit, row = asked_field(request, view)
    layers = row and view.forecast.layers(row.Index)
    if not layers:
        raise HTTPException(404, "This field has no forecast map.")
    return attachment(_named(unit.field, view, "map.tif"), map_bytes(layers))


def _named(title: str, view: View, name: str) -> str:
    return f"{safe_name(title[:_LONGEST_TITLE])} {view.forecast.as_of} {name}"


def _maps(view: View) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for row, name in view.forecast.map_names.items():
            if layers := view.forecast.layers(row):
                archive.writestr(name, map_bytes(layers))
    return buffer.getvalue()


def _geopackage(view: View) -> bytes:
    shapes = gpd.GeoDataFrame(view.forecast.fields.assign(geometry=view.table["geometry"]))
    with tempfile.TemporaryDirectory(prefix="yieldcast-") as folder:
        path = Path(folder, "fields.gpkg")
        write_geopackage(shapes.set_geometry("geometry", crs=LON_LAT), path, "forecast")
        return path.read_bytes()


_MAKERS: dict[str, Callable[[View], bytes]] = {
    "report.html": lambda view: report_html(view.forecast, view.measures.units).encode(),
    "maps.zip": _maps,
    "fields.gpkg": _geopackage,
}
