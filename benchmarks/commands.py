"""The commands that have no peer, and their functions, on real and simulated projects."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import yieldcast
from benchmarks.harness import YIELDCAST, Comparison, print_table, time_call, time_command
from yieldcast.simulate.district import TINY_DISTRICT, DistrictPlan, write_district
from yieldcast.simulate.farm import TINY_FARM, FarmPlan, write_farm

AS_OF = "2024-07-01"


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        for size, plan in (("6 fields", TINY_FARM), ("12 fields, five seasons", FarmPlan(seed=5))):
            farm = write_farm(top / size, plan).folder
            pixels = top / "pixels.parquet"
            yield both(
                f"`extract`, {size}",
                farm,
                ["extract", "-o", pixels],
                partial(yieldcast.extract_to, out=pixels),
            )
            (farm / "yieldcast.toml").unlink()
            yield both(f"`init`, {size}", farm, ["init"], yieldcast.init)
        for size, plan in (("12 farms", TINY_DISTRICT), ("60 farms", DistrictPlan(seed=5))):
            district = write_district(top / size, plan).folder
            crops = partial(yieldcast.crops, as_of=AS_OF)
            yield both(f"`crops`, {size}", district, ["crops", "--as-of", AS_OF], crops)
        farm = write_farm(top / "studied", TINY_FARM).folder
        for method in ("single-date", "multi-date"):
            timing = time_command(*YIELDCAST, "study", method, farm, "--as-of", AS_OF)
            yield Comparison(f"`study {method}`, 6 fields", timing)
        yield Comparison("`serve`, until it answers", time_call(partial(until_served, farm)))


def both(work: str, project: Path, arguments: list[object], call: object) -> Comparison:
    """The command, then its function, each on a fresh copy."""
    one, other = (Path(shutil.copytree(project, f"{project} {arguments[0]} {n}")) for n in (1, 2))
    command = time_command(*YIELDCAST, arguments[0], one, *arguments[1:])
    return Comparison(
        work, command, note=f"the function: {time_call(partial(call, other)).seconds:.2g} s"
    )


def until_served(project: Path) -> None:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [*YIELDCAST, "serve", str(project), "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(3000):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    return
                time.sleep(0.02)
            raise RuntimeError("the app did not start")
        finally:
            server.terminate()


if __name__ == "__main__":
    print_table(run())
