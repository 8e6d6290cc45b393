"""BoostMetric: the one-sided ancestor of TDBML, for vectors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import TripletLearner, check_count, check_positive
from .bml import Boosting, bml, fall_back
from .loss import TripletLoss
from .side import Side
from .subproblem import Subproblem, eigen_factor
from .triplets import mine_triplets
from .units import scale_to_pairs, standardize


class BoostMetric(TripletLearner):
    """A Mahalanobis metric on vectors, boosted from rank-one atoms.

    The method of Shen et al. (2009), solved by the same routine as one side of
    :class:`bci2dml.TDBML`. So it penalises ‖M‖² where the original penalises
    M's trace. The data's units do not matter.

    Parameters
    ----------
    regularization : float
        λ, the weight of the penalty.
    max_iter : int
        The most atoms to add.
    n_neighbors : int
        Nearest samples of its own class that each sample is drawn to.
    n_impostors : int
        Nearest samples of other classes that each sample is pushed from.

    Attributes
    ----------
    L_ : ndarray, shape (n_components, n_features)
        The eigenvectors of M = LᵀL times their root eigenvalues, the largest
        first, in 1 / the units of ``X``.
    n_iter_ : int
        The boosting steps taken.
    """

    def __init__(
        self,
        *,
        regularization: float = 1e-4,
        max_iter: int = 500,
        n_neighbors: int = 3,
        n_impostors: int = 3,
    ) -> None:
        self.regularization = regularization
        self.max_iter = max_iter
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors

    def _fit(self, X: NDArray, labels: Any, triplets: NDArray | None) -> None:
        regularization = check_positive("regularization", self.regularization)
        boosting = Boosting(check_count("max_iter", self.max_iter))
        counts = (
            check_count("n_neighbors", self.n_neighbors),
            check_count("n_impostors", self.n_impostors),
        )
        X, scale = standardize(X)
        if triplets is None:
            triplets = mine_triplets(X, labels, *counts)
        loss = TripletLoss(triplets)
        scale *= scale_to_pairs(X, loss.pairs)
        # Every atom lies in the samples' span, which may be far smaller.
        basis, coordinates = np.linalg.qr(X.T)
        problem = Subproblem(
            loss, Side(coordinates.T[:, None], loss.pairs), regularization
        )
        factor, _ = bml(problem, np.empty((0, problem.side.size)), boosting)
        self.n_iter_ = min(len(factor) + 1, boosting.n_steps)
        if len(factor) == 0:
            factor = fall_back(problem, None, "the metric")
        self.L_ = eigen_factor(factor @ basis.T) / scale

    def _project(self, X: NDArray) -> NDArray:
        return X @ self.L_.T

    @property
    def _sample_shape(self) -> tuple[int, ...]:
        return self.L_.shape[1:]

    @property
    def _n_features_out(self) -> int:
        return len(self.L_)
