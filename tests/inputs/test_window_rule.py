"""The automatic window on short, cropped, overlapping and annotated Epochs."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bci2dml import (
    Decoder,
    LeftOutWarning,
    compare,
    paper_pipeline,
    simulate_motor_imagery,
)
from bci2dml._reading.recordings import read_session

CHANNELS = ["FC1", "FC2", "C3", "Cz", "C4", "Pz"]
CLASSES = {"left": 1, "right": 2}


@pytest.fixture(scope="module")
def trials():
    epochs = simulate_motor_imagery(n_trials=60, n_runs=1, depth=0.85, sfreq=100)
    return epochs.pick(CHANNELS)


@pytest.fixture(scope="module")
def make_raw(trials):
    def make(durations=0.0):
        signal = np.hstack(trials.get_data()[..., :500])
        raw = mne.io.RawArray(
            np.pad(signal, [(0, 0), (0, 200)], "wrap"), trials.info, verbose=False
        )
        names = np.array(list(CLASSES))[trials.events[:, 2] - 1]
        return raw.set_annotations(
            mne.Annotations(1 + 5 * np.arange(60), durations, names)
        )

    return make


def make_epochs(raw, tmin=-1, tmax=3.99, events=None, **options):
    if events is None:
        events, _ = mne.events_from_annotations(raw, CLASSES, verbose=False, **options)
    return mne.Epochs(
        raw, events, CLASSES, tmin, tmax, None, preload=True, verbose=False
    )


@pytest.mark.parametrize("tmax", [0.5, 0.55, 0.8])
@pytest.mark.parametrize("matrix", ["signal", "power"])
def test_short_epochs_give_finite_probabilities(trials, tmax, matrix):
    epochs = trials.copy().crop(tmax=tmax)
    assert np.isfinite(Decoder(matrix=matrix).fit(epochs).predict_proba(epochs)).all()


def test_competition_ii_gives_finite_probabilities(shared_data):
    stored = np.load(shared_data / "eeg/bci2_iv.npz")
    X, y, is_test = stored["X"], stored["y"], stored["is_test"]
    assert (
        Decoder(sfreq=100).fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test])
        > 0.7
    )


@pytest.mark.parametrize("tmax", [0.5, 0.8])
def test_compare_scores_short_epochs(trials, tmax):
    epochs = trials.copy().crop(tmax=tmax)
    comparison = compare(epochs, methods=["TS+LR", "paper"], progress=False)
    assert comparison.mean_scores.notna().all(axis=None)
    assert {stop for _, stop in comparison.times.values()} == {tmax}


@pytest.mark.parametrize("duration", [0.5, 1.0, 2.0])
def test_annotations_of_one_length_do_not_shorten_epochs(make_raw, duration):
    plain, annotated = make_epochs(make_raw()), make_epochs(make_raw(duration))
    expected = Decoder().fit(plain[:40]).predict_proba(plain[40:])
    decoder = Decoder().fit(annotated[:40])
    assert_allclose(decoder.predict_proba(annotated[40:]), expected)
    assert_allclose(decoder.predict_proba(annotated[40]), expected[:1])


@pytest.mark.parametrize(("duration", "expected"), [(1.0, 400), (2.5, 250)])
def test_annotations_of_two_seconds_end_a_files_trials(
    make_raw, tmp_path, duration, expected
):
    make_raw(duration).save(tmp_path / "run_raw.fif", verbose=False)
    window = Decoder()._recipe().window
    epochs = read_session([tmp_path / "run_raw.fif"], {n: n for n in CLASSES}, window)
    assert len(Decoder().fit(epochs).window_.times_) == expected


@pytest.mark.parametrize("n_short_in_five", [1, 2, 3])
def test_trials_that_end_early_are_counted_and_not_scored(make_raw, n_short_in_five):
    is_short = np.arange(60) % 5 < n_short_in_five
    epochs = make_epochs(make_raw(np.where(is_short, 0.5, 4)))
    with pytest.warns(LeftOutWarning, match=f"{8 * n_short_in_five} of 40"):
        decoder = Decoder().fit(epochs[:40])
    with pytest.warns(LeftOutWarning, match=f"{4 * n_short_in_five} of 20"):
        assert decoder.score(epochs[40:]) == 1
    with pytest.warns(LeftOutWarning):
        assert_allclose(decoder.predict_proba(epochs[40:])[is_short[40:]], 0.5)


@pytest.mark.parametrize("step", [0.5, 1.0, 1.5])
def test_overlapping_windows_equal_the_same_array(make_raw, step):
    raw = make_raw(4.0)
    cues, _ = mne.events_from_annotations(raw, CLASSES, verbose=False)
    shifts = np.arange(0, 201, 100 * step).astype(int)
    events = np.repeat(cues[:24], len(shifts), axis=0)
    events[:, 0] += np.tile(shifts, 24)
    epochs = make_epochs(raw, 0, 1.99, events)
    X, y = epochs.get_data(), events[:, 2]
    expected = Decoder(sfreq=100, cue=0).fit(X, y).predict_proba(X)
    assert_allclose(Decoder().fit(epochs).predict_proba(epochs), expected)


@pytest.mark.parametrize("trigger_duration", [0.0, 6.0])
def test_class_annotation_after_the_trigger_is_not_the_next_cue(
    make_raw, trigger_duration
):
    raw = make_raw(4.0)
    events, _ = mne.events_from_annotations(raw, CLASSES, verbose=False)
    events = events[1:] - [200, 0, 0]
    raw.annotations.append(events[:, 0] / 100, trigger_duration, ["start"] * 59)
    epochs = make_epochs(raw, 2, 5.99, events)
    decoder = Decoder().fit(epochs[:40])
    # The next trigger comes 3 s after the cue.
    assert_allclose(decoder.time_response()[0][[0, -1]], [0, 2.99], atol=1e-9)
    assert decoder.score(epochs[40:]) == 1


@pytest.mark.parametrize("tmin", [0.1, 0.5])
@pytest.mark.parametrize("make_estimator", [Decoder, paper_pipeline])
def test_cropped_epochs_count_from_the_event(trials, make_estimator, tmin):
    epochs, y = trials.copy().crop(tmin, 3.5), trials.events[:, 2]
    estimator = make_estimator().fit(epochs[:40], y[:40])
    assert estimator.score(epochs[40:], y[40:]) > 0.8
    expected = make_estimator(cue=0).fit(epochs[:40], y[:40]).predict_proba(epochs[40:])
    assert_allclose(estimator.predict_proba(epochs[40:]), expected)


def test_late_start_in_new_epochs_alone_raises(trials):
    decoder = Decoder().fit(trials)
    with pytest.raises(ValueError, match="cue may be at another time"):
        decoder.predict(trials.copy().crop(2, 4))
