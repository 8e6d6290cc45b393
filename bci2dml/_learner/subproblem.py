"""The convex problem that one side solves (Eq. 11 and 23), and its factors.

A metric M is held as a factor F with M = FᵀF. Each row of F is an atom √w·p,
the paper's trace-one rank-one matrix ppᵀ with its weight w.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from .loss import PairLoss
from .side import Geometry

# L-BFGS steps in one re-optimisation; the next pass carries on from there.
_MAX_STEPS = 30


def penalty(factor: NDArray, regularization: float) -> float:
    """Return λ/2 ‖M‖² for M = FᵀF."""
    return regularization / 2 * float(np.square(factor @ factor.T).sum())


def peak_signs(rows: NDArray) -> NDArray:
    """Return the sign of each row's largest entry, as a column."""
    return np.sign(np.take_along_axis(rows, abs(rows).argmax(1, keepdims=True), 1))


def eigen_factor(factor: NDArray) -> NDArray:
    """Rewrite a factor as M's eigenvectors times their root eigenvalues.

    The largest comes first, null directions are left out, and each row's
    largest entry is positive.
    """
    _, roots, vectors = np.linalg.svd(factor, full_matrices=False)
    rows = roots[:, None] * peak_signs(vectors) * vectors
    return rows[roots > 1e-7 * roots[0]]


@dataclass(frozen=True)
class Subproblem:
    """Minimise loss(distances under M) + λ/2 ‖M‖² over semi-definite M."""

    loss: PairLoss
    side: Geometry
    regularization: float

    def objective(self, factor: NDArray, distances: NDArray) -> float:
        """Return the objective of a factor whose squared distances are known."""
        return self.loss.value(distances) + penalty(factor, self.regularization)

    def descent(self, factor: NDArray, distances: NDArray) -> NDArray:
        """Return minus the gradient by M, which is λΣ in Eq. 18."""
        scatter = self.side.scatter(-self.loss.gradient(distances))
        return scatter - self.regularization * (factor.T @ factor)


def reoptimize(problem: Subproblem, factor: NDArray) -> NDArray:
    """Move all atoms at once, by L-BFGS; boosting alone never lowers a weight."""
    unit = np.linalg.norm(factor)

    def value_and_gradient(flat: NDArray) -> tuple[float, NDArray]:
        trial = unit * flat.reshape(factor.shape)
        distances = problem.side.total(trial)
        gradient = -2 * unit * trial @ problem.descent(trial, distances)
        return problem.objective(trial, distances), gradient.ravel()

    result = minimize(
        value_and_gradient,
        factor.ravel() / unit,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_STEPS},
    )
    # Where nothing beats the empty metric, the optimum is of no use as a metric.
    if result.fun > problem.loss.value(np.zeros(len(problem.loss.pairs))) - 1e-9:
        return factor
    return eigen_factor(unit * result.x.reshape(factor.shape))
