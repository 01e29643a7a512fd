"""How work speaks to whoever started it: notices to keep, and progress to show."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Notice(NamedTuple):
    """Something set aside, repaired or assumed, that the user should hear of."""

    subject: str
    message: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}"


Watcher = Callable[[str, int, int | None], None]
"""Is told the name of a stage, the steps done and, if known, the steps in all."""

_notebooks: ContextVar[tuple[list[Notice], ...]] = ContextVar("notebooks", default=())
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def notify(subject: str, message: str) -> None:
    """Tell everyone who is collecting. Call it from the thread that started the work."""
    notice = Notice(subject, message)
    for notebook in _notebooks.get():
        if notice not in notebook:
            notebook.append(notice)


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Gather the notices given inside the block."""
    notebook: list[Notice] = []
    token = _notebooks.set((*_notebooks.get(), notebook))
    try:
        yield notebook
    finally:
        _notebooks.reset(token)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of the work inside the block to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def track(items: Iterable[T], stage: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, reporting each as a step of `stage`. A stage with no steps is not shown."""
    watcher = _watcher.get()
    if total is None and isinstance(items, Sized):
        total = len(items)
    if watcher is None or total == 0:
        yield from items
        return
    watcher(stage, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        watcher(stage, done, total)
