import shutil
import socket
import subprocess
import sys
from contextlib import nullcontext

import pandas as pd
import pytest
from distributed import LocalCluster
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

from support.farms import AS_OF
from yieldcast.core.journal import watching


@pytest.fixture
def bucket(monkeypatch):
    """An S3 server on loopback, with the bucket `farm`."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    files = S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    assert files.s3.meta.endpoint_url.startswith("http://127.0.0.1:")
    files.mkdir("farm")
    yield files
    server.stop()


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler, and two worker processes that nobody will restart."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = [
            subprocess.Popen([*command, *options], cwd=tmp_path, stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        try:
            scheduler.wait_for_workers(2, timeout=120)
            yield scheduler, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_with_a_store_on_s3_gives_the_local_result_though_a_worker_dies(
    finished, farm, cluster, bucket
):
    scheduler, workers = cluster
    shutil.rmtree(farm.folder / "out")
    toml = farm.folder / "yieldcast.toml"
    toml.write_text('store = "s3://farm/store"\n' + toml.read_text())
    stages = set()

    def kill_one_halfway(stage, done, total):
        stages.add(stage)
        if stage == "Reading imagery" and done == total // 2:
            workers[0].kill()

    with watching(kill_one_halfway):
        result = farm.run(scheduler=scheduler.scheduler_address)
    assert workers[0].poll() is not None
    assert {"Cleaning harvests", "Reading imagery", "Mapping fields"} <= stages
    assert scheduler.scheduler.n_tasks > 50
    pd.testing.assert_frame_equal(result.fields, finished.result.fields)
    for name in result.map_names.values():
        assert (result.folder / "maps" / name).read_bytes() == (
            finished.result.folder / "maps" / name
        ).read_bytes()
    assert bucket.find("farm/store/clips")
    assert not (farm.folder / "out" / "store").exists()
    assert farm.work_done() == {}


def test_processes_on_this_machine_give_the_same_result_as_threads(finished, farm, monkeypatch):
    monkeypatch.setenv("YIELDCAST_PROCESSES", "2")
    monkeypatch.setattr("yieldcast.core.workers._WORTH_PROCESSES_S", 0)
    monkeypatch.setattr("yieldcast.core.workers.ThreadPoolExecutor", lambda *_, **__: nullcontext())
    shutil.rmtree(farm.folder / "out")
    pd.testing.assert_frame_equal(farm.run().fields, finished.result.fields)


def test_a_scheduler_that_is_not_there_is_named(finished, command, monkeypatch):
    monkeypatch.setattr("yieldcast.core.cluster._PATIENCE_S", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        ran = command("run", finished.folder, "--as-of", AS_OF, "--scheduler", address)
    assert ran.returncode == 2
    assert f"No Dask scheduler answers at {address}" in ran.stderr
