"""The components' power over frequency and time, in held-out trials."""

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import ShortTimeFFT
from scipy.signal.windows import hann

import bci2dml
from bci2dml import Decoder, component_tfr, viz
from bci2dml._evaluation.clusters import weigh_clusters
from bci2dml._evaluation.refits import refits_of

PICKS = ["FC1", "FC2", "C3", "Cz", "C4", "CP5", "CP6", "O1"]


def simulate(**options):
    defaults = {"n_trials": 48, "n_runs": 2, "depth": 0.7, "bands": [(19, 23)]}
    options = defaults | {"span": (1, 2.5)} | options
    return bci2dml.simulate_motor_imagery(**options).pick(PICKS)


@pytest.fixture(scope="module")
def trials():
    return simulate()


@pytest.fixture(scope="module")
def tfr(trials):
    return component_tfr(trials)


def channel(tfr, text):
    return next(name for name in tfr.ch_names if name.endswith(text))


def test_it_is_mnes_container_with_the_planted_drop(trials, tfr):
    assert isinstance(tfr, mne.time_frequency.EpochsTFR)
    assert (
        tfr.ch_names[0].split()[1] == viz.get_components(Decoder().fit(trials)).peaks[0]
    )
    assert_array_equal(tfr.events, trials.events)
    assert tfr.metadata.equals(trials.metadata)
    own = tfr["right_hand"].average().pick(channel(tfr, "C3 right_hand"))
    assert own.copy().crop(1.25, 2.25, 19, 23).data.mean() < -4
    assert abs(own.copy().crop(None, 0.5).data.mean()) < 0.5
    assert abs(own.copy().crop(1.25, 2.25, 8, 14).data.mean()) < 1
    assert (
        len(own.plot(show=False)) == 1
        and len(tfr.to_data_frame()) == tfr.data[:, 0].size
    )


def test_a_trial_is_its_folds_filter_and_scipys_spectrogram(trials, tfr):
    held_out = trials.metadata["run"].to_numpy() == 1
    fold = viz.get_components(Decoder().fit(trials[~held_out]))
    source = fold.filters[fold.drops.index("right_hand")] @ trials.get_data()[held_out]
    stft = ShortTimeFFT(hann(64, sym=False), 16, 128, mfft=128)
    powers = stft.spectrogram(source, detr="linear", p0=2, p1=39)[:, 4:36]
    smooth = 10 * np.log10(powers[..., :-2] + powers[..., 1:-1] + powers[..., 2:])
    ours = tfr.get_data(channel(tfr, "C3 right_hand"))[held_out, 0, :, 1:-1]
    gaps = ours - smooth
    # But for the baseline, and the few frames in which the cap was loudest.
    assert (
        np.quantile(abs(gaps - np.median(gaps, axis=(0, 2), keepdims=True)), 0.7) < 1e-3
    )


def test_noise_has_no_difference_on_average():
    differences = []
    for seed in range(8):
        found = component_tfr(simulate(depth=0, n_trials=24, random_state=seed))
        own = found.copy().pick(channel(found, "right_hand")).crop(0.5, 3.5, 8, 30)
        differences.append(own["right_hand"].data.mean() - own["left_hand"].data.mean())
    assert stats.ttest_1samp(differences, 0).pvalue > 0.05


@pytest.mark.filterwarnings("ignore:Worked around")
@pytest.mark.parametrize(
    ("rows", "times"),
    [(slice(None), slice(None)), (slice(None), slice(128)), (2, slice(None))],
    ids=["whole", "baseline", "one channel"],
)
def test_one_loud_trial_does_not_move_it(trials, tfr, rows, times):
    loud = trials.copy()
    loud.get_data(copy=False)[5, rows, times] *= 20
    spoilt = component_tfr(loud)
    for name in trials.event_id:
        means = (
            t[name].average().get_data(channel(t, "C3 right_hand"))
            for t in (tfr, spoilt)
        )
        assert abs(np.subtract(*means)).mean() < 0.25


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("padding", [np.s_[:, :, :128], np.s_[:4, :, -100:]])
def test_padding_is_no_change_of_power(trials, padding):
    padded = trials.copy()
    padded.get_data(copy=False)[padding] = 0
    found = component_tfr(padded, decoder=Decoder(tmin=0.5, tmax=2.5))
    assert abs(found.average().crop(fmax=14).data).max() < 3


def test_runs_units_and_offsets_do_not_matter(trials, tfr):
    other = trials.copy().apply_function(lambda x: 1e6 * x + 5e4, channel_wise=False)
    runs = [other[other.metadata["run"].to_numpy() == run] for run in (1, 2)]
    assert_allclose(component_tfr(runs).data, tfr.data, atol=0.02)


def test_the_baseline_can_be_chosen_or_missing(trials):
    late = component_tfr(trials, baseline=(3, None))
    assert abs(late.copy().crop(3.25).data.mean()) < 0.1
    whole = component_tfr(trials.copy().crop(0, 3))
    assert "whole trial" in whole.info["description"] and abs(whole.data.mean()) < 0.1
    for wrong, message in (((-9, -8), "holds none"), (3, "start, stop")):
        with pytest.raises(ValueError, match=message):
            component_tfr(trials, baseline=wrong)
    with pytest.raises(TypeError, match="takes signals"):
        component_tfr(trials, decoder=Decoder(matrix="covariance"))
    with pytest.raises(ValueError, match="no components"):
        component_tfr(trials, decoder=Decoder(rank=0))


@pytest.mark.parametrize(
    "decoder",
    [
        Decoder(matrix="power", rank=2),
        Decoder(prior="motor", l_freq=15, h_freq=25, tmin=1, tmax=2),
        bci2dml.SpatioTemporalFilter(n_components=2),
    ],
    ids=["tiles", "prior", "transformer"],
)
def test_other_models_find_the_same_drop(trials, decoder):
    found = component_tfr(trials, decoder=decoder)
    own = found["right_hand"].pick(channel(found, "C3 right_hand"))
    assert own.crop(1.25, 2.25, 19, 23).data.mean() < -3
    assert not hasattr(decoder, "metric_")


def test_the_figure_and_its_tables_hold_the_planted_band_and_time(trials, tfr, words):
    check = viz.check_components(Decoder().fit(trials), trials)
    first = check.to_data_frame().iloc[0]
    assert first.p == first.cluster_p == 0.005
    assert 19 <= first.cluster_peak_hz <= 23 and 1 <= first.cluster_peak_s <= 2.5
    assert first.cluster_from_s == pytest.approx(1, abs=0.4)
    assert first.cluster_to_s == pytest.approx(2.5, abs=0.4)
    assert 17 <= first.low_hz <= 21 <= first.high_hz <= 25

    figure = viz.plot_components(check)
    _, middle, course = figure.axes[:3]
    cells = check.to_data_frame("map").query("component == 1")
    assert_allclose(middle.images[0].get_array().ravel(), cells["difference"])
    left, right = (tfr[name].data[:, 0].mean(axis=0) for name in trials.event_id)
    sign = 1 if first["class"] == "left_hand" else -1
    assert_allclose(cells["difference"], sign * (left - right).ravel(), atol=1e-3)
    courses = check.to_data_frame("courses").query("component == 1")
    assert_allclose(
        np.ravel([line.get_ydata() for line in course.lines[:2]]), courses["mean"]
    )
    assert "cluster p = 0.005" in words(figure) and figure.get_figwidth() == 7.125
    with pytest.raises(ValueError, match="table must be"):
        check.to_data_frame("all")


def test_the_users_style_does_not_crowd_the_figure(trials):
    check = viz.check_components(Decoder().fit(trials), trials, n_permutations=19)

    def pixels():
        figure = viz.plot_components(check, n_components=1)
        figure.canvas.draw()
        return np.array(figure.canvas.buffer_rgba())

    usual = pixels()
    with plt.rc_context(
        {"legend.fontsize": 16, "xtick.labelsize": 16, "axes.grid": True}
    ):
        assert_array_equal(pixels(), usual)


def test_a_waveform_has_its_evoked_difference(trials):
    evoked = simulate(depth=0)
    wave = 2e-5 * np.exp(-(((evoked.times - 0.4) / 0.06) ** 2))
    evoked.get_data(copy=False)[evoked.events[:, 2] == 2, 2] += wave
    decoder = Decoder(matrix="waveform", l_freq=None, h_freq=20, rank=2).fit(evoked)
    first = (
        viz.check_components(decoder, evoked, n_permutations=19).to_data_frame().iloc[0]
    )
    assert first.peak == "C3" and first.cluster_difference > 0
    assert first.cluster_peak_s == pytest.approx(0.4, abs=0.04)


def test_clusters_weigh_what_mnes_do():
    values = np.random.default_rng(0).normal(size=(9, 6, 7))
    values[:, 1:4, 2:5] += 1.2
    t, clusters, *_ = mne.stats.permutation_cluster_1samp_test(
        values, n_permutations=2, out_type="mask", seed=0, verbose="error"
    )
    masses, _ = weigh_clusters(t[None, None], 8)
    assert_allclose(masses[0], sum(abs(t[mask].sum()) * mask for mask in clusters))


@pytest.mark.parametrize("options", [{}, {"prior": "motor"}])
def test_shuffles_that_are_learned_together_are_as_if_alone(trials, options):
    decoder = Decoder(tmin=1, tmax=2, **options)
    comparison = bci2dml.compare(trials, decoder=decoder, methods=[], progress=False)
    refits = refits_of(comparison, comparison.decoder)
    labellings, fold = refits.labellings(5), refits.folds[0]
    labellings[1] = 1 - labellings[0]  # which contradicts the prior
    _, together = refits.fit_with_shuffles(fold, labellings)
    for ours, alone in zip(together, refits.fit(fold, labellings[1:]), strict=True):
        assert_allclose(abs(ours.L_), abs(alone.model.metric.L_), atol=1e-3)
        assert_allclose(ours.log_odds_, alone.model.metric.log_odds_, atol=1e-3)
