"""Algorithm 3: rank-one correction (ROC)."""

import numpy as np
from numpy.typing import NDArray

from .subproblem import Subproblem


def rank_one_correction(
    problem: Subproblem, factor: NDArray, atom_distances: NDArray
) -> int:
    """Return the index of the atom whose removal leaves the lowest objective.

    ``factor`` is (n_atoms, size) with the new atom last, and ``atom_distances``
    is (n_atoms, n_pairs). A tie goes against the new atom, which ends the pass.
    """
    distances = atom_distances.sum(axis=0)
    losses = np.array([problem.loss.value(distances - own) for own in atom_distances])
    # ‖M‖² is the sum of these; an atom takes its row and its column with it.
    overlaps = np.square(factor @ factor.T)
    norms = overlaps.sum() - 2 * overlaps.sum(axis=1) + overlaps.diagonal()
    objectives = losses + problem.regularization / 2 * norms
    best = int(objectives.argmin())
    gain = objectives[-1] - objectives[best]
    return best if gain > 1e-12 * abs(objectives[-1]) else len(factor) - 1
