import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, recall_score

from bci2dml import BandLogCovariance, BandpassWindow, Decoder, read_decoder

AS_IS = dict.fromkeys(["l_freq", "h_freq", "tmin", "tmax"])


@pytest.mark.parametrize("matrix", ["power", "signal"])
def test_a_longer_stretch_teaches_a_short_calibration_more(epochs, matrix):
    losses = []
    for stretch in (None, (0.5, 3.5)):
        decoder = Decoder(matrix=matrix, train_window=stretch)
        decoder.set_params(**{} if stretch else {"tmin": 1, "tmax": 2}).fit(epochs[:16])
        assert len(decoder.window_.times_) == 128
        losses.append(
            log_loss(epochs.events[16:, 2], decoder.predict_proba(epochs[16:]))
        )
    assert losses[1] < losses[0] - 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train_window": (1, 1.5)}, "shorter than the window"),
        ({"train_window": 3}, r"\(start, stop\)"),
        ({"train_window": (0, 9)}, "cover only"),
        ({"train_window": (0, 3), "matrix": "waveform"}, "locked to the cue"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {"feet": 2}}, "left_hand, right_hand"),
        ({"class_weight": {1: 0}}, "above 0"),
    ],
)
def test_a_bad_option_is_named(epochs, settings, message):
    with pytest.raises(ValueError, match=message):
        Decoder(**settings).fit(epochs[:12])


def oddball(n_trials, sfreq):
    rng, times = np.random.default_rng(0), np.arange(round(0.8 * sfreq)) / sfreq
    y = (rng.random(n_trials) < 0.12).astype(int)
    X = rng.normal(size=(n_trials, 6, len(times))) * np.sqrt(sfreq / 50)
    X[y == 1, 2:4] += 0.5 * np.exp(-(((times - 0.3) / 0.08) ** 2))
    return X, y


def test_balanced_classes_find_the_rare_targets():
    X, y = oddball(1000, 50)
    found = {}
    for weight in (None, "balanced"):
        decoder = Decoder(**AS_IS, matrix="waveform", class_weight=weight)
        found[weight] = recall_score(
            y[500:], decoder.fit(X[:500], y[:500]).predict(X[500:]), average=None
        )
    assert found[None][1] < 0.4
    assert found["balanced"].min() > 0.6


def test_a_class_weight_multiplies_its_odds(decoder, epochs, tmp_path):
    for key in (2, "right"):
        weighted = Decoder(class_weight={key: 3}).fit(epochs[:80])
        gap = weighted.decision_function(epochs[:5]) - decoder.decision_function(
            epochs[:5]
        )
        assert_allclose(gap, np.log(3))
        weighted.save(tmp_path / "decoder.h5", overwrite=True)
        assert read_decoder(tmp_path / "decoder.h5").class_weight == {key: 3}


def test_a_fast_waveform_is_averaged_down():
    X, y = oddball(200, 2500)
    X[y == 1, 2:4, 700:800] += 3
    decoder = Decoder(**AS_IS, sfreq=2500, matrix="waveform").fit(X, y)
    assert decoder.metric_.R_.shape == (200, 200)
    times, weights = decoder.time_response()
    assert times[weights.argmax()] == pytest.approx(0.3, abs=0.03)
    assert decoder.frequency_response()[0][-1] == pytest.approx(125)


def test_the_tiles_are_settings(epochs):
    windows = BandpassWindow().fit_transform(epochs[:12])
    matrices = BandLogCovariance(n_bands=4, n_windows=2).fit_transform(windows)
    assert matrices.shape == (12, 32, 7 * 32)


def test_long_and_short_windows_take_the_same_transform(epochs, monkeypatch):
    windows = BandpassWindow().fit_transform(epochs[:6])
    matrix = BandLogCovariance().fit(windows)
    by_product = matrix.transform(windows)
    monkeypatch.setattr("bci2dml._features.tiles.MOST_FOR_PRODUCT", 0)
    assert_allclose(matrix.transform(windows), by_product, atol=1e-10)


def test_scikit_learn_knows_the_features(decoder, epochs):
    assert decoder.n_features_in_ == 32
    assert len(decoder.get_feature_names_out()) == decoder.transform(epochs[0]).shape[1]
