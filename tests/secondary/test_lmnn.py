import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from bci2dml._learner import lmnn
from bci2dml._learner.lmnn import LMNN, LargeMarginLoss


def noisy_vectors(n, d=6, seed=0):
    """The class is in the first feature, which is the quietest."""
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, d)) * np.r_[0.1, np.full(d - 1, 3)]
    X[:, 0] += y
    return X, y


@parametrize_with_checks([LMNN(max_iter=3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("block", [2**18, 40])
def test_loss_and_gradient_match_the_sum_over_triplets(block, monkeypatch):
    monkeypatch.setattr(lmnn, "_DISTANCES_PER_BLOCK", block)
    X = np.random.default_rng(0).normal(size=(13, 3))
    y = np.array([0] * 5 + [1] * 5 + [2, 2, 3])
    start = ((X[:, None] - X) ** 2).sum(axis=2)

    def literal(flat):
        Z = flat.reshape(X.shape)
        d = ((Z[:, None] - Z) ** 2).sum(axis=2)
        total = 0
        for i in range(len(y)):
            for j in [j for j in np.argsort(start[i])[1:] if y[j] == y[i]][:3]:
                hinge = np.maximum(1 + d[i, j] - d[i, y != y[i]], 0).sum()
                total += 0.7 * d[i, j] + 0.3 * hinge
        return total / len(y)

    Z = X * [1, 0.5, 2]
    value, gradient = LargeMarginLoss(X, y, 3, 0.3)(Z)
    assert value == pytest.approx(literal(Z))
    assert gradient.ravel() == pytest.approx(
        approx_fprime(Z.ravel(), literal), abs=1e-4
    )


def test_finds_the_quiet_feature():
    (X, y), (X_new, y_new) = noisy_vectors(80), noisy_vectors(200, seed=1)
    metric, knn = LMNN().fit(X, y), KNeighborsClassifier(1)
    assert knn.fit(X, y).score(X_new, y_new) < 0.8
    assert knn.fit(metric.transform(X), y).score(metric.transform(X_new), y_new) > 0.97


@pytest.mark.parametrize("d", [6, 50])
@pytest.mark.parametrize("unit", [1e-12, 1e6])
def test_units_do_not_matter(unit, d):
    X, y = noisy_vectors(30, d)
    expected = LMNN().fit_transform(X, y)
    assert LMNN().fit_transform(X * unit, y) == pytest.approx(expected, abs=1e-6)


def test_unlearnable_data_is_refused():
    X, y = noisy_vectors(10)
    with pytest.raises(ValueError, match="two classes"):
        LMNN().fit(X, np.zeros(10))
    with pytest.raises(ValueError, match="All samples are equal"):
        LMNN().fit(np.ones_like(X), y)
