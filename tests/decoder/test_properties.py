import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bci2dml import Decoder, read_decoder

quick = settings(max_examples=10)


@st.composite
def problems(draw):
    """Settings, trials and labels; the first channel tells the classes apart."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_channels, n_classes = draw(st.integers(2, 9)), draw(st.integers(2, 4))
    matrix = draw(st.sampled_from(["power", "waveform", "covariance"]))
    y = np.arange(draw(st.integers(12, 30))) % n_classes
    X = rng.normal(size=(len(y), n_channels, draw(st.integers(16, 70))))
    X[:, 0] = X[:, 0] * (1 + y[:, None]) + y[:, None]
    X = rng.normal(size=(n_channels, n_channels)) @ X
    as_is = dict.fromkeys(["l_freq", "h_freq", "tmin", "tmax"])
    return as_is | {"matrix": matrix}, X, y


def prepare(options, X):
    return X @ X.swapaxes(1, 2) if options["matrix"] == "covariance" else X


def probabilities(options, X, y):
    X = prepare(options, X)
    return Decoder(**options).fit(X[2:], y[2:]).predict_proba(X)


@quick
@given(problems(), st.floats(-15, 9))
def test_units_do_not_matter(problem, exponent):
    options, X, y = problem
    scaled = probabilities(options, 10**exponent * X, y)
    assert_allclose(scaled, probabilities(options, X, y), atol=1e-4)


@quick
@given(problems(), st.randoms())
def test_channel_order_does_not_matter(problem, random):
    options, X, y = problem
    order = random.sample(range(X.shape[1]), X.shape[1])
    reordered = probabilities(options, X[:, order], y)
    assert_allclose(reordered, probabilities(options, X, y), atol=1e-4)


@quick
@given(problems(), st.permutations(["left", "right", "feet", "=1+1"]))
def test_label_names_do_not_matter(problem, names):
    options, X, y = problem
    columns = np.argsort(names[: y.max() + 1])
    renamed = probabilities(options, X, np.array(names)[y])
    assert_allclose(renamed, probabilities(options, X, y)[:, columns], atol=1e-4)


@quick
@given(problems())
def test_a_batch_equals_its_single_trials(problem):
    options, X, y = problem
    X = prepare(options, X)
    decoder = Decoder(**options).fit(X, y)
    singles = [decoder.predict_proba(trial[None])[0] for trial in X]
    assert_allclose(singles, decoder.predict_proba(X), rtol=1e-9)


@quick
@given(
    problems(),
    st.lists(
        st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=5),
        min_size=4,
        max_size=4,
        unique=True,
    ),
)
def test_saving_and_loading_changes_nothing(problem, names):
    options, X, y = problem
    X = prepare(options, X)
    decoder = Decoder(**options).fit(X, np.array(names)[y])
    with tempfile.TemporaryDirectory() as folder:
        decoder.save(Path(folder) / "decoder.h5")
        loaded = read_decoder(Path(folder) / "decoder.h5")
    assert_array_equal(loaded.predict_proba(X), decoder.predict_proba(X))
    assert_array_equal(loaded.predict(X), decoder.predict(X))
