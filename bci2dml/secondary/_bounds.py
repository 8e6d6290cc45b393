"""The generalisation bounds of two-dimensional metric learning (Theorems 1 and 2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_array, check_random_state, column_or_1d, gen_batches
from sklearn.utils.validation import check_is_fitted

from .._learner.base import check_count, check_positive

_BLOCK = 256
_ASCENT_ROUNDS = 50


@dataclass(frozen=True, kw_only=True)
class RademacherBounds:
    """Upper bounds on the Rademacher complexity, in units of squared distance.

    With k = ⌊N/2⌋ for N samples of m × n:

    Attributes
    ----------
    frobenius : float
        Eq. 5: ``αβη² / √k``.
    spectral : float
        Eq. 6: ``αβμ² √(2 log(m² + n²) / k)``.
    vectorized : float
        Eq. 6 for flattened samples, ``αβη² √(2 log(m²n² + 1) / k)``. The paper
        writes μ here; a vector's spectral norm is its length, which is η.
    alpha, beta : float
        The Frobenius norms of U and V.
    eta, mu : float
        The largest Frobenius and spectral norms of a difference of two samples.
    """

    frobenius: float
    spectral: float
    vectorized: float
    alpha: float
    beta: float
    eta: float
    mu: float


@dataclass(frozen=True, kw_only=True)
class GeneralizationBound:
    """Theorem 1: the expected loss is at most `total`, the sum of three terms.

    Attributes
    ----------
    empirical_loss : float
        The mean loss over all pairs of the given samples.
    complexity : float
        2ρ times the smaller bound of Theorem 2.
    confidence : float
        ``2B √(log(1/δ) / 2N)``.
    """

    empirical_loss: float
    complexity: float
    confidence: float

    @property
    def total(self) -> float:
        """The bound. The loss is at most 1, so a higher value says nothing."""
        return self.empirical_loss + self.complexity + self.confidence


def rademacher_bounds(metric: Any, X: ArrayLike) -> RademacherBounds:
    """Evaluate Theorem 2 for all metrics with norms no larger than this one's.

    Parameters
    ----------
    metric : fitted TDBML, RTDBML or LMNN2D
    X : array-like of shape (n_samples, m, n)
        Its training samples. Their extremes stand in for the distribution's.

    Returns
    -------
    RademacherBounds
    """
    samples, alpha, beta = _check(metric, X)
    n_samples, m, n = samples.shape
    eta, mu = _diameters(samples)
    common = alpha * beta / np.sqrt(n_samples // 2)
    return RademacherBounds(
        frobenius=float(common * eta**2),
        spectral=float(common * mu**2 * np.sqrt(2 * np.log(m**2 + n**2))),
        vectorized=float(common * eta**2 * np.sqrt(2 * np.log(m**2 * n**2 + 1))),
        alpha=alpha,
        beta=beta,
        eta=eta,
        mu=mu,
    )


def generalization_bound(
    metric: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    delta: float = 0.05,
    margin: float | None = None,
) -> GeneralizationBound:
    """Evaluate Theorem 1 for a ramp loss on pairs.

    With ``r = min(squared distance / margin, 1)``, a pair of one class costs ``r``
    and any other pair ``1 − r``. So B = 1 and ρ = 1 / margin.

    Parameters
    ----------
    metric : fitted TDBML, RTDBML or LMNN2D
    X : array-like of shape (n_samples, m, n)
        Its training samples.
    y : array-like of shape (n_samples,)
        Their labels.
    delta : float in (0, 1), default=0.05
        The chance that the bound fails.
    margin : float or None
        The squared distance at which the ramp ends; None takes the mean over pairs.

    Returns
    -------
    GeneralizationBound
    """
    if check_positive("delta", delta) >= 1:
        raise ValueError(f"delta is a probability below 1, got {delta!r}.")
    bounds = rademacher_bounds(metric, X)
    Z, labels = metric.transform(X), column_or_1d(y)
    n = len(Z)
    if len(labels) != n:
        raise ValueError(f"X has {n} samples, but y has {len(labels)} labels.")
    Z = Z - Z.mean(axis=0)
    if margin is None:
        margin = 2 * Z.var(axis=0, ddof=1).sum()
    margin = check_positive("margin", margin)
    total = 0.0
    for block in gen_batches(n, _BLOCK):
        ramp = np.minimum(euclidean_distances(Z[block], Z, squared=True) / margin, 1)
        total += np.where(labels[block, None] == labels, ramp, 1 - ramp).sum()
    return GeneralizationBound(
        empirical_loss=float(total / (n * (n - 1))),
        complexity=2 * min(bounds.frobenius, bounds.spectral) / margin,
        confidence=float(2 * np.sqrt(np.log(1 / delta) / (2 * n))),
    )


def estimate_rademacher(
    metric: Any,
    X: ArrayLike,
    *,
    n_draws: int = 20,
    random_state: int | np.random.RandomState | None = 0,
) -> np.ndarray:
    """Draw the supremum in the empirical Rademacher complexity, by Monte Carlo.

    Each draw pairs the samples at random, gives each pair a random sign, and
    maximises over U and V in turn. That finds a local maximum, so it can only fall
    short of the supremum.

    Parameters
    ----------
    metric : fitted TDBML, RTDBML or LMNN2D
        Gives the norms α and β of the class of metrics.
    X : array-like of shape (n_samples, m, n)
    n_draws : int, default=20
    random_state : int, RandomState or None, default=0

    Returns
    -------
    ndarray of shape (n_draws,)
        Their mean estimates what `rademacher_bounds` bounds.
    """
    samples, alpha, beta = _check(metric, X)
    random = check_random_state(random_state)
    k = len(samples) // 2
    draws = np.empty(check_count("n_draws", n_draws))
    for i in range(len(draws)):
        order = random.permutation(len(samples))
        gaps = samples[order[:k]] - samples[order[k : 2 * k]]
        draws[i] = supremum(gaps, random.choice([-1.0, 1.0], k))
    return alpha * beta / k * draws


def supremum(gaps: np.ndarray, signs: np.ndarray) -> float:
    """Maximise Σ sign · ⟨ΔVΔᵀ, U⟩ over semi-definite U and V of norm at most 1."""
    signed = signs[:, None, None] * gaps
    n = gaps.shape[2]
    metric, value = np.eye(n) / np.sqrt(n), 0.0
    for _ in range(2 * _ASCENT_ROUNDS):
        # With one side fixed, the best other is the sum's positive part, scaled.
        total = np.tensordot(signed @ metric, gaps, axes=([0, 2], [0, 2]))
        eigenvalues, axes = np.linalg.eigh(total)
        weights = np.maximum(eigenvalues, 0)
        previous, value = value, float(np.linalg.norm(weights))
        if 0 < value <= previous * (1 + 1e-4):
            break
        # With no positive part, go on from the least negative direction.
        weights = weights / value if value else np.eye(len(weights))[-1]
        metric = (axes * weights) @ axes.T
        signed, gaps = signed.transpose(0, 2, 1), gaps.transpose(0, 2, 1)
    return value


def _check(metric: Any, X: ArrayLike) -> tuple[np.ndarray, float, float]:
    """Return the centred samples, with α and β."""
    check_is_fitted(metric)
    if not hasattr(metric, "R_"):
        raise ValueError(
            "The bounds need a metric with a left and a right factor, such as RTDBML "
            f"or a Decoder's metric_; got {type(metric).__name__}."
        )
    L, R = metric.L_, metric.R_
    samples = np.atleast_3d(
        check_array(X, dtype=np.float64, allow_nd=True, ensure_min_samples=2)
    )
    if samples.shape[1:] != (L.shape[1], R.shape[1]):
        raise ValueError(
            f"X holds samples of shape {samples.shape[1:]}, but the metric was fitted "
            f"on {(L.shape[1], R.shape[1])}."
        )
    alpha, beta = (float(np.linalg.norm(F @ F.T)) for F in (L, R))
    return samples - samples.mean(axis=0), alpha, beta


def _diameters(X: np.ndarray) -> tuple[float, float]:
    """Return η and μ exactly, with few of the N² / 2 singular value decompositions."""
    flat = X.reshape(len(X), -1)
    radii = np.linalg.norm(X, 2, axis=(1, 2))
    order = np.argsort(-radii)
    eta = mu = 0.0
    for block in gen_batches(len(X), _BLOCK):
        lengths = euclidean_distances(flat[order[block]], flat)
        eta = max(eta, lengths.max())
        for i, row in zip(order[block], lengths, strict=True):
            # Two ceilings on a spectral norm; only a pair above the best can beat it.
            ceilings = np.minimum(row, radii[i] + radii)
            for j in np.flatnonzero((ceilings > mu) & (radii <= radii[i])):
                if ceilings[j] > mu:
                    mu = max(mu, float(np.linalg.norm(X[i] - X[j], 2)))
    return float(eta), float(mu)
