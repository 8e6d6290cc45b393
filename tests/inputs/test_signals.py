"""Whatever was done to the signal, Decoder is right or says what is wrong."""

import tracemalloc

import mne
import numpy as np
import pytest

from bci2dml import Decoder, simulate_motor_imagery

ARRAY = {"sfreq": 128, "cue": 1}
UNTOUCHED = {"l_freq": None, "h_freq": None, "tmin": None, "tmax": None}


@pytest.fixture
def accuracy(labels):
    def score(probabilities):
        assert np.isfinite(probabilities).all()
        return np.mean(1 + (probabilities > 0.5) == labels[24:])

    return score


def test_the_clean_session_decodes(clean, accuracy):
    assert accuracy(clean) > 0.85


@pytest.mark.parametrize("scale", [1e6, 1e-9])
def test_units_do_not_matter(epochs, held_out, clean, scale):
    found = held_out(scale * epochs.get_data(), **ARRAY)
    np.testing.assert_allclose(found, clean, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int32, np.float32])
def test_amplifier_counts_with_an_offset(epochs, held_out, clean, dtype):
    counts = np.round(1e8 * epochs.get_data() + 20_000).astype(dtype)
    np.testing.assert_allclose(held_out(counts, **ARRAY), clean, atol=0.05)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_average_reference(epochs, held_out, accuracy, dtype):
    data = epochs.set_eeg_reference(verbose=False).get_data().astype(dtype)
    assert accuracy(held_out(data, **ARRAY)) > 0.8


def remove_components(epochs):
    ica = mne.preprocessing.ICA(method="infomax", max_iter=5, random_state=0)
    ica.fit(epochs, decim=8, verbose="error")
    quietest_over_the_hands = np.abs(ica.get_components()[[2, 4]]).max(axis=0).argsort()
    return ica.apply(epochs, exclude=quietest_over_the_hands[:2], verbose=False)


def interpolate(epochs):
    epochs.info["bads"] = ["FC1", "Cz"]
    return epochs.interpolate_bads(origin=(0, 0, 0.04), verbose=False)


def project(epochs):
    return epochs.set_eeg_reference(projection=True, verbose=False).apply_proj()


def surface_laplacian(epochs):
    return mne.preprocessing.compute_current_source_density(epochs, (0, 0, 0.04, 0.09))


def hum_and_drift(epochs):
    noise = 1e-3 * np.sin(2 * np.pi * 50 * epochs.times) + 1e-3 * epochs.times
    return epochs.apply_function(lambda x: x + noise)


@pytest.mark.parametrize(
    "step", [remove_components, interpolate, project, surface_laplacian, hum_and_drift]
)
def test_preprocessed_data(epochs, held_out, accuracy, step):
    assert accuracy(held_out(step(epochs))) > 0.75


def test_fewer_samples_than_channels():
    data = np.random.default_rng(0).standard_normal((120, 64, 32))
    labels = np.arange(120) % 2
    data[labels == 1, :8] *= 3
    decoder = Decoder(**UNTOUCHED).fit(data[:20], labels[:20])
    assert decoder.score(data[20:], labels[20:]) > 0.8


@pytest.mark.parametrize("level", [0, 0.02])
def test_a_flat_channel_is_named(epochs, held_out, level):
    without = held_out(epochs.copy().drop_channels("Cz"))
    epochs.get_data(copy=False)[:, 3] = level
    with pytest.warns(UserWarning, match="Flat channels: Cz"):
        assert held_out(epochs) == pytest.approx(without, abs=0.05)


def test_a_duplicated_channel_is_named(epochs, add_channel, held_out, accuracy):
    add_channel(epochs, "C1", "eeg", epochs.get_data("C3")[:, 0])
    with pytest.warns(UserWarning, match="C3 and C1"):
        assert accuracy(held_out(epochs)) > 0.8


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_not_finite_is_located(epochs, decoder, value):
    epochs.get_data(copy=False)[41, 4, 10] = value
    for use in (Decoder().fit, decoder.predict):
        with pytest.raises(ValueError, match=r"Trial 41 .* channel C4"):
            use(epochs)


def test_a_masked_sample_counts_as_missing(epochs, labels):
    data = np.ma.masked_array(epochs.get_data())
    data[2, 5, 300] = np.ma.masked
    with pytest.raises(ValueError, match=r"Trial 2 .* channel 5"):
        Decoder(**ARRAY).fit(data, labels)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda trial: 1000 * trial,
        lambda trial: np.zeros_like(trial),
        lambda trial: np.full_like(trial, 0.3),
        lambda trial: np.where(np.arange(641) < 300, trial, 0),
        lambda trial: np.where(np.arange(641) < 300, trial, -0.03),
    ],
    ids=["loud", "zero", "constant", "stops", "jumps"],
)
def test_one_ruined_trial_is_named_and_harms_no_other(epochs, labels, held_out, spoil):
    without = Decoder().fit(
        epochs[np.delete(np.arange(24), 7)], np.delete(labels[:24], 7)
    )
    expected = without.predict_proba(epochs[24:])[:, 1]
    data = epochs.get_data(copy=False)
    data[7], data[47] = spoil(data[7]), spoil(data[47])
    with pytest.warns(UserWarning, match="trial 7 "):
        found = held_out(epochs)
    np.testing.assert_allclose(found[:-1], expected[:-1], atol=1e-6)
    assert np.isfinite(found[-1])


def test_a_class_with_only_ruined_trials_is_an_error(epochs, labels):
    epochs.get_data(copy=False)[labels == 2] = 0
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="class"):
        Decoder().fit(epochs)


def test_no_signal_at_all_is_an_error(labels):
    with pytest.raises(ValueError, match="constant"):
        Decoder(**ARRAY).fit(np.ones((48, 4, 641)), labels)


def test_epochs_that_do_not_cover_the_window(epochs):
    with pytest.raises(ValueError, match=r"1 to 2 s .* -1 to 1\.5 s"):
        Decoder(tmin=1, tmax=2).fit(epochs.crop(tmax=1.5))
    with pytest.raises(ValueError, match=r"end by 0\.3 s. Cut longer"):
        Decoder().fit(epochs.crop(tmax=0.3))


def test_a_band_above_the_nyquist_frequency(epochs):
    with pytest.raises(ValueError, match=r"70 Hz .* 64 Hz"):
        Decoder(h_freq=70).fit(epochs)


def test_epochs_from_two_to_six_seconds_start_at_the_cue(epochs, held_out, clean):
    late = epochs.crop(tmin=0).shift_time(2)
    with pytest.raises(ValueError, match="cue=2"):
        Decoder(tmin=2.5, tmax=3.5).fit(late)
    np.testing.assert_allclose(held_out(late, cue=2), clean, atol=0.01)
    np.testing.assert_allclose(held_out(late), clean, atol=0.01)


def test_a_bare_array_needs_a_rate(epochs, labels):
    with pytest.raises(ValueError, match="pass sfreq"):
        Decoder().fit(epochs.get_data(), labels)


def test_filtered_and_cropped_epochs(epochs, held_out, accuracy, recwarn):
    epochs.filter(8, 30, verbose=False)
    epochs.crop(1, 2)
    assert accuracy(held_out(epochs, **UNTOUCHED)) > 0.8
    assert not recwarn.list


def test_filtered_epochs_at_predict_time(epochs, decoder):
    filtered = epochs.copy().filter(8, 30, method="iir", verbose=False)
    assert np.mean(decoder.predict(filtered) == decoder.predict(epochs)) > 0.9


@pytest.mark.filterwarnings("error::UserWarning")
def test_other_units_at_predict_time_are_not_silent_for_waveforms(epochs):
    decoder = Decoder(matrix="waveform").fit(epochs)
    with pytest.raises((ValueError, UserWarning), match="units"):
        decoder.predict(1e6 * epochs.get_data())


def test_a_dead_trial_at_predict_time_is_named(epochs, decoder):
    epochs.get_data(copy=False)[7] = 0
    with pytest.warns(UserWarning, match=r"[Tt]rials? 7\b"):
        decoder.predict(epochs)


def test_another_rate_at_predict_time(epochs, decoder):
    with pytest.raises(ValueError, match=r"256 Hz.*resample\(128\)"):
        decoder.predict(epochs.resample(256))


@pytest.mark.parametrize(
    ("reshape", "message"),
    [
        (lambda data: data.transpose(0, 2, 1), "n_trials, n_channels, n_times"),
        (lambda data: data[..., :500].transpose(0, 2, 1), "axes"),
        (lambda data: data.transpose(1, 2, 0), "48 labels for 8 trials|axes"),
        (lambda data: data.reshape(48, -1), "n_trials, n_channels, n_times"),
        (lambda data: data + 0j, "real numbers"),
        (lambda data: [*data[1:], data[0, :, 1:]], "differ in shape"),
    ],
    ids=["swapped", "swapped-short", "eeglab", "flattened", "complex", "ragged"],
)
def test_arrays_of_another_form(epochs, labels, reshape, message):
    with pytest.raises(ValueError, match=message):
        Decoder(**ARRAY).fit(reshape(epochs.get_data()), labels)


def test_the_callers_data_is_never_changed(epochs):
    epochs.rename_channels(str.upper).set_montage(None)
    before = epochs.copy()
    epochs.get_data(copy=False).flags.writeable = False
    for settings in ({}, UNTOUCHED):
        Decoder(**settings).fit(epochs).predict(epochs)
    assert not mne.utils.object_diff(epochs.info, before.info)
    assert np.array_equal(epochs.get_data(), before.get_data())


@pytest.mark.parametrize(
    ("shape", "sfreq", "advice"),
    [
        ((4, 513, 400), 100, "picks"),
        ((4, 2, 400), 20_000, "resample"),
        ((50_002, 2, 400), 100, "fewer trials"),
    ],
)
def test_sizes_past_the_limits_are_refused(shape, sfreq, advice):
    with pytest.raises(ValueError, match=f"at most .*{advice}"):
        Decoder(sfreq=sfreq, cue=0).fit(
            np.broadcast_to(1.0, shape), np.arange(shape[0]) % 2
        )


def test_a_request_that_cannot_fit_in_memory_is_refused():
    terabytes = np.broadcast_to(1.0, (50_000, 128, 30_000))
    with pytest.raises(MemoryError, match=r"GiB.*Reduce"):
        Decoder(sfreq=10_000, cue=0).fit(terabytes, np.arange(50_000) % 2)
    with pytest.raises(MemoryError, match="Reduce n_trials"):
        simulate_motor_imagery(n_trials=10**9)


def test_224_trials_of_118_by_218_stay_under_a_gibibyte():
    data = np.random.default_rng(0).standard_normal((224, 118, 218))
    tracemalloc.start()
    Decoder(**UNTOUCHED).fit(data, np.arange(224) % 2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.7 * 2**30  # the rest is for the interpreter and the libraries
