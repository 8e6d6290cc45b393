"""What one side's metric may look like: a base under its atoms, and blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import check_count
from .side import DiagonalSide, Geometry, Side, TabulatedSide
from .subproblem import eigen_factor, peak_signs


@dataclass(frozen=True)
class FullMetric:
    """A metric that is ``baseᵀ base`` plus the atoms that boosting finds."""

    size: int
    base: NDArray | None = None

    def geometry(self, samples: NDArray, pairs: NDArray) -> Geometry:
        """Return this side's view of samples of shape (n_samples, n_rows, size)."""
        n_samples, n_rows, size = samples.shape
        # For few pairs of tall samples, the table is smaller than the samples.
        if 2 * len(pairs) * size <= n_samples * n_rows:
            return TabulatedSide.from_samples(samples, pairs)
        return Side(samples, pairs)

    def apply(self, atoms: NDArray, samples: NDArray) -> NDArray:
        """Multiply samples from the left by the factor; by I if there is none."""
        if self.base is not None:
            atoms = np.linalg.qr(np.vstack([self.base, atoms])).R
        if not len(atoms) or np.array_equal(atoms, np.eye(self.size)):
            return samples
        return atoms.astype(samples.dtype) @ samples

    def factor(self, atoms: NDArray) -> NDArray:
        """Return the metric's eigenvectors times their root eigenvalues."""
        if self.base is None:
            return eigen_factor(atoms)
        rows = eigen_factor(np.vstack([self.base, atoms]))
        # An identity base leaves many equal eigenvalues, whose eigenvectors would
        # turn with every rounding error. Order them by position instead.
        roots = np.linalg.norm(rows, axis=1)
        tied = roots < (1 + 1e-9) * roots[-1]
        _, turn = np.linalg.eigh(rows[tied] * np.arange(self.size) @ rows[tied].T)
        rows[tied] = turn.T @ rows[tied]
        return rows * peak_signs(rows)


@dataclass(frozen=True, kw_only=True)
class DiagonalMetric(FullMetric):
    """A diagonal metric that is a weighted sum of ``size`` fixed diagonals.

    A row of ``profiles``, (size, n_columns), is one of them, and so one atom: a block
    of columns, or a bump over frequency.
    """

    profiles: NDArray

    def geometry(self, samples: NDArray, pairs: NDArray) -> Geometry:
        """Return the view in which an atom is one profile."""
        return DiagonalSide.from_samples(samples, pairs, self.profiles)

    def weights(self, atoms: NDArray) -> NDArray:
        """Return each profile's weight."""
        rows = atoms if self.base is None else np.vstack([self.base, atoms])
        return np.square(rows).sum(axis=0) if len(rows) else np.ones(self.size)

    def apply(self, atoms: NDArray, samples: NDArray) -> NDArray:
        """Scale the samples' rows."""
        roots = np.sqrt(self.weights(atoms) @ self.profiles).astype(samples.dtype)
        return samples if (roots == 1).all() else roots[:, None] * samples

    def factor(self, atoms: NDArray) -> NDArray:
        """Return the metric's diagonal root, in the order of the columns."""
        return np.diag(np.sqrt(self.weights(atoms) @ self.profiles))


def read_structure(
    shape: tuple[int, ...], base: Any, n_blocks: Any
) -> tuple[FullMetric, FullMetric]:
    """Check the ``base`` and ``n_blocks`` parameters; return U's structure and V's."""
    m, n = shape
    if n_blocks is not None and n % check_count("n_blocks", n_blocks):
        raise ValueError(
            f"n_blocks={n_blocks} does not divide the {n} columns into equal blocks."
        )
    sizes = m, n_blocks or n
    roots: list[NDArray | None]
    if base is None:
        roots = [None, None]
    elif isinstance(base, str) and base == "identity":
        roots = [np.eye(size) for size in sizes]
    elif isinstance(base, tuple | list) and len(base) == 2:
        right = np.diag(np.ravel(base[1])) if n_blocks else base[1]
        roots = [_root("U", base[0], m), _root("V", right, sizes[1])]
    else:
        raise ValueError(
            f'base must be None, "identity" or a pair (U, V), got {base!r}.'
        )
    if n_blocks is None:
        return FullMetric(m, roots[0]), FullMetric(n, roots[1])
    blocks = np.eye(n_blocks).repeat(n // n_blocks, axis=1)
    return FullMetric(m, roots[0]), DiagonalMetric(n_blocks, roots[1], profiles=blocks)


def _root(name: str, metric: Any, size: int) -> NDArray:
    """Return the factor of a given metric, scaled to a mean eigenvalue of 1."""
    metric = np.asarray(metric, dtype=float)
    if metric.shape == (size, size) and np.isfinite(metric).all():
        values, vectors = np.linalg.eigh(metric)
        if values[0] > 0 and abs(metric - metric.T).max() <= 1e-6 * values[-1]:
            return (vectors * np.sqrt(values / values.mean())).T
    raise ValueError(
        f"The base's {name} must be symmetric positive definite, {size} × {size}; got "
        f"shape {metric.shape}. With n_blocks, V is a positive weight for each block."
    )
