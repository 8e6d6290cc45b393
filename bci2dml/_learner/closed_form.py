"""A shortcut to RTDBML's first round against the class means, at a high temperature.

There every triplet keeps the same weight, so the loss is linear and nothing is boosted.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .class_means import class_mean_triplets
from .estimators import RTDBML
from .structure import read_structure
from .subproblem import penalty
from .triplets import check_labels

_BATCH = 2**19  # numbers


class _Margin(NamedTuple):
    """The mean margin, Σ ⟨apart, mean⟩ − Σ noise · ‖sample − its class's mean‖²."""

    members: NDArray  # (n_classes, n_samples), 1 or 0
    counts: NDArray
    means: NDArray  # (n_classes, m, n)
    apart: NDArray  # how each differs from the others, by its share of the triplets
    noise: NDArray  # (n_classes,); what a sample's scatter adds to the first term


class ClosedForm:
    """Holds what needs no labels, so that folds and shuffles share it.

    ``X``, (n_samples, m, n), is about centred. The rest is as for RTDBML, with a base.
    """

    def __init__(
        self, X: NDArray, *, n_blocks: int, base: Any, temperature: float = 1e4
    ) -> None:
        _, m, n = X.shape
        self._X, self._base, self._temperature = X, base, temperature
        self._left, self._right = read_structure((m, n), base, n_blocks)
        assert self._left.base is not None and self._right.base is not None
        self._floor = np.square(self._left.base).sum(axis=1).min()
        self._start = np.square(self._right.base).sum(axis=0)
        self._roots = np.sqrt(self._start).repeat(n // n_blocks).astype(X.dtype)
        self._norms = self._by_block(X, X)
        self._scatters = np.empty((len(X), m, m), X.dtype)
        for first in range(0, len(X), step := max(1, _BATCH // (m * n))):
            batch = X[first : first + step]
            batch = batch * self._roots if np.ptp(self._roots) else batch
            self._scatters[first : first + step] = batch @ batch.swapaxes(1, 2)

    def solve(
        self, rows: NDArray, codes: NDArray, rank: int, heights: tuple[float, float]
    ) -> RTDBML:
        """Return the RTDBML that fitting on ``rows``, of classes ``codes``, would give.

        A side is its base plus G₊ / λ, where G is the mean margin's gradient. Each λ is
        such that the largest atom is ``heights`` times the base's least eigenvalue.
        """
        margin = self._margin(rows, codes)
        values, vectors = np.linalg.eigh(self._gradient_in_u(margin))
        values, vectors = values[::-1][:rank], vectors.T[::-1][:rank]
        lambda_u = abs(values[0]) / (heights[0] * self._floor)
        u_atoms = (np.sqrt(values.clip(0) / lambda_u)[:, None] * vectors)[values > 0]
        L = self._left.factor(u_atoms)

        slopes = self._gradient_in_v(margin, L)
        lambda_v = max(abs(slopes.max()), 1e-300) / (heights[1] * self._start.min())
        v_atoms = np.diag(np.sqrt(slopes.clip(0) / lambda_v))

        unit = self._spread(margin) * self._temperature
        weights = float(lambda_u / unit), float(lambda_v / unit)
        metric = self._estimator(rank, weights, L, v_atoms, float(np.sqrt(unit)))
        metric.triplets_ = class_mean_triplets(codes)
        loss = np.log(len(metric.triplets_)) - metric.block_weights_ @ slopes / unit
        penalties = penalty(u_atoms, weights[0]) + penalty(v_atoms, weights[1])
        metric.objective_, metric.n_iter_ = np.array([loss + penalties]), 1
        return metric

    def _margin(self, rows: NDArray, codes: NDArray) -> _Margin:
        X, counts = self._X, np.bincount(codes)
        if counts.max() < 2:
            check_labels(codes)
        members = np.zeros((len(counts), len(X)), X.dtype)
        members[codes, rows] = 1
        means = np.tensordot(members, X, 1) / counts[:, None, None].astype(X.dtype)
        anchors = counts * (counts > 1)
        links = (anchors + anchors[:, None]) / (anchors.sum() * (len(counts) - 1))
        apart = np.tensordot(np.diag(links.sum(axis=1)) - links, means, 1)
        noise = ((counts / np.maximum(counts - 1, 1)) ** 2 - 1) / anchors.sum()
        return _Margin(members, counts, means, apart, noise * (counts > 1))

    def _gradient_in_u(self, margin: _Margin) -> NDArray:
        """Return the class means' scatter under V's base, less what noise gives."""
        members, counts, means, apart, noise = margin
        weighed = (apart + (noise * counts)[:, None, None] * means) * self._roots**2
        scatter = np.tensordot(weighed, means, ((0, 2), (0, 2)))
        shares = noise.astype(members.dtype) @ members
        return scatter - np.tensordot(shares, self._scatters, 1)

    def _gradient_in_v(self, margin: _Margin, L: NDArray) -> NDArray:
        """Return the mean margin within each block, under U = LᵀL."""
        (members, counts, means, apart, noise), (floor, A) = margin, above_floor(L)
        samples, centres = A.astype(self._X.dtype) @ self._X, A @ means
        within = floor * self._within(margin) + members @ self._by_block(
            samples, samples
        )
        within -= counts[:, None] * self._by_block(centres, centres)
        between = floor * self._by_block(apart, means) + self._by_block(
            A @ apart, centres
        )
        return between.sum(axis=0) - noise @ within

    def _within(self, margin: _Margin) -> NDArray:
        """Return each class's scatter about its mean, (n_classes, n_blocks)."""
        squares = self._by_block(margin.means, margin.means)
        return margin.members @ self._norms - margin.counts[:, None] * squares

    def _spread(self, margin: _Margin) -> float:
        """Return the mean squared distance from the means, by which RTDBML scales."""
        counts = margin.counts
        between = self._by_block(margin.apart, margin.means).sum()
        within = self._within(margin).sum() / counts[counts > 1].sum()
        return within + between * (1 - 1 / len(counts))

    def _estimator(
        self,
        rank: int,
        weights: tuple[float, float],
        L: NDArray,
        v_atoms: NDArray,
        scale: float,
    ) -> Any:
        metric = RTDBML(
            rank=(rank, len(v_atoms)),
            regularization=weights,
            max_iter=1,
            n_boost=max(rank, len(v_atoms)),
            reference="class_means",
            base=self._base,
            n_blocks=len(v_atoms),
            temperature=self._temperature,
        )
        metric.scale_, metric.n_features_in_ = scale, len(L)
        metric.L_, metric.R_ = L / scale, self._right.factor(v_atoms)
        metric.block_weights_ = self._start + v_atoms.diagonal() ** 2
        metric.rank_ = min(rank, len(L)), len(v_atoms)
        return metric

    def _by_block(self, first: NDArray, second: NDArray) -> NDArray:
        """Return each block's inner product, (n_samples, n_blocks)."""
        columns = np.einsum("tij,tij->tj", first, second)
        blocks = columns.reshape(len(first), len(self._start), -1)
        return blocks.sum(axis=2, dtype=float)


def above_floor(L: NDArray) -> tuple[float, NDArray]:
    """Write LᵀL, for a square L with orthogonal rows, as floor·I + AᵀA."""
    values = np.square(L).sum(axis=1)
    floor = values.min()
    above = values > (1 + 1e-6) * floor
    return floor, L[above] * np.sqrt(1 - floor / values[above])[:, None]


def identity_metric(shape: tuple[int, ...], n_blocks: int | None) -> RTDBML:
    """Return U = V = I for matrices of this shape, as an RTDBML that made no round."""
    m, n = shape
    metric = RTDBML(rank=0, base="identity", n_blocks=n_blocks)
    metric.L_, metric.R_ = np.eye(m), np.eye(n)
    metric.block_weights_ = None if n_blocks is None else np.ones(n_blocks)
    metric.rank_, metric.scale_, metric.n_features_in_ = (0, 0), 1.0, m
    metric.triplets_ = np.empty((0, 3), int)
    metric.objective_, metric.n_iter_ = np.empty(0), 0
    return metric
