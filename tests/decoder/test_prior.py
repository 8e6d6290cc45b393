import dataclasses
import pickle
from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss

from bci2dml import (
    BandpassWindow,
    Decoder,
    fit_prior,
    read_prior,
    simulate_motor_imagery,
)


def test_a_prior_helps_a_short_calibration(prior, epochs):
    alone, helped = (Decoder(prior=p).fit(epochs[:10]) for p in (None, prior))
    test, y = epochs[10:], epochs.events[10:, 2]
    assert helped.score(test) > alone.score(test) + 0.03
    assert log_loss(y, helped.predict_proba(test)) < log_loss(
        y, alone.predict_proba(test)
    )


def test_own_trials_overrule_a_wrong_prior(prior, epochs):
    swapped = 3 - epochs.events[:, 2]
    decoder = Decoder(prior=prior).fit(epochs[:100], swapped[:100])
    assert decoder.score(epochs[100:], swapped[100:]) > 0.75


def test_a_new_subject_needs_no_labels_and_may_have_other_gains(prior, epochs):
    gains = np.random.default_rng(0).uniform(0.8e6, 1.25e6, (32, 1))
    blind = mne.EpochsArray(epochs.get_data() * gains, epochs.info, tmin=-1)
    decoder = Decoder(prior=prior).fit_unlabeled(blind[:30])
    assert decoder.score(blind[30:], epochs.events[30:, 2]) > 0.8
    assert decoder.class_names_ == ["left_hand", "right_hand"]


def test_channels_are_matched_by_name(prior, epochs):
    other = epochs[:30].reorder_channels(epochs.ch_names[::-1])
    other.rename_channels(lambda name: f"EEG {name.upper()}-REF")
    expected = Decoder(prior=prior).fit(epochs[:30]).predict_proba(epochs[:30])
    assert_allclose(Decoder(prior=prior).fit(other).predict_proba(other), expected)


def test_another_sampling_rate_works(prior):
    fast = simulate_motor_imagery(n_trials=60, depth=0.5, sfreq=250)
    assert Decoder(prior=prior).fit_unlabeled(fast).score(fast) > 0.8


def test_only_shared_channels_are_learned(others, epochs):
    with pytest.warns(UserWarning, match="only the 31 good channels"):
        prior = fit_prior([others[0], others[1].copy().drop_channels("Oz")])
    assert "Oz" not in prior.ch_names
    assert Decoder(prior=prior).fit(epochs[:20]).patterns_.shape[1] == 31


@pytest.mark.parametrize("matrix", ["power", "waveform", "covariance"])
def test_arrays_of_every_kind(others, epochs, matrix):
    def prepare(trials):
        X = BandpassWindow().fit_transform(trials)
        return X @ X.swapaxes(1, 2) if matrix == "covariance" else X

    settings = dict.fromkeys(["l_freq", "h_freq", "tmin", "tmax"]) | {"matrix": matrix}
    labels = [part.events[:, 2] for part in others]
    prior = fit_prior([prepare(part) for part in others], labels, **settings)
    X, y = prepare(epochs), epochs.events[:, 2]
    score = Decoder(**settings, prior=prior).fit(X[:20], y[:20]).score(X[20:], y[20:])
    # The simulation has no phase-locked signal.
    assert score < 0.62 if matrix == "waveform" else score > 0.8


def test_it_is_a_value(prior, others):
    assert clone(Decoder(prior=prior)).prior is prior
    assert pickle.loads(pickle.dumps(prior)) == prior
    assert repr(fit_prior(others)) == repr(prior)
    relabelled = fit_prior(others, [3 - part.events[:, 2] for part in others])
    assert repr(Decoder(prior=relabelled)) != repr(Decoder(prior=prior))
    with pytest.raises(dataclasses.FrozenInstanceError):
        prior.tmin = 0


def test_mismatches_are_errors(prior, epochs):
    trials = epochs[:20]
    with pytest.raises(ValueError, match=r"l_freq=4 .* within the prior's, 8 to 30 Hz"):
        Decoder(prior=prior, l_freq=4).fit(trials)
    with pytest.raises(ValueError, match=r"matrix='waveform'.*matrix='signal'"):
        Decoder(prior=prior, matrix="waveform").fit(trials)
    with pytest.raises(ValueError, match=r"classes of these trials are 0, 1"):
        Decoder(prior=prior, sfreq=128, cue=1).fit(
            trials.get_data(), trials.events[:, 2] - 1
        )
    with pytest.raises(ValueError, match="31 channels"):
        Decoder(prior=prior, sfreq=128, cue=1).fit_unlabeled(trials.get_data()[:, 1:])
    with pytest.raises(ValueError, match="at least 4"):
        Decoder(prior=prior).fit_unlabeled(trials[:3])
    with pytest.raises(ValueError, match="must come from a prior"):
        Decoder().fit_unlabeled(trials)
    with pytest.raises(TypeError, match="read_prior"):
        Decoder(prior="prior.h5").fit(trials)
    with pytest.raises(ValueError, match=r"pass \[epochs\]"):
        fit_prior(trials)


def test_event_codes_that_swap_their_meaning_are_matched_by_name(prior, others, epochs):
    renumbered = others[0].copy()
    renumbered.events[:, 2] = 3 - renumbered.events[:, 2]
    renumbered.event_id = {"left_hand": 2, "right_hand": 1}
    plain, swapped = (Decoder(prior=prior).fit(e[:8]) for e in (others[0], renumbered))
    assert swapped.class_names_ == ["right_hand", "left_hand"]
    X = epochs.get_data()
    assert_allclose(
        swapped.predict_proba(X)[:, ::-1], plain.predict_proba(X), atol=1e-4
    )
    assert fit_prior([others[1], renumbered]) == fit_prior([others[1], others[0]])


def test_a_prior_of_format_1_still_needs_its_own_settings(epochs):
    prior = read_prior(Path(__file__).parent / "format_1" / "prior.h5")
    with pytest.raises(ValueError, match=r"tmin=0\.5.*tmin=1"):
        Decoder(prior=prior, tmin=0.5).fit(epochs[:20])
    with pytest.raises(ValueError, match=r"absent, bad or not picked: C3"):
        Decoder(prior=prior).fit(epochs[:20].drop_channels("C3"))


def test_filters_without_spectra_still_serve_as_a_prior(prior, epochs):
    assert prior._spectra is not None
    bare = dataclasses.replace(prior, _spectra=None)
    alone, helped = (Decoder(prior=p).fit(epochs[:6]) for p in (None, bare))
    assert helped.score(epochs[10:]) > alone.score(epochs[10:]) + 0.03
