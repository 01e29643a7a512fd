"""`run` on 5,000 and on 50,000 simulated hectares, over five seasons.

It takes most of an hour and 60 GB of scratch space, so `make bench` leaves it out.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.forecast import FIELDS, simulated_farm, time_run
from benchmarks.harness import Comparison, print_table


def run() -> Iterator[Comparison]:
    before = None
    for fields in (FIELDS, 10 * FIELDS):
        with tempfile.TemporaryDirectory() as scratch:
            truth, work = simulated_farm(Path(scratch) / "farm", fields)
            timing = time_run(truth)
            stored = sum(path.stat().st_size for path in truth.folder.glob("out/store/*/*.pack"))
        note = f"{stored / 1e9:.1f} GB of clips"
        if before:
            note += f"; {timing.seconds / before.seconds:.1f} times the time of a tenth"
        yield Comparison(work, timing, note=note)
        before = timing


if __name__ == "__main__":
    print_table(run())
