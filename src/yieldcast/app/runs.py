"""A run in a child process: the app stays responsive, and no browser tab owns the run."""

import datetime as dt
import json
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, Literal

from yieldcast.app.moments import Moment
from yieldcast.app.results import Results
from yieldcast.core.errors import YieldcastError, describe

_BROKE = "The run ended unexpectedly. The window in which the app was started may say why."

State = Literal["running", "ready", "failed", "cancelled"]


class Run:
    """Its `results` come first. It then stays `busy` for a while, looking back at earlier dates."""

    def __init__(self, project: Path, as_of: dt.date | None, out: Path | None) -> None:
        """With no `as_of`, it writes the demo at `project` and runs that."""
        self.as_of, self._project, self._out = as_of, project, out
        self.stages: dict[str, tuple[int, int | None]] = {}
        self.results: Results | None = None
        self.problem = ""
        self.busy, self._cancelled = True, False
        job = json.dumps([project, as_of, out], default=str)
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "yieldcast.app.worker", job],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def state(self) -> State:
        if self.results:
            return "ready"
        return "cancelled" if self._cancelled else "running" if self.busy else "failed"

    def cancel(self) -> None:
        """What was finished is in the store, so the next run goes on from there."""
        self._cancelled = self._cancelled or self.busy
        self._child.terminate()
        self._child.wait()
        self.busy = False

    def _listen(self) -> None:
        with self._child as child:
            try:
                for line in child.stdout or ():
                    if line.startswith(b'{"event"') and not self._cancelled:
                        self._hear(**json.loads(line))
            except (YieldcastError, OSError) as error:
                self.problem = describe(error)
            except Exception:  # Whatever it was, the page must not wait for ever.
                traceback.print_exc()
                self.problem = _BROKE
        if child.returncode and not self._cancelled:
            self.problem = self.problem or _BROKE
        self.busy = False

    def _hear(self, event: str, **facts: Any) -> None:
        if event == "progress":
            self.stages = self.stages | {facts["stage"]: (facts["done"], facts["total"])}
        elif event == "failed":
            self.problem = facts["message"]
        elif event == "ready":
            self.stages = self.stages | {"Opening the results": (0, None)}
            results = Results(self._project, self._out, Moment.of(**facts))
            self.results = None if self._cancelled else results
        elif event == "moment" and self.results:
            self.results.add(Moment.of(**facts))
        elif event == "crops" and self.results:
            self.results.crop_columns = facts["columns"]
