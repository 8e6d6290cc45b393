import numpy as np
import pytest
from numpy.testing import assert_allclose

from bci2dml._filter_learner.optimum import PowerLoss
from bci2dml._learner.class_means import against_class_means
from bci2dml._learner.closed_form import ClosedForm, above_floor
from bci2dml._learner.loss import TripletLoss
from bci2dml._learner.structure import read_structure
from bci2dml._learner.tdbml import tdbml


@pytest.mark.parametrize("base", ["identity", (np.diag([3.0, 1, 1, 1]), [1, 2, 1])])
@pytest.mark.parametrize("counts", [(20, 20), (30, 9, 14), (12, 15, 1)])
def test_the_limit_is_what_algorithm_1_reaches_at_a_high_temperature(counts, base):
    rng = np.random.default_rng(0)
    codes = np.repeat(range(len(counts)), counts)
    X = rng.normal(size=(len(codes) + 5, 4, 12))
    rows = np.arange(5, len(X))
    X[rows, :2, 4:8] += rng.normal(size=(len(counts), 2, 4))[codes]
    limit = ClosedForm(X, n_blocks=3, base=base, temperature=1e7)
    metric = limit.solve(rows, codes, 2, (5.0, 4.0))

    samples, triplets, loss = against_class_means(X[rows] / metric.scale_, codes)
    left, right = read_structure((4, 12), base, 3)
    passes = metric._passes((left, right), metric.rank_)
    L, R, objective = tdbml(samples, loss, *passes, np.empty((0, 3)), 1, 0)
    factor = left.factor(L)
    assert_allclose(metric.U_ * metric.scale_**2, factor.T @ factor, atol=1e-3)
    assert_allclose(metric.block_weights_, right.weights(R), rtol=1e-3)
    assert metric.block_weights_.argmax() == 1
    assert_allclose(metric.objective_, objective, rtol=1e-9)
    assert np.array_equal(metric.triplets_, triplets)
    gaps = samples[loss.pairs[:, 0]] - samples[loss.pairs[:, 1]]
    assert np.square(gaps).sum(axis=(1, 2)).mean() == pytest.approx(1e-7)

    floor, atoms = above_floor(metric.L_)
    assert_allclose(floor * np.eye(4) + atoms.T @ atoms, metric.U_, atol=1e-12)


def test_the_power_loss_is_the_sum_over_all_its_triplets():
    distances = np.random.default_rng(0).random(7)
    quiet = np.arange(7) < 3
    triplets = [(7, i, other) for i in range(3) for other in range(3, 7)]
    listed, product = TripletLoss(np.array(triplets)), PowerLoss(quiet, np.ones(7))
    assert product.value(distances) == pytest.approx(listed.value(distances))
    assert_allclose(product.gradient(distances), listed.gradient(distances))
