"""The default crop classifier: a shrunk linear discriminant, which also learns from declarations.

Where fields have no labels, it takes turns. Each field's crop is inferred from its imagery and its
farm's declaration, and the discriminant is fitted to those crops. A field is always judged by a
discriminant that never saw its farm, or the first guesses would only confirm themselves. The same
held-out judgements set the temperature, which calibrates the probabilities.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from yieldcast.features.crop_curves import ever_seen
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.skill.splits import fold_numbers, splits

_SHRINKAGE = 0.6
"""Added to the covariance's diagonal, as a share of its mean, for `_USUAL_FIELDS` or fewer."""
_USUAL_FIELDS = 250
_SIGNAL_FLOOR = 0.02
_ROUNDS = 20
_BOLDNESS = 1.7
"""While learning, imagery counts this much more than it has earned, and the crops' shares half.
Otherwise a crop that every farm grows absorbs each doubtful field, and then the rest."""
_SETTLING_ROUNDS = 6
"""Then the temperature alone is fitted, to beliefs that are no longer overstated."""


class Whitener(NamedTuple):
    """Centres each week, and evens out the signals: crops differ in their small contrasts."""

    mean: NDArray[np.float32]
    turn: NDArray[np.float32]

    @classmethod
    def of(cls, signals: NDArray) -> Self:
        known = np.isfinite(signals)
        mean = signals.sum(axis=0, where=known) / known.sum(axis=0).clip(1).astype("f4")
        rows = np.nan_to_num(signals - mean).reshape(-1, signals.shape[-1])
        covariance = (rows.T @ rows).astype(float) / len(rows)
        spread = np.sqrt(np.diag(covariance)).clip(1e-6)
        variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
        return cls(mean, (axes / spread[:, None] / np.sqrt(variances + _SIGNAL_FLOOR)).astype("f4"))

    def __call__(self, signals: NDArray) -> NDArray[np.float32]:
        """A flat row for each field, with what was not seen taken as usual."""
        return (np.nan_to_num(signals - self.mean) @ self.turn).reshape(len(signals), -1)


class Discriminant:
    """Learns from fields by weeks by signals. A field never seen gets the crops' usual shares."""

    beliefs_: NDArray[np.float64]
    """The training fields' crops, as inferred from imagery and evidence together."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    # NumPy and SciPy each have threads for linear algebra. Called in turn, they fight for cores.
    @threadpool_limits.wrap(limits=1, user_api="blas")
    def fit(self, signals: NDArray, evidence: CropEvidence, groups: NDArray) -> Self:
        """Fields of one of `groups` are held out together for the calibration."""
        self._whiten, seen = Whitener.of(signals), ever_seen(signals)
        rows = self._whiten(signals)
        folds = [
            (train[seen[train]], test[seen[test]])
            for train, test in splits(fold_numbers(groups, seed=self.seed))
        ]
        judges = [(_Geometry(rows[train]), train, test) for train, test in folds if len(train)]
        scores = np.zeros((len(rows), evidence.crops))
        beliefs = evidence.posterior(scores)
        for _ in range(_ROUNDS if (evidence.labels == UNKNOWN).any() else 1):
            for geometry, train, test in judges:
                scores[test] = geometry.scores(beliefs[train], rows[test])
            self._calibrate(scores, beliefs)
            beliefs = evidence.posterior(_BOLDNESS * self._heat * scores + self._prior / 2)
        for _ in range(_SETTLING_ROUNDS):
            self._calibrate(scores, evidence.posterior(self._heat * scores + self._prior))
        self.beliefs_, self._seen_beliefs = beliefs, beliefs[seen]
        self._geometry = _Geometry(rows[seen]) if seen.any() else None
        return self

    def probabilities(self, signals: NDArray) -> NDArray[np.float64]:
        scores = np.zeros((len(signals), len(self._prior)))
        if self._geometry:
            scores = self._geometry.scores(self._seen_beliefs, self._whiten(signals))
        return softmax(self._heat * scores * ever_seen(signals)[:, None] + self._prior, axis=1)

    def _calibrate(self, scores: NDArray, beliefs: NDArray) -> None:
        self._prior = np.log((beliefs.sum(axis=0) + 0.5) / len(beliefs))
        self._heat = inverse_temperature(scores, self._prior, beliefs)


def inverse_temperature(scores: NDArray, prior: NDArray, targets: NDArray) -> float:
    """The factor on `scores` that gives `targets` their highest likelihood.

    Targets are softened as Platt's are, so a few fields that all come out right prove little.
    """
    doubt = 1 / (len(targets) + 2)
    targets = targets * (1 - doubt) + doubt / targets.shape[1]
    low, high = -8.0, 3.0
    for _ in range(12):  # The loss is convex in the factor: bisect its slope.
        middle = (low + high) / 2
        slope = ((softmax(np.exp(middle) * scores + prior, axis=1) - targets) * scores).sum()
        low, high = (low, middle) if slope >= 0 else (middle, high)
    return float(np.exp((low + high) / 2))


class _Geometry:
    """The total covariance of some rows, factored once, whatever their crops turn out to be."""

    def __init__(self, rows: NDArray) -> None:
        self._centre = rows.mean(axis=0)
        self._rows = rows - self._centre
        covariance = (self._rows.T @ self._rows).astype(float) / len(rows)
        shrinkage = _SHRINKAGE * min(_USUAL_FIELDS / len(rows), 1) ** 0.5
        ridge = shrinkage * np.diag(covariance).mean() + 1e-6
        self._factor = cho_factor(covariance + ridge * np.eye(len(covariance)))

    def scores(self, beliefs: NDArray, rows: NDArray) -> NDArray:
        """The log-likelihood of `rows` under each crop, up to a constant for each row."""
        counts = beliefs.sum(axis=0) + 0.5
        means = beliefs.T.astype(np.float32) @ self._rows / counts[:, None]
        solved = cho_solve(self._factor, means.T, check_finite=False)
        # The covariance within crops is the total less that between them, which has low rank.
        between = (counts / len(beliefs))[:, None] * (means @ solved)
        weights = solved @ np.linalg.inv(np.eye(len(counts)) - between)
        linear = (rows - self._centre) @ weights.astype(np.float32)
        return linear - (means * weights.T).sum(axis=1) / 2
