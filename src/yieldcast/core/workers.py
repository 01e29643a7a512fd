"""Where batches of work run: on threads, or on processes or a cluster where one is set up."""

import functools
import importlib
import itertools
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from yieldcast.core.journal import track

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_MOST_PROCESSES = 8
_WORTH_PROCESSES_S = 3.0
"""With less of a stage left, loading the libraries again costs more than it saves."""
_WORTH_TIMING_S = 0.5
"""In less, one pause would pass for a slow stage."""
_BATCH_S, _LARGEST_BATCH = 0.1, 64
"""Brief items travel together, since each trip to another process costs a millisecond or more."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands each
# field's arrays back to the system, and a tenth of a run goes to getting them again.
np.empty(30_000_000, np.uint8)

Crew = tuple[Executor, int]
"""An executor, and how many batches it runs at once."""
Hiring = Callable[[int, float], Crew | None]
"""Given the threads that a stage asks for and the seconds it has left: a crew, if not threads."""

_hiring: ContextVar[Hiring | None] = ContextVar("hiring", default=None)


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
    rest = iter(items)
    first = list(itertools.islice(rest, 1))  # Making it may begin a stage that comes before this.
    return track(_in_order(work, itertools.chain(first, rest), threads, total or 0), stage, total)


@contextmanager
def running_on(executor: Executor, slots: int) -> Iterator[None]:
    """Send the block's batches to `executor`, which runs `slots` of them at once."""
    with _hired_by(lambda threads, seconds: (executor, slots)):
        yield


@contextmanager
def on_processes() -> Iterator[None]:
    """Move to processes once a stage proves long, since threads share one interpreter."""
    wanted = os.environ.get("YIELDCAST_PROCESSES", "")
    count = int(wanted) if wanted.isdigit() else min(CORES, _MOST_PROCESSES)
    crews: list[Crew] = []

    def hire(threads: int, seconds_left: float) -> Crew | None:
        if threads != CORES:  # It waits on the network, which threads do well.
            return None
        if not crews and count > 1 and seconds_left >= _WORTH_PROCESSES_S:
            # joblib's own copy: a second loky would upset the user's scikit-learn searches.
            from joblib.externals.loky import ProcessPoolExecutor

            # Workers that a killed run leaves behind end by themselves.
            pool = ProcessPoolExecutor(
                count, timeout=30, env=_ONE_THREAD, initializer=_allow_growth
            )
            stack.callback(pool.shutdown, kill_workers=True)
            crews.append((pool, count))
        return crews[0] if crews else None

    with ExitStack() as stack, _hired_by(_hiring.get() or hire):
        yield


def _allow_growth() -> None:
    """By itself, loky takes the loading of libraries for a leak, and restarts the worker."""
    from joblib.externals.loky import process_executor

    process_executor._MAX_MEMORY_LEAK_SIZE = 4_000_000_000


def start_early(module: str) -> None:
    """Long work in `module` lies ahead. Have the workers load it while this process gets ready."""
    hire = _hiring.get()
    if crew := hire and hire(CORES, math.inf):
        for _ in range(crew[1]):
            crew[0].submit(_load, module)


def _load(module: str) -> None:
    importlib.import_module(module)


@contextmanager
def _hired_by(hiring: Hiring) -> Iterator[None]:
    token = _hiring.set(hiring)
    try:
        yield
    finally:
        _hiring.reset(token)


def _in_order(work: Callable[[T], R], items: Iterable[T], threads: int, total: int) -> Iterator[R]:
    hire, waiting = _hiring.get(), deque[Future[list[R]]]()
    remaining, pace = iter(items), _Pace(total, warm_up=3 * threads)
    with ExitStack() as stack:
        # On small matrices, more threads for linear algebra only wait, and spin as they do.
        pools = ThreadpoolController()
        stack.enter_context(pools.limit(limits=1, user_api="blas"))
        # OpenMP's limit is each thread's own. An item that is alone may have all the cores.
        limit = functools.partial(pools.limit, limits=None if total == 1 else 1, user_api="openmp")
        own = stack.enter_context(ThreadPoolExecutor(threads, initializer=limit)), threads
        stack.callback(lambda: [future.cancel() for future in waiting])
        for first in remaining:
            crew = hire(threads, pace.seconds_left) if hire else None
            executor, slots = crew or own
            batch = [first, *itertools.islice(remaining, pace.batch(slots) - 1 if crew else 0)]
            waiting.append(executor.submit(_all, work, batch))
            pace.count(len(batch))
            if len(waiting) > 2 * slots:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _all(work: Callable[[T], R], batch: list[T]) -> list[R]:
    return [work(item) for item in batch]


class _Pace:
    """How fast a stage goes. Its first items also load libraries, so they are not timed."""

    def __init__(self, total: int, warm_up: int) -> None:
        self._left, self._timed = total, -warm_up
        self._began, self._seconds_an_item = 0.0, 0.0

    def count(self, items: int) -> None:
        self._left, self._timed = self._left - items, self._timed + items
        if self._timed <= 0:
            self._began = time.perf_counter()
        elif (elapsed := time.perf_counter() - self._began) > _WORTH_TIMING_S:
            self._seconds_an_item = elapsed / self._timed

    @property
    def seconds_left(self) -> float:
        """Zero until it is known."""
        return self._seconds_an_item * max(self._left, 0)

    def batch(self, slots: int) -> int:
        """How many items make a batch, while leaving some for every slot."""
        brief = _BATCH_S / (self._seconds_an_item * slots or _BATCH_S)
        return max(min(int(brief), _LARGEST_BATCH, self._left // (2 * slots)), 1)
