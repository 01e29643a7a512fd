"""Batches of patches, read from the store and augmented as they are needed."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from yieldcast.features.patches import STEP, Patches
from yieldcast.models.networks.shapes import image_precision
from yieldcast.models.networks.training import Batch

SALTED_SHARE, SALT = 0.005, 2.0
"""The share of pixels that turn very bright or very dark, and how far from usual that is."""
SHIFT_SHARE = 1 / 8
"""The farthest that a patch slides, as a share of its side."""


@dataclass(frozen=True)
class Stream:
    """Each sample is one of `patches`, with rows of other inputs and of targets."""

    patches: Patches
    numbers: NDArray[np.intp]
    others: tuple[NDArray, ...] = ()
    targets: tuple[NDArray, ...] = ()
    streams: bool = True

    def batch(self, rows: NDArray, chance: np.random.Generator | None) -> Batch:
        patches, cut = [self.patches[number] for number in self.numbers[rows]], self.patches.cut
        ends = np.cumsum([len(patch.frames) for patch in patches])
        # At least one frame, since a convolution cannot run on none.
        frames = np.zeros((max(ends[-1], 1), cut.pixels, cut.pixels, len(cut.signals)), np.int8)
        shown = np.empty((len(rows), len(cut.weeks)), np.int64)
        for sample, (patch, end) in enumerate(zip(patches, ends, strict=True)):
            start = end - len(patch.frames)
            _place(patch.frames, frames[start:end], chance)
            shown[sample] = np.where(patch.shown < 0, -1, patch.shown + start)
        if chance:
            _salt(frames, chance)
        images = (
            torch.from_numpy(frames).to(image_precision()).mul_(STEP),
            torch.from_numpy(shown),
        )
        others, targets = (
            tuple(torch.from_numpy(array[rows]) for array in side)
            for side in (self.others, self.targets)
        )
        return Batch((*images, *others), targets)


def _place(frames: NDArray, out: NDArray, chance: np.random.Generator | None) -> None:
    """Copy one sample's frames, all flipped, turned and shifted alike if given `chance`."""
    source, target = _pixels(frames), _pixels(out)
    if chance:
        side = frames.shape[1]
        flip, turns = divmod(int(chance.integers(8)), 4)
        source = np.rot90(source[:, ::-1] if flip else source, turns, axes=(1, 2))
        reach = int(side * SHIFT_SHARE)
        shifts = chance.integers(-reach, reach, 2, endpoint=True)
        source = source[:, *(slice(max(-by, 0), side - max(by, 0)) for by in shifts)]
        target = target[:, *(slice(max(by, 0), side - max(-by, 0)) for by in shifts)]
    target[...] = source


def _pixels(frames: NDArray) -> NDArray:
    """A view in which a pixel's signals are one item, so that they move in one copy."""
    return frames.view(f"V{frames.shape[-1] * frames.itemsize}")[..., 0]


def _salt(frames: NDArray, chance: np.random.Generator) -> None:
    pixels = frames.reshape(-1, frames.shape[-1])
    hit = chance.integers(len(pixels), size=int(SALTED_SHARE * len(pixels)))
    pixels[hit] = chance.choice((-1, 1), (len(hit), 1)) * round(SALT / STEP)
