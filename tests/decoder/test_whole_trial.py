"""The default model: one path, the whole trial, and no say for the cap's gain."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from bci2dml import (
    BandpassWindow,
    Decoder,
    SpatioTemporalFilter,
    compare,
    fit_prior,
    motor_prior,
    read_decoder,
    simulate_motor_imagery,
)

CUES = {"left": 1, "right": 2}
VARYING = np.resize([2.5, 2.5, 3, 3], 20)  # seconds
CAP = ["FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2"]


def recording(gap=6.0, duration=0.0, n_trials=20, first_samp=0):
    samples = round(100 * (gap * n_trials + 8))
    noise = np.random.default_rng(0).normal(0, 1e-5, (3, samples))
    info = mne.create_info(["C3", "Cz", "C4"], 100, "eeg")
    raw = mne.io.RawArray(noise, info, first_samp, verbose=False)
    onsets = 3 + gap * np.arange(n_trials)
    return raw.set_annotations(
        mne.Annotations(onsets, duration, np.resize(list(CUES), n_trials))
    )


def cut(raw, annotated=True, tmax=5):
    events = mne.events_from_annotations(raw, CUES, verbose=False)[0]
    raw = raw if annotated else raw.copy().set_annotations(None)
    return mne.Epochs(raw, events, CUES, -1, tmax, None, preload=True, verbose=False)


def stretch(model, epochs):
    y = np.arange(len(epochs)) % 2
    window = model.fit(epochs, y).window_
    return round(window.times_[0], 2), round(window.times_[-1] + 1 / window.sfreq_, 2)


def as_in_graz():
    raw = recording(gap=8, duration=1.25)
    raw.annotations.append(raw.annotations.onset - 2, 5.5, ["768"] * 20)
    return cut(raw)


def as_scikit_learn_splits():
    epochs = cut(recording(gap=3), annotated=False)
    return [epochs[index] for index in range(8)]


def renamed_among_other_marks():
    raw = recording(duration=VARYING)
    raw.annotations.append(np.arange(60), 0, ["sync"] * 60)
    raw.annotations.append(3, 100, "block")
    epochs = cut(raw)
    epochs.event_id = {"a": 1, "b": 2}
    return epochs


def with_an_aborted_trial():
    raw = recording(duration=3)
    raw.annotations.duration[4] = 1
    return cut(raw)


@pytest.mark.parametrize(
    ("make", "end"),
    [
        (lambda: cut(recording()), 4),
        (lambda: cut(recording(duration=6)), 4),
        (lambda: cut(recording(duration=1)), 4),
        (lambda: cut(recording(duration=2.5)), 4),
        (lambda: cut(recording(duration=np.resize([1, 1.05], 20))), 4),
        (lambda: cut(recording(duration=VARYING)), 2.5),
        (lambda: cut(recording(duration=VARYING, first_samp=777)), 2.5),
        (lambda: cut(recording(duration=VARYING)).resample(80), 2.5),
        (lambda: cut(recording(duration=0.01)), 4),
        (lambda: cut(recording(gap=3)), 3),
        (lambda: cut(recording(gap=3))[[0, 3, 6, 9, 12, 15]], 3),
        (lambda: cut(recording(gap=3), annotated=False), 3),
        (as_scikit_learn_splits, 3),
        (lambda: cut(recording(), tmax=2), 2),
        (as_in_graz, 4),
        (renamed_among_other_marks, 2.5),
        (with_an_aborted_trial, 4),
    ],
)
def test_it_reads_from_the_cue_to_the_trials_end(make, end):
    assert stretch(Decoder(), make()) == (0, end)


def test_made_up_events_end_no_trial():
    epochs = cut(recording())
    events = np.c_[100 * np.arange(20), epochs.events[:, 1:]]
    made_up = mne.EpochsArray(epochs.get_data(), epochs.info, events, -1)
    assert stretch(Decoder(), made_up) == (0, 4)


def test_given_times_are_kept_and_the_paper_keeps_its_own():
    epochs = cut(recording(duration=VARYING))
    assert stretch(Decoder(tmin=1, tmax=4.5), epochs) == (1, 4.5)
    assert stretch(Decoder(tmin=1), epochs) == (1, 2.5)
    assert stretch(Decoder(matrix="power"), epochs) == (0.5, 2.5)
    assert_allclose(BandpassWindow().fit(epochs).times_[[0, -1]], [1, 1.99])


def test_nothing_past_a_trials_end_is_read():
    epochs = cut(recording(duration=np.where(np.arange(20) == 4, 1.5, VARYING)))
    decoder, changed = Decoder().fit(epochs), epochs.copy()
    changed.get_data(copy=False)[..., 350:] *= 3
    changed.get_data(copy=False)[4, 0, 250:] *= 3
    assert_array_equal(decoder.predict_proba(changed), decoder.predict_proba(epochs))
    assert_array_equal(Decoder().fit(changed).filters_, decoder.filters_)


@pytest.mark.parametrize(("duration", "peers"), [(3.5, 250), (2.5, 200)])
def test_compare_keeps_the_ends_and_is_fair_to_the_peers(duration, peers):
    durations = duration + np.resize([0, 0, 0.4, 0.4], 24)
    epochs, lengths = cut(recording(duration=durations, n_trials=24)), set()
    spy = FunctionTransformer(lambda X: lengths.add(X.shape[2]) or X.var(axis=2))
    methods = {"spy": make_pipeline(spy, DummyClassifier())}
    found = compare([epochs[:12], epochs[12:]], methods=methods, progress=False)
    assert len(found.decoder.window_.times_) == 100 * duration
    assert lengths == {peers}


def test_a_late_start_leaves_the_peers_a_window():
    epochs = cut(recording(n_trials=24))
    found = compare(epochs, decoder=Decoder(tmin=3.1), methods="TS+LR", progress=False)
    assert len(found.predictions["TS+LR"]) == 24


def test_a_short_window_is_flat_only_if_it_was_given():
    epochs = cut(recording(), tmax=1)
    assert Decoder().fit(epochs).time_response()[1][0] == 0
    assert Decoder(tmin=0, tmax=1).fit(epochs).time_response()[1].min() == 1


def test_shorter_trials_are_decoded_as_far_as_they_go(decoder, epochs):
    assert decoder.score(epochs[80:].crop(tmax=2.5)) > 0.8
    with pytest.raises(ValueError, match="ends before the middle"):
        decoder.predict(epochs[80:].crop(tmax=0.55))
    with pytest.raises(ValueError, match=r"cover only -1 to 1\.5 s"):
        decoder.predict(epochs[80].crop(tmax=1.5))


def test_the_filters_are_the_decoder_without_its_read_out(decoder, epochs):
    features = SpatioTemporalFilter().fit(epochs[:80]).transform(epochs)
    assert_array_equal(features, decoder.transform(epochs))
    design, odds = np.c_[features, np.ones(160)], decoder.decision_function(epochs)
    assert_allclose(design @ np.linalg.lstsq(design, odds)[0], odds, atol=1e-9)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("gain", [0.5, 0.1, 30, 1e6, 1e-6])
def test_the_whole_caps_gain_moves_nothing(decoder, epochs, gain):
    X = epochs[80:].get_data()
    assert_allclose(
        decoder.predict_proba(gain * X), decoder.predict_proba(X), atol=1e-4
    )


def test_a_failing_electrode_is_found_at_any_gain(decoder, epochs):
    X = 1e6 * epochs[80:84].get_data()
    X[2, epochs.ch_names.index("C3")] *= 6
    with pytest.warns(UserWarning, match=r"C3 \(trial 2\)"):
        decoder.predict(X)


@pytest.mark.parametrize("start", [0.1, 3.0])
def test_an_effect_in_one_second_is_found(start):
    epochs = simulate_motor_imagery(n_trials=160, span=(start, start + 1), depth=0.7)
    epochs.pick(CAP)
    decoder = Decoder().fit(epochs[:100])
    times, weights = decoder.time_response()
    assert start < np.average(times, weights=weights) < start + 1
    scores = decoder.decision_function(epochs[100:])
    assert roc_auc_score(epochs.events[100:, 2], scores) > 0.9


def test_each_of_many_classes_gets_a_component():
    epochs = simulate_motor_imagery(n_trials=40, n_classes=4).pick(CAP)
    assert Decoder(rank=1).fit(epochs).transform(epochs).shape == (40, 4)
    assert Decoder().fit(epochs, np.arange(40) % 10).transform(epochs).shape == (40, 10)


def test_a_prior_suits_trials_of_another_length(others, epochs):
    prior = fit_prior([others[0], others[1].copy().crop(tmax=3)])
    for trials in (epochs[:40], epochs[:40].crop(tmax=3), epochs[:40].crop(tmax=2)):
        assert Decoder(prior=prior).fit_unlabeled(trials).score(trials) > 0.7


def test_the_motor_prior_has_a_name(epochs, tmp_path):
    named = Decoder(prior="motor").fit_unlabeled(epochs[:10])
    named.save(tmp_path / "decoder.h5")
    assert read_decoder(tmp_path / "decoder.h5").prior == motor_prior()
    same = Decoder(prior=motor_prior()).fit_unlabeled(epochs[:10])
    assert_array_equal(named.transform(epochs[:4]), same.transform(epochs[:4]))
