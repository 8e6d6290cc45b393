"""Cued trials from a running signal: each is scored before it is learned from."""

import warnings

import mne
import numpy as np
import pytest

from bci2dml import motor_prior, read_decoder
from bci2dml._experiment.cued import (
    CuedDecoding,
    cued_learner,
    describe_score,
    online_decoder,
)
from bci2dml._live import learner as learning

CLASSES = ["right", "left"]  # not in the decoder's own order


class Prompt:
    """Learns at once."""

    def __init__(self, info, classes, prior):
        self.learner = cued_learner(
            online_decoder(4, classes, prior=prior), classes, info
        )
        self.learned, self.codes, self.models = None, [], []

    def add(self, trials):
        self.codes += [trial.code for trial in trials if trial.code is not None]
        self.learner.add(trials)
        self.learned = self.learner.learn()
        self.models.append(self.learned.model)

    def poll(self):
        return self.learned


@pytest.fixture(scope="module")
def raw(record):
    return record(12, 3, rest=10)


def play(raw, chunk=13, classes=CLASSES, prior=None, swap=False, gap=None):
    learner = Prompt(raw.info, classes, prior or motor_prior())
    decoding, outcomes, signal = CuedDecoding(learner, raw.info, 4), [], raw.get_data()
    marks = [mark for mark in raw.annotations if mark["description"] != "T0"]
    for start in range(0, raw.n_times, chunk):
        while marks and marks[0]["onset"] < start / 128:  # the marker comes late
            mark = marks.pop(0)
            decoding.cue(mark["onset"], int((mark["description"] == "T1") != swap))
        if gap is not None and start <= 128 * gap < start + chunk:
            outcomes += decoding.interrupt()
        part = slice(start, start + chunk)
        outcomes += decoding.push(signal[:, part], raw.times[part])
    ended = [each for each in outcomes if each.state != "running"]
    return ended, len(outcomes) - len(ended), learner


def test_feedback_from_the_first_trial_whatever_the_chunks(raw):
    ended, n_updates, learner = play(raw)
    assert [each.decision for each in ended] == learner.codes
    assert n_updates == 12 * 26  # ten a second, from 1.5 to 4 s
    assert (
        describe_score(learner.codes, [each.decision for each in ended])
        == "12 of 12 right (100%), above chance: up to 9 may be luck."
    )
    for one, other in zip(ended[4:], play(raw, chunk=50)[0][4:], strict=True):
        np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The labels contradict")
def test_no_trial_is_decided_with_its_own_label(raw):
    raw = raw.copy().crop(0, 10 + 9 * 8 + 1)
    right, wrong = play(raw)[0], play(raw, swap=True)[0]
    for one, other in zip(right[:6], wrong[:6], strict=True):
        np.testing.assert_allclose(one.probabilities, other.probabilities)


def test_classes_that_no_prior_knows(raw):
    ended = play(raw, classes=["song", "maths"])[0]
    assert {each.state for each in ended[:6]} == {"no decoder"}
    assert ended[-1].decision == ended[-1].code


def test_a_gap_breaks_its_trial_and_a_lost_sample_does_not(raw):
    raw = raw.copy()
    raw._data[:, 100::256] = np.nan
    ended, _, learner = play(raw, gap=26)
    assert [each.state for each in ended] == ["ok", "broken"] + ["ok"] * 10
    assert len(learner.codes) == 11


def test_the_next_session_starts_from_this_one(raw, record, tmp_path):
    learned = play(raw)[2].learned.model
    online_decoder(4, CLASSES)._with(learned).save(tmp_path / "decoder.h5")
    ended = play(record(4, 9, rest=10), prior=read_decoder(tmp_path / "decoder.h5"))[0]
    assert [each.decision for each in ended] == [each.code for each in ended]


def test_the_last_decision_is_what_predict_gives(raw):
    ended, _, learner = play(raw)
    trials = mne.Epochs(raw, event_id=["T1", "T2"], tmin=-1, tmax=4, baseline=None)
    for index in (2, 11):  # from the prior, and with labels
        decoder = online_decoder(4, CLASSES)._with(learner.models[index - 13])
        offline = decoder.predict_proba(trials[index].get_data())[0]
        np.testing.assert_allclose(ended[index].probabilities, offline[::-1], atol=1e-5)


def test_a_hand_against_rest_starts_from_the_prior(raw):
    raw = raw.copy()
    marks = raw.annotations
    for mark in np.flatnonzero(marks.description == "T2"):  # into the rest before it
        marks.onset[mark] -= 4
    ended = play(raw, classes=["rest", "left"])[0][:5]
    assert [each.decision for each in ended] == [each.code for each in ended]


@pytest.mark.parametrize("gain", [0, 1000])
def test_a_trial_that_no_report_would_count_is_broken(raw, gain):
    raw = raw.copy()
    raw._data[:, 128 * 34 : 128 * 36 + 64] *= gain
    with warnings.catch_warnings(action="ignore"):
        ended, _, learner = play(raw.crop(0, 50))
    assert [each.state for each in ended] == ["ok", "ok", "broken", "ok"]
    assert len(learner.codes) == 3


def test_the_trials_kept_are_the_latest_and_fit_a_budget(raw):
    learner = Prompt(raw.info, CLASSES, None).learner
    for number in range(90):
        learner.add([learning.Trial(np.full((64, 2751), number), number % 2)])
    kept = [trial.signal[0, 0] for trial in learner._trials]
    assert kept == list(range(34, 90))
