"""Class means, a base metric and blocks, held against their plain definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

from bci2dml import RTDBML, TDBML
from bci2dml._learner.side import Side, TabulatedSide


def mean_loss(X, y, U, V):
    def squared(gap):
        return np.trace(gap.T @ U @ gap @ V)

    margins = [
        squared(X[i] - X[y == other].mean(axis=0))
        - squared(X[i] - X[(y == y[i]) & (np.arange(len(y)) != i)].mean(axis=0))
        for i in range(len(y))
        for other in set(y) - {y[i]}
    ]
    return logsumexp(-np.array(margins))


def fit(X, y, **options):
    settings = {"reference": "class_means", "base": "identity", "regularization": 0.05}
    return TDBML(**settings | options).fit(X, y)


@pytest.mark.parametrize("n_blocks", [None, 6])
@pytest.mark.parametrize("reoptimize", [False, True])
def test_objective_is_eq_10_on_left_out_class_means(make_classes, n_blocks, reoptimize):
    X, y = make_classes(n=20, shape=(3, 24))
    model = fit(X, y, n_blocks=n_blocks, reoptimize=reoptimize, max_iter=4)
    U, V = model.scale_**2 * model.U_, model.V_
    added = V - np.eye(24) if n_blocks is None else model.block_weights_ - 1
    penalty = 0.05 / 2 * (np.sum((U - np.eye(3)) ** 2) + np.sum(added**2))
    expected = mean_loss(X, y, model.U_, V) + penalty
    assert model.objective_[-1] == pytest.approx(expected, rel=1e-6, abs=1e-5)
    assert (np.diff(model.objective_) <= 0).all()
    assert expected < mean_loss(X, y, np.eye(3) / model.scale_**2, np.eye(24))


def test_temperature_divides_the_margins(make_classes):
    X, y = make_classes()
    hard, soft = (fit(X, y, regularization=1e9, temperature=t) for t in (1, 50))
    assert_allclose(soft.U_, hard.U_ / 50, atol=1e-9)
    assert soft.objective_[-1] == pytest.approx(mean_loss(X, y, soft.U_, soft.V_))


def test_block_weights_match_an_independent_solver(make_classes):
    X, y = make_classes(n=20, shape=(3, 8))
    model = fit(X, y, n_blocks=4, n_boost=200, reoptimize=True, max_iter=1)

    def objective(added):
        V = np.diag(np.repeat(1 + added, 2))
        return mean_loss(X, y, model.U_, V) + 0.05 / 2 * added @ added

    best = minimize(objective, np.ones(4), bounds=[(0, None)] * 4)
    assert objective(model.block_weights_ - 1) == pytest.approx(best.fun, abs=1e-4)


def test_blocks_find_the_planted_one_and_keep_v_kronecker():
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 4, 15))
    X[y == 1, 1, 6:9] += 1.5
    model = fit(X, y, n_blocks=5, regularization=0.01, max_iter=1)
    assert model.block_weights_[2] > 3 * np.delete(model.block_weights_, 2).max()
    assert abs(model.L_[0]).argmax() == 1
    assert_allclose(model.V_, np.kron(np.diag(model.block_weights_), np.eye(3)))
    assert_allclose(model.transform(X), (model.L_ @ X @ model.R_.T).reshape(120, -1))


def test_a_heavy_penalty_leaves_the_base(make_classes):
    X, y = make_classes()
    U, V = np.diag([1.0, 2, 3, 4, 5]), np.eye(4) + 0.5
    model = fit(X, y, base=(7 * U, V), regularization=1e9)
    assert_allclose(model.scale_**2 * model.U_, U / 3, atol=1e-6)
    assert_allclose(model.V_, V / 1.5, atol=1e-6)


def test_rank_limits_what_is_added_to_the_base(make_classes):
    X, y = make_classes(shape=(8, 6), n_classes=4)
    model = RTDBML(rank=2, base="identity", max_iter=3).fit(X, y)
    added = np.linalg.eigvalsh(model.scale_**2 * model.U_) - 1
    assert added.min() > -1e-6
    assert (added > 1e-6).sum() == 2


def test_features_with_a_base_do_not_depend_on_units(make_classes):
    X, y = make_classes(shape=(8, 6))
    volts, microvolts = (fit(c * X, y, max_iter=1).transform(c * X) for c in (1e-6, 1))
    assert_allclose(volts, microvolts, atol=1e-4)


def test_a_class_of_one_is_only_pushed_from(make_classes):
    X, y = make_classes(n_classes=2)
    y[0] = 2
    triplets = fit(X, y).triplets_
    assert 0 not in triplets[:, 0]
    assert len(X) + 2 in triplets[:, 2]


def test_the_table_and_the_laplacian_agree():
    rng = np.random.default_rng(0)
    samples, atoms = rng.normal(size=(6, 9, 3)), rng.normal(size=(2, 3))
    pairs, weights = np.array([[0, 1], [0, 5], [2, 4]]), rng.normal(size=3)
    table, laplacian = TabulatedSide.from_samples(samples, pairs), Side(samples, pairs)
    assert_allclose(table.distances(atoms), laplacian.distances(atoms))
    assert_allclose(table.scatter(weights), laplacian.scatter(weights))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "means"}, "reference must be"),
        ({"temperature": 0}, "temperature must be"),
        ({"n_remine": 1}, "n_remine"),
        ({"base": "eye"}, "base must be"),
        ({"base": (np.eye(4), np.eye(4))}, "U must be .* 5 × 5"),
        ({"base": (np.eye(5), -np.eye(4))}, "V must be symmetric positive definite"),
        ({"n_blocks": 3}, "does not divide the 4 columns"),
    ],
)
def test_bad_options_are_named(make_classes, options, message):
    with pytest.raises(ValueError, match=message):
        fit(*make_classes(), **options)
