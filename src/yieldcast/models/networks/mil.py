"""Attention MIL: fields' crops from nothing but the set of crops on each farm."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from yieldcast.core.errors import InputError
from yieldcast.features.crop_curves import ever_seen
from yieldcast.models.crop_discriminant import Discriminant, Whitener, inverse_temperature
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.models.networks import training
from yieldcast.models.networks.shapes import GatedAttention
from yieldcast.models.networks.training import Batch, Checkpoint, Schedule
from yieldcast.skill.splits import fold_numbers, splits

_MEMBERS = 4
_NOISE = 0.5
_BAGS_AT_ONCE = 256


@dataclass(frozen=True)
class _Bags:
    """Each bag's fields, padded to the longest of the batch, with noise as the augmentation."""

    rows: NDArray
    members: list[NDArray]
    grown: NDArray | None = None
    beliefs: NDArray | None = None
    streams: bool = False

    def batch(self, rows: NDArray, chance: np.random.Generator | None) -> Batch:
        sizes = np.array([len(self.members[bag]) for bag in rows])
        real = np.arange(sizes.max()) < sizes[:, None]
        places = np.zeros(real.shape, np.intp)
        places[real] = np.concatenate([self.members[bag] for bag in rows])
        fields = self.rows[places]
        if chance:
            fields += _NOISE * chance.standard_normal(fields.shape, np.float32)
        targets: tuple[NDArray, ...] = ()
        if self.grown is not None and self.beliefs is not None:
            targets = real, self.grown[rows], self.beliefs[places]
        return Batch(*(tuple(map(torch.from_numpy, side)) for side in ((fields, real), targets)))


class AttentionMIL:
    """The farm is the bag, and every crop is learned at once; two crops give the binary form.

    A bag only needs its likeliest field of each crop to be right, which leaves the others
    untaught. With `guided`, each field is also drawn toward the crop that the discriminant infers
    for it from the same evidence. Several networks are trained, each stopped on the farms that it
    leaves out, and their judgements of those farms calibrate their mean.
    """

    losses_: pd.DataFrame
    checkpoint: Checkpoint | None = None
    """Set it before `fit` to make the training resumable."""

    def __init__(self, seed: int = 0, guided: bool = True, epochs: int = 150) -> None:
        self.seed, self.guided, self.epochs = seed, guided, epochs

    def fit(self, signals: NDArray, evidence: CropEvidence, groups: NDArray) -> Self:
        members = _members(evidence.bags)
        if len(members) < 2:
            raise InputError("Attention MIL needs the crops of at least two farms to learn from.")
        self._whiten = Whitener.of(signals)
        beliefs = evidence.posterior(np.zeros((len(signals), evidence.crops)))
        if self.guided:
            beliefs = Discriminant(self.seed).fit(signals, evidence, groups).beliefs_
        self._usual = (beliefs.sum(axis=0) + 0.5) / (len(beliefs) + evidence.crops / 2)
        grown = np.array([_grown(evidence, bag[0]) for bag in members], np.float32)
        bags = _Bags(self._whiten(signals), members, grown, beliefs.astype(np.float32))
        bag_groups = groups[[bag[0] for bag in members]]
        if len(set(bag_groups)) < 2:
            bag_groups = np.arange(len(members))
        scores, self._networks = np.zeros_like(beliefs), []
        for number, split in enumerate(splits(fold_numbers(bag_groups, _MEMBERS, self.seed))):
            network, size = self._build(number), max(16, len(members) // 20)
            schedule = Schedule(self.epochs, 10, size, 0.003, 0.1, self.seed * _MEMBERS + number)
            loss = partial(_loss, guided=self.guided)
            self.losses_ = training.train(network, bags, loss, split, schedule, self.checkpoint)
            left_out = [members[bag] for bag in split.test]
            rows = np.concatenate(left_out)
            scores[rows] = _by_field(network, bags.rows, left_out)[rows, :, 0]
            self._networks.append(network)
        targets = beliefs if self.guided else evidence.posterior(scores)
        self._heat = inverse_temperature(scores, np.zeros(evidence.crops), targets)
        return self

    def probabilities(self, signals: NDArray) -> NDArray[np.float64]:
        """Each field's own, whatever its farm."""
        scores = self._judged(signals, np.full(len(signals), UNKNOWN))[..., 0]
        seen = ever_seen(signals)
        return np.where(seen[:, None], softmax(self._heat * scores, axis=1), self._usual)

    def attention(self, signals: NDArray, bags: NDArray) -> NDArray[np.float64]:
        """Fields by crops. For each crop, the fields of one bag add up to 1."""
        return self._judged(signals, bags)[..., 1]

    def presence(self, signals: NDArray, bags: NDArray) -> NDArray[np.bool_]:
        """Fields by crops: whether the crop is judged to grow anywhere in the field's bag."""
        weighted = pd.DataFrame(self._judged(signals, bags).prod(axis=2))
        return weighted.groupby(_numbered(bags)).transform("sum").to_numpy() > 0

    def state(self) -> dict[str, Any]:
        """The fit as plain values and arrays, which `restore` takes back."""
        weights = [training.weights_of(network) for network in self._networks]
        return {
            "whiten": self._whiten,
            "usual": self._usual,
            "heat": self._heat,
            "weights": weights,
        }

    def restore(self, state: dict[str, Any]) -> Self:
        self._whiten, self._usual = Whitener(*state["whiten"]), state["usual"]
        self._heat = state["heat"]
        self._networks = [self._build(number) for number in range(len(state["weights"]))]
        for network, weights in zip(self._networks, state["weights"], strict=True):
            training.load_weights(network, weights)
        return self

    def _build(self, number: int) -> GatedAttention:
        with training.seeded(self.seed, number):
            return GatedAttention(self._whiten.mean.size, len(self._usual))

    def _judged(self, signals: NDArray, bags: NDArray) -> NDArray[np.float64]:
        rows, members = self._whiten(signals), _members(bags)
        return np.mean([_by_field(network, rows, members) for network in self._networks], axis=0)


def _loss(output: Tensor, real: Tensor, grown: Tensor, beliefs: Tensor, guided: bool) -> Tensor:
    scores, attention = output.unbind(dim=-1)
    of_bags = binary_cross_entropy_with_logits((scores * attention).sum(dim=1), grown)
    likelihoods = scores.log_softmax(dim=-1)
    if guided:
        of_fields = (likelihoods * beliefs).sum(dim=-1)
    else:  # All that a set says of one field is that it bears one of the farm's crops.
        of_fields = (likelihoods + (grown[:, None] + 1e-3).log()).logsumexp(dim=-1)
    return of_bags - of_fields[real].mean()


def _numbered(bags: NDArray) -> NDArray[np.intp]:
    """A field with no bag is a bag by itself."""
    return np.where(bags == UNKNOWN, -1 - np.arange(len(bags)), bags)


def _members(bags: NDArray) -> list[NDArray]:
    return list(pd.Series(bags).groupby(_numbered(bags)).indices.values())


def _grown(evidence: CropEvidence, field: int) -> NDArray[np.bool_]:
    bag = evidence.bags[field]
    if bag == UNKNOWN:
        return np.arange(evidence.crops) == evidence.labels[field]
    return evidence.declared[bag] != 0


@torch.no_grad()
def _by_field(network: GatedAttention, rows: NDArray, members: list[NDArray]) -> NDArray:
    """The network's output without its padding, in the order of `rows`."""
    result, bags = np.zeros((len(rows), network.judge.out_features, 2)), _Bags(rows, members)
    network.to(training.device()).eval()
    for start in range(0, len(members), _BAGS_AT_ONCE):
        part = np.arange(start, min(start + _BAGS_AT_ONCE, len(members)))
        fields, real = (tensor.to(training.device()) for tensor in bags.batch(part, None).inputs)
        places = np.concatenate([members[bag] for bag in part])
        result[places] = network(fields, real)[real].cpu().numpy()
    return result
