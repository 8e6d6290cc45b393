"""Step 6, find the atoms: each a direction u, with a weight v for each band."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._learner.bml import top_eigenpair

_N_TURNS = 3  # of u and v for each atom; more changed nothing on development data


class Atoms(NamedTuple):
    """Each labelling's atoms, the most important first."""

    u: NDArray  # (n_labellings, n_atoms, m), of unit length
    v: NDArray  # (n_labellings, n_atoms, n_bands), of unit length, not negative
    heights: NDArray  # in each class's M, (n_labellings, n_classes, n_atoms); centred
    shares: NDArray  # of the squared heights, (n_labellings, n_atoms)


def find_atoms(M: NDArray, n_components: int) -> Atoms:
    """Return the atoms of M, (n_labellings, n_classes, n_bands, m, m)."""
    n, n_classes, n_bands, m, _ = M.shape
    count = min(n_components, n_classes * m)
    each = -(-count // n_classes)
    u, v = _peel(M.reshape(-1, n_bands, m, m), each)
    u, v = u.reshape(n, -1, m), v.reshape(n, -1, n_bands)
    in_bands = _along(M.reshape(n, -1, m, m), u).reshape(n, n_classes, n_bands, -1)
    heights = np.einsum("ncbk,nkb->nkc", in_bands, v)
    heights -= heights.mean(axis=2, keepdims=True)
    # Every class gets its first atom before any gets its second.
    shares = np.square(heights).sum(axis=2).clip(1e-30)
    turns = np.broadcast_to(np.arange(n_classes * each) % each, shares.shape)
    rows, kept = np.arange(n)[:, None], np.lexsort((-shares, turns))[:, :count]
    chosen = rows, kept[rows, np.argsort(-shares[rows, kept], kind="stable")]
    shares = shares[chosen] / shares[chosen].sum(axis=1, keepdims=True)
    return Atoms(u[chosen], v[chosen], heights[chosen].mT, shares)


def top_atoms(
    matrices: NDArray, start: NDArray | None = None, n_turns: int = _N_TURNS
) -> tuple[NDArray, NDArray, NDArray]:
    """Return u, v and the height of the atom most like each of (n, n_bands, m, m).

    The two take turns, as in Eq. 19. ``start`` is the first v, which is otherwise flat.
    """
    n, n_bands, m, _ = matrices.shape
    v = np.ones((n, n_bands)) if start is None else start
    for _ in range(n_turns):
        sums = v.astype(matrices.dtype)[:, None] @ matrices.reshape(n, n_bands, -1)
        u = np.array([top_eigenpair(A)[1] for A in sums.reshape(n, m, m)])
        drops = _along(matrices, u[:, None])[..., 0]
        # With few channels, the class may be louder in all that is left.
        any_drop = drops.max(axis=1, keepdims=True) > 0
        v = np.where(any_drop, np.maximum(drops, 0), abs(drops)) + 1e-20
        v /= np.linalg.norm(v, axis=1, keepdims=True)
    return u.astype(float), v, np.vecdot(v, drops)


def _peel(matrices: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Return u and v of each top atom, then of that of what it leaves, and so on."""
    left, atoms = matrices, [top_atoms(matrices)]
    while len(atoms) < count:
        u, v, heights = (part.astype(left.dtype) for part in atoms[-1])
        outers = u[:, None, :, None] * u[:, None, None, :]
        left = left - (heights[:, None] * v)[..., None, None] * outers
        atoms.append(top_atoms(left))
    return np.hstack([u for u, _, _ in atoms]), np.hstack([v for _, v, _ in atoms])


def _along(matrices: NDArray, directions: NDArray) -> NDArray:
    """Return uᵀ M u, (n, n_matrices, k), of (n, n_matrices, m, m) and (n, k, m)."""
    n, count, m, _ = matrices.shape
    directions = directions.astype(matrices.dtype)
    halfway = (directions @ matrices.reshape(n, -1, m).mT).reshape(n, -1, count, m)
    return (halfway @ directions[..., None])[..., 0].mT.astype(float)
