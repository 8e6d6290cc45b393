import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import freqz
from sklearn.base import clone

from bci2dml import Decoder, SpatioTemporalFilter, simulate_motor_imagery, viz


def peak(ax):
    x, y = ax.lines[0].get_data()
    return x[y.argmax()]


def mean_between(line, start, stop):
    x, y = line.get_data()
    return y[(start <= x) & (x <= stop)].mean()


@pytest.mark.parametrize("band", [(9, 13), (12, 16), (19, 23)])
def test_a_band_that_reacts_throughout_the_window_is_found(band):
    epochs = simulate_motor_imagery(bands=[band], depth=0.7)
    assert band[0] <= peak(Decoder().fit(epochs).plot_temporal().axes[0]) <= band[1]


@pytest.mark.parametrize(("band", "span"), [((19, 23), (0, 1)), ((12, 16), (2, 3))])
@pytest.mark.parametrize("matrix", ["signal", "power"])
def test_the_planted_band_and_time_are_found(band, span, matrix):
    epochs = simulate_motor_imagery(bands=[band], span=span, depth=0.7, sfreq=64)
    decoder = Decoder(matrix=matrix, tmin=0, tmax=3).fit(epochs)
    spectrum, *_, course = decoder.plot_temporal().axes
    assert span[0] <= peak(course) <= span[1]
    assert band[0] <= peak(spectrum) <= band[1]


def test_tiles_are_drawn_as_steps_of_the_decoders_own_weights(tiles):
    spectrum, course = tiles.plot_temporal().axes
    weights = tiles.metric_.block_weights_ / tiles.metric_.block_weights_.max()
    bands, windows = (ax.patches[0].get_data() for ax in (spectrum, course))
    assert_allclose(np.r_[bands.values, windows.values], weights[1:])
    assert_allclose(spectrum.lines[1].get_ydata(), weights[0])
    assert_allclose(bands.edges[[0, 1, 2, -1]], [8, 12.125, 14.875, 30])
    assert_allclose(windows.edges, np.linspace(1, 2, 4))


def test_a_waveforms_curves_are_the_decoders_own_at_a_high_rate():
    epochs = simulate_motor_imagery(n_trials=20, n_runs=1, sfreq=1000).pick(range(8))
    model = Decoder(matrix="waveform", l_freq=None, h_freq=20, tmin=0, tmax=0.801)
    spectrum, course = model.fit(epochs).plot_temporal().axes
    assert model.matrix_.decimate > 1
    assert_allclose(spectrum.lines[0].get_data(), model.frequency_response())
    assert_allclose(course.lines[0].get_data(), model.time_response(), atol=1e-12)


def test_filters_are_drawn_as_their_kernels_and_gains(epochs):
    step = SpatioTemporalFilter().fit(epochs)
    gain, kernel, course = viz.plot_temporal(step).axes
    assert_allclose(course.lines[0].get_data(), step.time_response())
    assert len(kernel.lines) == 4  # one for each component
    lags, taps = kernel.lines[0].get_data()
    assert_allclose(taps, step.kernels_[0])
    assert_allclose(lags * 128, np.arange(len(taps)) - len(taps) // 2)
    frequencies, drawn = gain.lines[0].get_data()
    assert_allclose(drawn, abs(freqz(taps, 1, frequencies, fs=128)[1]), atol=0.01)


def test_waveform_block_without_weight_is_not_drawn(augmented_pipeline):
    (channels,) = viz.plot_temporal(augmented_pipeline).axes
    assert channels.images
    assert "No temporal filter" in channels.get_xlabel()


def test_augmented_blocks_are_shown_apart(augmented_pipeline, epochs):
    augmented_pipeline = clone(augmented_pipeline)
    augmented_pipeline.set_params(covarianceaugmentation__amplitude=None)
    augmented_pipeline.fit(epochs, epochs.events[:, 2])
    spectrum, course, channels = viz.plot_temporal(augmented_pipeline).axes
    diagonal = augmented_pipeline["rtdbml"].V_.diagonal()
    share = diagonal[:128].sum() / diagonal.sum()
    assert spectrum.get_title("left") == f"Waveform block, {share:.0%} of V"
    assert channels.get_title("left") == f"Covariance block, {1 - share:.0%} of V"
    assert_allclose(course.lines[0].get_ydata(), diagonal[:128] / diagonal[:128].max())
    assert channels.images


def test_without_a_rate_the_axes_are_in_samples(decoder, epochs, words):
    model = Decoder(l_freq=None, h_freq=None, tmin=None, tmax=None)
    model.fit(decoder.window_.transform(epochs), epochs.events[:, 2])
    bare, rated = model.plot_temporal(), model.plot_temporal(info=epochs.info)
    assert "cycles per sample" in words(bare)
    assert "Frequency (Hz)" in words(rated)
    assert peak(rated.axes[0]) == pytest.approx(128 * peak(bare.axes[0]))


def test_dynamics_show_the_planted_desynchronisation(decoder):
    fresh = simulate_motor_imagery(depth=0.6, random_state=1)
    _, spectrum, course = viz.plot_dynamics(decoder, fresh, n_components=1).axes
    calmed = list(fresh.event_id).index(viz.get_components(decoder).drops[0])
    low, high = spectrum.lines[calmed], spectrum.lines[1 - calmed]
    assert mean_between(high, 10, 12) - mean_between(low, 10, 12) > 4
    assert abs(mean_between(high, 32, 45) - mean_between(low, 32, 45)) < 1
    assert -8 < mean_between(course.lines[calmed], 1, 3) < -2
    assert abs(mean_between(course.lines[calmed], -0.7, 0)) < 0.6
    assert abs(mean_between(course.lines[1 - calmed], 1, 3)) < 0.6
    fresh.get_data(copy=False)[0] *= 20
    loud = viz.plot_dynamics(decoder, fresh, n_components=1).axes[2]
    for before, after in zip(course.lines[:2], loud.lines, strict=False):
        assert_allclose(after.get_ydata(), before.get_ydata(), atol=0.2)


def test_the_cue_is_at_zero_whatever_the_inputs_axis(decoder, epochs):
    data, y = epochs.get_data(), epochs.events[:, 2]
    shifted = epochs.copy().shift_time(2)
    expected = viz.plot_dynamics(decoder, epochs, n_components=1).axes[2].lines[0]
    for model, trials in (
        (Decoder(cue=2).fit(shifted), shifted),
        (Decoder(sfreq=128, cue=1).fit(data, y), data),
    ):
        _, axes = plt.subplots(1, 3)
        viz.plot_dynamics(model, trials, y, n_components=1, axes=axes)
        assert_allclose(axes[2].lines[0].get_data(), expected.get_data(), atol=1e-2)


def test_trials_with_no_baseline_say_so(decoder, epochs, words):
    figure = viz.plot_dynamics(decoder, epochs.crop(0, 3), n_components=1)
    assert "against the whole trial" in words(figure)


def test_a_waveform_decoder_shows_its_wave(simulation, epochs, words):
    wave = 15e-6 * np.exp(-(((epochs.times - 0.4) / 0.06) ** 2))
    evoked = simulation[1].patterns[0][:, None] * wave
    epochs.get_data(copy=False)[epochs.events[:, 2] == 2] += evoked
    model = Decoder(matrix="waveform", l_freq=None, h_freq=12, tmin=0, tmax=1)
    model.fit(epochs)
    assert peak(model.plot_temporal().axes[1]) == pytest.approx(0.4, abs=0.07)
    figure = viz.plot_dynamics(model, epochs, n_components=1)
    times, mean = figure.axes[2].lines[1].get_data()
    assert times[mean.argmax()] == pytest.approx(0.4, abs=0.03)
    assert not re.search("ERD|↓", words(figure))
