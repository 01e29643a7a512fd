"""History follows the ground, through splits, merges and renames."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse
import shapely
from numpy.typing import NDArray

from yieldcast.core.fields import Field
from yieldcast.core.grid import Grid
from yieldcast.features.history import same_name_links
from yieldcast.tasks.forecast.unit import Unit

SEASONS_BACK = 4
_SLIVER = 0.05


class Lineage:
    """Which measured units lay, in earlier seasons, on the ground of each unit."""

    def __init__(self, units: Sequence[Unit], table: pd.DataFrame) -> None:
        self._units = units
        by_ground = _ground_links(units, table["season"].to_numpy())
        by_ground = by_ground * table["observed"].notna().to_numpy()
        by_ground.eliminate_zeros()
        self._by_ground = by_ground.tocsr()
        # Ground with no record of its own takes its namesake's or, failing that, its farm's.
        drawn = np.array([unit.boundary is not None for unit in units], bool)
        totals = (table["field"] == "").to_numpy()
        by_name = same_name_links(table) * (~drawn & ~totals)
        by_farm = same_name_links(table.assign(field=""), among=totals)
        self.earlier = _first_of(self._by_ground, by_name, by_farm)
        self._relative_map = functools.lru_cache(64)(self._load_relative_map)

    def sources(self, row: int) -> list[int]:
        """The rows of the logs that lay on this row's ground in its last few seasons."""
        links = self._by_ground
        rows = links.indices[links.indptr[row] : links.indptr[row + 1]]
        logged = [int(r) for r in sorted(rows) if self._units[r].harvest]
        seasons = sorted({self._units[r].season for r in logged})[-SEASONS_BACK:]
        return [r for r in logged if self._units[r].season in seasons]

    def past(self, row: int, grid: Grid, cells: NDArray) -> tuple[NDArray, NDArray]:
        """`Pixels.past` at the flat `cells` of `grid`, and each value's place in `sources`."""
        past = np.zeros((len(cells), SEASONS_BACK), np.float32)
        past_unit = np.full(past.shape, -1, np.int32)
        sources = self.sources(row)
        seasons = sorted({self._units[source].season for source in sources})
        for place, source in enumerate(sources):
            values = grid.take(*self._relative_map(source)).ravel()[cells]
            found, column = np.isfinite(values), seasons.index(self._units[source].season)
            past[found, column], past_unit[found, column] = values[found], place
        return past, past_unit

    def _load_relative_map(self, row: int) -> tuple[Grid, NDArray]:
        harvest = self._units[row].harvest
        assert harvest is not None
        return harvest.of.field.grid, harvest.load_map() / harvest.mean_t_ha - 1


def _ground_links(units: Sequence[Unit], seasons: NDArray) -> scipy.sparse.csr_array:
    drawn = [(row, unit.boundary) for row, unit in enumerate(units) if unit.boundary]
    grounds = {field.ground: field for _, field in drawn}
    number = {ground: position for position, ground in enumerate(grounds)}
    cells = np.array([(row, number[field.ground]) for row, field in drawn], int).reshape(-1, 2)
    stands_on = scipy.sparse.csr_array((np.ones(len(cells)), cells.T), (len(units), len(grounds)))
    links = (stands_on @ _overlaps(list(grounds.values())) @ stands_on.T).tocoo()
    links.data *= seasons[links.col] < seasons[links.row]
    return links.tocsr()


def _overlaps(fields: list[Field]) -> scipy.sparse.csr_array:
    """The share of each row's boundary that each column's covers."""
    shapes = np.array([field.geometry for field in fields], object)
    one, other = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    shares, apart = np.ones(len(one)), one != other
    common = shapely.intersection(shapes[one[apart]], shapes[other[apart]])
    shares[apart] = shapely.area(common) / shapely.area(shapes[one[apart]])
    return scipy.sparse.csr_array((shares * (shares > _SLIVER), (one, other)), (len(shapes),) * 2)


def _first_of(*choices: scipy.sparse.sparray) -> scipy.sparse.csr_array:
    """For each row, the links of the first of `choices` that has any."""
    links = choices[0]
    for choice in choices[1:]:
        links = links + choice * (links.sum(axis=1) == 0)[:, None]
    links = scipy.sparse.csr_array(links)
    links.eliminate_zeros()
    return links
