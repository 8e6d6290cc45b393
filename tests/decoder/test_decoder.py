import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.pipeline import make_pipeline

from bci2dml import (
    RTDBML,
    BandLogCovariance,
    BandpassWindow,
    Decoder,
    simulate_motor_imagery,
)
from bci2dml._fitting import readout
from bci2dml.baselines import make_baselines

AS_IS = {"l_freq": None, "h_freq": None, "tmin": None, "tmax": None}


def codes(epochs):
    return epochs.events[:, 2]


def test_it_beats_tangent_space_on_simulated_imagery(decoder, epochs):
    peer = make_baselines()["TS+LR"].fit(epochs[:80], codes(epochs)[:80])
    score = decoder.score(epochs[80:])
    assert score >= 0.88
    assert score >= peer.score(epochs[80:], codes(epochs)[80:])


def test_its_outputs_agree_and_change_nothing(decoder, epochs):
    before = pickle.dumps(decoder)
    p = decoder.predict_proba(epochs)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(decoder.predict(epochs), decoder.classes_[p.argmax(axis=1)])
    assert_allclose(decoder.decision_function(epochs), np.log(p[:, 1] / p[:, 0]))
    assert pickle.dumps(decoder) == before
    assert decoder.class_names_ == ["left_hand", "right_hand"]


def test_predictions_filters_and_response_all_come_from_the_metric(decoder, epochs):
    matrices = decoder.matrix_.transform(decoder.window_.transform(epochs[:6]))
    assert_allclose(decoder.transform(epochs[:6]), decoder.metric_._project(matrices))
    changed = deepcopy(decoder)
    for learned in (changed.metric_.L_, changed.metric_.block_weights_):
        learned[:] = learned[:, ::-1].copy()
    for read in (
        lambda d: d.predict_proba(epochs[:6]),
        lambda d: d.filters_,
        lambda d: d.frequency_response()[1],
    ):
        assert not np.allclose(read(changed), read(decoder), atol=0.01)


def test_patterns_are_the_filters_forward_models(decoder, epochs):
    assert decoder.filters_.shape == decoder.patterns_.shape == (4, 32)
    assert_allclose(np.vecdot(decoder.filters_, decoder.patterns_), 1)
    decoder = Decoder(matrix="power").fit(epochs[:80])
    assert decoder.filters_.shape == decoder.patterns_.shape == (8, 32)
    assert_allclose(decoder.filters_ @ decoder.patterns_.T, np.eye(8), atol=1e-8)


@pytest.mark.parametrize(("band", "loud"), [((10, 13), (18, 24)), ((20, 23), (8, 12))])
def test_v_finds_a_narrow_band_under_a_louder_rhythm(band, loud):
    epochs = simulate_motor_imagery(
        n_trials=200, bands=[band], distractor=loud, depth=0.6, sfreq=64
    )
    decoder = Decoder().fit(epochs[:100])
    frequencies, weights = decoder.frequency_response()
    assert band[0] <= frequencies[weights.argmax()] <= band[1]
    assert weights.max() == 1
    assert weights.min() >= 0
    peer = make_baselines()["TS+LR"].fit(epochs[:100], codes(epochs)[:100])
    peer_score = peer.score(epochs[100:], codes(epochs)[100:])
    assert decoder.score(epochs[100:]) > peer_score + 0.1


@pytest.mark.parametrize("span", [(0.5, 1.5), (2.5, 3.5)])
def test_v_finds_the_reactive_time(span):
    epochs = simulate_motor_imagery(n_trials=80, span=span, depth=0.7)
    times, weights = Decoder(tmin=0.5, tmax=3.5).fit(epochs).time_response()
    assert span[0] <= times[weights.argmax()] <= span[1]


def test_shuffled_labels_give_chance_and_modest_probabilities(epochs):
    scores, losses = [], []
    for seed in range(4):
        y = np.random.default_rng(seed).permutation(codes(epochs))
        decoder = Decoder().fit(epochs[:60], y[:60])
        scores.append(decoder.score(epochs[60:], y[60:]))
        losses.append(log_loss(y[60:], decoder.predict_proba(epochs[60:])))
    assert abs(np.mean(scores) - 0.5) < 0.07
    assert np.mean(losses) < np.log(2) + 0.05


def test_confidence_matches_accuracy():
    confidence, accuracy = [], []
    for subject in range(8):
        epochs = simulate_motor_imagery(
            n_trials=140, depth=0.3, subject=subject, sfreq=64
        )
        decoder = Decoder().fit(epochs[:60])
        confidence.append(decoder.predict_proba(epochs[60:]).max(axis=1).mean())
        accuracy.append(decoder.score(epochs[60:]))
    assert np.mean(confidence) == pytest.approx(np.mean(accuracy), abs=0.06)


def test_four_unbalanced_classes():
    epochs = simulate_motor_imagery(n_trials=400, n_classes=4, depth=0.6)
    odds = np.array([1, 0.6, 0.3, 0.3])
    epochs = epochs[np.random.default_rng(0).random(400) < odds[codes(epochs) - 1]]
    train, test = epochs[:110], epochs[110:]
    decoder = Decoder().fit(train)
    assert balanced_accuracy_score(codes(test), decoder.predict(test)) > 0.65
    assert_allclose(
        decoder.predict_proba(test).mean(axis=0), odds / odds.sum(), atol=0.08
    )
    assert decoder.decision_function(test).shape == (len(test), 4)


@pytest.mark.parametrize("y", [[0, 0, 1], [0, 1, 0, 1], [0, 1, 0, 1, 0, 1, 2]])
def test_a_handful_of_trials_fits(epochs, y):
    decoder = Decoder().fit(epochs[: len(y)], y)
    assert np.isfinite(decoder.predict_proba(epochs[:20])).all()
    assert_array_equal(decoder.classes_, np.unique(y))


@pytest.mark.parametrize("n_channels", [1, 2])
def test_one_or_two_channels_fit(epochs, n_channels):
    decoder = Decoder(picks=["C3", "C4"][:n_channels]).fit(epochs[:80])
    assert decoder.score(epochs[80:]) > 0.55
    assert decoder.patterns_.shape[1] == n_channels


def test_ready_windows_need_no_rate_until_hz_are_asked_for(epochs):
    windows, y = BandpassWindow().fit_transform(epochs), codes(epochs)
    decoder = Decoder(**AS_IS).fit(windows[:80], y[:80])
    assert decoder.score(windows[80:], y[80:]) > 0.85
    assert_allclose(128 * np.array(decoder.matrix_.band_), (8, 30), atol=3)
    assert_array_equal(decoder.time_response()[0], np.arange(128))
    with pytest.raises(ValueError, match="sampling rate"):
        decoder.frequency_response()


def test_precomputed_covariances(epochs):
    windows, y = BandpassWindow().fit_transform(epochs), codes(epochs)
    C = windows @ windows.swapaxes(1, 2)
    decoder = Decoder(matrix="covariance").fit(C[:80], y[:80])
    assert decoder.score(C[80:], y[80:]) > 0.85
    assert decoder.patterns_.shape[1] == 32
    with pytest.raises(ValueError, match="no temporal axis"):
        decoder.frequency_response()
    with pytest.raises(ValueError, match='matrix="covariance"'):
        Decoder(**AS_IS).fit(C, y)
    with pytest.raises(ValueError, match='matrix="power"'):
        Decoder(matrix="covariance").fit(windows, y)
    with pytest.raises(ValueError, match="negative eigenvalues"):
        decoder.predict(C[:2] - 0.5 * np.trace(C[0]) / 32 * np.eye(32))


def test_the_waveform_option_finds_a_phase_locked_wave():
    rng, times = np.random.default_rng(0), np.arange(80) / 100
    y = (rng.random(400) < 0.2).astype(int)
    wave = np.exp(-(((times - 0.3) / 0.08) ** 2)) * np.cos(12 * np.pi * (times - 0.3))
    X = rng.normal(size=(400, 6, 80)) + 0.05 * np.arange(6)[:, None]
    X[y == 1, 2:4] += wave
    decoder = Decoder(**AS_IS, sfreq=100, matrix="waveform").fit(X[:250], y[:250])
    assert balanced_accuracy_score(y[250:], decoder.predict(X[250:])) > 0.85
    times, over_time = decoder.time_response()
    frequencies, over_frequency = decoder.frequency_response()
    assert times[over_time.argmax()] == pytest.approx(0.3, abs=0.09)
    assert frequencies[over_frequency.argmax()] == pytest.approx(6, abs=1.5)
    assert set(np.argsort(decoder.patterns_[0])[-2:]) & {2, 3}


def test_the_parts_make_a_pipeline(epochs):
    pipeline = make_pipeline(
        BandpassWindow(),
        BandLogCovariance(),
        RTDBML(rank=4, max_iter=2),
        LogisticRegression(),
    ).fit(epochs[:80], codes(epochs)[:80])
    assert pipeline.score(epochs[80:], codes(epochs)[80:]) > 0.7


def test_many_trials_get_the_same_ridge_iteratively(monkeypatch):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(90, 30)), np.eye(3)[np.arange(90) % 3]
    features -= features.mean(axis=0)
    centred = targets - targets.mean(axis=0)
    penalties = np.logspace(-1, 2, 7)
    penalty, unit, _ = readout._leave_one_out(features @ features.T, centred, penalties)
    expected = np.linalg.solve(
        features.T @ features + penalty * unit * np.eye(30), features.T @ targets
    ).T
    assert_allclose(
        readout.ridge_weights(features, targets, penalties)[0], expected, atol=1e-8
    )
    monkeypatch.setattr(readout, "_MAX_KERNEL", 10)
    monkeypatch.setattr(readout, "_leave_one_out", lambda *_: (penalty, unit, None))
    assert_allclose(
        readout.ridge_weights(features, targets, penalties)[0], expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"matrix": "cov"}, "matrix must be one of"),
        ({"rank": -1}, "rank must be"),
        ({"rank": 0, "matrix": "signal"}, "would leave none"),
        ({"check_electrodes": "no"}, "True or False"),
        ({"matrix": "covariance"}, "takes an array of covariances"),
        ({"matrix": "covariance", "picks": [0]}, "picks does not apply"),
        ({"tmin": 1, "tmax": 1.02}, "too few to measure power"),
    ],
)
def test_a_bad_setting_is_named_and_spares_the_last_fit(
    decoder, epochs, settings, message
):
    refitted = deepcopy(decoder).set_params(**settings)
    with pytest.raises(ValueError, match=message):
        refitted.fit(epochs)
    assert_array_equal(refitted.predict(epochs[:9]), decoder.predict(epochs[:9]))
