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

_listeners: ContextVar[tuple[Callable[[Notice], None], ...]] = ContextVar("listeners", default=())
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def notify(subject: str, message: str) -> None:
    """Tell everyone who is collecting. Call it from the thread that started the work."""
    for listener in _listeners.get():
        listener(Notice(subject, message))


@contextmanager
def collecting() -> Iterator[list[Notice]]:
    """Gather the notices given inside the block, each once."""
    notices: list[Notice] = []
    heard: set[Notice] = set()

    def listen(notice: Notice) -> None:
        if notice not in heard:
            heard.add(notice)
            notices.append(notice)

    token = _listeners.set((*_listeners.get(), listen))
    try:
        yield notices
    finally:
        _listeners.reset(token)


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
