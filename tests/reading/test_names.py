"""Classes are known by their names, however files number or spell them."""

import unicodedata

import mne
import numpy as np
import pytest

from bci2dml import BandpassWindow
from bci2dml._reading.events import event_names
from bci2dml._reading.recordings import read_session
from bci2dml._reading.runs import join_runs


def rename_cues(raw, names):
    return raw.set_annotations(mne.Annotations(raw.annotations.onset, 0, names))


def test_events_that_resemble_a_cue_are_listed(raw, cut):
    rename_cues(raw, ["left", "r", "r", "Left", "left/late", "r", "left", "r"])
    with pytest.warns(UserWarning, match=r"'left': 'left/late' \(1\)"):
        assert cut(raw, ("left", "r")) == [0, 1, 2, 3, 5, 6, 7]


@pytest.mark.parametrize("slip", ["left.", "ｌｅｆｔ", "**left**"])
def test_slips_in_a_table_of_events_are_listed(raw, cut, slip):
    rename_cues(raw, ["left", "r", "r", slip, "left", "r", "left", "r"])
    with pytest.warns(UserWarning, match="resemble 'left'"):
        assert 3 not in cut(raw, ("left", "r"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("names", "typed"),
    [
        (("a", "A"), ("a", "A")),
        (("go/early", "go/late"), ("go", "go/late")),
        (("cue, side=left", "cue, side=right"), ("cue side left", "cue side right")),
        (("run1/hand/left", "run1/hand/right"), ("left/hand", "hand/right")),
    ],
)
def test_names_that_need_no_warning(raw, cues, cut, names, typed):
    assert len(cut(rename_cues(raw, np.array(names)[cues[1] - 1]), typed)) == 8


def test_a_short_name_for_events_of_different_kinds(raw, cut):
    rename_cues(raw, ["Comment/1", "2", "2", *["Stimulus/S  1"] * 2, "2", "S1", "2"])
    with pytest.warns(UserWarning, match="resemble '1': 'Comment/1'"):
        assert cut(raw) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.filterwarnings("ignore::bci2dml.LeftOutWarning")
@pytest.mark.parametrize(
    ("cue", "other"),
    [
        ("cue/", "decision/"),
        ("Task/", "bci2dml-markers/decision/"),
        ("PsychoPy/cue/", "PsychoPy/response/"),
        ("cue/", "prepare/"),
    ],
)
def test_only_one_kind_of_event_marks_the_trials(raw, cues, cut, cue, other):
    sides = np.array(["left", "right"])[cues[1] - 1]
    rename_cues(raw, np.char.add([cue, other] * 4, sides))
    assert cut(raw, ("left", "right")) == [0, 2, 4, 6]


def test_two_kinds_that_may_both_be_cues_are_not_pooled(raw, cut):
    sides = np.repeat(["left", "right"] * 2, 2)
    rename_cues(raw, np.char.add(["imagined/", "executed/"] * 4, sides))
    with pytest.raises(ValueError, match=r"'left' may mean.*executed/left=left"):
        cut(raw, ("left", "right"))


@pytest.mark.parametrize("typed", ["NFC", "NFD"])
def test_accents_match_composed_or_not(raw, cut, typed):
    one, other = (unicodedata.normalize(form, "côté") for form in ("NFC", "NFD"))
    rename_cues(raw, [one, "2", "2", other, one, "2", other, "2"])
    assert len(cut(raw, (unicodedata.normalize(typed, "côté"), "2"))) == 8


@pytest.fixture
def make_run(raw):
    def make(event_id, sfreq=100):
        events = [[n, 0, code] for n, code in enumerate(event_id.values())]
        info = mne.create_info(["C3"], sfreq, "eeg")
        data = np.zeros((len(events), 1, 10))
        return mne.EpochsArray(data, info, events, event_id=event_id, verbose=False)

    return make


@pytest.mark.parametrize(
    ("second", "names"),
    [
        ({"left": 3, "right": 1}, ["left", "right"]),
        ({"left": 2, "right": 4}, ["left", "right"]),
        ({"feet": 1, "rest": 4, "left": 3}, ["feet", "rest", "left"]),
        ({"1": 1, "2": 2, "3": 3}, ["left", "2", "right"]),
    ],
)
def test_runs_are_joined_by_their_classes_names(make_run, second, names):
    runs = {"a": make_run({"left": 1, "right": 3}), "b": make_run(second)}
    joined = join_runs(runs)
    assert event_names(joined) == ["left", "right", *names]
    assert joined.events[:2, 2].tolist() == [1, 3]
    assert runs["b"].events[:, 2].tolist() == list(second.values())


def test_rates_as_lsl_measures_them_are_one_rate(raw):
    raws = [
        mne.io.RawArray(
            raw.get_data(), mne.create_info(raw.ch_names, sfreq, "eeg"), verbose=False
        ).set_annotations(raw.annotations)
        for sfreq in (100.0003, 99.9997)
    ]
    epochs = read_session(raws, {"1": "a", "2": "b"}, BandpassWindow())
    first, second = np.split(epochs.get_data(), 2)
    assert np.array_equal(first, second)
    assert (len(first), epochs.time_as_index(0)[0]) == (8, 100)
