import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from yieldcast.core.journal import watching
from yieldcast.core.workers import each, running_on, start_early


class CountingExecutor(ThreadPoolExecutor):
    trips = 0

    def submit(self, *job):
        self.trips += 1
        return super().submit(*job)


def test_brief_items_travel_together_and_come_back_in_order(monkeypatch):
    monkeypatch.setattr("yieldcast.core.workers._WORTH_TIMING_S", 0)
    with CountingExecutor(2) as executor, running_on(executor, 2):
        assert list(each(abs, range(-3000, 0), "Counting")) == list(range(3000, 0, -1))
    assert 0 < executor.trips < 1000


def test_slow_items_travel_alone(monkeypatch):
    monkeypatch.setattr("yieldcast.core.workers._WORTH_TIMING_S", 0)
    with CountingExecutor(1) as executor, running_on(executor, 1):
        list(each(time.sleep, [0.11] * 10, "Waiting", threads=1))
    assert executor.trips == 10


def test_items_are_made_only_as_they_fall_due():
    made = []
    results = each(abs, (made.append(n) or n for n in range(1000)), "Counting", threads=2)
    assert next(results) == 0
    assert len(made) < 10


def test_an_items_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(each((1).__truediv__, [1, 0, 1], "Dividing"))


def test_a_stage_is_announced_after_the_one_that_feeds_it():
    stages = {}
    with watching(lambda stage, *_: stages.setdefault(stage)):
        list(each(str, each(abs, [1, 2], "Reading"), "Writing", total=2))
    assert list(stages) == ["Reading", "Writing"]


def test_starting_early_gives_every_slot_something_to_load():
    start_early("no.such.module")  # With threads there is nothing to start.
    with CountingExecutor(3) as executor, running_on(executor, 3):
        start_early("json")
    assert executor.trips == 3


_THEN_JOBLIB = """
import joblib, numpy
from yieldcast.core import workers
workers._WORTH_PROCESSES_S = 0
with workers.on_processes():
    assert list(workers.each(abs, [-1], "Counting")) == [1]
print(sum(joblib.Parallel(2)(joblib.delayed(len)(big) for big in [numpy.ones(10**6)] * 4)))
"""


def test_a_users_own_parallel_work_is_undisturbed_afterwards(monkeypatch):
    monkeypatch.setenv("YIELDCAST_PROCESSES", "2")
    ran = subprocess.run([sys.executable, "-c", _THEN_JOBLIB], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("4000000\n", "")
