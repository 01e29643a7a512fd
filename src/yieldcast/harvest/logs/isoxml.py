"""ISOXML task data: the harvest tasks of a TASKDATA.XML, with their time logs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import defusedxml.ElementTree
import numpy as np
import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.journal import notify
from yieldcast.core.table import Table
from yieldcast.harvest.logs.sheet import NotALogError, Sheet
from yieldcast.harvest.logs.timelog import TimeLog, decode, logs_positions

MAX_FILE_BYTES = 200_000_000
_YIELD, _DRY_YIELD, _FLOW = "Wet yield (mg/m2)", "Dry yield (mg/m2)", "Flow (mg/s)"
_QUANTITIES = {
    # By their number (DDI) in the ISOBUS data dictionary.
    84: _YIELD,
    181: _DRY_YIELD,
    87: _FLOW,
    99: "Moisture",
    67: "Swath (mm)",
    141: "Work state",
    397: "Speed (mm/s)",
}
_EPOCH = np.datetime64("1980-01-01", "ms")
_MS_A_DAY = 86_400_000
_NO_DAY = 0xFFFF
_PPM_A_PER_CENT = 10_000


def read_task_data(paths: list[Path], name: str) -> Iterator[Sheet | InputError]:
    """A sheet for each set of quantities that was logged, and an error for each damaged log."""
    files = {path.name.upper(): path for path in paths}
    root = _whole_document(files, paths[0], name)
    elements = {element.get("A", ""): element for element in root if element.get("A")}
    machines = {
        part.get("A", ""): device.get("E") or device.get("B") or device.get("A", "")
        for device in root.iter("DVC")
        for part in device.iter("DET")
    }
    alike, faults = defaultdict(list), []
    # A log that is named twice, as by a copied task, was still cut only once.
    tasks = {
        log.get("A", "").upper(): task for task in root.iter("TSK") for log in task.findall("TLG")
    }
    for log, task in tasks.items():
        try:
            frame = _read_log(files, log, name, machines)
        except InputError as error:
            faults.append(error)
            continue
        if frame is not None:
            alike[tuple(frame)].append(frame.assign(Load=log, **_task_facts(task, elements)))
    yield from faults
    for frames in alike.values():
        yield Sheet(Table(name, pd.concat(frames, ignore_index=True)), "ISOXML time logs")
    if not alike and not faults:
        raise NotALogError(f"{name}: no task has a time log of yield with positions.")


def _content(path: Path, name: str) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{name} is over {MAX_FILE_BYTES / 1e6:g} MB. Export less at once.")
    return path.read_bytes()


def _parse(path: Path, name: str) -> Element:
    text = _content(path, name)
    try:
        return defusedxml.ElementTree.fromstring(text)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Export it again.") from None


def _whole_document(files: dict[str, Path], main: Path, name: str) -> Element:
    """The task data with the parts that it keeps in other files."""
    root = _parse(main, name)
    for part in dict.fromkeys(f"{link.get('A', '')}.XML".upper() for link in root.findall("XFR")):
        if part in files:
            root.extend(_parse(files[part], f"{name}: {part}"))
        elif part.startswith("TSK"):
            notify(name, f"it names the tasks in {part}, which is missing.")
    return root


def _task_facts(task: Element, elements: dict[str, Element]) -> dict[str, str]:
    nothing = Element("")
    field = elements.get(task.get("E", ""), nothing)
    products = (elements.get(part.get("A", ""), nothing) for part in task.iter("PAN"))
    crop = elements.get(field.get("G", ""), next(products, nothing))
    # Displays give many fields one stock name, so the identifier stays with it.
    name = f"{field.get('C', '')} ({field.get('A')})".strip() if field.get("A") else ""
    return {"Field": name, "Product": crop.get("B", "")}


def _read_log(
    files: dict[str, Path], log: str, name: str, machines: dict[str, str]
) -> pd.DataFrame | None:
    """None for a log that is missing, empty, or of other work than harvest."""
    if f"{log}.XML" not in files or f"{log}.BIN" not in files:
        notify(name, f"it names the time log {log}, which is missing.")
        return None
    header = _parse(files[f"{log}.XML"], f"{name}: {log}.XML")
    listed = header.findall("DLV")
    try:
        quantities = [_QUANTITIES.get(int(value.get("A", ""), 16)) for value in listed]
        if not ({_YIELD, _DRY_YIELD, _FLOW} & set(quantities) and logs_positions(header)):
            return None
        decoded = decode(header, _content(files[f"{log}.BIN"], f"{name}: {log}.BIN"))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{name}: the time log {log} is damaged or cut short ({error}). Export it again."
        ) from None
    # Several parts of a machine may log one quantity. The one that logs it most is taken.
    by_use = sorted((decoded.count(at), -at) for at, known in enumerate(quantities) if known)
    places = {str(quantities[-at]): -at for count, at in by_use if count}
    measure = next((name for name in (_YIELD, _DRY_YIELD, _FLOW) if name in places), None)
    if measure is None:
        return None
    if measure == _YIELD:
        places.pop(_DRY_YIELD, None)  # Makers differ on what is dry; wet is always wet.
    machine = machines.get(listed[places[measure]].get("C", ""), "")
    return _frame(decoded, places).assign(Machine=machine)


def _frame(log: TimeLog, places: dict[str, int]) -> pd.DataFrame:
    frame = pd.DataFrame({name: log.series(places[name]) for name in sorted(places)})
    frame["Longitude"], frame["Latitude"] = log.fixed["east"] / 1e7, log.fixed["north"] / 1e7
    if "Moisture" in frame:
        frame["Moisture"] /= _PPM_A_PER_CENT
    if "day" in (log.fixed.dtype.names or ()):
        day, ms = log.fixed["day"].astype(np.int64), log.fixed["ms"]
        times = pd.Series(_EPOCH + (day * _MS_A_DAY + ms).astype("timedelta64[ms]"))
        frame["Time"] = times.where((day != _NO_DAY) & (ms <= _MS_A_DAY))
    return frame
