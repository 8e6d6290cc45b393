"""Scores over time, and across it."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
from mne.decoding import CSP, GeneralizingEstimator, SlidingEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from bci2dml import (
    BandpassWindow,
    Decoder,
    compare,
    decode_over_time,
    fit_prior,
    motor_prior,
    simulate_motor_imagery,
    viz,
)

PICKS = ["FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2"]


_simulate_once = cache(simulate_motor_imagery)


def simulate(**settings):
    options = {"n_trials": 40, "n_runs": 2, "span": (1, 3), "depth": 0.95} | settings
    return _simulate_once(**options).copy().pick(PICKS)


@pytest.fixture(scope="module")
def epochs():
    return simulate()


@pytest.fixture(scope="module")
def found(epochs):
    return decode_over_time(epochs, step=0.5, generalize=True, progress=False)


def test_the_information_appears_when_it_was_planted(found):
    np.testing.assert_allclose(found.times, np.arange(0, 3.1, 0.5))
    above = found.mean_scores["above_chance"]
    assert above[[1.5, 2, 2.5]].all() and not above[[0, 0.5]].any()
    assert found.corrected_level > found.chance_level > 0.6
    assert f"{found.corrected_level:.3f} over all 7" in repr(found)


def test_a_cell_is_a_decoder_trained_at_one_time_and_tested_at_another(found, epochs):
    decoder = Decoder(cue=0, tmin=1, tmax=2).fit(epochs[20:])
    for column in (0, 2, 5):
        moved = epochs[:20].shift_time(1.5 - found.times[column])
        assert found.accuracy_matrix[0, 3, column] == decoder.score(moved)
    assert np.array_equal(found.roc_auc[1], found.roc_auc_matrix[1].diagonal())


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"matrix": "signal"},
        lambda: {"causal": True, "class_weight": {"left_hand": 3}},
        lambda: {"prior": motor_prior()},
        lambda: {"prior": fit_prior([simulate(subject=1)])},
        lambda: {"matrix": "waveform", "l_freq": None, "h_freq": 12, "cue": 0.5},
    ],
)
def test_each_time_scores_as_compare_does(settings):
    epochs, decoder = simulate(depth=0.4), Decoder(**settings())
    found = decode_over_time(
        epochs, decoder=decoder, tmin=0, tmax=2, step=1, progress=False
    )
    decoder.set_params(tmin=1, tmax=2)
    expected = compare(epochs, decoder=decoder, methods=[], progress=False)
    assert list(found.times) == [0.5, 1.5] and found.accuracy_matrix is None
    np.testing.assert_allclose(found.accuracy[:, 1], expected.scores.accuracy)
    np.testing.assert_allclose(found.roc_auc[:, 1], expected.scores.roc_auc, atol=0.011)
    assert found.chance_level == expected.chance_level


@pytest.mark.parametrize(
    "method",
    [
        "CSP+LDA",
        "TS bank",
        make_pipeline(CSP(2), LinearDiscriminantAnalysis()),
        make_pipeline(BandpassWindow(), CSP(2), LinearDiscriminantAnalysis()),
    ],
    ids=["name", "bank", "windows", "epochs"],
)
def test_any_estimator_is_scored_on_the_same_folds(method):
    epochs = simulate(depth=0.4)
    found = decode_over_time(
        epochs, decoder=method, tmin=0, tmax=2, step=1, generalize=True, progress=False
    )
    methods, times = {"other": method}, Decoder(tmin=1, tmax=2)
    expected = compare(epochs, decoder=times, methods=methods, progress=False)
    rows = expected.scores.query("method == 'other'")
    np.testing.assert_allclose(found.roc_auc[:, 1], rows.roc_auc, atol=0.011)
    assert found.roc_auc[:, 1].mean() > found.roc_auc_matrix[:, 1, 0].mean() + 0.1


def test_two_methods_share_a_figure(found, epochs):
    csp = decode_over_time(epochs, decoder="CSP+LDA", step=1, progress=False)
    (ax,) = viz.plot_over_time({"ours": found, "CSP": csp}, show=False).axes
    assert [text.get_text() for text in ax.get_legend().texts] == ["ours", "CSP"]
    assert np.array_equal(ax.lines[0].get_ydata(), csp.accuracy.mean(axis=0))
    plt.close("all")


def test_the_figure_carries_the_numbers(found):
    course, across, _ = found.plot(show=False).axes
    mean = found.accuracy.mean(axis=0)
    assert any(np.array_equal(line.get_ydata(), mean) for line in course.lines)
    drawn = across.collections[0].get_array()
    assert np.array_equal(drawn, found.accuracy_matrix.mean(axis=0))
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 6}, "does not fit"),
        ({"step": 0}, "step"),
        ({"tmax": 9}, "cover only"),
        ({"decoder": Decoder(tmin=None)}, "Give length"),
        ({"decoder": Decoder(matrix="covariance")}, "not covariances"),
    ],
)
def test_bad_settings_are_named(epochs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        decode_over_time(epochs, progress=False, **options)


@pytest.mark.parametrize("wrapper", [SlidingEstimator, GeneralizingEstimator])
def test_mne_estimators_are_pointed_here(epochs, wrapper):
    with pytest.raises(ValueError, match="decode_over_time"):
        wrapper(Decoder(), verbose=False).fit(epochs.get_data(), epochs.events[:, 2])
