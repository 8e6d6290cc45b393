from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.optimize import minimize

from bci2dml import RTDBML
from bci2dml.secondary import (
    GMML,
    estimate_rademacher,
    generalization_bound,
    rademacher_bounds,
)
from bci2dml.secondary._bounds import supremum


def simulate(n, seed=0):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, 4, 6))
    X[:, 0, 0] += 4 * y
    return X, y


@pytest.fixture(scope="module")
def fitted():
    X, y = simulate(41)
    return RTDBML(rank=2).fit(X, y), X, y


def test_theorem_2_matches_its_formulas(fitted):
    metric, X, _ = fitted
    gaps = [a - b for a, b in combinations(X, 2)]
    eta, mu = (max(np.linalg.norm(g, kind) for g in gaps) for kind in ("fro", 2))
    norms = np.linalg.norm(metric.U_) * np.linalg.norm(metric.V_)
    bounds = rademacher_bounds(metric, X)
    assert (bounds.eta, bounds.mu) == pytest.approx((eta, mu))
    assert (bounds.frobenius, bounds.spectral, bounds.vectorized) == pytest.approx(
        (
            norms * eta**2 / np.sqrt(20),
            norms * mu**2 * np.sqrt(2 * np.log(16 + 36) / 20),
            norms * eta**2 * np.sqrt(2 * np.log(16 * 36 + 1) / 20),
        )
    )


def test_theorem_1_matches_its_formula(fitted):
    metric, X, y = fitted
    i, j = np.array(list(permutations(range(len(y)), 2))).T
    squared = metric.pair_distance(X[i], X[j]) ** 2
    ramp = np.minimum(squared / squared.mean(), 1)
    bounds = rademacher_bounds(metric, X)
    expected = (
        np.where(y[i] == y[j], ramp, 1 - ramp).mean()
        + 2 / squared.mean() * min(bounds.frobenius, bounds.spectral)
        + 2 * np.sqrt(np.log(10) / 82)
    )
    assert generalization_bound(metric, X, y, delta=0.1).total == pytest.approx(
        expected
    )


def test_estimate_is_under_the_bounds_and_falls_as_one_over_root_n(fitted):
    metric, X, _ = fitted
    few = estimate_rademacher(metric, X, n_draws=40).mean()
    bounds = rademacher_bounds(metric, X)
    assert 0 < few < min(bounds.frobenius, bounds.spectral)
    many = estimate_rademacher(metric, simulate(640)[0], n_draws=40).mean()
    assert few / many == pytest.approx(4, rel=0.35)


def test_supremum_agrees_with_a_general_optimiser():
    random = np.random.default_rng(0)
    gaps, signs = random.normal(size=(9, 2, 3)), random.choice([-1.0, 1.0], 9)

    def negative_sum(flat):
        L, R = flat[:4].reshape(2, 2), flat[4:].reshape(3, 3)
        total = signs @ ((L @ gaps @ R.T) ** 2).sum(axis=(1, 2))
        return -total / np.linalg.norm(L @ L.T) / np.linalg.norm(R @ R.T)

    best = min(minimize(negative_sum, x).fun for x in random.normal(size=(4, 13)))
    assert supremum(gaps, signs) == pytest.approx(-best, 1e-2)
    assert supremum(gaps, -np.ones(9)) == 0


def test_bad_input_is_refused(fitted):
    metric, X, y = fitted
    with pytest.raises(ValueError, match="was fitted on"):
        rademacher_bounds(metric, X[:, :3])
    with pytest.raises(ValueError, match="left and a right factor"):
        rademacher_bounds(GMML().fit(X[:, 0], y), X)
    with pytest.raises(ValueError, match="delta"):
        generalization_bound(metric, X, y, delta=1)
    with pytest.raises(ValueError, match="40 labels"):
        generalization_bound(metric, X, y[1:])
