"""An epoch of the hybrid and of the field classifier, against a plain PyTorch DataLoader loop.

Both sides start from the same weights, and see the same patches with the same kinds of
augmentation. The plain side holds its samples in memory as ready tensors, which is its best case:
yieldcast reads each batch from the store. Both run on a GPU where there is one.
"""

import copy
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from benchmarks.harness import Comparison, Timing, print_table, time_call
from yieldcast.core.store import Store
from yieldcast.features.patches import STEP, Cut, Patch, Patches
from yieldcast.models.networks import shapes, training
from yieldcast.models.networks.streaming import SALT, SALTED_SHARE, SHIFT_SHARE, Stream

EPOCHS, BANDS, WEEKS, CROPS, WEATHER, STATIC = 3, 12, 30, 5, 7, 12
CLEAR_SHARE = 0.75
"""Of the weeks. Central Europe has about this many with a clear view from March to September."""


def run() -> Iterator[Comparison]:
    for clear in (CLEAR_SHARE, 1.0):
        yield _compare("hybrid", Cut(100, whole=True), 32, 4, clear)
        yield _compare("field classifier", Cut(16), 640, 32, clear)


def _compare(name: str, cut: Cut, count: int, batch: int, clear: float) -> Comparison:
    rng, rows = np.random.default_rng(0), np.arange(count)
    crops = rng.integers(CROPS, size=count)
    with training.seeded(0):
        ours, others, target, loss = (_hybrid if cut.whole else _classifier)(cut, crops, rng)
    plain = _plain_twin(ours)
    with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        patches = Patches(store.cache("patches"), [str(row) for row in rows], cut)
        for key, crop in zip(patches.keys, crops, strict=True):
            patches.shelf.put(key, _patch(cut, crop, clear, rng))
        store.save()
        stream, schedule = Stream(patches, rows, others, (target,)), training.Schedule(batch=batch)
        optimiser = training.optimiser_for(ours.to(training.device()), schedule)
        epoch = partial(training.run_epoch, ours, optimiser, stream, loss, rows, schedule)
        loader = DataLoader(_Samples(patches, others, target), batch, shuffle=True)
        adam = torch.optim.Adam(plain.to(training.device()).parameters(), schedule.rate)
        with training.seeded(0):
            timed = [
                (
                    _timed(partial(epoch, n)),
                    _timed(partial(_plain_epoch, plain, adam, loader, loss)),
                )
                for n in range(EPOCHS)
            ]
    (our_time, our_loss), (their_time, their_loss) = (
        (min(timing for timing, _ in side), side[-1][1]) for side in zip(*timed, strict=True)
    )
    return Comparison(
        f"An epoch of the {name}: {count} samples of {cut.pixels} x {cut.pixels} "
        f"in batches of {batch}, {clear:.0%} of weeks clear",
        our_time,
        "Plain DataLoader loop",
        their_time,
        f"Loss after {EPOCHS} epochs {our_loss:.3f} against {their_loss:.3f}; "
        f"{training.device().type}, {str(shapes.image_precision()).removeprefix('torch.')}",
    )


def _timed(epoch: Callable[[], float]) -> tuple[Timing, float]:
    losses = []
    return time_call(lambda: losses.append(epoch())), losses[0]


def _hybrid(cut: Cut, crops: np.ndarray, rng: np.random.Generator) -> tuple:
    sizes = ((len(crops), WEEKS, WEATHER), (len(crops), STATIC))
    others = tuple(rng.standard_normal(size, np.float32) for size in sizes)
    target = (crops - crops.mean()).astype(np.float32) / 2 + others[1][:, 0] / 2
    return shapes.Hybrid(BANDS, cut.pixels, WEATHER, STATIC), others, target, nn.L1Loss()


def _classifier(cut: Cut, crops: np.ndarray, rng: np.random.Generator) -> tuple:
    return shapes.field_crop(BANDS, cut.pixels, CROPS), (), crops, nn.CrossEntropyLoss()


def _patch(cut: Cut, crop: int, clear_share: float, rng: np.random.Generator) -> Patch:
    """Noisy fields on a third of the ground, with a colour that the crop sets."""
    clear = rng.random(WEEKS) < clear_share
    clear[0] = True
    block = cut.pixels // 4
    inside = np.kron(rng.permutation(16).reshape(4, 4) < 6, np.ones((block, block)))[..., None]
    colours = np.sin(np.arange(WEEKS)[:, None] / 9 + np.arange(BANDS) * (crop + 1))[clear]
    noise = rng.standard_normal((clear.sum(), cut.pixels, cut.pixels, BANDS), np.float32)
    frames = (colours[:, None, None] + noise / 2) * inside
    return Patch((frames / STEP).clip(-127, 127).astype(np.int8), np.cumsum(clear) - 1)


class _Samples(Dataset):
    """Weeks by bands by rows by columns, with a cloudy week repeating the last clear one."""

    def __init__(self, patches: Patches, others: tuple, target: np.ndarray) -> None:
        stored = (patches[number] for number in range(len(target)))
        weekly = (torch.from_numpy(patch.frames[patch.shown]) * STEP for patch in stored)
        self.images = [images.permute(0, 3, 1, 2).contiguous() for images in weekly]
        self.rest = [torch.from_numpy(array) for array in (*others, target)]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, number: int) -> tuple[Tensor, ...]:
        images = self.images[number]
        side = images.shape[-1]
        images = images.flip(-1) if torch.rand(()) < 0.5 else images
        images = images.rot90(int(torch.randint(4, ())), (-2, -1))
        across, down = torch.randint(-(reach := int(side * SHIFT_SHARE)), reach + 1, (2,)).tolist()
        images = nn.functional.pad(images, (across, -across, down, -down))
        hits = int(SALTED_SHARE * WEEKS * side**2)
        week, row, column = (torch.randint(size, (hits,)) for size in (WEEKS, side, side))
        images[week, :, row, column] = SALT * torch.randn(hits, 1).sign()
        return images, *(values[number] for values in self.rest)


class _EveryWeek(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers.to(memory_format=torch.contiguous_format)

    def forward(self, images: Tensor, shown: Tensor) -> Tensor:
        return self.layers(images.flatten(0, 1)).unflatten(0, images.shape[:2])


def _plain_twin(network: nn.Module) -> nn.Module:
    """The very same layers and weights, run on every week in 32 bits and PyTorch's usual layout."""
    twin = copy.deepcopy(network)
    twin.images = _EveryWeek(twin.images.layers)
    return twin


def _plain_epoch(
    network: nn.Module, optimiser: torch.optim.Optimizer, loader: DataLoader, loss: nn.Module
) -> float:
    total = 0.0
    for batch in loader:
        images, *others, target = (tensor.to(training.device()) for tensor in batch)
        value = loss(network(images, torch.empty(len(images), WEEKS), *others), target)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        total += value.item() * len(images)
    return total / len(loader.dataset)


if __name__ == "__main__":
    print_table(run())
