"""Timing a command or a call, with its peak memory, and printing the results as a table."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
YIELDCAST = (sys.executable, "-m", "yieldcast")

_SAMPLE_S = 0.25

# A child's peak memory starts from its parent's size, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, ending, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(ending))
"""


class Timing(NamedTuple):
    seconds: float
    peak_mb: float | None = None


class Comparison(NamedTuple):
    work: str
    ours: Timing
    peer: str = ""
    theirs: Timing | None = None
    note: str = ""


def time_command(*command: object, status: int = 0) -> Timing:
    """Wall time, start-up included, and the peak memory of a command with all its processes."""
    launcher, together = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], 0
    with subprocess.Popen(
        launcher, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as ran:
        while True:
            try:
                output, errors = ran.communicate(timeout=_SAMPLE_S)
                break
            except subprocess.TimeoutExpired:
                together = max(together, _memory_under(ran.pid))
    seconds, largest_kb, ended = output.split()[-3:]
    if int(ended) != status:
        raise RuntimeError(f"{command} failed:\n{errors[-2000:]}")
    return Timing(float(seconds), max(int(largest_kb) / 1024, together / 2**20))


def _memory_under(pid: int) -> int:
    """Bytes in memory. A library that several processes share counts for each of them."""
    with suppress(psutil.Error):
        return sum(child.memory_info().rss for child in psutil.Process(pid).children(True))
    return 0


def time_call(call: Callable[[], object], repeats: int = 1) -> Timing:
    """The best wall time of a call in this process."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return Timing(min(times))


def print_table(comparisons: Iterable[Comparison]) -> None:
    print("| Work | yieldcast | Peer | Peer's time | Speed-up | Note |\n|---|---|---|---|---|---|")
    for row in comparisons:
        ratio = f"{row.theirs.seconds / row.ours.seconds:.2f}" if row.theirs else ""
        cells = (row.work, _shown(row.ours), row.peer, _shown(row.theirs), ratio, row.note)
        print(f"| {' | '.join(cells)} |", flush=True)


def _shown(timing: Timing | None) -> str:
    if timing is None:
        return ""
    memory = f", {timing.peak_mb:,.0f} MB" if timing.peak_mb else ""
    return f"{timing.seconds:.3g} s{memory}"
