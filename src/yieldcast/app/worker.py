"""A run, in a process of its own. It tells the app what happens, as a line of JSON an event."""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from yieldcast.core.errors import InputError, YieldcastError, describe
from yieldcast.core.journal import watching

_QUIET_SECONDS = 0.2


class _Teller:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._last = stream, 0.0

    def tell(self, event: str, **facts: Any) -> None:
        print(json.dumps({"event": event, **facts}, default=str), file=self._stream, flush=True)

    def progress(self, stage: str, done: int, total: int | None) -> None:
        if done in (0, total) or time.monotonic() - self._last > _QUIET_SECONDS:
            self._last = time.monotonic()
            self.tell("progress", stage=stage, done=done, total=total)


def _work(teller: _Teller, project: str, as_of: str | None, out: str | None) -> None:
    """With no `as_of`, the demo is first written at `project`."""
    from yieldcast.api.run import forecast
    from yieldcast.app.moments import earlier_days, moment
    from yieldcast.views.outputs import write_forecast

    with watching(teller.progress):
        day = as_of or _write_demo(Path(project).parent)
        result = forecast(project, as_of=day, out=out)
        write_forecast(result, result.folder, "t/ha")
    teller.tell("ready", **moment(result))
    _map_crops(teller, project, day, out)
    for earlier in earlier_days(result):
        teller.tell("moment", **moment(forecast(project, as_of=earlier, out=out)))


def _write_demo(folder: Path) -> str:
    from yieldcast.simulate.farm import write_farm

    return str(write_farm(folder).as_of)


def _map_crops(teller: _Teller, project: str, as_of: str, out: str | None) -> None:
    from yieldcast.api.crops import crops
    from yieldcast.core.settings.project import read_project

    settings = read_project(project)
    if settings.crops and settings.fields and settings.imagery:
        try:
            crop_map = crops(project, as_of, out)
        except InputError:
            return  # Too few known crops to tell apart. The forecast stands without a crop map.
        columns = list(crop_map.table)
        first, end = columns.index("probability") + 1, columns.index("farm")
        teller.tell("crops", columns=columns[first:end])


def main() -> None:
    teller = _Teller(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            _work(teller, *json.loads(sys.argv[1]))
    except (BrokenPipeError, KeyboardInterrupt):
        sys.exit(1)  # The app has ended.
    except (YieldcastError, OSError) as error:
        teller.tell("failed", message=describe(error))


if __name__ == "__main__":
    main()
