"""TDBML and rTDBML as scikit-learn transformers."""

import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from .._warnings import BCI2DMLWarning
from .base import BilinearLearner, TripletLearner, check_count, check_positive, per_side
from .bml import Boosting
from .class_means import against_class_means
from .loss import PairLoss, TripletLoss
from .rank import choose_rank
from .structure import DiagonalMetric, FullMetric, read_structure
from .tdbml import Pass, tdbml
from .triplets import mine_triplets
from .units import scale_to_pairs, standardize


class TDBML(TripletLearner, BilinearLearner):
    """Two-dimensional boosted metric learning.

    Learns the distance ‖L (A − B) Rᵀ‖ between matrices, under which a sample is
    nearer to its neighbours than to other classes. A 2-D ``X`` is read as a
    stack of one-column matrices. The data's units do not matter.

    Parameters
    ----------
    regularization : float or (float, float)
        λ, the weight of the penalty on ‖U‖² and on ‖V‖².
    max_iter : int
        T, the most rounds. A round is one pass over U and then one over V.
    n_boost : int
        K, the most rank-one atoms that a pass adds.
    step : float or None
        ε, a fixed weight for each new atom, halved where it would raise the
        objective. None finds the best weight by root finding.
    reoptimize : bool
        Whether to move all atoms together after each pass. Slower, but it
        reaches each side's optimum, which boosting alone stops short of.
    n_neighbors : int
        Nearest samples of its own class that each sample is drawn to.
    n_impostors : int
        Nearest samples of other classes that each sample is pushed from.
    n_remine : int
        Times to mine triplets again in the learned metric, and fit anew.
    reference : {"neighbors", "class_means"}
        What a sample is measured against. With "class_means" its triplets are the
        mean of its classmates against the mean of each other class, which suits
        few and noisy samples.
    base : None, "identity" or (ndarray, ndarray)
        A positive definite U and V to add the atoms to, each scaled to a mean
        eigenvalue of 1. The penalty and the rank then concern only the atoms, so
        the metric shrinks toward the base. None starts from nothing.
    n_blocks : int or None
        Treat the columns as this many equal blocks, and let V only weigh them: V
        is diag(``block_weights_``) ⊗ I. A base's V is then a weight for each block.
    temperature : float
        Squared distances, and so margins, are divided by this. Above 1 it spreads
        the loss over all triplets, where the paper's dwells on those met worst.
    tol : float
        Stop when a round lowers the objective by less than this share of it.
    random_state : int, RandomState or None
        Seeds the folds of ``RTDBML(rank="auto")``. Nothing else is random, so
        here it only lets the two estimators take the same arguments.

    Attributes
    ----------
    L_ : ndarray, shape (rank_u, n_rows)
        U's eigenvectors times their root eigenvalues, the largest first, in
        1 / the units of ``X``. Each row's largest entry is positive.
    R_ : ndarray, shape (rank_v, n_columns)
        The same for V; unitless. With ``n_blocks`` it is V's diagonal root.
    block_weights_ : ndarray, shape (n_blocks,) or None
        V's weight on each block.
    objective_ : ndarray, shape (n_iter_,)
        log Σ exp(−margin) + λ/2 (‖scale_² U‖² + ‖V‖²) over ``triplets_``, after
        each round of the last fit. It never rises. A base is not penalised.
    n_iter_ : int
        The rounds of the last fit.
    triplets_ : ndarray, shape (n_triplets, 3)
        The anchor, target and impostor of each triplet, as indices into ``X``.
        Class means are numbered after the samples.
    scale_ : float
        The root mean squared distance of the first triplets' distinct pairs, in
        the units of ``X``, times the root of ``temperature``.

    See Also
    --------
    RTDBML : The same with a limit on each side's rank.
    """

    def __init__(
        self,
        *,
        regularization: float | tuple[float, float] = 1e-4,
        max_iter: int = 100,
        n_boost: int = 10,
        step: float | None = None,
        reoptimize: bool = False,
        n_neighbors: int = 3,
        n_impostors: int = 3,
        n_remine: int = 0,
        reference: Literal["neighbors", "class_means"] = "neighbors",
        base: Literal["identity"] | tuple[ArrayLike, ArrayLike] | None = None,
        n_blocks: int | None = None,
        temperature: float = 1.0,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.regularization = regularization
        self.max_iter = max_iter
        self.n_boost = n_boost
        self.step = step
        self.reoptimize = reoptimize
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.n_remine = n_remine
        self.reference = reference
        self.base = base
        self.n_blocks = n_blocks
        self.temperature = temperature
        self.tol = tol
        self.random_state = random_state

    def _fit(self, X: NDArray, labels: Any, triplets: NDArray | None) -> None:
        max_iter = check_count("max_iter", self.max_iter)
        tol = check_positive("tol", self.tol, or_zero=True)
        temperature = check_positive("temperature", self.temperature)
        n_remine = check_count("n_remine", self.n_remine, minimum=0)
        counts = (
            check_count("n_neighbors", self.n_neighbors),
            check_count("n_impostors", self.n_impostors),
        )
        self._check_reference(triplets)
        X, scale = standardize(X)
        n_samples = len(X)
        left, right = read_structure(X.shape[1:], self.base, self.n_blocks)
        loss: PairLoss
        if self.reference == "class_means":
            X, chosen, loss = against_class_means(X, labels)
        else:
            chosen = mine_triplets(X, labels, *counts) if triplets is None else triplets
            loss = TripletLoss(chosen)
        scale *= scale_to_pairs(X, loss.pairs, 1 / temperature)
        ranks = self._fit_ranks(X[:n_samples], labels, triplets)
        passes = self._passes((left, right), ranks)
        start = np.empty((0, right.size))
        if self.base is not None and (self.n_blocks or 1) > 1:
            # A few weights are learned well without U, which is then found in the
            # blocks that matter.
            start, _ = passes[1].run(
                loss, left.apply(np.empty((0, left.size)), X), start
            )
        L, R, objective = tdbml(X, loss, *passes, start, max_iter, tol)
        for _ in range(n_remine):
            seen = right.apply(R, left.apply(L, X).transpose(0, 2, 1))
            fresh = mine_triplets(seen, labels, *counts)
            chosen = np.unique(np.vstack([chosen, fresh]), axis=0)
            L, R, objective = tdbml(
                X, TripletLoss(chosen), *passes, start, max_iter, tol
            )

        self.L_, self.R_ = left.factor(L) / scale, right.factor(R)
        self.block_weights_ = (
            right.weights(R) if isinstance(right, DiagonalMetric) else None
        )
        self.objective_, self.n_iter_ = objective, len(objective)
        self.triplets_, self.scale_ = chosen, scale

    @property
    def U_(self) -> NDArray:
        """The metric on the rows, LᵀL, of shape (n_rows, n_rows)."""
        return self.L_.T @ self.L_

    @property
    def V_(self) -> NDArray:
        """The metric on the columns, RᵀR, of shape (n_columns, n_columns)."""
        return self.R_.T @ self.R_

    def _check_reference(self, triplets: NDArray | None) -> None:
        if self.reference not in ("neighbors", "class_means"):
            raise ValueError(
                'reference must be "neighbors" or "class_means", got '
                f"{self.reference!r}."
            )
        means = self.reference == "class_means"
        if means and triplets is not None:
            raise ValueError('reference="class_means" needs labels, not triplets.')
        if self.n_remine and (means or triplets is not None):
            raise ValueError(
                "n_remine mines neighbours from labels; set it to 0 with triplets or "
                "class means."
            )

    def _fit_ranks(
        self, X: NDArray, y: Any, triplets: NDArray | None
    ) -> tuple[int | None, int | None]:
        return None, None

    def _passes(
        self,
        structures: tuple[FullMetric, FullMetric],
        ranks: tuple[int | None, int | None],
    ) -> tuple[Pass, Pass]:
        n_boost = check_count("n_boost", self.n_boost)
        step = None if self.step is None else check_positive("step", self.step)
        if not isinstance(self.reoptimize, bool | np.bool_):
            raise ValueError(
                f"reoptimize must be True or False, got {self.reoptimize!r}."
            )
        weights = per_side("regularization", self.regularization)
        left, right = (
            Pass(
                name,
                structure,
                check_positive("regularization", weight),
                Boosting(n_boost, step, rank),
                self.reoptimize,
            )
            for name, structure, weight, rank in zip(
                "UV", structures, weights, ranks, strict=True
            )
        )
        return left, right

    def _project(self, X: NDArray) -> NDArray:
        if self.block_weights_ is None:
            return super()._project(X)
        rows = self.L_.astype(X.dtype, copy=False) @ X
        rows *= self.R_.diagonal().astype(X.dtype)
        return rows.reshape(len(X), -1)


class RTDBML(TDBML):
    """Low-rank TDBML: each side keeps only its most useful atoms.

    Once a side is full, a new atom replaces the one that is missed least, and
    the pass ends when that is the new atom itself. So it stops much sooner than
    :class:`TDBML`, whose other parameters and attributes it shares.

    Parameters
    ----------
    rank : int, (int, int) or "auto"
        The highest rank of U and of V, clipped to each side's size. "auto"
        chooses from 2, 4, 8, 16 and 32 by three-fold cross-validation on the
        training data, which takes up to 15 more fits.

    Attributes
    ----------
    rank_ : (int, int)
        The limits that were used. Without ``base`` and ``n_blocks``, ``L_`` and
        ``R_`` have at most this many rows.

    References
    ----------
    Wu et al. (2023). On the Benefits of Two Dimensional Metric Learning, Algorithms 1
    to 3.

    Examples
    --------
    >>> import numpy as np
    >>> from bci2dml import RTDBML
    >>> X, y = np.random.default_rng(0).normal(size=(40, 6, 8)), np.arange(40) % 2
    >>> X[y == 1, 0, 0] += 3
    >>> metric = RTDBML(rank=2).fit(X, y)
    >>> metric.U_.shape, metric.V_.shape
    ((6, 6), (8, 8))
    """

    def __init__(
        self,
        *,
        rank: int | tuple[int, int] | Literal["auto"] = "auto",
        regularization: float | tuple[float, float] = 1e-4,
        max_iter: int = 100,
        n_boost: int = 10,
        step: float | None = None,
        reoptimize: bool = False,
        n_neighbors: int = 3,
        n_impostors: int = 3,
        n_remine: int = 0,
        reference: Literal["neighbors", "class_means"] = "neighbors",
        base: Literal["identity"] | tuple[ArrayLike, ArrayLike] | None = None,
        n_blocks: int | None = None,
        temperature: float = 1.0,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            regularization=regularization,
            max_iter=max_iter,
            n_boost=n_boost,
            step=step,
            reoptimize=reoptimize,
            n_neighbors=n_neighbors,
            n_impostors=n_impostors,
            n_remine=n_remine,
            reference=reference,
            base=base,
            n_blocks=n_blocks,
            temperature=temperature,
            tol=tol,
            random_state=random_state,
        )
        self.rank = rank

    def _fit_ranks(
        self, X: NDArray, y: Any, triplets: NDArray | None
    ) -> tuple[int, int]:
        def embed(rank: int, train: NDArray, kept: NDArray | None) -> NDArray:
            model = clone(self).set_params(rank=rank)
            with warnings.catch_warnings():
                # Only the final fit's fallback concerns the user.
                warnings.simplefilter("ignore", BCI2DMLWarning)
                model.fit(X[train], None if y is None else y[train], triplets=kept)
            return model._project(X)

        rank: Any = self.rank
        if isinstance(rank, str) and rank == "auto":
            rank = choose_rank(embed, X.shape, y, triplets, self.random_state)
        rows, columns = (
            min(check_count('rank, unless "auto",', limit), size)
            for limit, size in zip(per_side("rank", rank), X.shape[1:], strict=True)
        )
        self.rank_ = rows, columns
        return self.rank_
