import sys

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bci2dml._learner.lmnn import LargeMarginLoss
from bci2dml.secondary import LMNN2D, DeepNet
from bci2dml.secondary._lmnn2d import bilinear_loss


def quiet_corner(n, seed):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, 4, 5))
    X[:, 0, 0] = 0.1 * X[:, 0, 0] + y
    return X, y


@parametrize_with_checks([LMNN2D(max_iter=3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_bilinear_gradient_matches_finite_differences():
    X, y = quiet_corner(12, 0)
    loss = LargeMarginLoss(X.reshape(12, -1), y, 2, 0.5)

    def evaluate(flat):
        return bilinear_loss(loss, X, flat[:8].reshape(2, 4), flat[8:].reshape(3, 5))

    point = np.random.default_rng(1).normal(size=23) / 2
    _, in_left, in_right = evaluate(point)
    expected = approx_fprime(point, lambda flat: evaluate(flat)[0])
    assert np.r_[in_left.flat, in_right.flat] == pytest.approx(expected, abs=1e-3)


def test_2dlmnn_finds_the_quiet_corner_in_any_unit():
    (X, y), new = quiet_corner(80, 0), quiet_corner(200, 1)
    model = make_pipeline(LMNN2D(), KNeighborsClassifier(1)).fit(X, y)
    assert model.score(*new) > 0.95
    in_volts = LMNN2D().fit_transform(X * 1e-6, y)
    assert in_volts == pytest.approx(model[0].transform(X), abs=1e-5)


def stripes(n, seed):
    y = np.array(["across", "down"] * (n // 2))
    X = np.random.default_rng(seed).normal(size=(n, 16, 16))
    X[::2, 4:8] += 3
    X[1::2, :, 4:8] += 3
    return X, y


@pytest.mark.parametrize(("architecture", "n_steps"), [("lenet", 20), ("alexnet", 10)])
def test_deep_nets_learn_and_leave_the_global_seed_alone(architecture, n_steps):
    torch = pytest.importorskip("torch")
    before = torch.random.get_rng_state()
    net = DeepNet(architecture=architecture, n_steps=n_steps).fit(*stripes(8, 0))
    assert net.score(*stripes(20, 1)) > 0.9
    assert torch.equal(torch.random.get_rng_state(), before)


def test_missing_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"bci2dml\[deep\]"):
        DeepNet().fit(*stripes(8, 0))
