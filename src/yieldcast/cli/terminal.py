"""Progress and notices on standard error, which leaves standard output for results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from yieldcast.core.journal import Watcher, collecting, watching

_MOST_NOTICES = 12


@contextmanager
def reporting() -> Iterator[None]:
    """Show the block's progress as it goes, and its notices at its end."""
    with collecting() as notices:
        try:
            with _bars() if sys.stderr.isatty() else _lines() as watcher, watching(watcher):
                yield
        finally:
            for notice in notices[:_MOST_NOTICES]:
                print(f"note: {notice}", file=sys.stderr)
            if len(notices) > _MOST_NOTICES:
                print(f"note: and {len(notices) - _MOST_NOTICES} more.", file=sys.stderr)


@contextmanager
def _lines() -> Iterator[Watcher]:
    def announce(stage: str, done: int, total: int | None) -> None:
        if done == 0:
            print(f"{stage} ({total})" if total else stage, file=sys.stderr)

    yield announce


@contextmanager
def _bars() -> Iterator[Watcher]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    bars: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True) as progress:

        def advance(stage: str, done: int, total: int | None) -> None:
            if stage not in bars:
                bars[stage] = progress.add_task(escape(stage))
            progress.update(bars[stage], completed=done, total=total)

        yield advance
