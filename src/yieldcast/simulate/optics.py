"""What a canopy reflects: a mix of a few spectra, weighted by the state of the crop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from yieldcast.core.grid import Grid
from yieldcast.simulate.chance import Patches, stream
from yieldcast.simulate.world import Buckets, World

# In per cent. The first four are surfaces; the others are changes to a green leaf.
_PARTS = ("soil", "leaf", "straw", "petal", "layers", "paleness", "gloss", "wilt")
_SPECTRA = {
    "B01": (6.0, 1.8, 6.0, 3.0, 0.0, 0.6, 0.2, 0.3),
    "B02": (8.0, 2.2, 8.0, 4.0, -0.4, 1.0, 0.3, 0.6),
    "B03": (11.0, 4.8, 12.5, 19.0, -1.0, 5.0, 0.5, 1.0),
    "B04": (14.5, 2.3, 18.0, 19.0, -1.0, 3.2, 0.1, 2.0),
    "B05": (17.0, 8.0, 22.0, 25.0, -2.2, 8.0, 0.8, 2.2),
    "B06": (19.0, 23.0, 25.0, 42.0, 10.0, 7.0, 4.0, -1.0),
    "B07": (21.0, 27.0, 28.0, 48.0, 25.0, 0.5, 5.0, -3.0),
    "B08": (22.5, 28.0, 30.0, 49.0, 26.0, 0.0, 5.0, -3.0),
    "B8A": (23.5, 29.0, 31.5, 50.0, 26.0, 0.0, 5.0, -2.5),
    "B09": (24.0, 29.0, 32.0, 49.0, 24.0, 0.0, 4.8, -2.0),
    "B11": (31.0, 18.0, 34.0, 20.0, -5.0, 1.0, 2.2, 8.0),
    "B12": (26.0, 8.5, 22.0, 10.0, -4.0, 0.8, 1.0, 6.0),
}


@dataclass(frozen=True)
class Ground:
    """What stays the same under a window from one scene to the next."""

    world: World
    owner: NDArray
    wild: NDArray
    """Hedges, pasture and woods: pixels of no field."""
    wooded: NDArray
    buckets: Buckets
    fertility: NDArray
    brightness: NDArray

    @classmethod
    def under(cls, world: World, grid: Grid) -> "Ground":
        owner = world.owners(grid)
        wild, owner = owner < 0, np.maximum(owner, 0)
        soil = world.soil(grid, owner)
        trees = Patches.draw(stream(world.plan.seed, "woods"), 220).on(grid)[wild]
        # Shallow soil is stonier and paler.
        brightness = 1.3 - soil.capacity_mm / 450
        buckets = Buckets.under(soil, owner)
        return cls(world, owner, wild, expit(6 * trees - 3), buckets, soil.fertility, brightness)

    def reflectance(self, day: int, station: int, bands: Sequence[str]) -> NDArray:
        """Bands by rows by columns, from 0 to 1, under a clear sky."""
        spectra = np.array([_SPECTRA[band] for band in bands], np.float32) / 100
        return np.tensordot(spectra, self._weights(day, station), axes=1)

    def _weights(self, day: int, station: int) -> NDArray[np.float32]:
        world, canopy = self.world, self.world.growth.canopies[day]
        fields = np.arange(len(canopy.season))
        traits = world.stands.traits(canopy.season, fields)
        flowering = np.exp(-(((canopy.stage - traits.flowers) / 0.06) ** 2))
        by_field = [
            canopy.leaf_area,
            canopy.straw,
            world.management[canopy.season, fields],
            traits.paleness + 0.7 * expit((canopy.stage - traits.fades + 0.05) / 0.05),
            traits.gloss,
            np.maximum(traits.ears, 0) * expit((canopy.stage - traits.flowers) / 0.025),
            traits.petals * flowering,
        ]
        by_pixel = np.array(by_field, np.float32).take(self.owner, axis=1)
        leaf_area, straw, management, paleness, gloss, ears, petals = by_pixel

        vigour, health = self.fertility + management, self.buckets.read(canopy.health)
        leaf_area *= np.exp(1.9 * vigour) * (0.25 + 0.75 * health)
        paleness -= 1.1 * vigour
        mild = np.clip(world.weather.normal_c[day, station] / 14, 0.2, 1)
        leaf_area[self.wild] = mild * (2.4 + 1.5 * self.wooded) + 0.6
        paleness[self.wild], gloss[self.wild] = 0.35 - 0.45 * self.wooded, -2.2 * self.wooded
        straw[self.wild], ears[self.wild], petals[self.wild], health[self.wild] = 0.2, 0, 0, 1

        cover = 1 - np.exp(-0.72 * leaf_area)
        leaf = cover * (1 - ears - petals)
        damp = np.float32(min(world.weather.rain_mm[day - 2 : day + 1, station].sum() / 40, 0.3))
        parts = {
            "soil": (1 - cover) * (1 - straw) * self.brightness * (1 - damp),
            "leaf": leaf,
            "straw": (1 - cover) * straw + cover * ears,
            "petal": cover * petals,
            "layers": leaf * (1 - np.exp(-0.28 * leaf_area)),
            "paleness": leaf * paleness,
            "gloss": leaf * gloss,
            "wilt": leaf * (1 - health),
        }
        return np.array([parts[part] for part in _PARTS], np.float32)
