"""LMNN with a left and a right map, for matrices."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._learner.base import BilinearLearner, check_count
from .._learner.lmnn import LargeMarginLoss, descend


class LMNN2D(BilinearLearner):
    """Two-dimensional LMNN (after Song, Nie and Han, 2017), a baseline.

    Learns the distance ``‖L (A − B) Rᵀ‖`` under LMNN's loss. Both factors move
    together by L-BFGS, from the principal axes of the rows and columns, where the
    original alternates projected gradient steps. The data's unit does not matter.

    Parameters
    ----------
    rank : int, default=32
        Most rows of L and of R.
    n_neighbors, push
        As in `bci2dml.baselines.LMNN`.
    max_iter : int, default=20
        Most L-BFGS steps. Stopping early is the only guard against overfitting.

    Attributes
    ----------
    L_ : ndarray of shape (min(rank, n_rows), n_rows)
        The left map, in 1 / the unit of ``X``.
    R_ : ndarray of shape (min(rank, n_columns), n_columns)
        The right map.
    n_iter_ : int
        Steps taken.
    """

    def __init__(
        self,
        *,
        rank: int = 32,
        n_neighbors: int = 3,
        push: float = 0.5,
        max_iter: int = 20,
    ) -> None:
        self.rank = rank
        self.n_neighbors = n_neighbors
        self.push = push
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from ``X`` (n_samples, n_rows, n_columns) and its labels ``y``."""
        rank = check_count("rank", self.rank)
        samples, labels, _ = self._check_training_data(X, y, None)
        samples = samples - samples.mean(axis=0, dtype=np.float64)
        n = len(samples)
        loss = LargeMarginLoss(
            samples.reshape(n, -1), labels, self.n_neighbors, self.push
        )
        L = _principal_axes(samples.transpose(0, 2, 1), rank)
        R = _principal_axes(samples, rank)
        scale = loss.start_scale((L @ samples @ R.T).reshape(n, -1))
        samples *= scale

        def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return flat[: L.size].reshape(L.shape), flat[L.size :].reshape(R.shape)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, in_left, in_right = bilinear_loss(loss, samples, *unpack(flat))
            return value, np.r_[in_left.flat, in_right.flat]

        result = descend(objective, np.r_[L.flat, R.flat], self.max_iter)
        left, self.R_ = unpack(result.x)
        self.L_ = left * scale
        self.n_iter_ = result.nit
        return self


def bilinear_loss(
    loss: LargeMarginLoss, X: np.ndarray, L: np.ndarray, R: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the loss of ``L X Rᵀ``, and its gradients with respect to L and R."""
    half = L @ X
    value, gradient = loss((half @ R.T).reshape(len(X), -1))
    gradient = gradient.reshape(len(X), len(L), len(R))
    in_left = (gradient @ R @ X.transpose(0, 2, 1)).sum(axis=0)
    return value, in_left, np.tensordot(gradient, half, axes=([0, 1], [0, 1]))


def _principal_axes(X: np.ndarray, count: int) -> np.ndarray:
    scatter = sum(sample.T @ sample for sample in X)
    return np.linalg.eigh(scatter).eigenvectors.T[::-1][:count]
