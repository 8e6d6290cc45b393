"""Algorithm 2: boosted metric learning (BML), by column generation."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dsyevx, ssyevx
from scipy.optimize import brentq

from .._warnings import warn
from .roc import rank_one_correction
from .subproblem import Subproblem


@dataclass(frozen=True)
class Boosting:
    """How a pass of BML runs: K steps, ε (None to solve Eq. 20) and the rank Υ."""

    n_steps: int
    step: float | None = None
    rank: int | None = None


def bml(
    problem: Subproblem, factor: NDArray, boosting: Boosting
) -> tuple[NDArray, NDArray]:
    """Add atoms to a factor, (n_atoms, size), which may start empty.

    Returns the new factor and the pairs' squared distances under it.
    """
    atom_distances = problem.side.distances(factor)
    distances = atom_distances.sum(axis=0)
    for _ in range(boosting.n_steps):
        eigenvalue, direction = top_eigenpair(problem.descent(factor, distances))
        if eigenvalue <= 0:
            break
        gains = problem.side.distances(direction[None])[0]
        line = _Line(problem, factor, distances, direction, gains)
        weight = line.root() if boosting.step is None else line.halve(boosting.step)
        if weight == 0:
            break
        factor = np.vstack([factor, np.sqrt(weight) * direction])
        if boosting.rank is None:
            distances = distances + weight * gains
            continue
        atom_distances = np.vstack([atom_distances, weight * gains])
        if len(factor) > boosting.rank:
            worst = rank_one_correction(problem, factor, atom_distances)
            factor = np.delete(factor, worst, axis=0)
            if worst == boosting.rank:
                break
            atom_distances = np.delete(atom_distances, worst, axis=0)
        distances = atom_distances.sum(axis=0)
    return factor, distances


def fall_back(problem: Subproblem, rank: int | None, name: str) -> NDArray:
    """Warn that a side found no atom, and return its principal directions."""
    warn(
        f"No direction of {name} separates the classes, so it falls back on the "
        "data's principal directions. The classes may not differ in these features."
    )
    directions = problem.side.principal_directions(rank or problem.side.size)
    # Weights just short of equal keep the directions in order as eigenvectors.
    return np.linspace(1, 0.999, len(directions))[:, None] * directions


def top_eigenpair(matrix: NDArray) -> tuple[float, NDArray]:
    """Return the largest eigenvalue and its eigenvector (Eq. 19)."""
    # LAPACK itself, since on small sides SciPy's wrapper costs as much again.
    # Lanczos is slower even on large ones: this eigenvalue is close to the next.
    size, solve = len(matrix), ssyevx if matrix.dtype == np.float32 else dsyevx
    values, vectors, found, _, failed = solve(
        matrix.T, range="I", lower=True, il=size, iu=size
    )
    if found == 1 and not failed:
        return values[0], vectors[:, 0]
    # Bisection can come back empty when the largest eigenvalue is repeated.
    values, vectors = np.linalg.eigh(matrix)
    return values[-1], vectors[:, -1]


class _Line:
    """The objective as a function of a new atom's weight w."""

    def __init__(
        self,
        problem: Subproblem,
        factor: NDArray,
        distances: NDArray,
        direction: NDArray,
        gains: NDArray,
    ) -> None:
        self._loss, self._regularization = problem.loss, problem.regularization
        self._distances, self._gains = distances, gains
        self._mean_gain = abs(gains).mean()  # centred samples have gains of both signs
        self._overlap = np.square(factor @ direction).sum()

    def _value(self, weight: float) -> float:
        loss = self._loss.value(self._distances + weight * self._gains)
        return loss + self._regularization * weight * (self._overlap + weight / 2)

    def root(self) -> float:
        """Solve Eq. 20; return 0 where only rounding made the atom look useful."""
        loss_slope = self._loss.slope(self._distances, self._gains)

        @cache
        def slope(weight: float) -> float:
            return loss_slope(weight) + self._regularization * (self._overlap + weight)

        if slope(0.0) >= -1e-10 * self._mean_gain:
            return 0.0
        # The penalty alone turns the slope positive well before the limit. The root
        # is usually near the weight that moves the distances by about 1.
        limit = -2 * slope(0.0) / self._regularization
        low, high = 0.0, min(limit, 1 / self._mean_gain)
        while slope(high) < 0:
            low, high = high, 8 * high
        return brentq(slope, low, high, rtol=1e-6, disp=False)

    def halve(self, step: float) -> float:
        """Halve a fixed step until it lowers the objective; 0 if it never does."""
        start = self._value(0)
        while step * self._mean_gain > 1e-14:
            if self._value(step) < start:
                return step
            step /= 2
        return 0.0
