"""Topsoil from SoilGrids, a few places each run, since it allows five requests a minute."""

import dataclasses
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from yieldcast.core import http
from yieldcast.core.errors import ServiceError
from yieldcast.core.journal import notify, track
from yieldcast.core.settings.weather import SoilSettings
from yieldcast.core.shelf import Shelf
from yieldcast.weather.provider import reading_reply
from yieldcast.weather.quantities import Position

PROPERTIES = {"clay": "soil_clay", "sand": "soil_sand", "soc": "soil_carbon", "phh2o": "soil_ph"}
_HOME = "https://rest.isric.org"
_DEPTHS = ("0-5cm", "5-15cm", "15-30cm")
_CELL_DEGREES = 0.0025  # About its 250 m.
_PER_TURN, _TURN_SECONDS = 5, 60
_LONGEST_SILENCE = 15.0
_LAST_TURN = "last turn"


def topsoil(
    settings: SoilSettings, positions: Iterable[Position], shelf: Shelf
) -> dict[Position, dict[str, float]]:
    """The top 30 cm at each position that is known so far."""
    cells = {position: _cell(position) for position in positions}
    known = {cell: shelf.get(cell) for cell in cells.values()}
    if missing := [cell for cell, soil in known.items() if soil is None]:
        cause = _fetch(settings, missing, shelf)
        known |= {cell: shelf.get(cell) for cell in missing}
        if left := sum(soil is None for soil in known.values()):
            cause = (
                cause or "it allows 5 requests a minute; `wait_minutes` lets a run wait for more"
            )
            notify(
                "SoilGrids",
                f"{left} of {len(known)} places have no soil data yet ({cause}). The next run "
                "asks again.",
            )
    return {position: known[cell] for position, cell in cells.items() if known[cell]}


def _cell(position: Position) -> str:
    return " ".join(f"{round(axis / _CELL_DEGREES) * _CELL_DEGREES:.4f}" for axis in position)


def _fetch(settings: SoilSettings, missing: list[str], shelf: Shelf) -> str | None:
    """Take the turns that the settings leave time for. Returns why one failed."""
    deadline = time.time() + settings.wait_minutes * 60
    last = shelf.get(_LAST_TURN) or {"at": 0, "failed": []}
    # A place that always fails must not keep the others from their turn.
    failed = last["failed"]
    missing = sorted(missing, key=lambda cell: failed.index(cell) if cell in failed else -1)
    for start in range(0, len(missing), _PER_TURN):
        pause = min(last["at"] + _TURN_SECONDS - time.time(), _TURN_SECONDS)
        if pause > 0 and time.time() + pause > deadline:
            return last.get("cause")
        time.sleep(max(pause, 0))
        began = time.time()
        errors = _turn(settings.address or _HOME, missing[start : start + _PER_TURN], shelf)
        failed = [*(cell for cell in failed if cell not in errors), *errors]
        last = {"at": began, "failed": failed, "cause": next(iter(errors.values()), None)}
        shelf.put(_LAST_TURN, last)
        shelf.save()
        if len(errors) == _PER_TURN or time.time() > deadline:
            break
    return last.get("cause")


def _turn(address: str, cells: list[str], shelf: Shelf) -> dict[str, str]:
    """Ask for `cells` at once, and only once: a retry would count against the allowance."""
    silence = min(http.PATIENCE.silence, _LONGEST_SILENCE)
    patience = dataclasses.replace(http.PATIENCE, attempts=1, silence=silence)
    url, errors = f"{address}/soilgrids/v2.0/properties/query", {}
    with http.Client(patience) as client, ThreadPoolExecutor(_PER_TURN) as pool:
        replies = {cell: pool.submit(client.get_json, url, _query(cell)) for cell in cells}
        for cell, reply in track(replies.items(), "Fetching soil"):
            try:
                shelf.put(cell, read_layers(reply.result()))
            except ServiceError as error:
                errors[cell] = str(error)
    return errors


def _query(cell: str) -> dict[str, object]:
    lon, lat = cell.split()
    return {"lon": lon, "lat": lat, "property": list(PROPERTIES), "depth": _DEPTHS, "value": "mean"}


def read_layers(reply: Any) -> dict[str, float]:
    """Each property's mean over its depths, weighted by thickness. Towns and lakes have none."""
    soil = {}
    with reading_reply():
        for layer in reply["properties"]["layers"]:
            slices = [
                (
                    depth["values"]["mean"],
                    depth["range"]["bottom_depth"] - depth["range"]["top_depth"],
                )
                for depth in layer["depths"]
                if depth["label"] in _DEPTHS and depth["values"]["mean"] is not None
            ]
            if slices and layer["name"] in PROPERTIES:
                mean = sum(value * cm for value, cm in slices) / sum(cm for _, cm in slices)
                soil[PROPERTIES[layer["name"]]] = mean / layer["unit_measure"]["d_factor"]
    return soil
