"""The paper's loss on the triplets (0, i, l), solved to its optimum.

A trial's distance from the zero matrix is ⟨M, Fᵢ⟩. A triplet asks that a trial i of one
class lie nearer than a trial l of another.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

from .._learner.loss import PairLoss

_MOST_STEPS = 30
_TOLERANCE = 1e-5  # of the objective's decrease in a step


class PowerLoss(PairLoss):
    """Eq. 10 over all triplets (0, i, l) of a quiet sample i and another sample l.

    The sum of exp(dᵢ − dₗ) is a product of two sums, so its cost is linear in the
    samples. A triplet counts as the product of its samples' ``weights``. The zero
    matrix is numbered after the samples. Any axes of ``quiet`` before the samples'
    hold separate problems.
    """

    def __init__(self, quiet: NDArray, weights: NDArray) -> None:
        n = len(weights)
        self.pairs = np.column_stack([np.arange(n), np.full(n, n)])
        self._signs = np.where(quiet, 1.0, -1.0)
        self._logs = np.where(np.stack([quiet, ~quiet], -2), np.log(weights), -np.inf)

    def value(self, distances: NDArray) -> Any:
        """Return the loss at squared distances of shape (..., n_samples)."""
        terms, largest = self._terms(distances)
        return np.sum(np.log(terms.sum(axis=-1)) + largest[..., 0], axis=-1)

    def gradient(self, distances: NDArray) -> NDArray:
        """Return each sample's signed share of the triplets' weights μ (Eq. 21)."""
        return self._signs * self.shares(distances).sum(axis=-2)

    def shares(self, distances: NDArray) -> NDArray:
        """Return those shares among the quiet and the others, (..., 2, n_samples)."""
        terms, _ = self._terms(distances)
        return terms / terms.sum(axis=-1, keepdims=True)

    def slope(self, distances: NDArray, gains: NDArray) -> Callable[[float], float]:
        """Return the derivative by w of the loss at ``distances + w * gains``."""
        # The line search calls this about ten times for each atom.
        offsets, rates = self._logs + self._signs * distances, self._signs * gains

        def compute_slope(weight: float) -> float:
            exponents = offsets + weight * rates
            terms = np.exp(exponents - exponents.max(axis=1, keepdims=True))
            first, second = terms @ rates / terms.sum(axis=1)
            return first + second

        return compute_slope

    def _terms(self, distances: NDArray) -> tuple[NDArray, NDArray]:
        exponents = self._logs + (self._signs * distances)[..., None, :]
        largest = exponents.max(axis=-1, keepdims=True)
        return np.exp(exponents - largest), largest


class Optima(NamedTuple):
    """Each problem's M = D + Σ aᵢ Fᵢ; −λ aᵢ is trial i's signed boosting weight."""

    duals: NDArray  # a, (n_problems, n_trials)
    objective: NDArray  # at M = D and after each step, (n_problems, n_steps + 1)


def find_optima(
    loss: PowerLoss, gram: NDArray | LinearOperator, start: NDArray, penalty: float
) -> Optima:
    """Minimise the loss plus λ/2 ‖M − D‖² by Newton's method, in several problems.

    They share ``gram``, the trials' inner products, which no label changes. ``start``,
    (n_problems, n_trials), holds the distances under D, and ``penalty`` is λ.
    """

    def measure(duals: NDArray) -> tuple[NDArray, NDArray]:
        moved = (gram @ duals.T).T
        values = loss.value(start + moved) + penalty / 2 * np.vecdot(duals, moved)
        return values, start + moved

    duals, is_open = np.zeros(start.shape), np.ones(len(start), bool)
    values, distances = measure(duals)
    objective = [values]
    while is_open.any() and len(objective) <= _MOST_STEPS:
        residuals = (loss.gradient(distances) + penalty * duals)[is_open]
        shares, steps = loss.shares(distances)[is_open], np.zeros(start.shape)
        steps[is_open] = _newton_steps(gram, shares, residuals, penalty)
        while True:
            values, distances = measure(duals + steps)
            too_far = (values > objective[-1]) & (abs(steps).max(axis=1) > 1e-12)
            if not too_far.any():
                break
            steps[too_far] /= 2
        duals += steps
        is_open &= objective[-1] - values >= _TOLERANCE
        objective.append(values)
    return Optima(duals, np.transpose(objective))


def _newton_steps(
    gram: NDArray | LinearOperator, shares: NDArray, residuals: NDArray, penalty: float
) -> NDArray:
    """Solve (λI + HK) x = −r in each problem, where the loss's curvature H is B Bᵀ."""
    roots = np.sqrt(shares)
    scales = roots.sum(axis=1)[..., None]

    def centre(columns: NDArray) -> NDArray:
        return columns - roots.mT @ (roots @ columns)

    targets = centre(scales * (gram @ residuals.T).T[..., None])
    if isinstance(gram, np.ndarray):
        inner = centre(centre(gram * scales * scales.mT).mT)
        solved = np.linalg.solve(inner + penalty * np.eye(len(gram)), targets)
    else:

        def apply(flat: NDArray) -> NDArray:
            spread = (scales * centre(flat.reshape(scales.shape)))[..., 0]
            moved = (gram @ spread.T).T[..., None]
            return penalty * flat + centre(scales * moved).ravel()

        operator = LinearOperator((targets.size,) * 2, apply, dtype=float)
        solved = cg(operator, targets.ravel(), rtol=1e-3)[0].reshape(scales.shape)
    return ((scales * centre(solved))[..., 0] - residuals) / penalty
