import pickle

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bci2dml import Decoder, calibrate, motor_prior, read_decoder, replay
from bci2dml._cli import main
from bci2dml._live.commands import Commands, Control
from bci2dml._live.replay import score_commands
from bci2dml._reading.periods import Period

EVENTS = {"T1": "left", "T2": "right"}
HANDS = {"T1": "left_hand", "T2": "right_hand"}


@pytest.fixture(scope="module")
def result(decoder, session):
    return replay(decoder, session)


def changed(raw, change):
    raw = raw.copy()
    change(raw._data)
    return raw


def test_tasks_give_commands_and_rest_gives_few(result):
    assert result.class_names == ["left", "rest", "right"]
    assert result.hits >= 7 / 8 and 0.5 < result.delay < 3
    assert len(result.false_commands) <= 2
    assert_allclose(np.diff(result.times), 0.25)
    assert_allclose(result.probabilities.sum(axis=1), 1)
    assert "of 8 tasks" in repr(result)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("gain", [0.4, 6])
def test_commands_do_not_depend_on_the_gain(decoder, session, result, gain):
    scaled = replay(decoder, session.copy().apply_function(lambda x: gain * x))
    assert_array_equal(scaled.commands.onset, result.commands.onset)
    assert_allclose(scaled.probabilities, result.probabilities, atol=1e-4)


def test_a_stream_in_any_chunks_gives_what_replay_gave(model, session, result):
    stream, signal = read_decoder(model).stream(), session.get_data(tmax=30)
    cuts = np.random.default_rng(0).integers(signal.shape[1], size=200)
    chunks = np.split(signal, np.sort(cuts), axis=1)
    updates = [update for chunk in chunks for update in stream.update(chunk)]
    assert_allclose([u.probabilities for u in updates], result.probabilities[:117])
    assert_allclose(stream.predict_proba(), updates[-1].probabilities)
    early = result.commands[result.commands.onset <= 30]
    given = [(u.time, u.command) for u in updates if u.command]
    assert given == list(zip(early.onset, early.description, strict=True)) != []


@pytest.mark.parametrize("date", [None, 1e9])
def test_commands_are_on_the_clock_of_the_annotations(decoder, session, result, date):
    cropped = session.copy().set_meas_date(date).crop(9, 30)
    later = replay(decoder, cropped)
    assert later.commands.orig_time == cropped.annotations.orig_time
    assert later.trials["onset"].tolist() == [14, 23]
    assert_allclose(later.trials["delay"], result.trials["delay"][1:3], atol=0.51)


def test_scoring_follows_the_stated_times():
    periods = [Period(10, 14, "a"), Period(20, 24, "b"), Period(30, 34, "a")]
    commands = mne.Annotations([10.25, 11, 21, 23, 34.75], 0, list("baaba"))
    times = np.array([9.75, 10, 15.25, 15.5])
    trials, resting = score_commands(times, commands, periods)
    assert trials["command"].fillna("none").tolist() == ["a", "a", "none"]
    assert resting.tolist() == [True, False, False, True]


def test_triggers_without_rest_events_and_filters_on_the_signal(training, session):
    cues = training.annotations[training.annotations.description != "T0"]
    trigger = np.zeros((1, training.n_times))
    trigger[0, training.time_as_index(cues.onset)] = [
        int(d[1]) for d in cues.description
    ]
    stim = mne.io.RawArray(trigger, mne.create_info(["STI"], 128, "stim"))
    raw = training.copy().set_annotations(None).add_channels([stim])
    halves = [raw.copy().crop(0, 108), raw.copy().crop(108).pick(raw.ch_names[::-1])]
    decoder = calibrate(halves, events={1: "left", 2: "right"}, matrix="signal")
    assert replay(decoder, session, events=EVENTS).hits >= 0.75


def test_the_rate_asked_for_holds_where_there_is_nothing_to_learn(record):
    decoder = calibrate(record(16, 2, depth=0), events=EVENTS, picks=["C3", "Cz", "C4"])
    rest = record(0, 3, rest=90)
    strict, usual, lax = (
        replay(decoder, rest, false_per_minute=rate).false_per_minute
        for rate in (0.2, None, 6)
    )
    assert strict < 1 and strict < usual < 6 and usual < lax


@pytest.mark.parametrize("shift", [-3, 3])
def test_drift_neither_invents_commands_nor_hides_tasks(shift):
    rule = Commands(Control(1, 0.0, 1.0, 6.0, 60, 2.0))
    noise = np.random.default_rng(0).normal(0, np.sqrt(6), 2400)
    rest = noise + np.linspace(0, shift, len(noise))
    given = [rule.decide(np.array([0, -value, 0]))[1] for value in rest]
    assert len(given) - given.count(None) < 30  # in ten minutes
    task = [rule.decide(np.array([0, -shift - 4.5, 0.1]))[1] for _ in range(16)]
    assert [code for code in task if code is not None] == [2]


def test_the_threshold_survives_adapting(decoder, session):
    events, _ = mne.events_from_annotations(session)
    adapted = decoder.adapt(mne.Epochs(session, events[1:], None, -1, 3, None))
    assert adapted.stream().threshold == decoder.stream().threshold
    assert replay(adapted, session).hits >= 0.75


@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (lambda x: x[:, 1280:3840].fill(0), "stalled"),
        (lambda x: x[:, 1280:3840].fill(np.nan), "stalled"),
        (lambda x: np.multiply(x[:, 1280:3840], 300, out=x[:, 1280:3840]), "swamped"),
    ],
)
def test_no_command_while_the_signal_is_lost(decoder, session, fault, word):
    with pytest.warns(UserWarning) as caught:
        result = replay(decoder, changed(session, fault))
    assert sum(word in str(warning.message) for warning in caught) == 1
    assert not any(10 < onset < 31 for onset in result.commands.onset)
    late = result.trials[4:]
    assert (late["command"] == late["task"]).mean() >= 0.75


@pytest.mark.parametrize("fault", ["noisy", "lost", "missing", "bad"])
def test_a_channel_is_named_once_and_worked_around(decoder, session, fault):
    raw, row = session.copy().crop(0, 41), session.ch_names.index("CP1")
    if fault == "missing":
        raw.drop_channels("CP1")
    elif fault == "bad":
        raw.info["bads"] = ["CP1"]
    else:
        noise = np.random.default_rng(0).normal(0, 2e-4, raw.n_times)
        raw._data[row] += noise if fault == "noisy" else np.nan
    with pytest.warns(UserWarning, match="CP1") as caught:
        result = replay(decoder, raw)
    assert len(caught) == 1
    assert result.hits >= 0.75 and len(result.false_commands) <= 2


def test_the_motor_prior_starts_with_no_calibration(record):
    raw, start = record(8, 4, rest=30), Decoder(prior=motor_prior())
    result = replay(start, raw, events=HANDS)
    assert result.times[0] > 30 and result.hits >= 0.75
    assert not hasattr(start, "metric_")
    aligned = calibrate(raw.copy().crop(0, 30), prior=motor_prior())
    assert replay(aligned, raw.crop(30), events=HANDS).hits >= 0.75


def test_learning_overrules_a_wrong_start_in_flat_memory(decoder, record):
    raw, swapped = record(22, 5), {"T1": "right", "T2": "left"}
    trials = replay(decoder, raw, events=swapped, learn=True).trials
    right = trials["command"] == trials["task"]
    assert right[:6].mean() < 0.2 and right[-6:].mean() > 0.8

    stream, sizes = decoder.stream(), []
    for chunk in np.split(raw.get_data(stop=128 * 200), 20, axis=1):
        stream.push(chunk)
        stream.learn("left", 10)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[2] < 0.9 * sizes[10] and abs(sizes[-1] / sizes[10] - 1) < 0.01
    assert_array_equal(stream.to_decoder().classes_, decoder.classes_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": {"T1": "left", "T9": "right"}}, "no event 'T9'"),
        ({"events": EVENTS, "rest": "T1"}, "both as a task and as rest"),
        ({"events": EVENTS, "false_per_minute": 0}, "above 0"),
        ({"events": EVENTS, "duration": 9}, "'rest' has 0 usable"),
        ({"events": EVENTS, "matrix": "waveform"}, "follows rhythms"),
        ({}, r"prior=motor_prior\(\)"),
    ],
)
def test_calibration_names_what_is_wrong(training, settings, message):
    with pytest.raises(ValueError, match=message):
        calibrate(training, **settings)


def test_replay_names_what_is_wrong(decoder, session, training):
    with pytest.raises(ValueError, match="256 Hz"):
        replay(decoder, session.copy().resample(256))
    with pytest.raises(ValueError, match="knows no class feet"):
        replay(decoder, session, events={"T1": "feet"})
    with pytest.warns(UserWarning, match="no event T3.*not counted"):
        mistyped = replay(decoder, session, events={"T1": "left", "T3": "right"})
    assert np.isnan(mistyped.false_per_minute) and not len(mistyped.false_commands)
    with pytest.raises(ValueError, match="learned from this recording"):
        replay(decoder, training.copy().crop(30, 70).set_eeg_reference())
    with pytest.raises(TypeError, match="continuous"):
        replay(decoder, mne.make_fixed_length_epochs(session))


def test_the_commands_calibrate_and_replay(training, session, tmp_path, capsys):
    first, second, model, figure = (
        str(tmp_path / name) for name in ("a_raw.fif", "b_raw.fif", "m.h5", "f.png")
    )
    training.save(first)
    session.save(second)
    words = ["calibrate", first, "--events", "T1=left,T2=right", "--out", model]
    assert main([*words, "--prior", "motor"]) == 0
    assert main(["replay", model, second, "--figure", figure]) == 0
    assert "% of 8 tasks" in capsys.readouterr().out
    assert (tmp_path / "f.png").stat().st_size > 10_000
    assert main(words) == 1 and "exists" in capsys.readouterr().err


@pytest.mark.parametrize("causal", [False, True])
def test_a_decoder_for_cued_trials_is_sent_to_calibrate(
    session, tmp_path, capsys, causal
):
    events, _ = mne.events_from_annotations(session, {"T1": 1, "T2": 2})
    epochs = mne.Epochs(session, events, None, -1, 3, None)
    Decoder(causal=causal).fit(epochs).save(tmp_path / "cued.h5")
    assert main(["live", str(tmp_path / "cued.h5"), "--stream", "none"]) == 1
    assert "bci2dml calibrate" in capsys.readouterr().err


def test_rest_may_be_an_event_of_that_name(training, decoder):
    raw = training.copy()
    raw.annotations.rename({"T0": "rest", "T1": "left", "T2": "right"})
    named = calibrate(raw, events=["left", "right"], rest="rest")
    assert named.stream().threshold == decoder.stream().threshold


def test_the_verdict_foretells_the_hits(decoder, record):
    assert "task against task: ROC-AUC 1.00" in decoder.verdict_
    assert "would be missed" not in decoder.verdict_
    events = {"T1": "left", "T2": "right"}
    weak = calibrate(record(16, 4, depth=0.05), events=events, rest="T0")
    assert "Most commands would be missed" in weak.verdict_
    assert not hasattr(Decoder(), "verdict_")


def test_a_lost_sample_every_two_seconds_costs_no_command(decoder, session):
    signal = session.get_data()
    whole = [update.command for update in decoder.stream().update(signal)]
    signal[:, 200::256] = np.nan
    updates = decoder.stream().update(signal)
    assert {update.state for update in updates} == {"ok"}
    assert [u.command for u in updates if u.command] == list(filter(None, whole))


def test_a_saved_decoder_learns_as_the_unsaved_one(decoder, model, record):
    raw = record(10, 5)
    kept, opened = (replay(d, raw, learn=True) for d in (decoder, read_decoder(model)))
    assert np.ptp(kept.threshold) > 0
    np.testing.assert_allclose(kept.probabilities, opened.probabilities, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*(swamped|Left out|Worked around)")
@pytest.mark.parametrize(("gain", "rows"), [(20, ...), (6, ...), (20, slice(4, 7))])
def test_one_loud_second_does_not_spoil_the_alignment(record, gain, rows):
    raw, prior = record(4, 2, rest=30), Decoder(prior=motor_prior())
    raw._data[rows, 128 * 12 : 128 * 13] *= gain
    assert replay(prior, raw, events=HANDS).hits >= 0.75
