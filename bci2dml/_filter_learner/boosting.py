"""Step 5, boost: the matrices M under which each class's trials are the quietest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bands import BandMatrices
from .optimum import PowerLoss, find_optima

# λ, in a trial's mean squared norm over the trials and the channels. The fewer the
# entries, the larger is each one's part of a norm.
_PENALTY = 40.0
# The standard deviation of the distances under a prior's D. The trials' own part of M
# grows with their number, and is as large after a few dozen.
_PRIOR_SPREAD = 0.2


class Labelled(NamedTuple):
    """The trials to learn from, under one labelling or several."""

    rows: NDArray
    codes: NDArray  # their classes, counted from 0, (n_labellings, n_rows)
    weights: NDArray  # positive


def boost(
    matrices: BandMatrices,
    labelled: Labelled,
    prior: NDArray | None,
    temperature: float,
) -> tuple[NDArray, NDArray]:
    """Minimise log Σ exp(dᵢ) + log Σ exp(−dₗ) + λ/2 ‖M − D‖², where d = ⟨M, F⟩.

    Returns M, (n_labellings, n_classes, n_bands, m, m), and each labelling's objective
    at each Newton step. ``prior`` is how much louder each class is expected to be.
    """
    (rows, codes, weights), F = labelled, matrices.rows
    D, distances = _start(matrices, codes.max() + 1, prior)
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    norm = max(matrices.energies.sum(), 1e-30)
    penalty = _PENALTY * temperature * norm / (matrices.size * n_effective)
    # With two classes, one's triplets are the other's turned round.
    classes = np.arange(1 if len(D) == 2 else len(D))
    quiet = (codes[:, None] == classes[:, None]).reshape(-1, len(rows))
    starts = np.tile(distances[classes][:, rows], (len(codes), 1))
    optima = find_optima(
        PowerLoss(quiet, weights), matrices.gram(rows), starts, penalty
    )
    duals = np.zeros((len(quiet), len(F)), F.dtype)
    duals[:, rows] = optima.duals
    M = (duals @ F).reshape(len(codes), len(classes), -1) + D[classes]
    M /= abs(M).max(axis=(1, 2), keepdims=True).clip(1e-30)
    M = matrices.unpack(np.hstack([M, -M]) if len(D) == 2 else M)
    objectives = optima.objective.reshape(len(codes), len(classes), -1).sum(axis=1)
    return _emphasise(M, matrices.energies), objectives


def _start(
    matrices: BandMatrices, n_classes: int, prior: NDArray | None
) -> tuple[NDArray, NDArray]:
    """Return each class's D, laid out as a trial is, and the distances under it."""
    F = matrices.rows
    if prior is None:
        return np.zeros((n_classes, F.shape[1]), F.dtype), np.zeros((n_classes, len(F)))
    start = -matrices.pack(prior).astype(F.dtype)
    start /= max(abs(start).max(), 1e-30)
    scores = start @ F.T
    scale = _PRIOR_SPREAD / max(float(scores.std()), 1e-30)
    return scale * start, scale * scores.astype(float)


def _emphasise(M: NDArray, noise: NDArray) -> NDArray:
    """Weigh each band of M, in place, by its size beside a trial's in that band."""
    flat = M.reshape(*M.shape[:3], -1)
    ratios = np.vecdot(flat, flat).sum(axis=1) / noise.clip(1e-30)
    emphasis = np.sqrt(ratios / ratios.max(axis=1, keepdims=True).clip(1e-30))
    M *= emphasis.astype(np.float32)[:, None, :, None, None]
    return M
