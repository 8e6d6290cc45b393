import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bci2dml import RTDBML, TDBML
from bci2dml._learner import units
from bci2dml._learner.boostmetric import BoostMetric


def nearest_neighbor(model):
    return make_pipeline(model, KNeighborsClassifier(1))


def planted(seed, n=600, n_sources=1):
    """Classes that differ only along a few rank-one patterns, in loud noise."""
    rng = np.random.default_rng(seed)
    rows = np.linalg.qr(rng.normal(size=(8, n_sources)))[0].T
    columns = np.linalg.qr(rng.normal(size=(6, n_sources)))[0].T
    means = 5 * rows[:, :, None] * columns[:, None, :]
    y = np.arange(n) % (n_sources + 1)
    X = np.concatenate([means, np.zeros((1, 8, 6))])[y] + rng.normal(size=(n, 8, 6))
    return X, y, rows, columns


@pytest.mark.filterwarnings("ignore:No direction of")
@parametrize_with_checks(
    [TDBML(max_iter=3), RTDBML(max_iter=2, n_boost=3), BoostMetric(max_iter=10)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model", [TDBML(max_iter=5), RTDBML(rank=1), RTDBML()], ids=repr
)
def test_planted_directions_are_recovered(model):
    X, y, (row,), (column,) = planted(0)
    model = clone(model).fit(X, y)
    assert abs(model.L_[0] @ row) > 0.95 * np.linalg.norm(model.L_[0])
    assert abs(model.R_[0] @ column) > 0.95 * np.linalg.norm(model.R_[0])


def test_boostmetric_recovers_a_direction_among_more_features_than_samples():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = rng.normal(size=(120, 1000)) * np.r_[np.ones(11), np.full(989, 0.02)]
    X[:, 0] = 0.1 * X[:, 0] + y
    pipeline = nearest_neighbor(BoostMetric(max_iter=30)).fit(X[:60], y[:60])
    assert np.abs(pipeline[0].L_[0]).argmax() == 0
    assert pipeline.score(X[60:], y[60:]) > 0.95
    assert KNeighborsClassifier(1).fit(X[:60], y[:60]).score(X[60:], y[60:]) < 0.9


def test_boostmetric_is_one_pass_of_bml(make_classes, literal):
    X, y = make_classes(shape=(6, 1))
    model = BoostMetric(regularization=0.01, max_iter=8).fit(X[:, :, 0], y)
    twin = TDBML(max_iter=1).fit(X, y)
    matrices = literal.triplet_matrices(X / twin.scale_, twin.triplets_, np.eye(1))
    M = literal.metric(literal.bml(matrices, [], 0.01, 8), 6)
    assert_allclose(model.L_.T @ model.L_ * twin.scale_**2, M, atol=1e-4)


@pytest.mark.parametrize("use_triplets", [False, True])
def test_auto_rank_grows_with_the_structure(use_triplets):
    X, y, _, _ = planted(0, n=140, n_sources=6)
    data = {"y": y}
    if use_triplets:
        data = {"triplets": TDBML(max_iter=1).fit(X, y).triplets_}
    model = RTDBML(max_iter=3).fit(X, **data)
    assert min(model.rank_) >= 4
    fixed = RTDBML(rank=model.rank_, max_iter=3).fit(X, **data)
    assert_array_equal(model.transform(X), fixed.transform(X))
    assert_array_equal(model.L_, clone(model).fit(X, **data).L_)


def test_auto_rank_takes_the_lowest_that_does_as_well(make_classes):
    assert RTDBML().fit(*make_classes(separation=5)).rank_ == (2, 2)


@pytest.mark.parametrize(
    "y", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 1], [0, 0, 0, 1, 2, 2]]
)
def test_auto_rank_copes_with_tiny_classes(y):
    X = np.random.default_rng(0).normal(size=(len(y), 5, 4))
    assert np.isfinite(RTDBML().fit(X, y).transform(X)).all()


@pytest.mark.parametrize(
    ("rank", "limits"), [(2, (2, 2)), ((1, 3), (1, 3)), (99, (5, 4))]
)
@pytest.mark.parametrize("reoptimize", [False, True])
def test_rank_is_limited_on_each_side(make_classes, rank, limits, reoptimize):
    model = RTDBML(rank=rank, reoptimize=reoptimize, max_iter=3).fit(*make_classes())
    assert model.rank_ == limits
    for M, limit in zip((model.U_, model.V_), limits, strict=True):
        assert 1 <= np.linalg.matrix_rank(M) <= limit


def test_factors_are_ordered_eigenvectors(make_classes):
    X, y = make_classes()
    model = RTDBML(rank=(3, 2)).fit(X, y)
    for factor, M in ((model.L_, model.U_), (model.R_, model.V_)):
        values = np.linalg.eigvalsh(M)[::-1][: len(factor)]
        assert_allclose(factor @ factor.T, np.diag(values), atol=1e-9)
        assert_array_equal(factor.max(axis=1), np.abs(factor).max(axis=1))
    assert_allclose(model.transform(X)[7], (model.L_ @ X[7] @ model.R_.T).ravel())
    assert list(model.get_feature_names_out()) == [f"rtdbml{i}" for i in range(6)]


def test_get_metric_serves_scikit_learn_and_outlives_a_refit(make_classes):
    X, y = make_classes()
    model = RTDBML(rank=2).fit(X, y)
    metric, expected = model.get_metric(), model.pair_distance(X[:1], X[1:2])[0]
    predictions = nearest_neighbor(clone(model)).fit(X[:24], y[:24]).predict(X[24:])
    flat = X.reshape(len(X), -1)
    knn = KNeighborsClassifier(1, metric=model.fit(X[:24], y[:24]).get_metric())
    assert_array_equal(knn.fit(flat[:24], y[:24]).predict(flat[24:]), predictions)
    assert metric(X[0], X[1]) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"shape \(5, 4\)"):
        metric(X[0].T, X[1].T)


@pytest.mark.parametrize("reoptimize", [False, True])
def test_a_side_with_no_atom_falls_back_on_principal_directions(reoptimize):
    # Each impostor is a copy of its anchor, so no direction can help.
    half = np.random.default_rng(0).normal(size=(40, 3, 2)) * [[1], [9], [3]]
    X, y = np.concatenate([half, half]), np.repeat([0, 1], 40)
    with pytest.warns(UserWarning, match="principal directions") as caught:
        model = RTDBML(rank=2, n_impostors=1, reoptimize=reoptimize).fit(X, y)
    assert [str(w.message).split()[3] for w in caught] == ["U", "V"]
    assert list(np.abs(model.L_).argmax(axis=1)) == [1, 2]
    assert model.transform(X).std() > 0.1
    with pytest.warns(UserWarning, match="principal directions"):
        assert BoostMetric(n_impostors=1).fit(X[:, :, 0], y).L_.shape == (3, 3)


@pytest.mark.parametrize("reoptimize", [False, True])
def test_triplets_that_can_all_be_met_do_not_overflow(make_classes, reoptimize):
    X, _ = make_classes()
    model = TDBML(reoptimize=reoptimize).fit(X, triplets=[[0, 1, 2]])
    near, far = model.pair_distance(X[[0, 0]], X[[1, 2]])
    assert near < far < np.inf


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:No direction of")
@pytest.mark.parametrize("kind", ["far apart", "no noise", "copies", "one loud"])
def test_degenerate_data_fits_in_single_precision(make_classes, monkeypatch, kind):
    monkeypatch.setattr(units, "_LARGE", 0)
    X, y = make_classes(n_classes=2)
    X = {
        "far apart": X + 50 * y[:, None, None],
        "no noise": X[y],
        "copies": X[np.arange(len(X)) // 18],
        "one loud": np.concatenate([1e6 * X[:1], X[1:]]),
    }[kind]
    model = RTDBML(rank=3, regularization=1e-12, reoptimize=True, max_iter=5)
    assert 0 < model.fit_transform(X, y).std(axis=0).max() < np.inf


def test_fitted_state_is_plain_and_the_input_unchanged(make_classes):
    X, y = make_classes()
    X.flags.writeable = False
    state = vars(RTDBML(n_blocks=1).fit(X, y))
    for name in (name for name in state if name.endswith("_")):
        assert np.asarray(state[name]).dtype.kind in "if", name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("rank", v) for v in (0, 2.5, None, True, "best", (1, 2, 3), (2, "auto"))],
        *[("regularization", v) for v in (0, -1, np.nan, np.inf, "1", (1, 0), [1])],
        ("max_iter", 0),
        ("n_boost", 1.5),
        ("step", 0),
        ("reoptimize", "no"),
        ("n_neighbors", 0),
        ("n_impostors", -1),
        ("n_remine", -1),
        ("tol", -1),
    ],
)
def test_bad_parameters_are_named(make_classes, name, value):
    with pytest.raises(ValueError, match=f"^{name}.* must be"):
        RTDBML(**{name: value}).fit(*make_classes())


def test_bad_training_data_is_named(make_classes):
    X, y = make_classes()
    holed = X.copy()
    holed[7, 2, 1] = np.nan
    for data, labels, message in [
        (holed, y, r"X\[7, 2, 1\]"),
        (X[..., None], y, "stack of non-empty matrices"),
        (X[:, :0], y, "stack of non-empty matrices"),
        (np.ones_like(X), y, "identical"),
        (1e-200 * X, y, "Rescale"),
        (X, None, "triplets="),
        (X, y[1:], "inconsistent numbers of samples"),
        (X, np.full(len(X), "rest"), r"one class \(rest\)"),
        (X[:3], y[:3], "single sample"),
        (X, X[:, 0, 0], "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            TDBML().fit(data, labels)
    with pytest.raises(ValueError, match="n_remine"):
        TDBML(n_remine=1).fit(X, triplets=[[0, 1, 2]])


def test_bad_data_after_fit_is_named(make_classes):
    X, y = make_classes()
    with pytest.raises(NotFittedError):
        TDBML().pair_distance(X, X)
    model = RTDBML(rank=2).fit(X, y)
    for wrong in (X[:, :, :3], X[:, :4], X.swapaxes(1, 2), X[0]):
        with pytest.raises(ValueError, match=r"fitted on \(5, 4\)"):
            model.transform(wrong)
    with pytest.raises(ValueError, match="same number of samples"):
        model.pair_distance(X, X[:1])


def test_the_learner_loads_no_eeg_library():
    code = "import sys, bci2dml; bci2dml.RTDBML; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mne", "pyriemann", "moabb", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(("name", "limit"), [("yaleb", 0.09), ("coil20", 0.01)])
def test_error_on_real_images(shared_data, name, limit):
    data = np.load(shared_data / "images" / f"{name}.npz")
    splits = StratifiedShuffleSplit(3, test_size=0.5, random_state=0)
    pipeline = nearest_neighbor(RTDBML(rank=15))
    assert (
        1 - cross_val_score(pipeline, data["X"], data["y"], cv=splits).mean() <= limit
    )
