"""LR-GMML's outer problem: the subspace, by conjugate gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ._scatter import Scatter, geodesic

# A cost takes UᵀSU and UᵀDU, and returns its value and its gradient in each.
Terms = tuple[float, np.ndarray, np.ndarray]
Cost = Callable[[np.ndarray, np.ndarray], Terms]


def _separation(S: np.ndarray, D: np.ndarray) -> Terms:
    value = np.linalg.slogdet(S).logabsdet - np.linalg.slogdet(D).logabsdet
    return value, np.linalg.inv(S), -np.linalg.inv(D)


def _trace(S: np.ndarray, D: np.ndarray) -> Terms:
    """Eq. 2 with B at its optimum: 2 Σ √e over the eigenvalues of SD."""
    e, V = geodesic(S, D)
    return 2 * np.sqrt(e).sum(), *_chain_rule(e**-0.5, e, V, S)


def _riemannian(S: np.ndarray, D: np.ndarray) -> Terms:
    """Eq. 3 with B at its optimum: Σ log² e, less the constant factor t(1 − t)."""
    e, V = geodesic(S, D)
    return (np.log(e) ** 2).sum(), *_chain_rule(2 * np.log(e) / e, e, V, S)


def _chain_rule(
    slopes: np.ndarray, e: np.ndarray, V: np.ndarray, S: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    W = S @ V
    return (V * slopes * e) @ V.T, (W * slopes) @ W.T


COSTS: dict[str, Cost] = {
    "separation": _separation,
    "trace": _trace,
    "riemannian": _riemannian,
}


def import_pymanopt() -> Any:
    """Return pymanopt, or say how to get it."""
    try:
        import pymanopt
    except ImportError as error:
        raise ImportError(
            'LR-GMML needs pymanopt: pip install "bci2dml[secondary]"'
        ) from error
    return pymanopt


def subspace_problem(S: Scatter, D: Scatter, rank: int, cost: Cost) -> Any:
    """Pose ``cost`` on the Grassmann manifold of subspaces of dimension ``rank``."""
    pymanopt = import_pymanopt()
    manifold = pymanopt.manifolds.Grassmann(S.rows.shape[1], rank)

    @pymanopt.function.numpy(manifold)
    def value(U: np.ndarray) -> float:
        return cost(S.within(U), D.within(U))[0]

    @pymanopt.function.numpy(manifold)
    def gradient(U: np.ndarray) -> np.ndarray:
        SU, DU = S @ U, D @ U
        _, in_s, in_d = cost(U.T @ SU, U.T @ DU)
        return 2 * (SU @ in_s + DU @ in_d)

    def precondition(U: np.ndarray, direction: np.ndarray) -> np.ndarray:
        # The curvature along each column of U falls with its scatter; even it out.
        return direction @ S.within(U)

    return pymanopt.Problem(
        manifold,
        value,
        euclidean_gradient=gradient,
        preconditioner=precondition if cost is _separation else None,
    )


def best_subspace(
    S: Scatter, D: Scatter, rank: int, cost: Cost, max_iter: int
) -> tuple[np.ndarray, int]:
    """Return an orthonormal basis of at most ``rank`` columns, and the steps taken."""
    if S.rows.shape[1] <= len(S.rows) + len(D.rows):
        return _descend(S, D, rank, cost, max_iter)
    # Wide data: search the pairs' span alone, since all else maps them to 0.
    rows = np.vstack([S.rows, D.rows])
    squares, axes = np.linalg.eigh(rows @ rows.T)
    kept = squares > 1e-10 * squares[-1]
    axes, lengths = axes[:, kept], np.sqrt(squares[kept])
    near, far = np.split(axes * lengths, [len(S.rows)])
    basis, n_iter = _descend(
        Scatter(near, S.ridge), Scatter(far, D.ridge), rank, cost, max_iter
    )
    return rows.T @ (axes / lengths @ basis), n_iter


def _descend(
    S: Scatter, D: Scatter, rank: int, cost: Cost, max_iter: int
) -> tuple[np.ndarray, int]:
    d = S.rows.shape[1]
    if rank >= d:
        return np.eye(d), 1
    # The main axes of the pairs: a start that needs no luck.
    start = randomized_svd(np.vstack([S.rows, D.rows]), rank, random_state=0)[2].T
    optimizer = import_pymanopt().optimizers.ConjugateGradient(
        beta_rule="PolakRibiere",
        max_iterations=max_iter,
        max_time=np.inf,
        min_gradient_norm=1e-5,
        verbosity=0,
    )
    problem = subspace_problem(S, D, start.shape[1], cost)
    result = optimizer.run(problem, initial_point=start)
    return result.point, result.iterations
