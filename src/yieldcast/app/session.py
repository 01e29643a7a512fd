"""All that the app holds: a folder, and the latest run of it or of the demo."""

import datetime as dt
import threading
from contextlib import suppress
from pathlib import Path

from yieldcast.app.runs import Run
from yieldcast.app.workspace import Workspace
from yieldcast.core.errors import InputError
from yieldcast.core.settings.project import PROJECT_FILE


class Session:
    """There is one for the whole app, so every tab sees the same run."""

    def __init__(self, project: Path, out: str | Path | None) -> None:
        self.workspace = Workspace(project)
        self.run: Run | None = None
        self.in_demo = False
        self._out = Path(out).absolute() if out else None
        self._lock = threading.RLock()

    @property
    def project(self) -> Path:
        """The demo lies among the outputs, where it is never taken for the user's own files."""
        return self._out_folder / "demo" / PROJECT_FILE if self.in_demo else self.workspace.file

    def earlier_runs(self) -> list[dt.date]:
        """The days that have been forecast before, the latest first."""
        folder = self.project.parent / "out" if self.in_demo else self._out_folder
        days = []
        for file in folder.glob("*/forecast.csv"):
            with suppress(ValueError):
                days.append(dt.date.fromisoformat(file.parent.name))
        return sorted(days, reverse=True)

    def start(self, as_of: dt.date) -> None:
        if not self.in_demo:
            if obstacle := self.workspace.obstacle():
                raise InputError(obstacle)
            self.workspace.save()
        with self._lock:
            self.forget_run()
            self.run = Run(self.project, as_of, None if self.in_demo else self._out)

    def start_demo(self) -> None:
        with self._lock:
            self.forget_run()
            self.in_demo = True
            self.run = Run(self.project, None, None)

    def forget_run(self) -> None:
        with self._lock:
            if self.run:
                self.run.cancel()
            self.run = None

    def to_change(self) -> Workspace:
        """The user's own workspace, for a change after which no result would hold."""
        self.workspace.check_managed()
        if self.run and self.run.state == "running" and not self.in_demo:
            raise InputError("A run is reading these files. Wait for it, or cancel it.")
        self.leave()
        return self.workspace

    def leave(self) -> None:
        """Put away the demo or the results."""
        self.forget_run()
        self.in_demo = False

    @property
    def _out_folder(self) -> Path:
        return self._out or self.workspace.folder / "out"
