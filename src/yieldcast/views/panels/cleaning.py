"""What was cleaned away from the combine logs, and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yieldcast.harvest.cleaner.reasons import Reason
from yieldcast.harvest.harvest import Harvest
from yieldcast.tasks.forecast.unit import Unit


class CleanedLog(NamedTuple):
    harvest: Harvest
    records: int
    removed_share: float


@dataclass(frozen=True)
class Cleaning:
    logs: list[CleanedLog]
    """The most heavily cleaned first."""
    reasons: list[tuple[Reason, int]]

    @property
    def records(self) -> int:
        return sum(log.records for log in self.logs)

    @property
    def removed(self) -> int:
        return sum(count for _, count in self.reasons)


def cleaning(measured: Sequence[Unit]) -> Cleaning | None:
    """None where no yield came from a combine."""
    reasons: Counter[Reason] = Counter()
    logs = []
    for harvest in dict.fromkeys(unit.harvest for unit in measured if unit.harvest):
        reasons.update({Reason(name): count for name, count in harvest.removed.items() if count})
        removed = sum(harvest.removed.values())
        records = harvest.kept + removed
        logs.append(CleanedLog(harvest, records, removed / max(records, 1)))
    logs.sort(key=lambda log: -log.removed_share)
    return Cleaning(logs, reasons.most_common()) if logs else None
