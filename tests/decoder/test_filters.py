import mne
import numpy as np
import pytest
from mne.decoding import LinearModel, get_coef, get_spatial_filter_from_estimator
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import butter, fftconvolve, freqz, hilbert, sosfiltfilt
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from bci2dml import (
    RTDBML,
    Decoder,
    SpatioTemporalFilter,
    read_decoder,
    read_filter,
    simulate_motor_imagery,
)


def codes(epochs):
    return epochs.events[:, 2]


def with_lda(**settings):
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    return make_pipeline(SpatioTemporalFilter(**settings), lda)


@pytest.fixture(scope="module")
def step(epochs):
    return SpatioTemporalFilter().fit(epochs[:80])


def test_scipy_reproduces_the_features_from_the_filters(step, epochs):
    sos = butter(5, (8, 30), "bandpass", fs=128, output="sos")
    sources = step.filters_ @ sosfiltfilt(sos, epochs.get_data())
    signals = fftconvolve(sources, step.kernels_[None], "same", axes=2)
    inside = (epochs.times >= 0) & (epochs.times < 4)
    assert_allclose(
        step.apply(epochs).get_data()[..., inside], signals[..., inside], atol=1e-3
    )
    power = abs(hilbert(signals)[..., inside]) ** 2 / 2
    logs = np.log((power.reshape(160, 4, 32, 16).mean(axis=3) + 0.5) / 1.5)
    course = step.time_response()[1][::16]
    # All that is left out here is each trial's level, which hardly varies.
    expected, features = logs @ course / course.sum(), step.transform(epochs)
    assert_allclose(features, expected, atol=0.15)
    assert np.corrcoef(features.ravel(), expected.ravel())[0, 1] > 0.98


def test_its_attributes(step, epochs):
    assert not isinstance(step.metric_, RTDBML)
    assert step.filters_.shape == step.patterns_.shape == (4, 32)
    assert step.kernels_.shape[1] % 2 == 1
    assert_array_equal(step.kernels_, step.kernels_[:, ::-1])
    assert_allclose(np.sum(step.filters_ * step.patterns_, axis=1), 1)
    assert (np.diff(step.evals_) <= 0).all()
    assert abs(step.transform(epochs[:80]).mean(axis=0)).max() < 0.2
    peaks = [epochs.ch_names[i] for i in abs(step.patterns_[:2]).argmax(axis=1)]
    assert dict(zip(peaks, step.drops_, strict=False)) == {
        "C3": "right_hand",
        "C4": "left_hand",
    }
    assert step.n_features_in_ == 32
    assert len(step.get_feature_names_out()) == 4


@pytest.mark.parametrize("centre", [9, 11.5, 15, 20, 24.5, 28])
def test_the_first_kernel_peaks_at_a_narrow_effect(centre):
    epochs = simulate_motor_imagery(
        n_trials=80, bands=[(centre - 1, centre + 1)], depth=0.6
    )
    frequencies, gain = freqz(SpatioTemporalFilter().fit(epochs).kernels_[0], fs=128)
    assert frequencies[abs(gain).argmax()] == pytest.approx(centre, abs=1)
    assert abs(gain).max() == pytest.approx(1, abs=0.02)


def test_learned_filters_beat_flat_ones_on_real_recordings(shared_data):
    scores = {2.0: [], None: []}
    for path in sorted(shared_data.glob("eeg/iv2b_B*.npz")):
        stored = np.load(path)
        X, y, early = stored["X"], stored["y"], stored["session"] <= 3
        for resolution, found in scores.items():
            model = with_lda(sfreq=250, cue=0, tmin=1, tmax=2, resolution=resolution)
            found.append(model.fit(X[early], y[early]).score(X[~early], y[~early]))
    assert np.mean(scores[2.0]) > np.mean(scores[None]) + 0.02


def test_it_takes_csps_place_in_a_pipeline(epochs):
    pipeline = make_pipeline(SpatioTemporalFilter(), LinearModel(LogisticRegression()))
    assert cross_val_score(pipeline, epochs[:90], codes(epochs)[:90], cv=3).mean() > 0.8
    pipeline.fit(epochs, codes(epochs))
    assert_array_equal(get_coef(pipeline[:1], "patterns_"), pipeline[0].patterns_)
    assert get_coef(pipeline, "patterns_", inverse_transform=True).shape == (32, 4)
    container = get_spatial_filter_from_estimator(
        pipeline[0], epochs.info, patterns_method="haufe"
    )
    assert_array_equal(container.patterns, pipeline[0].patterns_)
    table = clone(pipeline[0]).set_output(transform="pandas").fit_transform(epochs[:20])
    assert table.shape == (20, 4)


def test_units_reference_and_a_few_loud_trials_hardly_matter(step, epochs):
    X, y = epochs.get_data(), codes(epochs)
    settings = {"sfreq": 128, "cue": 1}
    scaled = SpatioTemporalFilter(**settings).fit(1e6 * X[:80], y[:80])
    assert_allclose(scaled.transform(1e6 * X), step.transform(epochs), atol=1e-3)
    loud = X.copy()
    loud[[3, 10, 17]] *= 8
    referenced = (X - X.mean(axis=1, keepdims=True)).astype(np.float32)
    for data in (loud, referenced):
        assert (
            with_lda(**settings).fit(data[:80], y[:80]).score(data[80:], y[80:]) > 0.8
        )


def test_four_unbalanced_classes_share_the_components():
    epochs = simulate_motor_imagery(n_trials=280, n_classes=4, depth=0.7)
    odds = np.array([1, 0.6, 0.4, 0.4])
    epochs = epochs[np.random.default_rng(0).random(280) < odds[codes(epochs) - 1]]
    model = with_lda().fit(epochs[:110], codes(epochs)[:110])
    assert len(model[0].filters_) == 8
    assert set(model[0].drops_) == set(model[0].class_names_)
    assert (
        balanced_accuracy_score(codes(epochs)[110:], model.predict(epochs[110:])) > 0.7
    )


@pytest.mark.parametrize(
    ("picks", "asked", "count"),
    [(None, 1, 1), (None, 11, 11), (["C3"], 4, 2), (["C3", "C4"], None, 4)],
)
def test_it_gives_as_many_components_as_it_can(epochs, picks, asked, count):
    features = SpatioTemporalFilter(picks=picks, n_components=asked).fit_transform(
        epochs[:30]
    )
    assert features.shape == (30, count)
    assert np.isfinite(features).all()


def test_weights_say_which_trials_teach(epochs):
    y = codes(epochs).copy()
    y[60:] = 3 - y[60:]
    first = np.arange(160) < 60
    alone = SpatioTemporalFilter().fit(epochs[:60], y[:60])
    dropped = SpatioTemporalFilter().fit(epochs, y, sample_weight=first)
    assert_allclose(dropped.filters_, alone.filters_)
    faint = SpatioTemporalFilter().fit(epochs, y, sample_weight=first + 1e-3)
    for pattern in alone.patterns_[:2]:
        assert np.corrcoef(pattern, faint.patterns_[:2])[0, 1:].max() > 0.9
    with pytest.raises(ValueError, match="sample_weight"):
        SpatioTemporalFilter().fit(epochs, y, sample_weight=-np.ones(160))


@pytest.mark.parametrize("date", [None, 0])
def test_apply_keeps_a_recordings_clock(step, epochs, date):
    info = epochs.info.copy().set_meas_date(date)
    raw = mne.io.RawArray(np.hstack(epochs.get_data()[:3]), info, first_samp=256)
    raw.set_annotations(mne.Annotations([1.0], [2.0], ["cue"], ch_names=[["C3"]]))
    signals = step.apply(raw.copy().reorder_channels(raw.ch_names[::-1]))
    assert signals.first_samp == 256
    assert_array_equal(*(mne.events_from_annotations(r)[0] for r in (raw, signals)))
    expected = step.apply(epochs[0]).get_data()[0]
    assert_allclose(signals.get_data()[:, 256:384], expected[:, 256:384], atol=1e-3)


def test_it_is_saved_whole(step, epochs, tmp_path):
    step.save(tmp_path / "filters.h5")
    loaded = read_filter(tmp_path / "filters.h5")
    assert vars(loaded).keys() == vars(step).keys()
    assert_array_equal(loaded.transform(epochs), step.transform(epochs))
    with pytest.raises(ValueError, match="Open it with read_filter"):
        read_decoder(tmp_path / "filters.h5")


def test_bad_use_is_named(step, epochs):
    with pytest.raises(NotFittedError):
        SpatioTemporalFilter().transform(epochs)
    for name in ("n_components", "resolution", "temperature"):
        with pytest.raises(ValueError, match=name):
            SpatioTemporalFilter(**{name: 0}).fit(epochs[:10])
    with pytest.raises(ValueError, match="sampled at 100 Hz"):
        step.apply(epochs[:2].resample(100))
    with pytest.raises(TypeError, match="Raw or Epochs"):
        step.apply(epochs.average())


def test_the_decoder_on_filters_streams_and_is_saved(epochs, tmp_path):
    decoder = Decoder(matrix="signal", causal=True).fit(epochs[:80])
    assert decoder.score(epochs[80:]) > 0.8
    assert decoder.transform(epochs[:3]).shape == (3, 4)
    frequencies, weights = decoder.frequency_response()
    assert 9 <= frequencies[weights.argmax()] <= 13
    decoder.save(tmp_path / "decoder.h5")
    stream = read_decoder(tmp_path / "decoder.h5").stream()
    stream.push(epochs.get_data()[90, :, :640])
    assert_allclose(
        stream.predict_proba(), decoder.predict_proba(epochs[90])[0], atol=1e-3
    )


def test_a_decoder_has_the_same_kernels(step, decoder, epochs):
    assert_allclose(decoder.kernels_, step.kernels_, atol=1e-6)
    assert not hasattr(Decoder(matrix="power").fit(epochs[:20]), "kernels_")


def test_many_trials_give_the_same_filters_without_a_gram_matrix(
    step, epochs, monkeypatch
):
    monkeypatch.setattr("bci2dml._filter_learner.bands._MOST_FOR_GRAM", 10)
    again = SpatioTemporalFilter().fit(epochs[:80])
    assert_allclose(again.transform(epochs), step.transform(epochs), atol=0.02)
