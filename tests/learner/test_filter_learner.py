"""The filters' learner, against its equations as written."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator
from scipy.special import logsumexp

from bci2dml._filter_learner.atoms import find_atoms
from bci2dml._filter_learner.bands import Bands
from bci2dml._filter_learner.optimum import PowerLoss, find_optima


@pytest.mark.parametrize("as_gram", [np.asarray, aslinearoperator])
def test_newton_reaches_the_optimum_over_all_triplets(as_gram):
    rng = np.random.default_rng(0)
    F, D, quiet = rng.normal(size=(12, 5)), rng.normal(size=5), np.arange(12) < 5
    weights = rng.uniform(0.5, 2, 12)

    def objective(M):
        margins = (F[~quiet] @ M) - (F[quiet] @ M)[:, None]
        counts = np.outer(weights[quiet], weights[~quiet])
        return logsumexp(-margins, b=counts) + 0.3 / 2 * np.square(M - D).sum()

    loss = PowerLoss(np.array([quiet, rng.permutation(quiet)]), weights)
    duals, values = find_optima(loss, as_gram(F @ F.T), np.array([F @ D] * 2), 0.3)
    best = minimize(objective, D)
    assert_allclose(D + duals[0] @ F, best.x, atol=2e-3)
    assert values[0, [0, -1]] == pytest.approx([objective(D), best.fun], abs=1e-5)


@pytest.mark.parametrize("n_channels", [3, 20])  # fewer and more than a band's columns
def test_band_matrices_are_the_inverses_as_written(n_channels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, n_channels, 16)) * rng.uniform(1, 9, (6, 1, 1))
    profiles, nearness = np.eye(2).repeat(8, axis=1), np.full((n_channels,) * 2, 0.5)
    C = np.einsum("tif,bf,tjf->tbij", X, profiles, X)
    traces = np.einsum("tbii->tb", C)
    levels = np.sqrt(traces.prod(axis=1, keepdims=True))
    scales = 0.5 * n_channels / (traces / levels).mean(axis=0) / levels
    F = -np.linalg.inv(np.eye(n_channels) + C * scales[..., None, None])
    F = (F - F.mean(axis=0)) * nearness

    found = Bands(X, profiles, nearness).make_band_matrices(np.ones(4))
    assert_allclose(found.unpack(found.rows), F, atol=1e-5)
    assert_allclose(
        found.gram(np.arange(6)), np.einsum("sbij,tbij->st", F, F), atol=1e-4
    )


def test_planted_atoms_are_found_in_order():
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 2)))[0].T
    gains = np.array([[0.6, 0.8, 0], [0, 0, 1]])
    M = np.einsum("k,kb,ki,kj->bij", [3, 2], gains, directions, directions)
    # Two labellings of two classes. The second class has nothing of its own.
    atoms = find_atoms(np.array([[M, 0 * M], [2 * M, 0 * M]]), 4)
    for scale, u, v, heights in zip(
        [1, 2], atoms.u, atoms.v, atoms.heights, strict=True
    ):
        assert_allclose(abs(np.vecdot(u[:2], directions)), 1)
        assert_allclose(v[:2], gains, atol=1e-9)
        assert_allclose(heights[0, :2] - heights[1, :2], [3 * scale, 2 * scale])
