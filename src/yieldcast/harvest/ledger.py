"""A project's logs as pieces in the store. A file is parsed once, and again only if it changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from yieldcast.core.digest import digest, file_digest
from yieldcast.core.errors import InputError, StoreError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.core.store import Store
from yieldcast.core.workers import each
from yieldcast.harvest.logs.log import Reading
from yieldcast.harvest.logs.sources import find_sources
from yieldcast.harvest.logs.vocabulary import load_vocabulary
from yieldcast.harvest.pieces import Grounds, Job, Pieces, Tally, cut_source, parse_source


@dataclass(frozen=True, eq=False)
class LogEntry:
    """What is known of one log without its records."""

    reading: Reading
    settings: MonitorSettings
    days: dict[int, int]
    """How many records with grain it has on each day, in any field or none."""
    tallies: list[Tally]


class Ledger:
    def __init__(
        self, monitors: Sequence[MonitorSettings], fields: Sequence[Field], store: Store
    ) -> None:
        self._grounds, self._shelf = Grounds(fields), store.cache("logs")
        self._origins: dict[str, Job] = {}
        jobs = {job.key: job for monitor in monitors for job in _jobs(monitor)}
        contents = {key: self._shelf.get(key) for key in jobs}
        stale = [jobs[key] for key, found in contents.items() if not self._is_current(found)]
        # In two steps, so that each log is sent only the boundaries that lie near it.
        parsed = each(parse_source, stale, "Reading combine logs")
        located = ((one, self._grounds.near(one.patches)) for one in parsed)
        cuts = each(cut_source, located, "Placing logs in fields", total=len(stale))
        for job, cut in zip(stale, cuts, strict=True):
            contents[job.key] = self._keep(job.key, cut)
        self.logs = [log for key, job in jobs.items() for log in self._entries(job, contents[key])]

    def piece(self, name: str) -> bytes:
        """A piece's packed records. One that the store has lost is cut again."""
        data = self._shelf.get_packed(name)
        if data is None:
            job = self._origins[name]
            parsed = parse_source(job)
            self._keep(job.key, cut := cut_source((parsed, self._grounds.near(parsed.patches))))
            data = cut.packed.get(name)
        if data is None:
            raise StoreError(f"{job.source.name} changed during the run. Run again.")
        return data

    def _is_current(self, contents: dict[str, Any] | None) -> bool:
        """Whether the source was cut by the boundaries that lie near it now."""
        if contents is None:
            return False
        return set(contents["near"]) == set(self._grounds.near(contents["patches"]))

    def _keep(self, key: str, cut: Pieces) -> dict[str, Any]:
        for name, data in cut.packed.items():
            self._shelf.put_packed(name, data)
        self._shelf.put(key, cut.contents)
        return cut.contents

    def _entries(self, job: Job, contents: dict[str, Any]) -> Iterator[LogEntry]:
        for subject, message in contents["notices"]:
            notify(subject, message)
        for log in contents["logs"]:
            tallies = [Tally(*tally) for tally in log["tallies"]]
            self._origins.update({tally.piece: job for tally in tallies})
            yield LogEntry(Reading(**log["reading"]), job.settings, dict(log["days"]), tallies)


def _jobs(monitor: MonitorSettings) -> Iterator[Job]:
    if not monitor.path.exists():
        raise InputError(f"{monitor.path}: no such file or folder. Check `monitors`.")
    load_vocabulary(monitor.vocabulary)
    options = monitor.model_dump(exclude={"path", "season", "vocabulary"})
    vocabulary = monitor.vocabulary and file_digest(monitor.vocabulary)
    for source in find_sources(monitor.path):
        try:
            if isinstance(source, InputError):
                raise source
            yield Job(digest(source.key(), options, vocabulary), source, monitor)
        except (InputError, OSError) as error:
            notify("Log left out", str(error))
