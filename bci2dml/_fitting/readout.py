"""From the metric's space to a score for each class, by ridge regression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

# The penalty is chosen on at most this many trials, and more are solved
# iteratively, so that time and memory stay linear in the trials.
_MAX_KERNEL = 500
# The softmax's expected slope, for each class, before any trial is seen.
SLOPE_PER_CLASS = 1.5


@dataclass(frozen=True, eq=False)
class Readout:
    """Probabilities softmax(slope · (weights z − bias) + offsets) for features z."""

    weights: np.ndarray  # (n_classes, n_features)
    slope: float
    offsets: np.ndarray  # (n_classes,)
    bias: np.ndarray | float = 0.0
    shrinkage: float = 1.0  # the factor for drift that slope and offsets include

    @classmethod
    def from_logits(cls, weights: np.ndarray, offsets: np.ndarray) -> Self:
        """Take weights that give log-odds, and keep the scores on their usual scale."""
        slope = SLOPE_PER_CLASS * len(weights)
        return cls(weights / slope, slope, offsets)

    @property
    def logit_weights(self) -> np.ndarray:
        """The weights that give log-odds."""
        return self.slope * self.weights

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return (n_trials, n_classes) scores that average 0 over the training set."""
        return features @ self.weights.T - self.bias

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Return log-probabilities, up to a constant for each trial."""
        return self.slope * scores + self.offsets

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return calibrated probabilities."""
        return softmax(self.logits(scores), axis=-1)


def ridge_weights(
    features: Any,
    targets: np.ndarray,
    penalties: np.ndarray,
    trials: np.ndarray | None = None,
    kernel: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, float]:
    """Regress the (n_trials, n_classes) targets of some ``trials`` on their features.

    ``features`` is an array, or an operator whose ``kernel`` gives any trials' inner
    products. Of the ``penalties``, which count in a trial's mean squared norm, the one
    with the least leave-one-out error is taken. Returns the weights,
    (n_classes, n_features), and that penalty.
    """
    targets = targets - targets.mean(axis=0)
    n_trials = len(targets)
    trials = np.arange(n_trials) if trials is None else trials
    kernel = kernel or (lambda rows: features[rows] @ features[rows].T)

    def combine(duals: np.ndarray) -> np.ndarray:
        spread = np.zeros((features.shape[0], *duals.shape[1:]))
        spread[trials] = duals - duals.mean(axis=0)
        return features.T @ spread

    some = np.linspace(0, n_trials - 1, min(n_trials, _MAX_KERNEL)).astype(int)
    penalty, unit, duals = _leave_one_out(
        kernel(trials[some]), targets[some], penalties
    )
    if n_trials <= _MAX_KERNEL:
        return combine(duals).T, penalty

    def regularized(dual: np.ndarray) -> np.ndarray:
        scores = (features @ combine(dual))[trials]
        return scores - scores.mean() + penalty * unit * dual

    operator = LinearOperator((n_trials, n_trials), regularized, dtype=float)
    solved = [cg(operator, y, rtol=1e-4, maxiter=500)[0] for y in targets.T[1:]]
    # The targets add up to zero over the classes, and so do the solutions.
    return combine(np.transpose([-np.sum(solved, axis=0), *solved])).T, penalty


def _leave_one_out(
    kernel: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """Return the best penalty, its unit, and its dual solution."""
    kernel = kernel - kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    unit = kernel.diagonal().mean() or 1.0
    # A large constant acts as an intercept. Without one, centring would tell each
    # left-out trial's label.
    values, vectors = np.linalg.eigh(kernel + 1e3 * unit)
    projected, squares = vectors.T @ targets, vectors**2
    candidates = []
    for penalty in penalties:
        inverse = 1 / (values + unit * penalty)
        duals = vectors @ (inverse[:, None] * projected)
        error = np.square(duals / (squares @ inverse)[:, None]).sum()
        candidates.append((error, penalty, duals))
    _, penalty, duals = min(candidates, key=lambda candidate: candidate[0])
    return penalty, unit, duals
