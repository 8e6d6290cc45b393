"""Large margin nearest neighbour (Weinberger and Saul, 2009), a baseline."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags, check_scalar, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

_DISTANCES_PER_BLOCK = 2**18
# Squared distance to a target at the start, in margins. Larger starts with fewer
# impostors, which is quicker; the optimum does not depend on it.
_START_DISTANCE = 4.0


class LargeMarginLoss:
    """LMNN's loss as a function of the mapped samples, whatever maps them.

    The target neighbours are fixed here, by Euclidean distance. Every sample of
    another class is a possible impostor at every call.
    """

    def __init__(
        self, X: np.ndarray, y: np.ndarray, n_neighbors: int, push: float
    ) -> None:
        check_scalar(n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(
            push, "push", Real, min_val=0, max_val=1, include_boundaries="right"
        )
        check_classification_targets(y)
        _, self.labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) < 2 or counts.max() < 2:
            raise ValueError(
                "LMNN needs two classes, and two samples in one of them; y has "
                f"{len(counts)} class(es) and {len(y)} sample(s)."
            )
        self.push = push
        # A sample of a small class fills its spare places with itself.
        own = np.arange(len(X))[:, None]
        self.targets = np.repeat(own, n_neighbors, axis=1)
        for label in np.flatnonzero(counts > 1):
            members = np.flatnonzero(self.labels == label)
            k = min(n_neighbors, len(members) - 1)
            search = NearestNeighbors(n_neighbors=k, algorithm="brute")
            nearest = search.fit(X[members]).kneighbors(return_distance=False)
            self.targets[members, :k] = members[nearest]
        self.is_target = self.targets != own

    def _target_distances(self, Z: np.ndarray) -> np.ndarray:
        return np.column_stack([((Z - Z[j]) ** 2).sum(axis=1) for j in self.targets.T])

    def start_scale(self, X: np.ndarray) -> float:
        """Return the factor that takes the units out of centred samples."""
        spread = self._target_distances(X)[self.is_target].mean() or X.var(axis=0).sum()
        if spread == 0:
            raise ValueError("All samples are equal, so there is no metric to learn.")
        return float(np.sqrt(_START_DISTANCE / spread))

    def __call__(self, Z: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss per sample and its gradient with respect to ``Z``."""
        n = len(Z)
        norms = np.einsum("ij,ij->i", Z, Z)
        near = self._target_distances(Z)
        reach = np.where(self.is_target, near + 1, -np.inf)
        loss = (1 - self.push) * near.sum()
        gradient = np.zeros_like(Z)
        degree = np.zeros(n)
        for block in gen_batches(n, max(1, _DISTANCES_PER_BLOCK // n)):
            # Squared distances, less the anchor's own norm.
            far = (-2 * Z[block]) @ Z.T
            far += norms
            limit = reach[block] - norms[block, None]
            inside = far < limit.max(axis=1, keepdims=True)
            inside &= self.labels[block, None] != self.labels
            rows, impostors = np.divmod(np.flatnonzero(inside), n)
            slack = limit[rows] - far[rows, impostors, None]
            active = slack > 0
            loss += self.push * slack[active].sum()

            size = len(far)
            hits = np.column_stack([np.bincount(rows, a, size) for a in active.T])
            pulls = 1 - self.push + self.push * hits
            anchors = np.repeat(np.arange(size), pulls.shape[1])
            weights = sparse.csr_array(
                (
                    np.r_[pulls.ravel(), -self.push * active.sum(axis=1)],
                    (np.r_[anchors, rows], np.r_[self.targets[block].flat, impostors]),
                ),
                shape=far.shape,
            )
            gradient[block] -= weights @ Z
            gradient -= weights.T @ Z[block]
            degree[block] += weights.sum(axis=1)
            degree += weights.sum(axis=0)
        return loss / n, (gradient + degree[:, None] * Z) * (2 / n)


def descend(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    max_iter: int,
) -> optimize.OptimizeResult:
    """Minimise a loss of a flat vector by at most ``max_iter`` steps of L-BFGS."""
    check_scalar(max_iter, "max_iter", Integral, min_val=1)
    options = {"maxiter": max_iter, "ftol": 1e-6, "gtol": 0}
    return optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options=options
    )


class LMNN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Large margin nearest neighbour metric for feature vectors.

    Learns a linear map that pulls each sample's nearest classmates in, and pushes
    samples of other classes a unit margin beyond them. The result does not depend
    on the data's unit.

    Parameters
    ----------
    n_neighbors : int, default=3
        Classmates pulled toward each sample; fewer in a class that is too small.
    push : float in (0, 1], default=0.5
        Weight of the margin violations; the pull has weight ``1 - push``.
    max_iter : int, default=50
        Most L-BFGS steps, from the Euclidean metric. Stopping early is LMNN's only
        guard against overfitting, so reaching this limit raises no warning.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
        The linear map.
    n_iter_ : int
        Steps taken.
    """

    def __init__(
        self, *, n_neighbors: int = 3, push: float = 0.5, max_iter: int = 50
    ) -> None:
        self.n_neighbors = n_neighbors
        self.push = push
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the map from ``X`` (n_samples, n_features) and its labels ``y``."""
        samples, labels = validate_data(self, X, y, dtype=np.float64)
        samples = samples - samples.mean(axis=0)
        # Gradients lie in the samples' span, so the rest stays the identity.
        basis = np.linalg.svd(samples, full_matrices=False).Vh
        samples = samples @ basis.T
        loss = LargeMarginLoss(samples, labels, self.n_neighbors, self.push)
        scale = loss.start_scale(samples)
        samples *= scale
        identity = np.eye(len(basis))

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss(samples @ flat.reshape(identity.shape).T)
            return value, (gradient.T @ samples).ravel()

        result = descend(objective, identity.ravel(), self.max_iter)
        change = basis.T @ (result.x.reshape(identity.shape) - identity) @ basis
        self.components_ = scale * (np.eye(len(change)) + change)
        self.n_iter_ = result.nit
        self._n_features_out = len(change)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Map ``X`` (n_samples, n_features) to where the metric is Euclidean."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.components_.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
