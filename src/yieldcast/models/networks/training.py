"""The one training loop: seeded, stopped early inside the training side, and resumable."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError
from yieldcast.core.shelf import Shelf
from yieldcast.skill.splits import Split, fold_numbers

SAVE_SECONDS = 20.0
"""The most training that a kill can lose, beyond the epoch in hand."""
_CHANCE = threading.RLock()


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    targets: tuple[Tensor, ...]


class Samples(Protocol):
    @property
    def streams(self) -> bool:
        """Whether a batch takes long enough to make that the next is best made meanwhile."""

    def batch(self, rows: NDArray, chance: np.random.Generator | None) -> Batch:
        """Augmented if given `chance`."""


Loss = Callable[..., Tensor]
"""The mean loss, from the network's output and a batch's targets."""


@dataclass(frozen=True)
class Schedule:
    epochs: int = 150
    patience: int = 10
    batch: int = 32
    rate: float = 0.001
    decay: float = 0.0
    seed: int = 0


class Checkpoint(NamedTuple):
    """Where training keeps its state. `key` must change whenever the data or the network does."""

    shelf: Shelf
    key: str


def device() -> torch.device:
    """A GPU where there is one."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """PyTorch has one source of chance: borrow it, a thread at a time, and hand it back."""
    with _CHANCE, torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        yield


def inner_split(groups: NDArray, seed: int) -> Split:
    """A fifth of the groups, whole, to stop on. With only one group, a fifth of its rows."""
    if len(groups) < 2:
        raise InputError("A network needs at least two examples: one to learn, one to stop on.")
    folds = fold_numbers(groups if len(set(groups)) > 1 else np.arange(len(groups)), seed=seed)
    stopping = folds == folds.max()
    return Split(np.flatnonzero(~stopping), np.flatnonzero(stopping))


def train(
    network: nn.Module,
    samples: Samples,
    loss: Loss,
    split: Split,
    schedule: Schedule,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Leave `network` at its best epoch on `split.test`, and return the losses by epoch.

    Each epoch draws its chance from the seed and its own number, so a run that is resumed from a
    checkpoint ends with the same weights as one that never stopped.
    """
    optimiser = optimiser_for(network.to(device()), schedule)
    key = digest(checkpoint.key, schedule, *split) if checkpoint else ""
    losses, best = _resume(network, optimiser, checkpoint and checkpoint.shelf.get(key))
    saved_at = time.monotonic()
    while not _finished(losses, schedule):
        learning = run_epoch(network, optimiser, samples, loss, split.train, schedule, len(losses))
        losses.append([learning, mean_loss(network, samples, loss, split.test, schedule.batch)])
        if _best_epoch(losses) == len(losses) - 1:
            best = weights_of(network)
        finished = _finished(losses, schedule)
        if checkpoint and (finished or time.monotonic() - saved_at > SAVE_SECONDS):
            going_on = None if finished else [weights_of(network), _moments(optimiser)]
            checkpoint.shelf.put(key, {"losses": losses, "best": best, "going_on": going_on})
            checkpoint.shelf.save()
            saved_at = time.monotonic()
    load_weights(network, best)
    return pd.DataFrame(losses, columns=["training", "stopping"]).rename_axis("epoch")


def optimiser_for(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """Adam, with decoupled weight decay if the schedule asks for any."""
    weights = network.parameters()
    return torch.optim.AdamW(weights, schedule.rate, weight_decay=schedule.decay, fused=True)


def run_epoch(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    samples: Samples,
    loss: Loss,
    rows: NDArray,
    schedule: Schedule,
    epoch: int,
) -> float:
    """One shuffled, augmented pass over `rows`, and its mean loss."""
    chance = np.random.default_rng([schedule.seed, epoch])
    parts = _parts(chance.permutation(rows), schedule.batch)
    total = torch.zeros((), device=device())
    network.train()
    with seeded(schedule.seed, epoch):
        for part, batch in zip(parts, _batches(samples, parts, chance), strict=True):
            value = loss(network(*batch.inputs), *batch.targets)
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
            total += value.detach() * len(part)
    return float(total) / len(rows)


@torch.no_grad()
def mean_loss(network: nn.Module, samples: Samples, loss: Loss, rows: NDArray, size: int) -> float:
    network.eval()
    parts = _parts(rows, size)
    losses = [float(loss(network(*b.inputs), *b.targets)) for b in _batches(samples, parts, None)]
    return float(np.average(losses, weights=[len(part) for part in parts]))


@torch.no_grad()
def outputs(network: nn.Module, samples: Samples, rows: NDArray, size: int) -> NDArray:
    network.to(device()).eval()
    batches = _batches(samples, _parts(rows, size), None)
    return torch.cat([network(*batch.inputs) for batch in batches]).cpu().numpy().astype(float)


def weights_of(network: nn.Module) -> dict[str, NDArray]:
    """As plain arrays, which are stored without pickle."""
    return _arrays(network.state_dict())


def load_weights(network: nn.Module, weights: dict[str, NDArray]) -> None:
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})


def _parts(rows: NDArray, size: int) -> list[NDArray]:
    return np.array_split(rows, max(-(-len(rows) // size), 1))


def _batches(
    samples: Samples, parts: Sequence[NDArray], chance: np.random.Generator | None
) -> Iterator[Batch]:
    """At most two batches are in memory at once, whatever the size of the data."""
    target = device()

    def make(rows: NDArray) -> Batch:
        batch = samples.batch(rows, chance)
        return Batch(*(tuple(tensor.to(target) for tensor in side) for side in batch))

    if not samples.streams:
        yield from map(make, parts)
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(make, parts[0])
        for rows in parts[1:]:
            ready, coming = coming.result(), reader.submit(make, rows)
            yield ready
        yield coming.result()


def _best_epoch(losses: list[list[float]]) -> int:
    return int(np.argmin(np.nan_to_num([stopping for _, stopping in losses], nan=np.inf)))


def _finished(losses: list[list[float]], schedule: Schedule) -> bool:
    since_best = len(losses) - 1 - _best_epoch(losses) if losses else 0
    return len(losses) >= schedule.epochs or since_best >= schedule.patience


def _arrays(tensors: dict[str, Tensor]) -> dict[str, NDArray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def _moments(optimiser: torch.optim.Optimizer) -> list[dict[str, NDArray]]:
    return [_arrays(optimiser.state[weights]) for weights in optimiser.param_groups[0]["params"]]


def _resume(
    network: nn.Module, optimiser: torch.optim.Optimizer, saved: Any
) -> tuple[list[list[float]], dict[str, NDArray]]:
    if not saved:
        return [], weights_of(network)
    if saved["going_on"]:
        latest, moments = saved["going_on"]
        load_weights(network, latest)
        for weights, state in zip(optimiser.param_groups[0]["params"], moments, strict=True):
            # The fused optimiser needs each moment laid out in memory as its weights are.
            optimiser.state[weights] = {
                name: weights.new_tensor(values)
                if name == "step"
                else torch.empty_like(weights).copy_(torch.tensor(values))
                for name, values in state.items()
            }
    return saved["losses"], saved["best"]
