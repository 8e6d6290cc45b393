"""GMML's two scatters, S over similar pairs and D over dissimilar ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# Keeps a singular scatter invertible; a share of its mean eigenvalue.
_FLOOR = 1e-10


@dataclass(frozen=True)
class Scatter:
    """The matrix ``rows.T @ rows + ridge * I``, which is never formed."""

    rows: np.ndarray
    ridge: float

    def __matmul__(self, basis: np.ndarray) -> np.ndarray:
        return self.rows.T @ (self.rows @ basis) + self.ridge * basis

    def within(self, basis: np.ndarray) -> np.ndarray:
        """Return the scatter in the coordinates of ``basis``, of shape (d, r)."""
        mapped = self.rows @ basis
        return mapped.T @ mapped + self.ridge * (basis.T @ basis)


def rows_from_labels(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return factors of the mean scatters over all pairs, without listing the pairs."""
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    n = len(X)
    if len(counts) < 2 or counts.max() < 2:
        raise ValueError(
            "Similar and dissimilar pairs need two classes, and two samples in one of "
            f"them; y has {len(counts)} class(es) and {n} sample(s)."
        )
    X = X - X[0]  # A constant feature becomes exactly 0, not rounding error.
    means = np.stack([X[labels == c].mean(axis=0) for c in range(len(counts))])
    within = X - means[labels]
    between = np.sqrt(n * counts)[:, None] * (means - X.mean(axis=0))
    sizes = counts[labels, None]
    n_similar, n_dissimilar = counts @ (counts - 1) / 2, counts @ (n - counts) / 2
    dissimilar = np.vstack([np.sqrt(n - sizes) * within, between])
    return np.sqrt(sizes / n_similar) * within, dissimilar / np.sqrt(n_dissimilar)


def rows_from_differences(
    differences: np.ndarray, is_similar: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return factors of the mean scatters over given pairs."""
    similar, dissimilar = differences[is_similar], differences[~is_similar]
    return similar / np.sqrt(len(similar)), dissimilar / np.sqrt(len(dissimilar))


def regularise(
    similar: np.ndarray, dissimilar: np.ndarray, shrinkage: float | Literal["auto"]
) -> tuple[Scatter, Scatter]:
    """Shrink S toward a multiple of the identity, and keep both invertible.

    D is not shrunk: it is never inverted for the metric, and a direction in which
    nothing varies should not look as if it separated the classes.
    """
    d = similar.shape[1]
    near, far = np.vdot(similar, similar) / d, np.vdot(dissimilar, dissimilar) / d
    if far == 0:
        raise ValueError(
            "No dissimilar pair differs in any feature, so there is no metric to learn."
        )
    share = _oas_shrinkage(similar) if shrinkage == "auto" else shrinkage
    return (
        Scatter(np.sqrt(1 - share) * similar, share * near + _FLOOR * far),
        Scatter(dissimilar, _FLOOR * far),
    )


def _oas_shrinkage(rows: np.ndarray) -> float:
    # scikit-learn's own OAS forms the d × d covariance; two traces are enough.
    n, d = rows.shape
    if n < d:
        eigenvalues = np.linalg.eigvalsh(rows @ rows.T)
    else:
        eigenvalues = np.linalg.svdvals(rows) ** 2
    squares, square = (eigenvalues**2).sum(), eigenvalues.sum() ** 2
    spread = (n + 1) * (squares - square / d)
    return 1.0 if spread <= squares + square else float((squares + square) / spread)


def geodesic(S: np.ndarray, D: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``e`` and ``V`` such that ``S⁻¹ #_t D = V diag(e**t) Vᵀ`` for every t.

    ``e`` holds the eigenvalues of ``S @ D``, largest first.
    """
    root_s, root_d = np.linalg.cholesky(S), np.linalg.cholesky(D)
    # An SVD of the roots, since the product S @ D would square the condition number.
    axes, roots, _ = np.linalg.svd(root_s.T @ root_d)
    return roots**2, np.linalg.solve(root_s.T, axes)
