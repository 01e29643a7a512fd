"""What every study returns: sections of prose, tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from yieldcast.core.journal import Notice
from yieldcast.tasks.studies.charts import Chart


@dataclass(frozen=True, eq=False)
class Sheet:
    """One of a study's tables. Its index is not written."""

    name: str
    """Names its CSV file, and is unique in a study."""
    caption: str
    rows: pd.DataFrame
    shown: pd.DataFrame | None = None
    """How the report lays it out for reading, where that differs from the file."""


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    parts: Sequence[str | Sheet | Chart]
    """In reading order. A string is a paragraph of plain text."""


@dataclass(frozen=True, eq=False)
class Study:
    """A published method, run on one project or table."""

    title: str
    summary: Sequence[str]
    """The findings in a few sentences, which open the report and which the command prints."""
    sections: Sequence[Section]
    skipped: Sequence[str] = ()
    """Each step that the data did not allow, and why."""
    source: str = ""
    simulated: bool = False
    notices: Sequence[Notice] = field(default_factory=tuple)
    report: Path | None = None
    """Where the report was written."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its CSV file."""
        parts = (part for section in self.sections for part in section.parts)
        return {part.name: part.rows for part in parts if isinstance(part, Sheet)}
