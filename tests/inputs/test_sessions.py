"""Events, and the ways in which the files of one session disagree."""

import mne
import numpy as np
import pytest

from bci2dml import BandpassWindow, read_decoder
from bci2dml._reading.recordings import read_session

CLASSES = {"T1": "left", "T2": "right"}


@pytest.fixture
def read(save):
    return lambda runs, classes=CLASSES: read_session(
        save(runs), classes, BandpassWindow()
    )


@pytest.mark.parametrize(
    ("names", "typed"),
    [
        (("Stimulus/S  1", "Stimulus/S 11"), ("Stimulus/S  1", "Stimulus/S 11")),
        (("Stimulus/S  1", "Stimulus/S 11"), ("S1", "S 11")),
        (("Stimulus/S  1", "Stimulus/S 11"), ("1", "11")),
        (("Left/imagined", "Right/imagined"), ("left", "right")),
        (("1.0", "2.0"), ("1", "2")),
        (("good", "bad"), ("good", "bad")),
    ],
)
def test_event_names_as_users_type_them(make_raws, read, labels, names, typed):
    raws = make_raws(names)
    raws[0].annotations.append(3.5, 0, "Response/R  1")
    found = read(raws, dict(zip(typed, "ab", strict=True)))
    assert np.array_equal(found.events[:, 2], labels)


@pytest.mark.parametrize(("name", "state"), [("STI 014", 0), ("Status", 1 << 16)])
def test_events_in_a_stim_channel(make_raws, add_channel, read, epochs, name, state):
    raws = make_raws(("1", "2"))
    for raw in raws:
        events, _ = mne.events_from_annotations(raw, verbose=False)
        trigger = np.full(raw.n_times, state)
        trigger[events[:, 0]] += events[:, 2]
        add_channel(raw.set_annotations(None), name, "stim", trigger)
    found = read(raws, {"1": "left", "2": "right"})
    assert np.array_equal(found.events[:, 2], epochs.events[:, 2])
    assert np.array_equal(found.get_data("eeg"), epochs.get_data())


def test_a_recording_that_was_cropped(make_raws, read, epochs):
    found = read([make_raws()[0].crop(tmin=12)])
    assert np.array_equal(found.get_data(), epochs[2:24].get_data())


@pytest.mark.parametrize("mark", ["BAD_blink", "boundary", "New Segment/"])
def test_trials_on_a_bad_stretch_or_a_break_are_counted_out(
    make_raws, read, labels, mark
):
    raws = make_raws()
    raws[1].annotations.append(14.5, 0.1, mark)
    raws[1].crop(tmin=0.5, tmax=141)
    with pytest.warns(
        UserWarning, match=r"run2.fif: Left out 3 of 24 .* 2 too near.* 1 BAD"
    ):
        found = read(raws)
    assert np.array_equal(found.events[:, 2], np.delete(labels, [24, 26, 47]))


def test_runs_whose_channels_differ(make_raws, read, epochs):
    first, second = make_raws()
    second.drop_channels("Pz").reorder_channels(second.ch_names[::-1])
    second.rename_channels("EEG {}-REF".format).info["bads"] = ["EEG Cz-REF"]
    with pytest.warns(UserWarning, match="run1.fif that another run lacks: Pz"):
        found = read([first, second])
    assert found.info["bads"] == ["Cz"]
    assert np.array_equal(found.get_data(), epochs.drop_channels("Pz").get_data())


def test_files_of_epochs_with_other_codes_and_lengths(epochs, read):
    second = epochs[24:].crop(-0.5, 3)
    second.events[:, 2] = 3 - second.events[:, 2]
    second.event_id = {"left_hand": 2, "right_hand": 1}
    found = read([epochs[:24], second], None)
    assert np.array_equal(found.events[:, 2], epochs.events[:, 2])
    assert np.array_equal(found.get_data(), epochs.crop(-0.5, 3).get_data())


def test_files_of_epochs_whose_events_go_back_in_time(epochs, read, labels):
    epochs.events[:, 0] = np.arange(48)[::-1]
    found = read([epochs], None)
    assert np.array_equal(found.events[:, 2], labels)


def test_a_class_that_only_a_later_file_of_epochs_has(epochs, read):
    found = read([epochs[:24]["left_hand"], epochs[24:]], None)
    assert len(found) == 36


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("T1=left,T3=right", "no event 'T3'"),
        ("left,right", "no event 'left', 'right'"),
        (None, "--events"),
    ],
)
def test_an_event_that_the_files_lack(make_raws, save, decode, events, message):
    error = decode(save(make_raws()), events=events).error
    assert message in error
    assert "'T1' (12), 'T2' (12)" in error


def test_classes_that_cannot_be_told_apart(make_raws, save, decode):
    raws = make_raws()
    assert "only one class, a" in decode(save(raws), events="T1=a,T2=a").error
    raws[0].annotations.append(1, 0, "start")
    assert "two classes fall on" in decode(save(raws), events="T1,T2,start").error
    blocks = [make_raws(("T1", "T1"))[0], make_raws(("T2", "T2"))[1]]
    assert "Run run1.fif has only one class, left" in decode(save(blocks)).error


def test_the_same_recording_twice(make_raws, save, decode, tmp_path):
    paths = save(make_raws())
    assert "given twice" in decode([*paths, paths[0]]).error
    make_raws()[0].export(tmp_path / "copy.edf", verbose="error")
    error = decode([*paths, tmp_path / "copy.edf"]).error
    assert "0 of run run1.fif and 0 of run copy.edf" in error


def test_runs_at_different_rates(make_raws, save, decode):
    first, second = make_raws()
    error = decode(save([first, second.resample(100)])).error
    assert "run1.fif at 128 Hz, run2.fif at 100 Hz" in error


def test_faults_of_one_file_name_it(make_raws, save, decode, epochs):
    raws = make_raws()
    assert "h_freq=70 Hz" in decode(save(raws), "--band", "8", "70").error
    assert "lack: C5" in decode(save(raws), "--picks", "C3,C5").error
    assert "24 too near an end" in decode(save(raws), "--window", "1000", "2000").error
    raws[1][4, 128 * 14] = np.nan
    assert "run2.fif: Left out 1 of 24" in decode(save(raws)).warning
    raws[1][4, 128 * 14 :] = np.nan
    error = decode(save(raws)).error
    assert all(part in error for part in ("run2.fif", "Trial 2 ", "channel C4"))
    short = save([epochs.crop(tmax=1.5)])
    assert (
        "cover only -1 to 1.5 s"
        in decode(short, "--window", "1", "2", events=None).error
    )


def test_epochs_from_two_to_six_seconds(epochs, save, decode):
    late = epochs.crop(tmin=0).shift_time(2)
    paths = save([late[:24], late[24:]])
    assert "cue=2" in decode(paths, "--window", "2.5", "4", events=None).error
    scores = decode(paths, events=None).scores
    assert scores.query("method == 'Decoder'")["accuracy"].min() > 0.8


def test_a_messy_session_scores_and_names_each_fault(
    make_raws, add_channel, save, decode
):
    raws = make_raws(("<b>x</b>", "=1+1"))
    for raw in raws:
        raw.apply_function(lambda x: 1e6 * (x - x.mean(axis=0)), channel_wise=False)
        add_channel(raw, "Oz", "eeg", np.zeros(raw.n_times))
        add_channel(raw, "C1", "eeg", raw.get_data("C3")[0])
        add_channel(raw, "EOG left", "eeg", raw.get_data("Pz")[0] ** 2)
    raws[0][:, 768 * 5 : 768 * 6] = 0
    raws[1][:, 768 * 9 : 768 * 10] = 1000 * raws[1][:, 768 * 9 : 768 * 10][0]
    paths = save(raws)
    paths[0] = paths[0].rename(paths[0].with_name("=1+1.fif"))
    result = decode(paths, events="<b>x</b>,=1+1")
    faults = ["Oz", "C3 and C1", "EOG left", "5 of run =1+1.fif", "9 of run run2.fif"]
    assert [result.warning.count(fault) for fault in faults] == [1] * 5
    assert result.scores.notna().all(axis=None)
    assert result.scores.query("method == 'Decoder'")["accuracy"].min() > 0.75
    assert result.scores["fold"][0] == "'=1+1.fif"
    assert list(read_decoder(result.out / "decoder.h5").classes_) == [
        "<b>x</b>",
        "=1+1",
    ]
