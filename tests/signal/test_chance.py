"""Labels that mean nothing must not pass for decoding, whatever their order."""

import mne
import numpy as np
import pytest
from scipy.stats import binom

from bci2dml import Decoder, compare, simulate_motor_imagery, viz
from bci2dml._evaluation.chance import lay_out
from bci2dml._reporting.paragraph import list_references, write_methods

PICKS = ["C3", "Cz", "C4"]


def mixed(rng, *counts):
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


LAYOUTS = {
    "even runs": lambda rng: [mixed(rng, 10, 10) for _ in range(3)],
    "one run": lambda rng: [mixed(rng, 15, 15, 15)],
    "a tiny run": lambda rng: [mixed(rng, n, n) for n in (15, 15, 1)],
    "classes by run": lambda rng: [mixed(rng, 10, 10) + i for i in (0, 0, 2, 2)],
    "shares by run": lambda rng: [mixed(rng, n, 20 - n) for n in (14, 14, 6, 6)],
    "shares by time": lambda rng: [(rng.random(60) < np.linspace(0.1, 0.9, 60)) * 1],
    "streaks": lambda rng: [mixed(rng, 8, 8).repeat(5)],
    "one order of blocks": lambda rng: [np.repeat([0, 1], 8)] * 6,
}


def join(runs):
    numbers = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    return np.concatenate(runs), numbers


def cross_validate(features, labelings, folds):
    """Return each labeling's mean accuracy under least squares, which is quick."""
    targets, scores = np.eye(labelings.max() + 1)[labelings], []
    design = np.c_[features, np.ones(len(features))]
    for train, test in folds.values():
        guesses = design[test] @ np.linalg.pinv(design[train]) @ targets[:, train]
        scores.append(np.mean(guesses.argmax(axis=2) == labelings[:, test], axis=1))
    return np.mean(scores, axis=0)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_drift_is_seldom_called_better_than_chance(layout):
    rng, repeats, by_level, by_shuffles = np.random.default_rng(0), 40, 0, 0
    for _ in range(repeats):
        codes, runs = join(layout(rng))
        noise = rng.standard_normal((3, len(codes), 4))
        features = noise[0].cumsum(axis=0) + 3 * noise[1][runs] + noise[2]
        found = lay_out(codes, runs if runs.any() else None)
        labelings = np.vstack([codes, found.shuffle(codes, 19, rng)])
        true, *null = cross_validate(features, labelings, found.folds)
        by_level += true > found.chance_level()
        by_shuffles += true > max(null) + 1e-9
    assert by_level <= 0.05 * repeats
    # A permutation test errs at exactly its level, so the count is binomial.
    assert by_shuffles <= binom.ppf(0.99, repeats, 0.05)


def test_the_level_of_even_runs_and_of_a_tiny_one():
    rng = np.random.default_rng(0)
    codes, runs = join(LAYOUTS["even runs"](rng))
    even = lay_out(codes, runs)
    # Twice the variance moves the 95th percentile to where the 99th was.
    assert even.chance_level() == pytest.approx(binom.ppf(0.99, 60, 0.5) / 60)
    assert even.chance_level(n_tests=20) > even.chance_level() and not even.warnings
    variance = (10 + 10 + 1) / (12 * 10 * 10) / 3
    assert even.roc_auc_level(codes) == pytest.approx(0.5 + 2.326 * variance**0.5, 1e-3)
    tiny = lay_out(*join(LAYOUTS["a tiny run"](rng)))
    draws = np.mean([rng.binomial(n, 0.5, 10**5) / n for n in (30, 30, 2)], axis=0)
    assert tiny.chance_level() == pytest.approx(np.quantile(draws, 0.99), abs=0.012)
    assert "run 2 has 2 trials" in tiny.warnings[0]


def test_blocks_stay_whole_in_folds_and_in_shuffles():
    codes = np.tile(np.repeat([0, 1], 7), 6)
    found = lay_out(codes, None)
    for _, test in found.folds.values():
        assert set(np.bincount(test // 7)) <= {0, 7}
    shuffles = found.shuffle(codes, 50, np.random.default_rng(0))
    assert not np.ptp(shuffles.reshape(50, 12, 7), axis=2).any()
    assert len(np.unique(shuffles, axis=0)) > 30


def rest(n_runs):
    return simulate_motor_imagery(n_trials=40, n_runs=n_runs, depth=0).pick(PICKS)


@pytest.mark.parametrize("reordered", [False, True])
def test_one_class_first_is_never_better_than_chance(reordered, no_controls):
    epochs = rest(1)
    epochs.events[:, 2] = np.repeat([1, 2], 20)
    epochs.get_data(copy=False)[:, 0] *= np.geomspace(0.3, 3, 40)[:, None]
    if reordered:  # the events still say when each trial was recorded
        epochs = epochs[np.random.default_rng(0).permutation(40)]
    with pytest.warns(UserWarning, match="tied to time.*only 2 blocks"):
        found = compare(epochs, methods=[], progress=False)
    assert found.mean_scores.roc_auc.item() > 0.9
    assert found.chance_level == 1 and "tied to time" in repr(found)
    trust = viz.check_trust(found, n_permutations=19)
    assert trust.p_value == 1 and "tied to time" in trust.warnings[0]
    assert "whole blocks" in write_methods(found, trust)


def test_trials_that_were_only_sorted_are_not_blocks():
    epochs = rest(1)
    order = np.argsort(epochs.events[:, 2], kind="stable")
    found, expected = (
        compare(each, methods=[], progress=False) for each in (epochs[order], epochs)
    )
    assert not found.warnings and found.chance_level == expected.chance_level


def test_classes_in_only_some_runs():
    epochs = rest(4)
    epochs.get_data(copy=False)[20:, 0] *= 3
    y = epochs.events[:, 2] + np.repeat([0, 2], 20)
    with pytest.warns(UserWarning, match="tied to runs: 1 is 50% of run 1 and 0%"):
        found = compare(epochs, y, methods=[], progress=False)
    assert 0.4 < found.mean_scores.accuracy.item() < found.chance_level
    assert not viz.check_trust(found, n_permutations=19).above_chance


def test_checks_survive_a_trial_that_only_training_leaves_out():
    epochs = simulate_motor_imagery(n_trials=30, n_runs=2, depth=0.9).pick(PICKS)
    epochs.get_data(copy=False)[3, :, epochs.times > 2.9] *= 300
    decoder = Decoder(train_window=(0.5, 3.5))
    with pytest.warns(UserWarning, match="as loud"):
        found = compare(epochs, decoder=decoder, methods=[], progress=False)
        assert viz.check_trust(found, n_permutations=19).above_chance


def test_the_methods_paragraph_names_what_was_run():
    own = {"peer": "TS+LR", "narrow": Decoder(h_freq=13)}
    found = compare(rest(2), methods=own, progress=False)
    text = write_methods(found, viz.check_trust(found, n_permutations=19))
    assert "tangent space" in text and "common spatial" not in text
    assert "narrow got the unfiltered trials: Decoder(h_freq=13)" in text
    assert f"{found.chance_level:.3f}" in text
    cited = [reference.split(",")[0] for reference in list_references(text)]
    assert cited == ["Barachant", "Haufe", "Wu"]


@pytest.fixture(scope="module")
def recording():
    trials = simulate_motor_imagery(n_trials=16, n_runs=1)
    return mne.io.RawArray(np.hstack(list(trials.get_data())), trials.info)


def cut(raw, shift=0.0, spacing=5.0, tmax=4.0):
    onsets = (128 * np.arange(4 + shift, 70 + shift, spacing)).astype(int)
    events = np.c_[onsets, 0 * onsets, np.arange(len(onsets)) % 2]
    return mne.Epochs(raw, events, None, -1, tmax, baseline=None, preload=True)


def interpolate(raw):
    raw.info["bads"] = ["C3", "Pz", "F8"]
    return raw.interpolate_bads(origin=(0, 0, 0.04))


@pytest.mark.parametrize(
    ("change", "shift"),
    [
        (lambda raw: raw.set_eeg_reference(["Cz"]), 0),
        (interpolate, 0),
        (lambda raw: raw.filter(8, 13), 0),
        (lambda raw: raw.filter(4, 35, method="iir", phase="forward"), 0),
        (lambda raw: raw.resample(50).resample(128), 0),
        (lambda raw: raw.apply_function(lambda x: -3 * x), 0.03),
        (lambda raw: raw.set_eeg_reference(), -2.2),
    ],
)
def test_a_processed_copy_is_refused(recording, change, shift):
    runs = [cut(recording), cut(change(recording.copy()), shift)]
    with pytest.raises(ValueError, match=r"occur twice.*of run 1 and \d+ of run 2"):
        compare(runs, methods=[], progress=False)


def test_a_shifted_copy_within_one_run_is_refused(recording):
    both = mne.concatenate_epochs([cut(recording), cut(recording, 0.5)])
    with pytest.raises(ValueError, match="occur twice"):
        compare(both, methods=[], progress=False)


def test_rapid_stimuli_hum_and_a_strong_evoked_wave_are_no_copies(recording):
    epochs = cut(recording, spacing=0.6, tmax=2.5)
    rng, data = np.random.default_rng(0), epochs.get_data(copy=False)
    data += 3e-5 * rng.standard_normal((2, *data.shape[1:]))[epochs.events[:, 2]]
    data[:, 3] += 1e-4 * np.sin(2 * np.pi * 20 * epochs.times + rng.random((110, 1)))
    found = compare(epochs, decoder=Decoder(picks=PICKS), methods=[], progress=False)
    assert len(found.labels) == 110


def test_real_runs_pass_and_their_copy_does_not(shared_data):
    folder = shared_data / "mne_data/MNE-eegbci-data/files/eegmmidb/1.0.0/S015"
    runs = [
        mne.Epochs(
            mne.io.read_raw_edf(folder / f"S015R{run:02d}.edf"),
            event_id=["T1", "T2"],
            tmin=-1,
            tmax=4,
            baseline=None,
            preload=True,
        )
        for run in (4, 8)
    ]
    assert not compare(runs, methods=[], progress=False).warnings
    with pytest.raises(ValueError, match="0 of run 1 and 0 of run 3"):
        compare([*runs, runs[0].copy().set_eeg_reference()], progress=False)
