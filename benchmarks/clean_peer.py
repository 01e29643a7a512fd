"""The published filters for wheat, as a script on a SciPy KD-tree and NumPy percentiles.

python benchmarks/clean_peer.py LOG.csv OUT.csv
"""

import sys

import numpy as np
import pandas as pd
import pyproj
from scipy.spatial import KDTree

_BATCH = 10_000


def published_reasons(x: np.ndarray, y: np.ndarray, yields: np.ndarray) -> np.ndarray:
    removed = np.where((yields > 0) & (yields <= 20), "", "limits").astype(object)
    low, median, high = np.percentile(yields[removed == ""], [25, 50, 75])
    beyond = (yields < median - (high - low)) | (yields > median + (high - low))
    removed[(removed == "") & beyond] = "field outlier"
    alive = np.flatnonzero(removed == "")
    points, values = np.column_stack([x, y])[alive], yields[alive]
    tree = KDTree(points)
    for start in range(0, len(alive), _BATCH):
        batch = points[start : start + _BATCH]
        found = tree.query_ball_point(batch, 40.000001, workers=-1, return_sorted=False)
        for at, near in enumerate(found, start):
            low, median, high = np.percentile(values[near], [25, 50, 75])
            if not median - 2.5 * (high - low) <= values[at] <= median + 2.5 * (high - low):
                removed[alive[at]] = "neighbours"
    return removed


if __name__ == "__main__":
    log = pd.read_csv(sys.argv[1], engine="pyarrow")
    to_metres = pyproj.Transformer.from_crs(4326, 32632, always_xy=True)
    east, north = to_metres.transform(log["lon"].to_numpy(), log["lat"].to_numpy())
    log["removed"] = published_reasons(east, north, log["yield_t_ha"].to_numpy())
    log.to_csv(sys.argv[2], index=False)
