import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["YIELDCAST_PROCESSES"] = "1"  # The tests already run side by side.

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real measurements, which is not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the folder of real data is absent")
    return SHARED_DATA


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `yieldcast ARGS` in this process, which saves a second of imports each time."""
    from yieldcast.cli.main import main

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["yieldcast", *map(str, args)])
        with pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(args, ending.value.code or 0, *capsys.readouterr())

    return run
