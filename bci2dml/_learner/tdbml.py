"""Algorithm 1: two-dimensional boosted metric learning (TDBML)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .bml import Boosting, bml, fall_back
from .loss import AffineLoss, PairLoss
from .structure import FullMetric
from .subproblem import Subproblem, eigen_factor, penalty, reoptimize

# Eq. 10 has no minimum once it is negative: every triplet is met, and scaling U
# and V up lowers it for ever. This far down, only that scale still changes.
_RUNAWAY = -1e6


@dataclass(frozen=True)
class Pass:
    """How one side, U or V, is updated in each round."""

    name: str
    structure: FullMetric
    regularization: float
    boosting: Boosting
    reoptimize: bool = False

    def run(
        self, loss: PairLoss, samples: NDArray, factor: NDArray
    ) -> tuple[NDArray, float]:
        """Improve the atoms; return them with the loss that they reach."""
        side = self.structure.geometry(samples, loss.pairs)
        if self.structure.base is not None:
            loss = AffineLoss(loss, offsets=side.total(self.structure.base))
        problem = Subproblem(loss, side, self.regularization)
        factor, distances = bml(problem, factor, self.boosting)
        if len(factor) == 0 and self.structure.base is None:
            factor = self.get_fallback(problem)
            distances = side.total(factor)
        elif len(factor) and self.reoptimize:
            factor = reoptimize(problem, factor)
            distances = side.total(factor)
        elif len(factor) and not self.boosting.rank:
            # Only the rank correction needs the atoms kept apart.
            factor = eigen_factor(factor)
        return factor, loss.value(distances)

    def get_fallback(self, problem: Subproblem) -> NDArray:
        """Return the factor to use if boosting finds no atom for ``problem``."""
        return fall_back(problem, self.boosting.rank, self.name)


def tdbml(
    X: NDArray,
    loss: PairLoss,
    left: Pass,
    right: Pass,
    R: NDArray,
    max_iter: int,
    tol: float,
) -> tuple[NDArray, NDArray, NDArray]:
    """Alternate between U and V on matrices, (n_samples, m, n), from V's atoms R.

    Returns the atoms of U and of V, and Eq. 10 after each round. With no atoms, U's
    first pass sees V's base, or else V = I.
    """
    L = np.empty((0, left.structure.size))
    transposed = X.transpose(0, 2, 1)
    objectives: list[float] = []
    previous = np.inf
    for _ in range(max_iter):
        new_L, _ = left.run(loss, right.structure.apply(R, transposed), L)
        new_R, reached = right.run(loss, left.structure.apply(new_L, X), R)
        objective = (
            reached
            + penalty(new_L, left.regularization)
            + penalty(new_R, right.regularization)
        )
        if objective < previous:  # else the round changed nothing but rounding
            L, R = new_L, new_R
        objectives.append(min(objective, previous))
        if previous - objective <= tol * max(1, abs(objective)) or objective < _RUNAWAY:
            break
        previous = objective
    return L, R, np.array(objectives)
