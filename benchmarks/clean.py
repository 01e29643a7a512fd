"""Cleaning a million combine records, against a SciPy and NumPy script; and ten million.

python -m benchmarks.clean [RECORDS]
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyproj

from benchmarks.harness import YIELDCAST, Comparison, print_table, time_call, time_command

PEER = (sys.executable, Path(__file__).with_name("clean_peer.py"))
SWATH_M, STEP_M, DELAY = 6.0, 1.6, 5
_BLOCK = 500_000


def write_log(path: Path, count: int, bare: bool = False) -> Path:
    """One square field, with noise, spikes, a flow delay and a ramp at the start of each pass.

    A `bare` log has only positions and yields.
    """
    rng, length = np.random.default_rng(count), round((count * SWATH_M / STEP_M) ** 0.5)
    to_degrees = pyproj.Transformer.from_crs(32632, 4326, always_xy=True)
    with path.open("wb") as file:
        for start in range(0, count, _BLOCK):
            index = np.arange(start, min(start + _BLOCK, count))
            number, along = np.divmod(index, length)
            way = np.where(number % 2, -1, 1)
            east = number * SWATH_M + rng.normal(0, 0.1, len(index))
            north = np.where(way > 0, along, length - along) * STEP_M
            grew = north - way * DELAY * STEP_M
            yields = 7 + np.sin(grew / 25 + east / 90) + np.cos(east / 140 - grew / 300)
            yields *= rng.normal(1, 0.06, len(index)) * np.minimum((along + 1) / 12, 1)
            yields *= np.where(rng.random(len(index)) < 0.005, 2.5, 1)
            lon, lat = to_degrees.transform(600_000 + east, 5_350_000 + north)
            columns = {"lon": lon.round(7), "lat": lat.round(7), "yield_t_ha": yields.round(2)}
            if not bare:
                # Ten million seconds are a season, so the clock runs as a fleet's would.
                columns["time"] = np.datetime64("2023-07-01T08:00:00") + index + 15 * number
                columns["distance_m"] = rng.normal(STEP_M, 0.03, len(index)).round(2)
                columns["swath_m"] = np.full(len(index), SWATH_M)
                columns["moisture"] = rng.normal(13, 0.5, len(index)).round(1)
                columns["pass"] = number + 1
            options = pyarrow.csv.WriteOptions(include_header=start == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)
    return path


def run(count: int = 1_000_000) -> Iterator[Comparison]:
    from yieldcast.api.clean import clean

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, theirs = folder / "ours.csv", folder / "theirs.csv"

        def command(log: Path, method: str) -> tuple:
            return *YIELDCAST, "clean", log, "-o", ours, "--crop", "wheat", "--method", method

        small = write_log(folder / "small.csv", 20_000)
        for method in ("default", "published"):  # The first use compiles the searches.
            time_command(*command(small, method))
        for records in (20_000, count):
            log = write_log(folder / "bare.csv", records, bare=True)
            timing, peer = (
                time_command(*command(log, "published")),
                time_command(*PEER, log, theirs),
            )
            removed = [pd.read_csv(out)["removed"].notna() for out in (ours, theirs)]
            note = f"{(removed[0] != removed[1]).sum()} decisions differ"
            work = f"`clean --method published`, {records:,} records"
            yield Comparison(work, timing, "SciPy KD-tree, NumPy percentiles", peer, note)
        published = timing.seconds
        log = write_log(folder / "full.csv", count)
        timing = time_command(*command(log, "default"))
        note = f"{timing.seconds / published:.1f} times the published filters, on 8 columns for 3"
        yield Comparison(f"`clean`, {count:,} records", timing, note=note)
        yield Comparison(
            f"`clean()`, {count:,} records", time_call(lambda: clean(log, crop="wheat"))
        )
        large = time_command(*command(write_log(log, 10 * count), "default"))
        note = f"{large.seconds / timing.seconds:.1f} times as long"
        yield Comparison(f"`clean`, {10 * count:,} records", large, note=note)


if __name__ == "__main__":
    print_table(run(*map(int, sys.argv[1:])))
