"""Scores of a classifier. Classes are numbers from 0; probabilities are rows by classes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_BINS = (0, 0.5, 0.7, 0.8, 0.9, 0.97, 1)


def confusion(truth: NDArray, named: NDArray, classes: int) -> NDArray[np.intp]:
    """Counts, with a row for each true class and a column for each named one."""
    return np.bincount(truth * classes + named, minlength=classes**2).reshape(classes, classes)


def f1_scores(counts: NDArray) -> NDArray[np.float64]:
    """For each class of a confusion matrix; NaN for one that is neither present nor named."""
    mentions = counts.sum(axis=0) + counts.sum(axis=1)
    return 2 * np.diag(counts) / np.where(mentions > 0, mentions, np.nan)


def class_scores(truth: NDArray, probabilities: NDArray) -> dict[str, float]:
    """Accuracy, macro-F1, log loss, and how far stated probabilities lie from the share right."""
    counts = confusion(truth, probabilities.argmax(axis=1), probabilities.shape[1])
    bins = reliability(truth, probabilities)
    gaps = (bins["stated"] - bins["right"]).abs()
    given_to_truth = probabilities[np.arange(len(truth)), truth]
    return {
        "accuracy": float(np.trace(counts) / len(truth)),
        "macro_f1": float(np.nanmean(f1_scores(counts))),
        "log_loss": float(-np.log(given_to_truth.clip(1e-6)).mean()),
        "calibration_error": float(np.average(gaps, weights=bins["fields"])),
    }


def reliability(truth: NDArray, probabilities: NDArray) -> pd.DataFrame:
    """For bands of the named class's probability: its mean, and how often the class was right."""
    named = pd.DataFrame(
        {"stated": probabilities.max(axis=1), "right": probabilities.argmax(axis=1) == truth}
    )
    bins = named.groupby(np.digitize(named["stated"], _BINS[1:-1]))
    return bins.mean().assign(fields=bins.size()).reset_index(drop=True)
