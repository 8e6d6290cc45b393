import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from bci2dml import RTDBML, TDBML

pytestmark = pytest.mark.filterwarnings("ignore:No direction of")

problems = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 999),
        "n": st.integers(8, 30),
        "shape": st.tuples(st.integers(1, 6), st.integers(1, 6)),
        "n_classes": st.integers(2, 5),
        "separation": st.sampled_from([0, 0.5, 3]),
    }
)
options = {
    "max_iter": st.just(4),
    "regularization": st.sampled_from([1e-4, 1e-2, 1]),
    "step": st.sampled_from([None, 0.1, 1e4]),
    "reoptimize": st.booleans(),
    "n_remine": st.integers(0, 1),
}
models = st.builds(TDBML, **options) | st.builds(
    RTDBML, rank=st.integers(1, 7), **options
)


@given(problem=problems, model=models)
def test_metric_axioms(make_classes, problem, model):
    model.fit(*make_classes(**problem))
    A, B, C = np.random.default_rng(0).normal(size=(3, 20, *problem["shape"]))
    distance = model.pair_distance
    assert_array_equal(distance(A, A), 0)
    assert (distance(A, B) > 0).all()
    assert_array_equal(distance(A, B), distance(B, A))
    assert (distance(A, C) <= (distance(A, B) + distance(B, C)) * (1 + 1e-12)).all()
    gaps = model.transform(A) - model.transform(B)
    assert_allclose(distance(A, B), np.linalg.norm(gaps, axis=1))
    for M in (model.U_, model.V_):
        assert np.linalg.eigvalsh(M)[0] >= -1e-12 * np.trace(M)


@given(problem=problems, model=models)
def test_objective_never_rises(make_classes, literal, problem, model):
    # Each round's metric is scored afresh, not read from objective_.
    X, y = make_classes(**problem)
    model.set_params(n_remine=0)
    values = []
    for rounds in (1, 2, 3):
        model.set_params(max_iter=rounds).fit(X, y)
        matrices = literal.triplet_matrices(X / model.scale_, model.triplets_, model.V_)
        values.append(
            literal.objective(
                matrices, model.U_ * model.scale_**2, model.regularization
            )
            + model.regularization / 2 * np.sum(model.V_**2)
        )
    assert (np.diff(values) <= 1e-6 * np.abs(values[1:])).all()
    assert (np.diff(model.objective_) <= 0).all()
    assert_allclose(model.objective_, values[: model.n_iter_], rtol=1e-4)


@given(problem=problems, model=models, exponent=st.floats(-30, 30))
def test_units_do_not_matter(make_classes, problem, model, exponent):
    X, y = make_classes(**problem)
    scaled = X * 10**exponent
    expected = clone(model).fit(X, y).transform(X)
    features = model.fit(scaled, y).transform(scaled)
    assert_allclose(features, expected, atol=1e-10 * np.abs(expected).max())


@given(
    problem=problems,
    model=models | st.builds(RTDBML, max_iter=st.just(2)),
    names=st.permutations(["left", "right", "feet", "tongue", "rest"]),
)
def test_label_names_do_not_matter(make_classes, problem, model, names):
    X, y = make_classes(**problem)
    renamed = clone(model).fit(X, np.array(names)[y])
    assert_array_equal(renamed.transform(X), model.fit(X, y).transform(X))


@given(seed=st.integers(0, 999), order=st.permutations(range(5)))
def test_row_order_does_not_matter(make_classes, seed, order):
    X, y = make_classes(seed)
    U = RTDBML(rank=3).fit(X, y).U_
    reordered = RTDBML(rank=3).fit(X[:, order], y).U_
    assert_allclose(reordered, U[np.ix_(order, order)], atol=1e-6 * U.max())


@given(problem=problems, model=models)
def test_a_batch_equals_its_single_samples(make_classes, problem, model):
    X, y = make_classes(**problem)
    model.fit(X, y)
    singles = [model.transform(x[None])[0] for x in X]
    assert_allclose(model.transform(X), singles, rtol=1e-9)
