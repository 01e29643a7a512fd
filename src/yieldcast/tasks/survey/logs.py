"""A file or archive as combine logs."""

import dataclasses
from collections.abc import Iterator

from numpy.typing import NDArray

from yieldcast.core.dates import years_in
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.harvest import MonitorSettings
from yieldcast.harvest.logs.log import Log, Reading
from yieldcast.harvest.logs.reading import read_logs
from yieldcast.harvest.logs.sheet import NotALogError, NoYieldColumnError
from yieldcast.tasks.survey.candidate import Candidate, listed
from yieldcast.tasks.survey.findings import Finding, Kind, Question


def as_logs(candidate: Candidate) -> Finding:
    """Its kind is UNKNOWN if nothing in it is a log."""
    readings: list[Reading] = []
    errors: list[InputError] = []
    doubts: list[Question] = []
    patches: dict[str, NDArray] = {}

    def read(settings: MonitorSettings) -> dict[str, str]:
        for item in read_logs(settings):
            if isinstance(item, InputError):
                errors.append(item)
            else:
                readings.append(item.reading)
                patches[item.reading.file] = item.patches()
                doubts.extend(_doubts(item, settings, candidate.file))
        if not readings:
            raise min(errors, key=_weight)
        return _described(readings, [e for e in errors if not isinstance(e, AmbiguousError)])

    if any("." in setting for setting in candidate.answers):
        return candidate.unknown("Its answers are for a table of records or weather.")
    found = candidate.read(Kind.LOGS, MonitorSettings, read)
    if errors and not readings:
        first = min(errors, key=_weight)
        if isinstance(first, NotALogError):
            return candidate.unknown(str(first))
        if isinstance(first, NoYieldColumnError) and found.questions:
            # Soil samples and as-applied maps look like this too, so it must not stop a run.
            offer = found.questions[0]._replace(required=False)
            why = "It has positions, but no column that is known to hold yield."
            return dataclasses.replace(candidate.unknown(why), questions=(offer,))
    asked = [candidate.ask(e) for e in errors if isinstance(e, AmbiguousError) and e.setting]
    once = {question.setting: question for question in (*doubts, *asked, *found.questions)}
    return dataclasses.replace(found, questions=tuple(once.values()), patches=patches)


def _weight(error: InputError) -> int:
    """A question says most about a file, then damage, then that a part is no log."""
    return 0 if isinstance(error, AmbiguousError) else 1 + isinstance(error, NotALogError)


def _doubts(log: Log, settings: MonitorSettings, file: str) -> Iterator[Question]:
    """What a log can be read without, but not placed in a season or turned into tonnes."""
    reading = log.reading
    if reading.date_doubt:
        yield Question(file, "day_first", f"{reading.date_doubt}.", ("true", "false"))
    named = settings.season or "season" in log.records or len(years_in(reading.file)) == 1
    if not (reading.first_day or named):
        yield Question(file, "season", f"{reading.file} has no dates. Which year is its harvest?")
    if reading.unit == "bu/ac" and not reading.crops:
        text = f"{reading.file} is in bushels, whose weight depends on the crop. Which is it?"
        yield Question(file, "crop", text)


def _described(readings: list[Reading], errors: list[InputError]) -> dict[str, str]:
    how = readings[0].describe()
    if len(readings) > 1:
        told = [reading.describe() for reading in readings]
        how = {topic: listed((one[topic] for one in told), 2) for topic in how}
        records = sum(reading.records for reading in readings)
        layouts = listed(reading.layout for reading in readings)
        how["layout"] = f"{len(readings)} logs ({layouts}), {records:,} records"
        how["crop"] = listed(crop for r in readings for crop in r.crops) or "not named"
        days = [day for r in readings for day in (r.first_day, r.last_day) if day]
        how["dates"] = f"{min(days)} to {max(days)}" if days else "none"
    if errors:
        more = f" And {len(errors) - 1} more." * (len(errors) > 1)
        how["left out"] = f"{min(errors, key=_weight)}{more}"
    return how
