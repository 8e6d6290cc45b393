"""The check of components, its figure, and every figure on every kind of model."""

import warnings
from functools import cache

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from mne.datasets import eegbci
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from bci2dml import (
    BandpassWindow,
    Decoder,
    SpatioTemporalFilter,
    compare,
    motor_prior,
    simulate_motor_imagery,
    viz,
)

PICKS = ["FC1", "FC2", "C3", "Cz", "C4", "CP5", "CP6", "O1"]
WAVE = {"matrix": "waveform", "l_freq": None, "h_freq": 20, "tmin": 0, "tmax": 0.801}


def simulate(**options):
    defaults = {"n_trials": 48, "n_runs": 2, "depth": 0.7}
    return simulate_motor_imagery(**defaults | options).pick(PICKS)


def check(model, *data, **options):
    return viz.check_components(model, *data, **{"n_permutations": 19} | options)


def is_grey(ax):
    return ax.images[0].cmap.name == "Greys"


@pytest.fixture(scope="module")
def trials():
    return simulate(bands=[(19, 23)])


@pytest.fixture(scope="module")
def step(trials):
    return SpatioTemporalFilter().fit(trials)


@pytest.fixture(scope="module")
def found(step, trials):
    return check(step, trials)


def test_the_planted_sources_are_in_colour_and_noise_is_grey(found, words):
    assert set(found.components.peaks[:2]) == {"C3", "C4"}
    # On so few channels, a later component can catch a little of the planted ones.
    assert found.reproduced[:2].all() and not found.reproduced[3]
    assert found.effects[2:].max() < found.effects[:2].min() / 2
    figure = viz.plot_components(found)
    assert [is_grey(ax) for ax in figure.axes[:12:3]] == list(~found.reproduced)
    assert words(figure).count("not reproduced") == sum(~found.reproduced)
    assert words(figure).count("cluster p = 0.05") >= 2


def test_the_check_mends_a_failing_channel_as_the_fit_did(trials):
    spoilt = trials.copy()
    spoilt.get_data(copy=False)[:8, PICKS.index("C3")] *= 30
    with pytest.warns(UserWarning, match="C3"):
        step = SpatioTemporalFilter().fit(spoilt)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Worked around")
        warnings.filterwarnings("error", "Learning from these trials")
        assert check(step, spoilt).reproduced[0]


def test_the_effect_is_cohens_d_in_the_held_out_runs(trials, step, found):
    y, runs = trials.events[:, 2], trials.metadata["run"].to_numpy()
    ds = []
    for run in (1, 2):
        fold = SpatioTemporalFilter().fit(trials[runs != run])
        index = viz.get_components(fold).peaks.index(found.components.peaks[0])
        logs, own = fold.transform(trials[runs == run])[:, index], y[runs == run]
        one, two = logs[own == 1], logs[own == 2]
        ds.append(abs(one.mean() - two.mean()) / np.sqrt((one.var() + two.var()) / 2))
    assert found.effects[0] == pytest.approx(np.mean(ds), rel=0.15)


def test_folds_agree_on_noise_which_is_still_not_reproduced():
    noises = (simulate(depth=0, n_runs=3, random_state=seed) for seed in range(4))
    checks = [check(Decoder().fit(noise), noise) for noise in noises]
    assert sum(np.median(c.stability, axis=1).max() > 0.7 for c in checks) >= 3
    assert sum(c.reproduced.any() for c in checks) <= 1


def test_drift_between_blocks_of_one_class_is_not_reproduced():
    epochs = simulate(depth=0, n_runs=1)
    epochs.get_data(copy=False)[:, 2] *= np.linspace(1, 4, 48)[:, None]
    y = np.repeat([0, 1], 24)
    with pytest.warns(UserWarning, match="tied to time"):
        result = check(Decoder(rank=2).fit(epochs, y), epochs, y)
    assert result.effects[0] > 1 and not result.reproduced.any()


def test_tiles_have_their_band_and_clusters_too(trials):
    decoder = Decoder(matrix="power", tmin=1, tmax=2).fit(trials)
    first = check(decoder, trials).to_data_frame().iloc[0]
    assert first.reproduced and first.cluster_p == 0.05
    assert first.low_hz < 21 < first.high_hz and 19 <= first.cluster_peak_hz <= 23


def test_arrays_lists_and_pipelines_give_the_same_check(trials, found):
    y, runs = trials.events[:, 2], trials.metadata["run"].to_numpy()
    data, parts = trials.get_data(), [trials[runs == 1], trials[runs == 2]]
    pipeline = make_pipeline(SpatioTemporalFilter(), LinearDiscriminantAnalysis())
    arrays = SpatioTemporalFilter(sfreq=128, cue=1).fit(data, y)
    for other in (
        check(pipeline.fit(trials, y), parts),
        check(arrays, data, y, runs=runs, info=trials.info),
    ):
        assert other.components.peaks == found.components.peaks
        assert_allclose(other.effects, found.effects, atol=1e-4)
        assert_allclose(other.null_effects, found.null_effects, atol=1e-4)


def test_the_users_axes_are_used(found):
    figure, axes = plt.subplots(2, 3)
    assert viz.plot_components(found, components=[0, 3], axes=axes) is figure
    assert [is_grey(ax) for ax in axes[:, 0]] == [False, True]
    assert len(figure.axes) == 6


def test_what_cannot_be_checked_is_refused(step, trials, augmented_pipeline, epochs):
    with pytest.raises(TypeError, match="check_components"):
        viz.plot_components(step)
    with pytest.raises(TypeError, match="use plot_patterns"):
        check(augmented_pipeline, epochs)
    with pytest.raises(ValueError, match="at least 19"):
        check(step, trials, n_permutations=5)
    with pytest.raises(ValueError, match="each of the 48 trials"):
        check(step, trials, runs=[1, 2])
    with pytest.raises(ValueError, match="only one class"):
        check(step, trials["left_hand"])
    with pytest.warns(UserWarning, match="fitted on other trials"):
        check(step, simulate(depth=0, random_state=1))


def test_covariances_have_only_maps(trials):
    windows, y = BandpassWindow().fit_transform(trials), trials.events[:, 2]
    covariances = windows @ windows.swapaxes(1, 2)
    model = Decoder(matrix="covariance", rank=2).fit(covariances, y)
    result = check(model, covariances, y, info=trials.info)
    assert result.reproduced.all()
    assert [len(ax.images) for ax in viz.plot_components(result).axes] == [1, 1, 0]


def test_a_filters_signature_is_its_log_power(step, trials):
    logs, signatures = step.transform(trials), viz.get_signatures(step, trials)
    for ours, theirs in zip(signatures[..., 0].T, logs.T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.9


MODELS = {
    "filters": lambda: SpatioTemporalFilter(n_components=2),
    "signal": lambda: Decoder(matrix="signal", rank=2),
    "signal, prior": lambda: Decoder(matrix="signal", rank=2, prior=motor_prior()),
    "signal, no labels": lambda: Decoder(matrix="signal", rank=2, prior=motor_prior()),
    "tiles, no labels": lambda: Decoder(matrix="power", prior=motor_prior()),
    "waveform at 1 kHz": lambda: Decoder(rank=2, **WAVE),
}


@cache
def trials_at(sfreq):
    return simulate(n_trials=32, sfreq=sfreq).crop(-0.6, 1 if sfreq > 500 else 3)


@pytest.mark.parametrize("name", MODELS)
def test_every_figure_takes_every_model(name):
    epochs, model = trials_at(1000 if "kHz" in name else 128).copy(), MODELS[name]()
    if "waveform" in name:
        wave = 2e-5 * np.exp(-(((epochs.times - 0.4) / 0.06) ** 2))
        epochs.get_data(copy=False)[epochs.events[:, 2] == 2, 2] += wave
    unlabelled = "no labels" in name
    model = model.fit_unlabeled(epochs) if unlabelled else model.fit(epochs)
    with warnings.catch_warnings(action="ignore" if unlabelled else "error"):
        result = check(model, epochs)
    components = viz.get_components(model)
    assert result.reproduced[0] and components.peaks[0] in ("C3", "C4")
    assert_array_equal(result.components.patterns, model.patterns_)
    assert result.components.drops == components.drops or unlabelled
    signatures = viz.get_signatures(model, epochs)
    assert signatures.shape[:2] == (32, len(components.shares))

    why = viz.explain_trial(model, epochs[0], epochs[1:])
    if isinstance(model, Decoder):
        odds = abs(model.decision_function(epochs[0])[0])
        assert why.contributions.sum() + why.rest == pytest.approx(odds)
    for figure, text in (
        (viz.plot_components(result, n_components=1), "d = "),
        (viz.plot_patterns(model, components=0), components.peaks[0]),
        (viz.plot_filters(model, components=0), components.peaks[0]),
        (viz.plot_temporal(model), "Frequency (Hz)"),
        (viz.plot_dynamics(model, epochs, n_components=1), "left_hand"),
        (viz.plot_signatures(model, epochs), "right_hand"),
        (viz.plot_explanation(why), why.predicted),
    ):
        assert text in " ".join(t.get_text() for t in figure.findobj(plt.Text))


@pytest.mark.parametrize(("subject", "sides"), [(7, {0, 1}), (3, set())])
def test_real_motor_sources_hold_up_and_chance_does_not(shared_data, subject, sides):
    paths = eegbci.load_data(
        subject, [4, 8, 12], path=shared_data / "mne_data", update_path=False
    )
    runs = [
        mne.Epochs(mne.io.read_raw_edf(path), None, ["T1", "T2"], -1, 4, None)
        for path in paths
    ]
    result = check(SpatioTemporalFilter().fit(runs), runs)
    peaks = np.array(result.components.peaks)[result.reproduced]
    assert {int(peak[-1]) % 2 for peak in peaks if peak[0] == "C"} == sides
    # The cue appears on one side, so an occipital source may hold up in anyone.
    assert any(not peak.startswith(("O", "PO")) for peak in peaks) == bool(sides)


def test_folds_that_find_their_own_band_are_checked(trials):
    X = trials.copy().pick(["C3", "Cz", "C4"])
    data, half = X.get_data(copy=False), len(X) // 2
    data[:half] = data[:half].cumsum(axis=2) / 10  # a run with a steeper spectrum
    decoder = Decoder(l_freq=None, h_freq=None)
    comparison = compare(X, decoder=decoder, methods=[], progress=False)
    assert len({each.matrix_.band_ for each in comparison.fold_decoders}) > 1
    trust = viz.check_trust(comparison, n_permutations=19)
    assert trust.stability.shape == (4, len(comparison.folds))
