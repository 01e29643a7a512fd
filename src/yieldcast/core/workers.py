"""Where batches of work run: on this machine's threads unless another executor is set."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy  # noqa: F401  The controller finds only the libraries that are already loaded.
from threadpoolctl import ThreadpoolController

from yieldcast.core.journal import track

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_executor: ContextVar[tuple[Executor, int] | None] = ContextVar("executor", default=None)


@contextmanager
def running_on(executor: Executor, slots: int) -> Iterator[None]:
    """Send the block's batches to `executor`, which runs `slots` of them at once."""
    token = _executor.set((executor, slots))
    try:
        yield
    finally:
        _executor.reset(token)


def each(
    work: Callable[[T], R],
    items: Iterable[T],
    stage: str,
    threads: int = CORES,
    total: int | None = None,
) -> Iterator[R]:
    """Yield `work(item)` in order, with few results waiting, so that memory stays flat.

    `work` may run in another process: it is a module's function (or a partial of one), writes
    nothing to the store, and returns its notices in its result.
    """
    total = len(items) if isinstance(items, Sequence) else total
    return track(_in_order(work, items, threads), stage, total)


def _in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    waiting: deque[Future[R]] = deque()
    with ExitStack() as stack:
        executor, slots = _executor.get() or (_threads(stack, threads), threads)
        stack.callback(lambda: [future.cancel() for future in waiting])
        for item in items:
            waiting.append(executor.submit(work, item))
            if len(waiting) > 2 * slots:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _threads(stack: ExitStack, count: int) -> Executor:
    stack.enter_context(plain_algebra())
    return stack.enter_context(ThreadPoolExecutor(count))


def plain_algebra() -> AbstractContextManager[object]:
    """One thread for linear algebra. On small matrices more only wait, and spin as they do."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
