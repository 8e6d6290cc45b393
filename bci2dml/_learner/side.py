"""The geometry of one side of the metric while the other is held fixed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# Numbers in one batch of pair differences: few enough to stay in the cache.
_BATCH = 2**16


class Geometry(ABC):
    """The pairs' squared distances, as a linear function of one side's metric M."""

    size: int

    @abstractmethod
    def distances(self, atoms: NDArray) -> NDArray:
        """Return the squared distances, (n_atoms, n_pairs), under each M = aaᵀ."""

    @abstractmethod
    def scatter(self, weights: NDArray) -> NDArray:
        """Return Σ weight · ΔᵀΔ over the pairs, (size, size)."""

    @abstractmethod
    def _variance(self) -> NDArray:
        """Return the data's scatter, (size, size)."""

    def total(self, factor: NDArray) -> NDArray:
        """Return the squared distances, (n_pairs,), under M = FᵀF."""
        return self.distances(factor).sum(axis=0)

    def principal_directions(self, count: int) -> NDArray:
        """Return the directions of most variance as rows, the largest first."""
        _, vectors = np.linalg.eigh(self._variance().astype(float))
        return vectors.T[::-1][:count]


class Side(Geometry):
    """Samples as one side's metric M sees them, in place of a matrix per triplet.

    Sample i is a matrix Yᵢ, and a pair's squared distance is ⟨ΔᵀΔ, M⟩ with
    Δ = Yᵢ − Yⱼ. For U, Yᵢ is R Xᵢᵀ; for V, it is L Xᵢ.

    Parameters
    ----------
    samples : ndarray, shape (n_samples, n_rows, size)
        The Yᵢ, centred, since the scatter is a difference of their products.
    pairs : ndarray, shape (n_pairs, 2)
        Sample indices.
    """

    def __init__(self, samples: NDArray, pairs: NDArray) -> None:
        self.n_samples, _, self.size = samples.shape
        self._rows = samples.reshape(-1, self.size)
        self._first, self._second = np.ascontiguousarray(pairs.T)
        # One triangle of the Laplacian: its layout is fixed, its weights are not.
        diagonal = np.arange(self.n_samples)
        rows, columns = np.r_[diagonal, self._first], np.r_[diagonal, self._second]
        self._order = np.argsort(rows, kind="stable")
        self._triangle = sparse.csr_array(
            (
                np.zeros(len(rows), samples.dtype),
                columns[self._order],
                np.r_[0, np.bincount(rows).cumsum()],
            ),
            shape=(self.n_samples, self.n_samples),
        )

    def distances(self, atoms: NDArray) -> NDArray:
        """Return the squared distances, (n_atoms, n_pairs), under each M = aaᵀ."""
        n_samples, n_rows = self.n_samples, len(self._rows) // self.n_samples
        # Weights are applied last, as large ones would overflow single precision.
        lengths = np.linalg.norm(atoms, axis=1, keepdims=True)
        directions = atoms / np.where(lengths > 0, lengths, 1)
        points = directions.astype(self._rows.dtype) @ self._rows.T
        points = points.reshape(len(atoms), n_samples, n_rows)
        ones = np.ones(n_rows, points.dtype)
        distances = np.empty((len(atoms), len(self._first)))
        stride = max(1, _BATCH // n_rows)
        for out, projection in zip(distances, points, strict=True):
            for start in range(0, len(out), stride):
                batch = slice(start, start + stride)
                gaps = projection.take(self._first[batch], axis=0)
                gaps -= projection.take(self._second[batch], axis=0)
                out[batch] = np.square(gaps, out=gaps) @ ones
        distances *= lengths**2
        return distances

    def scatter(self, weights: NDArray) -> NDArray:
        """Return Σ weight · ΔᵀΔ over the pairs, (size, size).

        That is Σᵢ Yᵢᵀ (𝓛Y)ᵢ for the Laplacian 𝓛 of the weighted pairs. One
        triangle of 𝓛 is enough, because the result is symmetrised.
        """
        n = self.n_samples
        degrees = np.bincount(self._first, weights, n)
        degrees += np.bincount(self._second, weights, n)
        self._triangle.data[:] = np.concatenate([degrees / 2, -weights])[self._order]
        mixed = self._triangle @ self._rows.reshape(n, -1)
        half = self._rows.T @ mixed.reshape(self._rows.shape)
        return np.add(half, half.T, dtype=float)

    def _variance(self) -> NDArray:
        return self._rows.T @ self._rows


class TabulatedSide(Geometry):
    """The same as :class:`Side`, from a table of each pair's ΔᵀΔ.

    ``table`` has shape (n_pairs, size, size).
    """

    def __init__(self, table: NDArray) -> None:
        self.size = table.shape[2]
        self._table = table.reshape(len(table), -1)

    @classmethod
    def from_samples(cls, samples: NDArray, pairs: NDArray) -> Self:
        """Tabulate ``pairs`` of ``samples``, (n_samples, n_rows, size)."""
        size = samples.shape[2]
        table = np.empty((len(pairs), size, size), samples.dtype)
        for entry, gap in zip(table, _gaps(samples, pairs), strict=True):
            entry[:] = gap.T @ gap
        return cls(table)

    def distances(self, atoms: NDArray) -> NDArray:
        """Return the squared distances, (n_atoms, n_pairs), under each M = aaᵀ."""
        totals = [self.total(atom[None]) for atom in atoms]
        return np.reshape(totals, (len(atoms), len(self._table)))

    def total(self, factor: NDArray) -> NDArray:
        """Return the squared distances, (n_pairs,), under M = FᵀF."""
        metric = (factor.T @ factor).ravel()
        peak = metric.max() or 1.0  # large weights would overflow single precision
        unit = (metric / peak).astype(self._table.dtype)
        return peak * (self._table @ unit).astype(float)

    def scatter(self, weights: NDArray) -> NDArray:
        """Return Σ weight · ΔᵀΔ over the pairs, (size, size)."""
        flat = weights.astype(self._table.dtype) @ self._table
        return flat.astype(float).reshape(self.size, self.size)

    def _variance(self) -> NDArray:
        return self.scatter(np.ones(len(self._table)))


class DiagonalSide(Geometry):
    """The geometry of a metric that only weighs fixed profiles over the columns.

    Its scatter is diagonal, so each atom that boosting finds is one profile. ``table``,
    (n_pairs, size), holds each pair's squared distance under each profile.
    """

    def __init__(self, table: NDArray) -> None:
        self.size = table.shape[1]
        self._table = table

    @classmethod
    def from_samples(cls, samples: NDArray, pairs: NDArray, profiles: NDArray) -> Self:
        """Tabulate ``pairs`` of ``samples`` under ``profiles``, (size, n_columns)."""
        columns = [np.einsum("ij,ij->j", gap, gap) for gap in _gaps(samples, pairs)]
        return cls(np.array(columns, float) @ profiles.T)

    def distances(self, atoms: NDArray) -> NDArray:
        """Return the squared distances, (n_atoms, n_pairs), under each M = aaᵀ."""
        return np.square(atoms) @ self._table.T

    def scatter(self, weights: NDArray) -> NDArray:
        """Return the diagonal of Σ weight · ΔᵀΔ, summed over each profile."""
        return np.diag(weights @ self._table)

    def _variance(self) -> NDArray:
        return np.diag(self._table.sum(axis=0))


def _gaps(samples: NDArray, pairs: NDArray) -> Iterator[NDArray]:
    return (samples[first] - samples[second] for first, second in pairs)
