import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.farms import AS_OF, wilt

DIES_IN_A_STAGE = """
import os, sys, yieldcast, yieldcast.core.shelf as shelf
from yieldcast.core.journal import watching
shelf._PACK_SECONDS = 0
with watching(lambda stage, done, total: stage == sys.argv[3] and done == 3 and os._exit(9)):
    yieldcast.run(sys.argv[1], as_of=sys.argv[2])
"""


def outputs(farm):
    folder = farm.folder / "out" / AS_OF
    files = [path for path in folder.rglob("[!.]*.*") if path.suffix in (".csv", ".tif", ".json")]
    return {
        path.relative_to(folder): path.read_bytes()
        for path in files
        if path.name != "evaluation.csv"
    }


def test_a_run_killed_again_and_again_resumes_to_the_same_result(finished, farm):
    shutil.rmtree(farm.folder / "out")
    for stage in ("Reading imagery", "Training and testing", "Writing maps"):
        died = subprocess.run([sys.executable, "-c", DIES_IN_A_STAGE, farm.folder, AS_OF, stage])
        assert died.returncode == 9
        assert not (farm.folder / "out" / AS_OF / "forecast.csv").exists()
    assert set(farm.work_done()) == {"Writing maps", "Writing the report"}
    assert outputs(farm) == outputs(finished)


@pytest.mark.parametrize("full_at", [".pack", "report.html"])
def test_a_full_disk_gives_a_message_and_leaves_the_last_results_whole(
    farm, command, monkeypatch, full_at
):
    before = outputs(farm)
    wilt(farm.clear_scene_before(AS_OF))

    def failing(write):
        def attempt(*args):
            if any(str(arg).endswith(full_at) for arg in args if isinstance(arg, str | Path)):
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(*args)

        return attempt

    with monkeypatch.context() as disk:
        from fsspec.implementations.local import LocalFileSystem

        disk.setattr(Path, "write_bytes", failing(Path.write_bytes))
        disk.setattr(LocalFileSystem, "pipe_file", failing(LocalFileSystem.pipe_file))
        ran = command("run", farm.folder, "--as-of", AS_OF)
    assert ran.returncode == 2
    assert "disk is full" in ran.stderr
    assert outputs(farm) == before
    farm.run()
    assert outputs(farm).keys() == before.keys() and outputs(farm) != before


def test_two_runs_at_once_on_one_store_both_give_the_undisturbed_result(finished, farm):
    shutil.rmtree(farm.folder / "out" / AS_OF)
    for shelf in (farm.folder / "out" / "store").glob("cache/*/outlooks"):
        shutil.rmtree(shelf)
    command = [sys.executable, "-m", "yieldcast", "run", farm.folder, "--as-of", AS_OF]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, capture_output=True), range(2)))
    assert [run.returncode for run in runs] == [0, 0]
    assert outputs(farm) == outputs(finished)
