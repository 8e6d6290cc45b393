"""TDBML as the paper writes it, with one matrix per triplet.

It shares no code with the package. The tests hold the learner against it, and
``learner_speed.py`` times the two. An atom here is a pair (w, p).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

Atoms = list[tuple[float, NDArray]]


def metric(atoms: Atoms, size: int) -> NDArray:
    """Sum the atoms: M = Σ w ppᵀ."""
    return sum((w * np.outer(p, p) for w, p in atoms), np.zeros((size, size)))


def triplet_matrices(X: NDArray, triplets: NDArray, V: NDArray) -> NDArray:
    """Eq. 8; on transposed samples, with U for V, it is Eq. 7."""
    near = X[triplets[:, 0]] - X[triplets[:, 1]]
    far = X[triplets[:, 0]] - X[triplets[:, 2]]
    return far @ V @ far.swapaxes(1, 2) - near @ V @ near.swapaxes(1, 2)


def margins(matrices: NDArray, M: NDArray) -> NDArray:
    """Eq. 9."""
    return np.tensordot(matrices, M)


def objective(matrices: NDArray, M: NDArray, lam: float) -> float:
    """Eq. 11."""
    return logsumexp(-margins(matrices, M)) + lam / 2 * np.sum(M**2)


def sigma(matrices: NDArray, mu: NDArray, M: NDArray, lam: float) -> NDArray:
    """Eq. 18."""
    return np.tensordot(mu, matrices, 1) / lam - M


def weight(phi: NDArray, xi: NDArray, overlap: float, lam: float) -> float:
    """Eq. 20, divided by its positive normaliser so that it cannot overflow."""

    def equation(w: float) -> float:
        return softmax(-phi - w * xi) @ (xi - lam * overlap - lam * w)

    return brentq(equation, 0, 2 * equation(0) / lam) if equation(0) > 1e-12 else 0


def roc(matrices: NDArray, atoms: Atoms, lam: float) -> int:
    """Algorithm 3: the index of the atom to drop."""
    size = matrices.shape[1]
    losses = [
        objective(matrices, metric(atoms[:q] + atoms[q + 1 :], size), lam)
        for q in range(len(atoms))
    ]
    return int(np.argmin(losses))


def bml(
    matrices: NDArray,
    atoms: Atoms,
    lam: float,
    K: int,
    rank: float = np.inf,
    step: float | None = None,
) -> Atoms:
    """Algorithm 2."""
    atoms = list(atoms)
    for _ in range(K):
        M = metric(atoms, matrices.shape[1])
        phi = margins(matrices, M)
        values, vectors = np.linalg.eigh(sigma(matrices, softmax(-phi), M, lam))
        if values[-1] < 0:
            break
        p = vectors[:, -1]
        w = step or weight(phi, margins(matrices, np.outer(p, p)), p @ M @ p, lam)
        atoms.append((w, p))
        if len(atoms) > rank:
            worst = roc(matrices, atoms, lam)
            del atoms[worst]
            if worst == rank:
                break
    return atoms


def tdbml(
    X: NDArray,
    triplets: NDArray,
    T: int,
    lam: tuple[float, float] = (1e-4, 1e-4),
    K: int = 10,
    rank: tuple[float, float] = (np.inf, np.inf),
    step: float | None = None,
) -> tuple[NDArray, NDArray, list[float]]:
    """Algorithm 1, for exactly T rounds: U, V and Eq. 10 after each round."""
    _, m, n = X.shape
    left: Atoms = []
    right: Atoms = []
    V = np.eye(n)
    history = []
    for _ in range(T):
        left = bml(triplet_matrices(X, triplets, V), left, lam[0], K, rank[0], step)
        U = metric(left, m)
        matrices = triplet_matrices(X.swapaxes(1, 2), triplets, U)
        right = bml(matrices, right, lam[1], K, rank[1], step)
        V = metric(right, n)
        history.append(objective(matrices, V, lam[1]) + lam[0] / 2 * np.sum(U**2))
    return U, V, history
