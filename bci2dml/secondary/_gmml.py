"""Geometric mean metric learning, at full and at low rank."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import Tags, check_array, check_consistent_length, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._grassmann import COSTS, best_subspace
from ._scatter import (
    Scatter,
    geodesic,
    regularise,
    rows_from_differences,
    rows_from_labels,
)

_T_GRID = (1e-4, 0.01, 0.1, 0.5, 0.9)
_N_FOLDS = 5
N_NEIGHBORS = 5

Rows = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Score = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], float]


class GMML(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Geometric mean metric learning (Zadeh, Hosseini and Sra, 2016).

    The metric is ``A = S⁻¹ #_t D``, the point at ``t`` on the geodesic from ``S⁻¹``
    to ``D``, where S and D are the mean scatters of similar and dissimilar pairs.

    Parameters
    ----------
    t : float in [0, 1] or "auto", default="auto"
        0 only whitens similar pairs; 1 only stretches dissimilar ones. "auto" takes
        the best of 0.0001, 0.01, 0.1, 0.5 and 0.9 by five-fold cross-validation: on
        5-NN accuracy in `fit`, and on the ROC-AUC of distances in `fit_pairs`.
    shrinkage : float in [0, 1] or "auto", default="auto"
        How far S moves toward a multiple of the identity; "auto" is the oracle
        approximating shrinkage (OAS) estimate.
    standardize : bool, default=True
        Divide each feature by its spread first, so that its unit does not matter.
    random_state : int, RandomState or None, default=0
        Seeds the folds.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
        The linear map: ``A = components_.T @ components_``, in the input's units.
    t_ : float
        The ``t`` in use.
    """

    def __init__(
        self,
        *,
        t: float | Literal["auto"] = "auto",
        shrinkage: float | Literal["auto"] = "auto",
        standardize: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.t = t
        self.shrinkage = shrinkage
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from all pairs of samples, which are similar if their labels agree.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        """
        samples, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        return self._fit(samples, labels, rows_from_labels, _neighbour_accuracy)

    def fit_pairs(self, pairs: ArrayLike, similar: ArrayLike) -> Self:
        """Learn from given pairs.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features)
        similar : array-like of shape (n_pairs,)
            True or 1 for a similar pair; False, 0 or -1 for a dissimilar one.
        """
        shape, marks = np.shape(pairs), np.asarray(similar)
        if len(shape) != 3 or shape[1] != 2:
            raise ValueError(
                f"pairs must have shape (n_pairs, 2, n_features), not {shape}."
            )
        if marks.ndim != 1 or set(marks.tolist()) not in ({0, 1}, {-1, 1}):
            raise ValueError(
                "similar must hold one mark a pair, and both kinds: True or 1 for "
                "similar pairs, and False, 0 or -1 for dissimilar ones."
            )
        check_consistent_length(pairs, marks)
        ends = check_array(pairs, dtype=np.float64, allow_nd=True, input_name="pairs")
        differences = validate_data(self, ends[:, 0] - ends[:, 1])
        return self._fit(differences, marks == 1, rows_from_differences, _pair_auc)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Map ``X`` (n_samples, n_features) to where the metric is Euclidean."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.components_.T

    def _fit(self, X: np.ndarray, y: np.ndarray, rows: Rows, score: Score) -> Self:
        for name in ("t", "shrinkage"):
            value = getattr(self, name)
            if value != "auto" and not (
                isinstance(value, Real) and 0 <= float(value) <= 1
            ):
                raise ValueError(f"{name} must be 'auto' or in [0, 1], not {value!r}.")
        self.t_ = self._choose_t(X, y, rows, score) if self.t == "auto" else self.t
        eigenvalues, axes = self._geodesic(*rows(X, y), rough=False)
        self.components_ = (axes * eigenvalues ** (self.t_ / 2)).T
        self._n_features_out = len(self.components_)
        return self

    def _choose_t(
        self, X: np.ndarray, y: np.ndarray, rows: Rows, score: Score
    ) -> float:
        _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        # Classes too small to be in every fold always train.
        is_large = counts >= _N_FOLDS
        if is_large.sum() < 2:
            return 0.5
        (splittable,) = np.nonzero(is_large[labels])
        folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=self.random_state)
        scores = np.zeros(len(_T_GRID))
        for _, held in folds.split(splittable, labels[splittable]):
            test = np.isin(np.arange(len(y)), splittable[held])
            # The subspace and the geodesic do not depend on t: one solve a fold.
            eigenvalues, axes = self._geodesic(*rows(X[~test], y[~test]), rough=True)
            mapped = X @ axes
            for i, t in enumerate(_T_GRID):
                Z = mapped * eigenvalues ** (t / 2)
                scores[i] += score(Z[~test], labels[~test], Z[test], labels[test])
        return _T_GRID[scores.argmax()]

    def _geodesic(
        self, similar: np.ndarray, dissimilar: np.ndarray, *, rough: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        spread = np.ones(similar.shape[1])
        if self.standardize:
            spread = np.hypot(
                *(np.linalg.norm(r, axis=0) for r in (similar, dissimilar))
            )
            # A feature that never varied says nothing, in any unit: it is dropped.
            spread[spread == 0] = np.inf
        S, D = regularise(similar / spread, dissimilar / spread, self.shrinkage)
        basis = self._subspace(S, D, rough)
        eigenvalues, axes = geodesic(S.within(basis), D.within(basis))
        return eigenvalues, basis @ axes / spread[:, None]

    def _subspace(self, S: Scatter, D: Scatter, rough: bool) -> np.ndarray:
        return np.eye(S.rows.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class LRGMML(GMML):
    """Low-rank GMML (Bhutani, Jawanpuria, Kasai and Mishra, 2018).

    The metric is ``A = U B Uᵀ``. The subspace U is found by conjugate gradients on
    the Grassmann manifold, and B is `GMML` within it. No matrix of ``n_features`` ×
    ``n_features`` is formed.

    Parameters
    ----------
    rank : int, default=10
        Dimension of the subspace; lower if the data have fewer dimensions.
    cost : {"separation", "trace", "riemannian"}, default="separation"
        What the subspace minimises. "separation" is ``log det UᵀSU − log det UᵀDU``.
        "trace" is the paper's Eq. 2 and "riemannian" its Eq. 3; neither rewards a
        subspace for keeping the classes apart.
    t, shrinkage, standardize, random_state
        As in `GMML`. ``shrinkage=0, standardize=False`` gives the paper's formulas.
    max_iter : int, default=500
        Most conjugate-gradient steps. The folds that choose ``t`` get a tenth.

    Attributes
    ----------
    components_ : ndarray of shape (rank, n_features)
        The linear map: ``A = components_.T @ components_``, in the input's units.
    t_ : float
        The ``t`` in use.
    n_iter_ : int
        Conjugate-gradient steps taken.
    """

    def __init__(
        self,
        *,
        rank: int = 10,
        cost: Literal["separation", "trace", "riemannian"] = "separation",
        t: float | Literal["auto"] = "auto",
        shrinkage: float | Literal["auto"] = "auto",
        standardize: bool = True,
        max_iter: int = 500,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            t=t, shrinkage=shrinkage, standardize=standardize, random_state=random_state
        )
        self.rank = rank
        self.cost = cost
        self.max_iter = max_iter

    def _subspace(self, S: Scatter, D: Scatter, rough: bool) -> np.ndarray:
        check_scalar(self.rank, "rank", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        if self.cost not in COSTS:
            raise ValueError(f"cost must be one of {list(COSTS)}, not {self.cost!r}.")
        steps = 1 + self.max_iter // 10 if rough else self.max_iter
        basis, self.n_iter_ = best_subspace(S, D, self.rank, COSTS[self.cost], steps)
        return basis


def _neighbour_accuracy(
    Z: np.ndarray, y: np.ndarray, Z_test: np.ndarray, y_test: np.ndarray
) -> float:
    return KNeighborsClassifier(N_NEIGHBORS).fit(Z, y).score(Z_test, y_test)


def _pair_auc(
    Z: np.ndarray, y: np.ndarray, Z_test: np.ndarray, y_test: np.ndarray
) -> float:
    return roc_auc_score(y_test, -np.linalg.norm(Z_test, axis=1))
