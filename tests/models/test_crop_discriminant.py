import numpy as np
import pytest

from yieldcast.models.crop_discriminant import Discriminant
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.skill.classes import class_scores


def one_farm(areas, declared, labels=None):
    labels = np.array(labels or [UNKNOWN] * len(areas))
    return CropEvidence(
        labels, np.zeros(len(areas), int), np.array(areas, float), np.array([declared])
    )


def test_areas_alone_can_say_which_field_is_which():
    beliefs = one_farm([2, 5, 9], [9.3, 1.9, 0, 5.1]).posterior(np.zeros((3, 4)))
    assert beliefs.argmax(axis=1).tolist() == [1, 3, 0]


def test_a_declared_crop_must_stand_somewhere():
    farm = one_farm([1, 1, 1], [np.nan, np.nan, 0], labels=[0, 0, UNKNOWN])
    assert farm.posterior(np.zeros((3, 3)))[2, 1] > 0.95


def test_plain_imagery_outweighs_a_declaration():
    beliefs = one_farm([2, 2], [4.0, 0]).posterior(np.array([[0, -15.0], [-15, 0]]))
    assert beliefs.argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["labels", "noisy areas", "sets"])
def test_it_nears_the_best_possible_and_is_calibrated(kind):
    rng = np.random.default_rng(1)
    centres, truth = rng.normal(0, 0.45, (4, 6, 4)), rng.choice(4, 3400, p=[0.5, 0.25, 0.15, 0.1])
    signals = (centres[truth] + rng.normal(size=(3400, 6, 4))).astype(np.float32)
    farms, areas, declared = np.arange(400) // 4, rng.uniform(1, 5, 400), np.zeros((100, 4))
    np.add.at(declared, (farms, truth[:400]), areas)
    declared *= rng.lognormal(0, 0.15, declared.shape)
    if kind == "sets":
        declared[declared > 0] = np.nan
    evidence = CropEvidence(np.full(400, UNKNOWN), farms, areas, declared)
    if kind == "labels":
        evidence = CropEvidence.of_labels(truth[:400], 4)

    model = Discriminant().fit(signals[:400], evidence, farms)
    scores = class_scores(truth[400:], model.probabilities(signals[400:]))

    distances = ((signals[400:, None] - centres) ** 2).sum(axis=(2, 3)) / 2
    best = ((np.log([0.5, 0.25, 0.15, 0.1]) - distances).argmax(axis=1) == truth[400:]).mean()
    assert scores["accuracy"] > best - 0.05
    assert scores["calibration_error"] < 0.06


def test_what_imagery_cannot_tell_gets_the_usual_shares():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(400, 8, 5)).astype(np.float32), np.arange(200) % 4 // 3
    model = Discriminant().fit(noise[:200], CropEvidence.of_labels(labels, 2), np.arange(200))
    noise[200] = np.nan
    chances = model.probabilities(noise[200:])[:, 0]
    assert chances[0] == pytest.approx(0.75, abs=0.01)
    assert np.abs(chances - 0.75).mean() < 0.08
