import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import eigh, fractional_matrix_power, logm, subspace_angles
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bci2dml.secondary import GMML, LRGMML
from bci2dml.secondary._grassmann import COSTS, subspace_problem
from bci2dml.secondary._scatter import regularise, rows_from_labels

AS_WRITTEN = {"shrinkage": 0, "standardize": False}
IRIS = tuple(part[20:125:2] for part in load_iris(return_X_y=True))  # unequal classes


def all_pairs(X, y):
    indices = np.array(list(combinations(range(len(y)), 2)))
    return X[indices], y[indices[:, 0]] == y[indices[:, 1]]


def scatters(X, y):
    pairs, similar = all_pairs(X, y)
    gaps = pairs[:, 0] - pairs[:, 1]
    return [g.T @ g / len(g) for g in (gaps[similar], gaps[~similar])]


def matrix(metric):
    return metric.components_.T @ metric.components_


def weighted_mean(A, B, t):
    root, inverse = fractional_matrix_power(A, 0.5), fractional_matrix_power(A, -0.5)
    return root @ fractional_matrix_power(inverse @ B @ inverse, t) @ root


@parametrize_with_checks([GMML(t=0.5), LRGMML(rank=2, t=0.5, max_iter=10)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("t", [0, 0.2, 0.5, 1])
def test_metric_is_the_weighted_geometric_mean(t):
    S, D = scatters(*IRIS)
    expected = weighted_mean(np.linalg.inv(S), D, t)
    assert matrix(GMML(t=t, **AS_WRITTEN).fit(*IRIS)) == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("metric", [GMML(), LRGMML(rank=2)])
@pytest.mark.parametrize("no", [False, 0, -1])
def test_labels_stand_for_all_their_pairs(metric, no):
    metric.set_params(t=0.3, shrinkage=0.1)
    pairs, similar = all_pairs(*IRIS)
    expected = matrix(metric.fit(*IRIS))
    metric.fit_pairs(pairs, np.where(similar, True, no))
    assert matrix(metric) == pytest.approx(expected, abs=1e-3)


def test_full_rank_is_gmml():
    assert matrix(LRGMML(rank=9).fit(*IRIS)) == pytest.approx(matrix(GMML().fit(*IRIS)))


@pytest.mark.parametrize("cost", COSTS)
def test_gradient_matches_finite_differences(cost):
    S, D = regularise(*rows_from_labels(*IRIS), 0.1)
    problem = subspace_problem(S, D, 2, COSTS[cost])
    random = np.random.default_rng(0)
    U = np.linalg.qr(random.normal(size=(4, 2))).Q
    for step in random.normal(size=(5, 4, 2)) * 1e-6:
        change = (problem.cost(U + step) - problem.cost(U - step)) / 2
        assert np.vdot(problem.euclidean_gradient(U), step) == pytest.approx(
            change, 1e-5
        )


def test_the_papers_costs_are_its_equations():
    S, D = scatters(*IRIS)
    inverse = np.linalg.inv(S)
    B = weighted_mean(inverse, D, 0.5)
    equation_2 = np.trace(B @ S) + np.trace(np.linalg.solve(B, D))
    assert COSTS["trace"](S, D)[0] == pytest.approx(equation_2)

    t = 0.3
    root = fractional_matrix_power(weighted_mean(inverse, D, t), -0.5)
    near, far = ((logm(root @ M @ root) ** 2).sum() for M in (inverse, D))
    equation_3 = (1 - t) * near + t * far
    assert t * (1 - t) * COSTS["riemannian"](S, D)[0] == pytest.approx(equation_3)


@pytest.mark.parametrize("d", [8, 90])
def test_separation_reaches_the_top_generalised_eigenvectors(d):
    random = np.random.default_rng(0)
    y = np.arange(30) % 3
    X = random.normal(size=(30, d)) + random.normal(size=(3, d))[y]
    S, D = scatters(X, y)
    best = eigh(D, 0.8 * S + 0.2 * np.trace(S) / d * np.eye(d))[1][:, -2:]
    metric = LRGMML(rank=2, t=0.5, shrinkage=0.2, standardize=False).fit(X, y)
    assert subspace_angles(metric.components_.T, best).max() < 1e-3


def test_separation_beats_the_papers_costs():
    X, y = load_wine(return_X_y=True)
    accuracy = {}
    for cost in COSTS:
        metric = LRGMML(rank=2, t=0.1, cost=cost, max_iter=60)
        model = make_pipeline(metric, KNeighborsClassifier())
        accuracy[cost] = cross_val_score(model, X, y, cv=2).mean()
    assert accuracy.pop("separation") > max(0.93, *accuracy.values())


@pytest.mark.parametrize("metric", [GMML(), LRGMML(rank=2)])
def test_units_and_constant_features_do_not_matter(metric):
    X, y = load_wine(return_X_y=True)
    X = np.c_[X, np.full(len(y), 0.1)]
    expected = pdist(metric.fit_transform(X, y))
    units = np.geomspace(1e-9, 1e9, X.shape[1])
    assert pdist(metric.fit_transform(X * units, y)) == pytest.approx(expected, 1e-3)
    assert not metric.components_[:, -1].any()


def test_cross_validation_whitens_away_loud_shared_noise():
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = random.normal(size=(60, 2)) + 30 * random.normal(size=(60, 1))
    X[:, 0] += 4 * y
    assert GMML(shrinkage=0).fit(X, y).t_ <= 0.1
    assert GMML(shrinkage=0).fit_pairs(*all_pairs(X, y)).t_ <= 0.1


def test_classes_too_small_for_folds_get_the_plain_mean():
    X, _ = IRIS
    assert GMML().fit(X[:6], [0, 0, 0, 1, 1, 2]).t_ == 0.5


def test_low_rank_forms_no_square_matrix():
    d, y = 20_000, np.arange(20) % 2
    X = np.random.default_rng(0).normal(size=(20, d)) + y[:, None]
    tracemalloc.start()
    metric = LRGMML(rank=3, t=0.5).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert metric.components_.shape == (3, d)
    assert peak < 15 * X.nbytes


@pytest.mark.parametrize(
    "settings",
    [{"t": 2}, {"t": "cv"}, {"shrinkage": -1}, {"rank": 0}, {"cost": "eq3"}],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=f"^{next(iter(settings))} "):
        LRGMML(**settings).fit(*IRIS)


def test_bad_pairs_are_refused():
    pairs, similar = all_pairs(*IRIS)
    with pytest.raises(ValueError, match=r"\(n_pairs, 2, n_features\)"):
        GMML().fit_pairs(pairs[:, 0], similar)
    for marks in (np.ones(len(pairs)), similar + 1):
        with pytest.raises(ValueError, match="both kinds"):
            GMML().fit_pairs(pairs, marks)
    with pytest.raises(ValueError, match="no metric to learn"):
        GMML().fit_pairs(np.ones_like(pairs), similar)


def test_without_the_extra_only_the_low_rank_form_asks_for_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymanopt", None)
    X, y = np.random.default_rng(0).normal(size=(20, 4)), np.arange(20) % 2
    assert GMML(t=0.5).fit_transform(X, y).shape == X.shape
    with pytest.raises(ImportError, match=r"bci2dml\[secondary\]"):
        LRGMML(rank=2, t=0.5).fit(X, y)
