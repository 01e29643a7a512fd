import numpy as np
import pytest
from sklearn import metrics

from yieldcast.skill.classes import class_scores, confusion


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(3, size=200), rng.dirichlet([1, 1, 1, 0.5], 200)
    named, scores = chances.argmax(axis=1), class_scores(truth, chances)
    assert (confusion(truth, named, 4) == metrics.confusion_matrix(truth, named)).all()
    assert scores["accuracy"] == metrics.accuracy_score(truth, named)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, named, average="macro"))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, chances, labels=range(4)))


def test_calibration_error_is_the_gap_between_stated_and_right():
    scores = class_scores(np.array([0, 0, 0, 1]), np.tile([0.95, 0.05], (4, 1)))
    assert scores["calibration_error"] == pytest.approx(0.2)
