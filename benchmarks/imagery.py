"""Fields' pixels from a full-size tile over HTTP with 80 ms of latency, against odc-stac."""

import datetime as dt
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import rasterio

from benchmarks import imagery_tile as tile
from benchmarks.harness import YIELDCAST, Comparison, Timing, print_table, time_call, time_command
from yieldcast.api.extract import extract_to
from yieldcast.core.boundaries import read_fields
from yieldcast.core.settings.fields import FieldSettings
from yieldcast.imagery.series import BANDS

SCENES = 4
LAST_DAY = tile.FIRST_DAY + dt.timedelta(days=45)
LAZY = "odc-stac, one lazy load"


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tile.write_tile(folder)
        yield from compare(folder, 100, ["clear"] * SCENES, per_field=True)
        yield from compare(folder, 100, ["clear", "overcast"] * SCENES)
        yield from compare(folder, 4, ["clear"] * SCENES)


def compare(
    folder: Path, count: int, skies: list[str], per_field: bool = False, seed: int = 7
) -> Iterator[Comparison]:
    work = f"{count} fields, {len(skies)} scenes, {skies.count('overcast')} overcast"
    tile.write_fields(folder / "fields.geojson", count, seed)
    with tile.serving(folder, skies) as url:
        (folder / "items.json").write_text(json.dumps(tile.items(url, skies)))
        project = f'[fields]\npath = "fields.geojson"\n[imagery]\nsource = "{url}"\n'
        (folder / "yieldcast.toml").write_text(project)

        def from_an_empty_store() -> None:
            shutil.rmtree(folder / "out", ignore_errors=True)
            extract_to(folder, folder / "ours.parquet", tile.FIRST_DAY, LAST_DAY)

        from_an_empty_store()  # Imports and compiling are left out of the call's time.
        share = httpx.get(f"{url}/sent").json() / _touched_bytes(folder, skies)
        call = time_call(from_an_empty_store)
        shutil.rmtree(folder / "out")
        dates = ("--from", tile.FIRST_DAY, "--to", LAST_DAY)
        command = time_command(*YIELDCAST, "extract", folder, "-o", folder / "ours.parquet", *dates)

        peer_command, peer_call = _peer("lazy", folder)
        note = f"{share:.3f} times the touched blocks; {_agreement(folder, tile.TEN_METRE)}"
        yield Comparison(f"Imagery, {work}: call", call, LAZY, peer_call, note)
        yield Comparison(f"Imagery, {work}: command", command, LAZY, peer_command)
        if per_field:
            _, peer_call = _peer("per-field", folder)
            peer = "odc-stac, one load per field"
            yield Comparison(
                f"Imagery, {work}: call", call, peer, peer_call, _agreement(folder, BANDS)
            )


def _peer(mode: str, folder: Path) -> tuple[Timing, Timing]:
    command = time_command(
        sys.executable, Path(__file__).with_name("imagery_peer.py"), mode, folder
    )
    return command, Timing(float((folder / "peer.seconds").read_text()))


def _touched_bytes(folder: Path, skies: list[str]) -> int:
    """The size of the blocks under the fields, by GDAL's account; under cloud, the mask's alone."""
    fields = read_fields(FieldSettings(path=[folder / "fields.geojson"]))

    def under_fields(name: str) -> int:
        with rasterio.open(folder / name) as file:
            side, blocks = file.block_shapes[0][0] * file.res[0], set()
            for field in fields:
                x, y = (axis[field.inside] for axis in field.grid.centres())
                blocks |= {*zip((tile.TOP - y) // side, (x - tile.LEFT) // side, strict=True)}
            return sum(file.block_size(1, int(row), int(column)) for row, column in blocks)

    sizes = {name: under_fields(name) for name in ("10m.tif", "20m.tif", "SCL.tif", "overcast.tif")}
    clear = sum(sizes[tile.file_for(layer)] for layer in (*BANDS, "SCL"))
    return sum(clear if sky == "clear" else sizes["overcast.tif"] for sky in skies)


def _agreement(folder: Path, bands: tuple[str, ...]) -> str:
    ours, theirs = (pd.read_parquet(folder / f"{side}.parquet") for side in ("ours", "peer"))
    theirs["date"] = theirs["time"].dt.date
    both = ours.merge(theirs, on=["date", "x", "y"], suffixes=("", "_peer"))
    if not len(both) == len(ours) == len(theirs):
        raise RuntimeError(f"{len(ours)} rows here, {len(theirs)} by the peer, {len(both)} shared")
    gaps = np.abs(both[list(bands)].to_numpy() - both[[f"{b}_peer" for b in bands]].to_numpy())
    return f"{(gaps < 1.5e-4).mean():.2%} of {gaps.size:,} values agree to 0.0001"


if __name__ == "__main__":
    print_table(run())
